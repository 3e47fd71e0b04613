#include "tracefile/live_label.h"

#include "base/system.h"
#include "tracefile/folder.h"
#include "tracefile/live_blocks.h"

#include <fcntl.h>

bool evlog_live_label_read_start(int live, struct header *start)
{
    struct live_blocks file;

    return !evlog_live_blocks_open(&file, live) &&
           !evlog_inspect_header(live, LIVE_LABEL_OFFSET, start) &&
           start->record.type == RECORD_START && start->record.trace_id == file.trace_id;
}

bool evlog_live_label_find_start(int folder, const char *live_name, struct header *start)
{
    struct stat status;
    int live = evlog_folder_open(folder, live_name, O_RDONLY, &status);
    bool found = live >= 0 && !evlog_folder_is_locked_by_another(live) &&
                 evlog_live_label_read_start(live, start);

    evlog_system_close(&live);
    return found;
}
