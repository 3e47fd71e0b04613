/* An input is lines of KEY=VALUE. Those filters are then applied to a trace with every kind. */
#include "plain.h"

#include <errno.h>
#include <stdlib.h>

static bool add_filter(struct evlog_reader *reader, char *line)
{
    char *key = strsep(&line, "=");
    int result = evlog_reader_filter(reader, key, line ? line : "");

    require(!result || (result == -EINVAL && *evlog_reader_error(reader)),
            "a refusal names its cause");
    return !result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool has_sample;
    struct evlog_reader *reader = evlog_reader_new();
    char *text = strndup(size ? (const char *)data : "", size);
    bool accepted = true;

    if (!has_sample)
        write_sample(SAMPLE_EVERY_KIND, false);
    has_sample = true;
    for (char *rest = text; rest && accepted;)
        accepted = add_filter(reader, strsep(&rest, "\n"));
    evlog_reader_add_path(reader, scratch_path("t.evl"));
    fuzz_accepted += fuzz_read(reader, FUZZ_ONE_SIDED) > 0;
    free(text);
    return 0;
}

void fuzz_seeds(seed_taker *take)
{
    take(span_of("name=pa*, s[e-t]*\nthread='work?r', 12, *\nkind=Phases, message, task_begin"));
    take(span_of("from=1.5 us\nto=-2NS\nmin-duration=10ns"));
    take(span_of("where=n>=1 && tag='a*' or ratio<0.5 || size>1K\nwhere=duration < 3ms"));
    take(span_of("where=text=*got* || error!=ENOENT || id=0x7 || value<-2.5 || address>0"));
    take(span_of("pid=1, 2"));
    take(span_of("inside=*\nwhere=n=01 & duration>1ns\nexclude=a\\\\n, s*\nto=1m30s"));
    take(span_of("level=warn\nfrom=2027-01-01T00:00:00.5+01:00\nwhere=arg1[0]=x"));
}
