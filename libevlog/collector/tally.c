#include "collector/tally.h"

#include "format/kinds.h"
#include "format/row.h"

bool evlog_rows_tally(struct span rows, size_t skip, struct row_tally *tally)
{
    *tally = (struct row_tally){0};
    for (size_t at = 0, length; at < rows.size; at += length) {
        uint64_t head = rows.size - at < ROW_HEAD_SIZE ? 0 : load64(rows.data + at);

        length = row_length(head_size(head));
        if (!head_kind(head) || length > rows.size - at)
            return false;
        tally->ticks += head_delta(head);
        if (head_kind(head) == ROW_ADVANCE && head_size(head))
            tally->ticks += load64(rows.data + at + ROW_HEAD_SIZE);
        if (at == skip)
            tally->first_ticks = tally->ticks;
        tally->events += at >= skip && kind_is_emitted(head_kind(head));
    }
    return true;
}
