/* An input's bytes may change at any moment, so whatever steers the code is read from them once. */
#include "format/encode/member.h"

static uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static void rename_thread(struct member *member, struct span name)
{
    size_t size = name.size < MAX_THREAD_NAME_SIZE ? name.size : MAX_THREAD_NAME_SIZE;

    *put_bytes((uint8_t *)member->thread_name, name.data, size) = '\0';
}

/* Each call site has a name of its own, so an end finds its begin by their text. */
static bool have_one_text(const struct block_input *input, uint32_t first_id, uint32_t second_id)
{
    struct block_name first = {0}, second = {0};

    return first_id == second_id ||
           (first_id && input->find_name(input->context, first_id, &first) &&
            input->find_name(input->context, second_id, &second) &&
            span_equal(first.text, second.text));
}

static void apply_row(struct member *member, struct phase_begin *phases,
                      const struct block_input *input, uint64_t head, const uint8_t *payload)
{
    uint32_t depth = member->depth;

    member->first_tick += head_delta(head);
    switch (head_kind(head)) {
    case ROW_BEGIN:
        if (depth < MAX_DEPTH)
            phases[member->depth++] = (struct phase_begin){member->first_tick, head_name(head)};
        break;
    case ROW_END:
        while (depth && head_name(head) &&
               !have_one_text(input, phases[depth - 1].name, head_name(head)))
            depth--;
        member->depth = depth ? depth - 1 : member->depth;
        break;
    case ROW_ADVANCE:
        member->first_tick += load64(payload);
        break;
    case ROW_LOSS:
        while (depth)
            phases[--depth].tick = UNKNOWN_TICK;
        break;
    case ROW_THREAD_NAME:
        rename_thread(member, (struct span){payload, head_size(head)});
        break;
    default:
        break;
    }
}

bool evlog_member_catch_up(struct member *member, const struct block_input *input,
                           struct phase_begin *phases)
{
    size_t depth = input->open_phases.size / OPEN_PHASE_SIZE, offset = 0;

    if (depth > MAX_DEPTH || input->rows.size > BLOCK_MAX_ROW_BYTES || input->rows.size % 8 ||
        input->skip > input->rows.size || input->skip % 8)
        return false;
    *member =
        (struct member){.phases = phases, .depth = (uint32_t)depth, .first_tick = input->tick};
    rename_thread(member, input->thread_name);
    for (size_t i = 0; i < depth; i++) {
        const uint8_t *phase = input->open_phases.data + i * OPEN_PHASE_SIZE;

        phases[i] = (struct phase_begin){load64(phase), load32(phase + 8) & MAX_NAME_ID};
    }
    while (offset < input->skip) {
        const uint8_t *row = input->rows.data + offset;
        uint64_t head = load64_once(row);

        offset += row_length(head_size(head));
        if (offset > input->skip || head_size(head) < row_least_size(head_kind(head)))
            return false;
        apply_row(member, phases, input, head, row + ROW_HEAD_SIZE);
    }
    return true;
}

bool evlog_member_add_rows(struct member *member, const struct block_input *input,
                           struct table *table)
{
    struct span rows = {input->rows.size ? input->rows.data + input->skip : NULL,
                        input->rows.size - input->skip};
    uint32_t rows_before = table->row_count;
    struct added_ticks ticks;

    if (!evlog_table_add(table, rows, &ticks))
        return false;
    member->row_count = table->row_count - rows_before;
    member->rows_end = (uint32_t)table->size;
    member->first_tick += ticks.before_first;
    member->last_tick = member->first_tick + ticks.after_first;
    return true;
}

static void survey_shape(struct member *members, const struct table *table,
                         const struct table_shape *shape, struct block_output *outputs)
{
    uint32_t kind = head_kind(shape->tag);

    for (size_t i = 0, owner = 0; i < shape->count; i++) {
        uint8_t *payload = table->rows + table->payloads[shape->first + i];
        uint64_t word = load64(payload);

        while (payload >= table->rows + members[owner].rows_end)
            owner++;

        struct block_output *output = &outputs[owner];
        output->events--;
        if (kind == ROW_ADVANCE) {
            struct member *member = &members[owner];
            const uint8_t *first_row = table->rows + (owner ? member[-1].rows_end : 0);

            member->last_tick += word;
            if (payload != first_row + ROW_HEAD_SIZE &&
                (!member->last_advance || payload > member->last_advance))
                member->last_advance = payload;
        } else if (kind == ROW_LOSS && word < LOSS_REASONS) {
            output->loss_totals[word] = later(output->loss_totals[word], load64(payload + 8));
            output->info.flags |= BLOCK_LOSS;
        }
    }
}

static int64_t time_of(const struct anchor_list *anchors, uint64_t tick)
{
    return evlog_anchor_time(anchors->items, anchors->count, tick);
}

static void place_in_time(struct member *member, const struct block_input *input,
                          struct block_output *output, const struct anchor_list *anchors)
{
    uint64_t first = member->first_tick, after = later(first, member->last_tick);
    bool lost_before = false, lost_after = false;

    for (size_t reason = 0; reason < LOSS_REASONS; reason++) {
        const struct loss_totals *totals = &input->losses[reason];
        uint64_t stated = later(totals->reported, totals->before);

        lost_before |= totals->before > totals->reported;
        stated = later(stated, output->loss_totals[reason]);
        lost_after |= totals->after > stated;
        output->loss_totals[reason] = later(stated, totals->after);
    }
    if (lost_before || lost_after)
        output->info.flags |= BLOCK_LOSS;
    if (lost_after)
        after = later(after, input->after_tick);

    uint64_t last = later(after, input->seen_tick);
    if (lost_before && input->before_tick < first)
        first = input->before_tick;
    else if (!lost_before && !member->row_count)
        first = lost_after ? after : last;
    output->info.first_ns = time_of(anchors, first);
    output->info.last_ns = time_of(anchors, last);
    member->after_ns = time_of(anchors, after);
}

void evlog_members_survey(struct member *members, size_t count, const struct table *table,
                          const struct block_input *inputs, struct block_output *outputs,
                          const struct anchor_list *anchors)
{
    for (size_t i = 0; i < count; i++) {
        outputs[i] = (struct block_output){.info = inputs[i].info, .events = members[i].row_count};
        outputs[i].info.flags &= BLOCK_LAST;
        outputs[i].info.version = FORMAT_VERSION;
        outputs[i].info.member = (uint8_t)i;
    }
    for (size_t i = 0; i < table->shape_count; i++)
        if (!row_is_event(head_kind(table->shapes[i].tag)))
            survey_shape(members, table, &table->shapes[i], outputs);
    for (size_t i = 0; i < count; i++)
        place_in_time(&members[i], &inputs[i], &outputs[i], anchors);
}

void evlog_members_lean_on_header(struct member *members, size_t count,
                                  const struct block_output *outputs, const struct anchor_list *all,
                                  struct anchor_list *kept)
{
    size_t first = all->count - 2, last = 0;

    for (const struct member *member = members; member < members + count; member++) {
        size_t from = evlog_anchor_find(all->items, all->count, member->first_tick);
        size_t until = evlog_anchor_find(all->items, all->count, member->last_tick);

        first = member->row_count && from < first ? from : first;
        last = member->row_count && until > last ? until : last;
    }
    kept->count = last > first ? last - first + 2 : 2;
    memcpy(kept->items, all->items + first, kept->count * sizeof *kept->items);

    for (size_t i = 0; i < count; i++) {
        uint64_t first_guess =
            evlog_anchor_tick(kept->items, kept->count, outputs[i].info.first_ns);
        uint64_t last_guess = evlog_anchor_tick(kept->items, kept->count, outputs[i].info.last_ns);

        if (members[i].row_count)
            members[i].tick_offset = (int64_t)(members[i].first_tick - first_guess);
        if (members[i].last_advance)
            store64(members[i].last_advance, zigzag((int64_t)(members[i].last_tick - last_guess)));
    }
}
