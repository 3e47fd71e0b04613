/*
 * An input is up to three texts with NULs between: a layout in C, and definitions for it to use.
 * The first is also read as a stored spelling, which a reader finds in a trace.
 */
#include "target.h"

#include "format/row.h"
#include "reader/name_fields.h"
#include "writer/types/compile.h"

#include <stdlib.h>

/* The fields of two payloads, as the bytes and numbers that they show. */
static void require_same(const struct evlog_value *a, const struct evlog_value *b,
                         struct span payload)
{
    struct evlog_value first, second;

    require(a->bytes >= payload.data && a->bytes + a->size <= payload.data + payload.size,
            "a field lies within its payload");
    require(a->unsigned_value == b->unsigned_value && a->signed_value == b->signed_value &&
                a->size == b->size && a->count == b->count,
            "zeroing the blanks changes no field");
    require((a->type != EVLOG_FIELD_CHARS && a->type != EVLOG_FIELD_BYTES) ||
                !memcmp(a->bytes, b->bytes, a->size),
            "zeroing the blanks changes no text");
    for (size_t i = 0; i < 4 && evlog_value_element(a, i, &first); i++) {
        evlog_value_element(b, i, &second);
        require_same(&first, &second, payload);
    }
}

static void check_payloads(const struct layout *layout, struct span filler)
{
    static struct layout_blank blanks[MAX_BLANKS];
    size_t size = layout->size + (layout->open_ended ? filler.size % 64 : 0);
    uint8_t *kept = malloc(size), *scrubbed = malloc(size);
    void *memory = calloc(1, evlog_name_fields_size(layout));
    struct evlog_name name = {0};

    for (size_t i = 0; i < size; i++)
        kept[i] = scrubbed[i] = i % 7 == 3 || !filler.size ? 0 : filler.data[i % filler.size];
    evlog_layout_scrub(blanks, evlog_layout_blanks(layout, blanks), scrubbed, size);
    evlog_name_fields_make(&name, layout, memory);
    for (size_t i = 0; i < name.field_count; i++) {
        struct evlog_event event = {.name = &name, .payload = kept, .size = (uint32_t)size};
        struct evlog_value before, after;

        evlog_event_field(&event, i, &before);
        event.payload = scrubbed;
        evlog_event_field(&event, i, &after);
        require_same(&before, &after, (struct span){kept, size});
    }
    free(kept);
    free(scrubbed);
    free(memory);
}

static struct span take_text(struct cursor *input)
{
    struct span text = take_bytes(input, strnlen((const char *)input->at, cursor_left(input)));

    take_bytes(input, cursor_left(input) > 0);
    return text;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct layout layout;
    static char again[MAX_LAYOUT_SIZE];
    struct cursor input = {data, data + size, false};
    struct span text = take_text(&input), spelling;
    struct compiler *compiler = evlog_compiler_new();

    if (evlog_layout_read(&layout, text))
        check_payloads(&layout, text);
    for (int i = 0; i < 2; i++)
        evlog_compiler_learn(
            compiler, &(struct types_text){.text = take_text(&input), .origin = ORIGIN_SAME_FILE});
    if (evlog_compiler_lay_out(compiler, text, &spelling)) {
        require(strlen(evlog_compiler_error(compiler)), "a refusal names its cause");
    } else {
        require(evlog_layout_read(&layout, spelling), "a reader takes what the writer spells");
        require(evlog_layout_spell(&layout, again) == spelling.size &&
                    !memcmp(again, spelling.data, spelling.size),
                "a layout has one spelling");
        check_payloads(&layout, text);
        fuzz_accepted++;
    }
    evlog_compiler_free(compiler);
    return 0;
}

void fuzz_seeds(seed_taker *take)
{
    static const char with_types[] =
        "struct packet\0typedef enum op { GET, SET = 1 << 2 } op_t; struct bad { long double x; "
        "};\0"
        "struct packet { op_t op; struct { float x, y; } at[2]; union { char s[8]; int i; }; };";

    take(span_of("u8 a, u16 b, u32 c, u64 d, i8 e, i16 f, i32 g, i64 h, char rest[]"));
    take(span_of("packed f32 a, f64 b, bool c, ptr d, char e[12], u8 rest[]"));
    take(span_of(" UINT32_T fd; unsigned long bytes; void *where; double x;"));
    take(span_of(
        "#define N (2 + 'a' % 3)\n#pragma pack(push, 2)\nunsigned a:3, :0; short m[N][2];"));
    take(span_of("struct s { std::array<int, sizeof(long)> v; } __attribute__((aligned(8)));"));
    take(span_of("u32 op{0=GET|-4=SET},u32 b{#0},str a%20b,i8 p[0].x:3@9.1,char t[2][4]@12;24"));
    take(span_of("typedef int :3; typedef int :4; struct s { int x; };"));
    take((struct span){(const uint8_t *)with_types, sizeof with_types - 1});
}
