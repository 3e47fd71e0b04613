/* Renders a document as tables that fit a terminal, by shortening text and dropping columns. */
#include "report/grid.h"

#include <math.h>
#include <stdio.h>

#define GUTTER 2

/*
 * To fit a table, text is first cut to the wider of these, and then optional columns are dropped.
 * It is cut to the narrower before any other column is dropped.
 */
#define ROOMY_TEXT 24
#define TIGHT_TEXT 10

static const struct grid_column *column_at(const struct grid *grid, size_t place)
{
    return &grid->columns[grid->order[place]];
}

static size_t width_of(const struct grid *grid, struct grid_text text)
{
    return text_width(grid->text.data + text.offset, text.size);
}

/* `widths` is in the order of the columns on the terminal. A width of 0 leaves one out. */
static void measure(const struct grid *grid, size_t *widths)
{
    for (size_t i = 0; i < grid->column_count; i++) {
        widths[i] = width_of(grid, column_at(grid, i)->label);
        for (size_t row = 0; row < BUFFER_COUNT(&grid->rows, struct grid_row); row++) {
            size_t width = width_of(
                grid, BUFFER_ITEMS(&grid->rows, struct grid_row)[row].cells[grid->order[i]].text);

            widths[i] = width > widths[i] ? width : widths[i];
        }
    }
}

static size_t capped(const struct grid *grid, const size_t *widths, size_t place, size_t cap)
{
    return column_at(grid, place)->is_text && widths[place] > cap ? cap : widths[place];
}

/* The table's width with no text wider than `cap`. */
static size_t total_width(const struct grid *grid, const size_t *widths, size_t cap)
{
    size_t total = capped(grid, widths, 0, cap);

    for (size_t i = 1; i < grid->column_count; i++)
        if (widths[i])
            total += GUTTER + capped(grid, widths, i, cap);
    return total;
}

/* Returns false if no column is that spare. */
static bool drop_column(const struct grid *grid, size_t *widths, unsigned least_spare)
{
    size_t choice = 0;

    for (size_t i = 1; i < grid->column_count; i++) {
        if (widths[i] && column_at(grid, i)->spare >= least_spare) {
            least_spare = column_at(grid, i)->spare;
            choice = i;
        }
    }
    if (choice)
        widths[choice] = 0;
    return choice;
}

static void fit(const struct grid *grid, size_t *widths, size_t room)
{
    size_t cap = room;

    while (total_width(grid, widths, ROOMY_TEXT) > room && drop_column(grid, widths, 1))
        continue;
    while (total_width(grid, widths, TIGHT_TEXT) > room && drop_column(grid, widths, 0))
        continue;
    while (cap > 1 && total_width(grid, widths, cap) > room)
        cap--;
    for (size_t i = 0; i < grid->column_count; i++)
        widths[i] = capped(grid, widths, i, cap);
}

/* Cuts the middle out, since similar names often differ at their ends. Returns the width. */
static size_t append_shortened(struct buffer *buffer, const char *text, size_t size, size_t width)
{
    size_t whole_width = text_width(text, size), tail = size, tail_width = 0;

    for (size_t want = width / 3; want && (!tail_width || tail_width > width / 3); want--) {
        tail = text_fit(text, size, whole_width - want);
        tail_width = text_width(text + tail, size - tail);
    }

    size_t head = text_fit(text, tail, width - 1 - tail_width);

    buffer_append(buffer, text, head);
    append_text(buffer, "…");
    buffer_append(buffer, text + tail, size - tail);
    return text_width(text, head) + 1 + tail_width;
}

static void print_cell(const struct grid *grid, struct grid_cell cell, bool is_text, size_t width)
{
    struct terminal *terminal = grid->document.terminal;
    const char *text = grid->text.data + cell.text.offset;
    bool is_styled = cell.style != STYLE_PLAIN && cell.text.size;
    size_t used = width_of(grid, cell.text);

    if (!is_text)
        terminal_spaces(terminal, width - used);
    if (is_styled)
        terminal_style(terminal, cell.style);
    if (used > width)
        used = append_shortened(grid->document.output, text, cell.text.size, width);
    else
        buffer_append(grid->document.output, text, cell.text.size);
    if (is_styled)
        terminal_style(terminal, STYLE_PLAIN);
    if (is_text)
        terminal_spaces(terminal, width - used);
}

static void print_rows(const struct grid *grid)
{
    const struct grid_row *rows = BUFFER_ITEMS(&grid->rows, struct grid_row);
    const struct table *table = &grid->table;
    struct terminal *terminal = grid->document.terminal;
    size_t widths[MAX_COLUMNS] = {0};

    measure(grid, widths);
    fit(grid, widths, terminal->width - (table->draw ? GUTTER + table->least_drawing_width : 0));
    terminal_gap(terminal);
    for (size_t line = 0; line <= BUFFER_COUNT(&grid->rows, struct grid_row); line++) {
        for (size_t i = 0; i < grid->column_count; i++) {
            struct grid_cell title = {.text = column_at(grid, i)->label, .style = STYLE_BOLD};

            if (!widths[i])
                continue;
            terminal_spaces(terminal, i ? GUTTER : 0);
            print_cell(grid, line ? rows[line - 1].cells[grid->order[i]] : title,
                       column_at(grid, i)->is_text, widths[i]);
        }
        if (table->draw) {
            terminal_spaces(terminal, GUTTER);
            table->draw(table->context, line,
                        terminal->width - GUTTER - total_width(grid, widths, SIZE_MAX));
        }
        terminal_end_line(terminal);
    }
    if (table->note)
        terminal_paragraph(terminal, "", STYLE_DIM, table->note);
}

static void add_rest(struct document *document, size_t count)
{
    struct grid *grid = (struct grid *)document;
    char text[NUMBER_ROOM + sizeof "( more)"];

    snprintf(text, sizeof text, "(%s more)", human_count(count).text);
    grid_begin_row(document);
    document->style = STYLE_DIM;
    document->terminal->omits_rows |= grid->column_count > 0;
    grid_set_text(grid, grid->order[0], text, NAN);
    grid->place = grid->column_count > 0;
    grid->has_rest = true;
}

static void end_table(struct document *document)
{
    struct grid *grid = (struct grid *)document;
    size_t count = BUFFER_COUNT(&grid->rows, struct grid_row);

    if (count < grid->total_rows && !grid->has_rest)
        add_rest(document, grid->total_rows - count);
    if (grid_finish(grid))
        print_rows(grid);
    grid_clear(grid);
}

void render_text(struct terminal *terminal, size_t most_rows, document_writer *write,
                 const void *context)
{
    static const struct renderer renderer = {
        .begin_table = grid_begin_table,
        .begin_row = grid_begin_row,
        .add_cell = grid_add_cell,
        .end_table = end_table,
        .begin_group = grid_begin_group,
        .add_rest = add_rest,
    };
    struct grid grid = {
        .document = {DOCUMENT_TEXT, &renderer, &terminal->output->buffer, terminal,
                     .most_rows = most_rows},
    };

    write(&grid.document, context);
    if (terminal->omits_rows && !most_rows) {
        terminal_gap(terminal);
        terminal_paragraph(terminal, "", STYLE_DIM, "--top N or --top all shows more rows.");
    }
}
