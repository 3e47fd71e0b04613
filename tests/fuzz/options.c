/* An input is the options of evlog_open(). */
#include "target.h"

#include "tracefile/options.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup(size ? (const char *)data : "", size);
    struct failure failure = {0};
    struct options options;

    evlog_options_default(&options);
    if (evlog_options_parse(&options, text, "the input", &failure) < 0) {
        require(failure.error < 0 && strstr(failure.text, "the input"),
                "a refusal says where the mistake is");
    } else {
        require(options.flush_ns > 0 && options.buffer && options.max_size <= INT64_MAX &&
                    strlen(options.buffer_dir) < sizeof options.buffer_dir,
                "accepted options are usable");
        fuzz_accepted++;
    }
    free(text);
    return 0;
}

void fuzz_seeds(seed_taker *take)
{
    take(span_of("on-full=drop,max-size=1.5G,flush=200ms,level=-3"));
    take(span_of("start=paused,disable=lru_*,enable='[a-c]?',snapshot-on=request > 5ms"));
    take(span_of(" Buffer = 64 KiB, buffer_dir=/a/b, CPU-TIME=off, clock=monotonic,"));
}
