/* An input is a layout. */
#include "target.h"

#include "format/layout.h"
#include "format/row.h"

static void check_fields(const struct layout *layout, const struct layout *again)
{
    uint32_t end = 0;

    require(layout->field_count == again->field_count && layout->size == again->size &&
                layout->padded_size == again->padded_size,
            "a layout's spelling means the same");
    for (size_t i = 0; i < layout->field_count; i++) {
        const struct layout_field *field = &layout->fields[i];

        require(field->offset >= end, "fields do not overlap");
        require(field->size || i + 1 == layout->field_count, "only the last field is open");
        require(field->offset == again->fields[i].offset && field->type == again->fields[i].type,
                "a layout's spelling has the same fields");
        end = field->offset + field->size;
    }
    require(end == layout->size && end <= ROW_MAX_PAYLOAD, "a payload can hold the fields");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct layout layout;
    struct layout again;
    char error[LAYOUT_ERROR_SIZE] = "";
    char spelling[MAX_LAYOUT_SIZE];

    if (!evlog_layout_parse(&layout, (struct span){data, size}, error)) {
        require(strlen(error), "a refusal names its cause");
        return 0;
    }

    struct span spelled = {(const uint8_t *)spelling, evlog_layout_spell(&layout, spelling)};
    if (spelled.size) {
        require(evlog_layout_parse(&again, spelled, error), "a layout's spelling parses");
        check_fields(&layout, &again);
        fuzz_accepted++;
    }
    return 0;
}

void fuzz_seeds(seed_taker *take)
{
    take(span_of("u8 a, u16 b, u32 c, u64 d, i8 e, i16 f, i32 g, i64 h, char rest[]"));
    take(span_of("packed f32 a, f64 b, bool c, ptr d, char e[12], u8 rest[]"));
    take(span_of(" UINT32_T fd; unsigned long bytes; void *where; double x;"));
}
