#include "format/symbols.h"

#include "base/map.h"
#include "format/encode/body.h"

#include <stdlib.h>

/* Names are written once, by a tool, and so are worth a closer search than rows. */
#define SYMBOLS_LEVEL 6

/* A record ends once it has this much, which leaves room for the largest naming. */
#define FULL_SIZE (MAX_SYMBOLS_UNPACKED / 2)

/* What a body is joined from, in this order. */
enum column {
    TEXTS,
    ADDRESSES,
    DETAILS,
    COLUMNS
};

struct symbols_body {
    struct buffer columns[COLUMNS];
    struct map text_numbers; /* by the hash and the size of a text */
    size_t naming_count;
    uint64_t address; /* of the latest naming */
};

static size_t text_size(const char *text)
{
    return text ? strnlen(text, MAX_SYMBOL_TEXT) : 0;
}

static const char *copy_text(uint8_t **to, const char *text)
{
    const char *copy = (const char *)*to;

    *to = put_bytes(*to, text, text_size(text)) + 1;
    return copy;
}

struct naming *evlog_naming_new(uint64_t address, const struct evlog_symbol *symbols, size_t count)
{
    size_t size = sizeof(struct naming) + count * sizeof *symbols;

    for (size_t i = 0; i < count; i++)
        size += text_size(symbols[i].function) + text_size(symbols[i].file) + 2;

    struct naming *naming = calloc(1, size);
    if (!naming)
        return NULL;
    naming->address = address;
    naming->count = count;

    uint8_t *texts = (uint8_t *)(naming->symbols + count);
    for (size_t i = 0; i < count; i++) {
        naming->symbols[i] = symbols[i];
        naming->symbols[i].function = copy_text(&texts, symbols[i].function);
        naming->symbols[i].file = copy_text(&texts, symbols[i].file);
    }
    return naming;
}

static void append_varint(struct buffer *buffer, uint64_t value)
{
    uint8_t bytes[VARINT_MAX_SIZE];

    buffer_append(buffer, bytes, (size_t)(put_varint(bytes, value) - bytes));
}

/* 0 is the empty text, 1 a new one, and a higher number reaches back among the earlier ones. */
static void add_text(struct symbols_body *body, const char *text)
{
    size_t size = strlen(text), count = body->text_numbers.count;
    struct map_entry *entry =
        size ? evlog_map_put(&body->text_numbers, hash_bytes(text, size), size) : NULL;

    body->columns[TEXTS].failed |= size && !entry;
    append_varint(&body->columns[DETAILS],
                  !entry ? 0 : 1 + (entry->number ? count + 1 - entry->number : 0));
    if (entry && !entry->number) {
        entry->number = count + 1;
        buffer_append(&body->columns[TEXTS], text, size + 1);
    }
}

static void add_naming(struct symbols_body *body, const struct naming *naming)
{
    append_varint(&body->columns[ADDRESSES], naming->address - body->address);
    append_varint(&body->columns[DETAILS], naming->count);
    for (const struct evlog_symbol *at = naming->symbols; at < naming->symbols + naming->count;
         at++) {
        add_text(body, at->function);
        if (!*at->function)
            append_varint(&body->columns[DETAILS], at->start ? naming->address - at->start + 1 : 0);
        add_text(body, at->file);
        if (*at->file)
            append_varint(&body->columns[DETAILS], at->line);
    }
    body->address = naming->address;
    body->naming_count++;
}

static void append_header(struct buffer *records, const struct record *record)
{
    char *to = buffer_reserve(records, RECORD_MAX_HEADER);

    if (to)
        records->size += evlog_record_put((uint8_t *)to, record);
}

static void append_record(struct buffer *records, const char *build_id,
                          const struct symbols_body *from)
{
    struct buffer unpacked = {0}, frames = {0};
    struct compressor compressor;
    struct body body = {0};

    append_varint(&unpacked, from->naming_count);
    append_varint(&unpacked, from->columns[TEXTS].size);
    for (size_t i = 0; i < COLUMNS; i++) {
        buffer_append(&unpacked, from->columns[i].data, from->columns[i].size);
        unpacked.failed |= from->columns[i].failed;
        evlog_body_add(&body, unpacked.size - body_size(&body), STYLE_TEXT);
    }
    body.start = (const uint8_t *)unpacked.data;
    if (evlog_compressor_start(&compressor, SYMBOLS_LEVEL) && !unpacked.failed &&
        buffer_reserve(&frames, BODY_BOUND(unpacked.size)))
        frames.size = evlog_body_compress(&compressor, &body, (uint8_t *)frames.data);
    evlog_compressor_stop(&compressor);
    records->failed |= !frames.size;
    if (frames.data && frames.size) {
        append_header(records,
                      &(struct record){.type = RECORD_SYMBOLS,
                                       .body_size = (uint32_t)frames.size,
                                       .body_checksum = evlog_checksum(0, frames.data, frames.size),
                                       .symbols = {(uint32_t)unpacked.size, span_of(build_id)}});
        buffer_append(records, frames.data, frames.size);
    }
    evlog_buffer_free(&unpacked);
    evlog_buffer_free(&frames);
}

static int compare_namings(const void *left, const void *right)
{
    const struct naming *const *a = left, *const *b = right;

    return ((*a)->address > (*b)->address) - ((*a)->address < (*b)->address);
}

static bool is_full(const struct symbols_body *body)
{
    return body->columns[TEXTS].size + body->columns[ADDRESSES].size +
               body->columns[DETAILS].size >=
           FULL_SIZE;
}

void evlog_symbols_put(struct buffer *records, const char *build_id, const struct naming **namings,
                       size_t count)
{
    if (count)
        qsort((void *)namings, count, sizeof(const struct naming *), compare_namings);
    for (size_t done = 0; done < count;) {
        struct symbols_body body = {0};

        while (done < count && !is_full(&body))
            add_naming(&body, namings[done++]);
        append_record(records, build_id, &body);
        for (size_t i = 0; i < COLUMNS; i++)
            evlog_buffer_free(&body.columns[i]);
        evlog_map_free(&body.text_numbers);
    }
}

void evlog_symbols_put_end(struct buffer *records)
{
    append_header(records, &(struct record){.type = RECORD_SYMBOLS});
}

struct symbols_parser {
    struct cursor texts;
    struct cursor details;
    struct buffer earlier; /* of const char *: the texts so far */
};

static const char *take_text(struct symbols_parser *parser)
{
    size_t count = BUFFER_COUNT(&parser->earlier, const char *);
    size_t code = take_at_most(&parser->details, count + 1);

    if (code != 1)
        return code ? BUFFER_ITEMS(&parser->earlier, const char *)[count + 1 - code] : "";

    const char *text = (const char *)parser->texts.at;
    size_t size = strnlen(text, cursor_left(&parser->texts));
    take_bytes(&parser->texts, size + 1);
    buffer_append(&parser->earlier, (const void *)&text, sizeof text);
    if (!parser->texts.failed && size <= MAX_SYMBOL_TEXT && !parser->earlier.failed)
        return text;
    cursor_fail(&parser->details);
    return "";
}

static struct evlog_symbol take_symbol(struct symbols_parser *parser, uint64_t address)
{
    struct evlog_symbol symbol = {.function = take_text(parser)};
    uint64_t distance = *symbol.function ? 0 : take_varint(&parser->details);

    symbol.start = distance ? address - distance + 1 : 0;
    symbol.file = take_text(parser);
    symbol.line = *symbol.file ? (uint32_t)take_at_most(&parser->details, UINT32_MAX) : 0;
    return symbol;
}

bool evlog_symbols_take(const struct record *record, const uint8_t *body,
                        void (*use)(void *context, uint64_t address,
                                    const struct evlog_symbol *symbols, size_t count),
                        void *context)
{
    size_t size = record->symbols.unpacked_size;
    uint8_t *bytes = malloc(size + 1);

    if (!bytes)
        return false;
    if (evlog_checksum(0, body, record->body_size) != record->body_checksum ||
        ZSTD_decompress(bytes, size, body, record->body_size) != size)
        size = 0;

    struct cursor addresses = cursor_over((struct span){bytes, size});
    size_t count = take_at_most(&addresses, size);
    struct symbols_parser parser = {.texts = cursor_over(take_string(&addresses, size))};
    parser.details = addresses;
    for (size_t i = 0; i < count; i++)
        take_varint(&parser.details);
    for (uint64_t address = 0; count-- && !parser.details.failed;) {
        struct evlog_symbol symbols[EVLOG_MAX_SYMBOLS];
        size_t symbol_count = take_at_most(&parser.details, EVLOG_MAX_SYMBOLS);

        address += take_varint(&addresses);
        for (size_t i = 0; i < symbol_count; i++)
            symbols[i] = take_symbol(&parser, address);
        if (!parser.details.failed)
            use(context, address, symbols, symbol_count);
    }

    bool had_memory = !parser.earlier.failed;
    evlog_buffer_free(&parser.earlier);
    free(bytes);
    return had_memory;
}
