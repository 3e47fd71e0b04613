/* The list of blocks in the header of a shared record. Each is told by how it differs from the
 * last. */
#include "format/anchor.h"
#include "format/record.h"

/* An entry starts with a byte of the block's flags, these, and two size classes of two bits. */
#define ENTRY_BLOCK_FLAGS (BLOCK_LAST | BLOCK_LOSS)
#define ENTRY_SAME_STEP 4 /* its stream and its tid differ from the last block's as those did */
#define FIRST_CLASS_SHIFT 3
#define LENGTH_CLASS_SHIFT 5

/* Times are in nanoseconds, so they are random in all their bits, and a varint would be longer. */
static const uint8_t class_sizes[] = {0, 2, 4, 8};

static unsigned class_of(uint64_t value)
{
    return (value > 0) + (value > UINT16_MAX) + (value > UINT32_MAX);
}

struct block_list evlog_block_list_start(uint8_t *bytes)
{
    return (struct block_list){.bytes = bytes, .shared.list.data = bytes};
}

void evlog_block_list_add(struct block_list *list, const struct block_info *info)
{
    const struct block_info *last = &list->last;
    struct thread_step step = {info->stream - last->stream, info->tid - last->tid};
    bool is_same_step = step.stream == list->step.stream && step.tid == list->step.tid;
    uint64_t first = zigzag(info->first_ns - last->first_ns);
    uint64_t length = (uint64_t)(info->last_ns - info->first_ns);
    uint8_t *to = list->bytes + list->shared.list.size;

    *to++ =
        (uint8_t)((info->flags & ENTRY_BLOCK_FLAGS) | (is_same_step ? ENTRY_SAME_STEP : 0) |
                  class_of(first) << FIRST_CLASS_SHIFT | class_of(length) << LENGTH_CLASS_SHIFT);
    if (!is_same_step) {
        to = put_signed(to, (int64_t)step.stream);
        to = put_signed(to, (int32_t)step.tid);
    }
    to = put_signed(to, (int64_t)(info->start / 8 - last->start / 8));
    to = put_varint(to, (info->end - info->start) / 8);
    to = put_fixed(to, first, class_sizes[class_of(first)]);
    to = put_fixed(to, length, class_sizes[class_of(length)]);

    list->last = *info;
    list->step = step;
    list->shared = (struct shared_info){info->pid,
                                        info->unpacked_size,
                                        list->shared.count + 1,
                                        {list->bytes, (size_t)(to - list->bytes)}};
}

/* `info` and `step` are the last block's at first. */
static void take_entry(struct cursor *cursor, struct block_info *info, struct thread_step *step)
{
    unsigned flags = (unsigned)take_fixed(cursor, 1);

    info->flags = flags & ENTRY_BLOCK_FLAGS;
    if (!(flags & ENTRY_SAME_STEP)) {
        step->stream = (uint64_t)take_signed(cursor);
        step->tid = (uint32_t)take_signed(cursor);
    }
    info->stream += step->stream;
    info->tid += step->tid;
    info->start += 8 * (uint64_t)take_signed(cursor);
    info->end = info->start + 8 * take_at_most(cursor, (UINT64_MAX - info->start) / 8);

    uint64_t shift = take_fixed(cursor, class_sizes[flags >> FIRST_CLASS_SHIFT & 3]);
    uint64_t first = (uint64_t)info->first_ns + unzigzag(shift);
    uint64_t length = take_fixed(cursor, class_sizes[flags >> LENGTH_CLASS_SHIFT & 3]);

    if (first > MAX_TIME_NS || length > MAX_TIME_NS - first)
        cursor_fail(cursor);
    info->first_ns = (int64_t)first;
    info->last_ns = (int64_t)(first + length);
}

bool evlog_record_next_block(const struct record *record, struct block_walk *walk)
{
    if (record->type == RECORD_BLOCK && !walk->taken) {
        *walk = (struct block_walk){.taken = 1, .info = record->block};
        return true;
    }
    if (record->type != RECORD_SHARED || walk->taken >= record->shared.count)
        return false;

    struct cursor cursor = cursor_over(record->shared.list);

    take_bytes(&cursor, walk->offset);
    take_entry(&cursor, &walk->info, &walk->step);
    if (cursor.failed)
        return false;
    walk->offset = record->shared.list.size - cursor_left(&cursor);
    walk->info.pid = record->shared.pid;
    walk->info.unpacked_size = record->shared.unpacked_size;
    walk->info.version = record->version;
    walk->info.member = (uint8_t)walk->taken++;
    return true;
}
