#include "format/stack_table.h"

#include <errno.h>

static size_t count_hex_digits(struct span text)
{
    size_t count = 0;

    while (count < text.size && text.data[count] && strchr("0123456789abcdef", text.data[count]))
        count++;
    return count;
}

static bool take_word(struct cursor *cursor, const char *word)
{
    return span_equal(take_bytes(cursor, strlen(word)), span_of(word));
}

bool evlog_module_split(struct span spelling, struct module_parts *parts)
{
    struct cursor cursor = cursor_over(spelling);

    *parts = (struct module_parts){span_of(""), span_of("")};
    if (!take_word(&cursor, MODULE_PREFIX))
        return false;

    struct span id =
        take_bytes(&cursor, count_hex_digits((struct span){cursor.at, cursor_left(&cursor)}));
    if (!take_word(&cursor, ":") || id.size > 2 * (size_t)MAX_BUILD_ID_SIZE)
        return false;
    *parts = (struct module_parts){id, take_bytes(&cursor, cursor_left(&cursor))};
    return true;
}

bool evlog_name_is_code(struct span text, struct span file, uint64_t *address)
{
    const size_t mark_size = strlen(ADDRESS_MARK);
    struct module_parts parts;

    if (!evlog_module_split(file, &parts) || !text.size)
        return false;

    const uint8_t *mark = memrchr(text.data, ADDRESS_MARK[0], text.size);
    struct span rest = {mark, mark ? (size_t)(text.data + text.size - mark) : 0};
    if (rest.size <= mark_size || memcmp(mark, ADDRESS_MARK, mark_size) != 0)
        return false;

    struct span digits = {mark + mark_size, rest.size - mark_size};
    *address = 0;
    for (const uint8_t *digit = digits.data; digit < digits.data + digits.size; digit++)
        *address = *address << 4 | (uint64_t)(*digit <= '9' ? *digit - '0' : *digit - 'a' + 10);
    return digits.size <= 16 && count_hex_digits(digits) == digits.size;
}

static void take_callers(struct cursor *cursor, struct table_frame *frames, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t code = take_at_most(cursor, i + CUT_FRAME), back = code - CUT_FRAME;

        frames[i].caller = (uint32_t)(code < FIRST_FRAME ? code : i - back + FIRST_FRAME);
        frames[i].depth = code < FIRST_FRAME ? 1 : frames[i - back].depth + 1;
        if (frames[i].depth > MAX_STACK_DEPTH)
            cursor_fail(cursor);
    }
}

static void take_frame_places(struct cursor *cursor, struct table_frame *frames, size_t count,
                              struct table_place *places, size_t place_count)
{
    uint32_t root_follower = 0;

    for (size_t i = 0, next = 0; i < count && !cursor->failed; i++) {
        uint32_t caller = frames[i].caller;
        uint32_t *follower = caller < FIRST_FRAME
                                 ? &root_follower
                                 : &places[frames[caller - FIRST_FRAME].place].follower;
        size_t code = take_varint(cursor);
        size_t place = code == PLACE_NEW         ? next++
                       : code == PLACE_AS_BEFORE ? (size_t)*follower - 1
                                                 : code - PLACE_NUMBERED;

        if (place >= next || place >= place_count)
            cursor_fail(cursor);
        frames[i].place = (uint32_t)place;
        *follower = (uint32_t)place + 1;
    }
}

static void make_empty(struct stack_table *table)
{
    table->modules.size = table->places.size = table->frames.size = 0;
}

int evlog_stack_table_take(struct stack_table *table, struct span bytes)
{
    struct cursor cursor = cursor_over(bytes);
    size_t frame_count = take_at_most(&cursor, MAX_TABLE_FRAMES);
    size_t place_count = take_at_most(&cursor, frame_count);
    size_t module_count = take_at_most(&cursor, MAX_TABLE_MODULES);

    make_empty(table);
    if (!module_count || frame_count > bytes.size)
        return bytes.size ? -EBADMSG : 0;

    struct span *modules = evlog_buffer_extend(&table->modules, module_count * sizeof *modules);
    struct table_place *places = evlog_buffer_extend(&table->places, place_count * sizeof *places);
    struct table_frame *frames = evlog_buffer_extend(&table->frames, frame_count * sizeof *frames);
    if (!modules || !places || !frames) {
        make_empty(table);
        return -ENOMEM;
    }
    for (size_t i = 0; i < module_count; i++)
        modules[i] = take_string(&cursor, MAX_MODULE_SIZE);
    for (size_t i = 0; i < place_count; i++)
        places[i].module = (uint32_t)take_at_most(&cursor, module_count - 1);
    for (size_t i = 0; i < place_count; i++)
        places[i].address = take_varint(&cursor);
    take_callers(&cursor, frames, frame_count);
    take_frame_places(&cursor, frames, frame_count, places, place_count);
    if (cursor.failed)
        make_empty(table);
    return cursor.failed ? -EBADMSG : 0;
}

void evlog_stack_table_free(struct stack_table *table)
{
    evlog_buffer_free(&table->modules);
    evlog_buffer_free(&table->places);
    evlog_buffer_free(&table->frames);
}
