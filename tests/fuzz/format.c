/* An input is a printf format, a NUL, then the arguments as a text event stores them. */
#include "target.h"

#include "format/conversion.h"
#include "format/row.h"
#include "reader/text.h"

/* The parts that the parser gives make up the format, with nothing left out or taken twice. */
static void check_parts(struct span text)
{
    struct cursor format = cursor_over(text);
    struct conversion conversion;
    struct span plain;
    size_t size = 0;

    while (evlog_conversion_next(&format, &plain, &conversion)) {
        require(conversion.text.size && conversion.text.data[0] == '%' &&
                    conversion.text.data == text.data + size + plain.size,
                "a conversion starts at the next percent sign");
        size += plain.size + conversion.text.size;
        fuzz_accepted += conversion.letter != 0;
    }
    require(size + plain.size == text.size, "the parts make up the format");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char text[EVLOG_MAX_TEXT], by_steps[EVLOG_MAX_TEXT];
    static struct context context;
    const uint8_t *nul = size ? memchr(data, 0, size) : NULL;

    if (!nul || nul - data > MAX_NAME_SIZE)
        return 0;

    struct evlog_name name = {.text = (const char *)data, .length = (uint32_t)(nul - data)};
    struct evlog_event event = {.kind = EVLOG_TEXT,
                                .name = &name,
                                .payload = nul + 1,
                                .size = (uint32_t)(size - name.length - 1)};

    check_parts((struct span){data, name.length});

    size_t length = evlog_event_text(&event, text);
    struct evlog_format_step *steps =
        evlog_format_steps(&context, (struct span){data, name.length});

    require(length <= EVLOG_MAX_TEXT, "text stays within its limit");
    name.format_steps = steps;
    require(evlog_event_text(&event, by_steps) == length && memcmp(text, by_steps, length) == 0,
            "a format's steps give the same text");
    evlog_release(&context, steps);
    return 0;
}

#define SEED(literal) ((struct span){(const uint8_t *)(literal), sizeof(literal) - 1})

void fuzz_seeds(seed_taker *take)
{
    take(SEED("%s=%-5hhd 100%%%n\0\3\0\0\0key\7\0\0\0\0\0\0\0"));
    take(SEED("%#*.*llx %c\0\x9\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0sixteen bytes..."));
    take(SEED("%2$+08.3f %1$p %'Lg %m\0sixteen bytes...\1\0\0\0x\xff\xff\xff\xff"));
}
