#include "report/grid.h"

#include "report/human.h"

#include <math.h>

bool grid_begin_table(struct document *document, const struct table *table, size_t count)
{
    struct grid *grid = (struct grid *)document;

    if (grid->is_open || (document->format == DOCUMENT_TEXT ? table->skips_text : !table->tab))
        return false;
    grid->is_open = true;
    grid->table = *table;
    grid->total_rows = count;
    return true;
}

/* A group only nests keys in JSON, so the cells inside it are those of the row around it. */
bool grid_begin_group(struct document *document, const char *key)
{
    (void)document, (void)key;
    return true;
}

void grid_begin_row(struct document *document)
{
    struct grid *grid = (struct grid *)document;
    struct grid_row *row = BUFFER_PUSH(&grid->rows, struct grid_row);

    for (size_t i = 0; row && i < MAX_COLUMNS; i++)
        row->cells[i].figure = NAN;
    grid->place = 0;
}

struct grid_row *grid_last_row(struct grid *grid)
{
    size_t count = BUFFER_COUNT(&grid->rows, struct grid_row);

    return count ? &BUFFER_ITEMS(&grid->rows, struct grid_row)[count - 1] : NULL;
}

static struct grid_text keep_text(struct grid *grid, const char *text)
{
    size_t offset = grid->text.size;

    if (grid->document.format == DOCUMENT_TEXT)
        append_escaped(&grid->text, ESCAPE_TERMINAL, text, strlen(text));
    else
        append_text(&grid->text, text);
    return (struct grid_text){offset, grid->text.size - offset};
}

void grid_set_text(struct grid *grid, size_t column, const char *text, double figure)
{
    struct grid_row *row = grid_last_row(grid);

    if (row)
        row->cells[column] =
            (struct grid_cell){keep_text(grid, text), grid->document.style, figure};
}

/* A new column goes after that of the row's last cell. Returns MAX_COLUMNS if there is no room. */
static size_t find_column(struct grid *grid, const char *label, const struct column *column,
                          enum cell_type type)
{
    struct grid_text kept = keep_text(grid, label);

    for (size_t i = grid->place; i < grid->column_count && !grid->text.failed; i++) {
        struct grid_text other = grid->columns[grid->order[i]].label;

        if (other.size == kept.size &&
            memcmp(grid->text.data + other.offset, grid->text.data + kept.offset, kept.size) == 0) {
            grid->text.size = kept.offset;
            grid->place = i + 1;
            return grid->order[i];
        }
    }
    if (grid->column_count == MAX_COLUMNS)
        return MAX_COLUMNS;
    memmove(&grid->order[grid->place + 1], &grid->order[grid->place],
            grid->column_count - grid->place);
    grid->order[grid->place++] = (uint8_t)grid->column_count;
    grid->columns[grid->column_count] = (struct grid_column){
        .label = kept,
        .type = type,
        .is_text = (type == CELL_TEXT || type == CELL_NAME) && !column->is_figure,
        .spare = column->spare,
        .colour = column->colour,
    };
    return grid->column_count++;
}

/* The text spells a time as --from takes it, and the page as it does all its times. */
static struct human with_spaced_unit(struct human time)
{
    const char *unit = time.text + strspn(time.text, "0123456789.");
    struct human spaced = time;

    if (*unit)
        *put_text(put_text(spaced.text + (unit - time.text), " "), *unit == 'u' ? "µs" : unit) =
            '\0';
    return spaced;
}

static struct human human_figure(const struct cell *cell, bool is_page)
{
    struct human human;

    switch (cell->type) {
    case CELL_FLAG:
        return human_text(cell->number ? "yes" : "");
    case CELL_HEX:
        *put_hex(human.text, (uint64_t)cell->number) = '\0';
        return human;
    case CELL_ID:
        *put_integer(human.text, cell->number) = '\0';
        return human;
    case CELL_COUNT:
        return human_count((uint64_t)cell->number);
    case CELL_REAL:
        return human_real(cell->real);
    case CELL_SHARE:
        return human_share(cell->real);
    case CELL_DURATION:
        return cell->number ? human_duration(cell->number) : human_text("0");
    case CELL_TIME:
        return is_page ? with_spaced_unit(human_time(cell->number)) : human_time(cell->number);
    case CELL_BYTES:
        return cell->number ? human_bytes(cell->number) : human_text("0");
    default:
        return human_integer(cell->number);
    }
}

void grid_add_cell(struct document *document, const struct column *column, const struct cell *cell)
{
    struct grid *grid = (struct grid *)document;
    bool is_page = document->format == DOCUMENT_PAGE;
    const char *label = is_page ? column->heading : column->title;
    size_t index =
        label && grid->is_open ? find_column(grid, label, column, cell->type) : MAX_COLUMNS;
    double figure =
        cell->type == CELL_REAL || cell->type == CELL_SHARE ? cell->real : (double)cell->number;

    if (index == MAX_COLUMNS)
        return;
    if (cell->type == CELL_TEXT || cell->type == CELL_NAME || cell->type == CELL_LITERAL) {
        grid_set_text(grid, index, cell->text ? cell->text : "", NAN);
        grid->columns[index].has_content |= cell->text && *cell->text;
    } else if (cell_is_unknown(cell)) {
        grid_set_text(grid, index, column->hides_zero && !is_page ? "" : "-", NAN);
    } else if (figure != 0 || is_page || !column->hides_zero) {
        grid_set_text(grid, index, human_figure(cell, is_page).text, figure);
        grid->columns[index].has_content |= figure != 0 || !is_page;
    }
}

bool grid_finish(struct grid *grid)
{
    size_t count = 0;

    for (size_t i = 0; i < grid->column_count; i++)
        if (grid->columns[grid->order[i]].has_content || (!i && grid->columns[0].is_text))
            grid->order[count++] = grid->order[i];
    grid->column_count = count;
    grid->document.output->failed |= grid->rows.failed || grid->text.failed;
    return count && !grid->document.output->failed;
}

void grid_clear(struct grid *grid)
{
    evlog_buffer_free(&grid->rows);
    evlog_buffer_free(&grid->text);
    *grid = (struct grid){.document = grid->document};
}
