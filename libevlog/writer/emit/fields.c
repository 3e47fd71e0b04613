/*
 * The calls that take pairs of keys and values. <evlog/fields.h> has packed the numbers and says
 * how; this adds the strings, and gives each call site a layout of its own.
 */
#include "base/pages.h"
#include "writer/emit/phases.h"

#include <errno.h>

#define MAX_KEY_SIZE 63
#define MAX_SPELLED_KEY 96

/* A type, a space, a key, a mark for a repeated one, and a comma. */
#define MAX_SPELLED_PAIR (4 + 1 + MAX_SPELLED_KEY + 3 + 1)

/* The most bytes of numbers that the fastest path takes. */
#define FEW_NUMBERS 32

/* On the slow path, a phase's payload is put together on the stack if it is no larger. */
#define SMALL_PAYLOAD 512

/* An extent that stands for pairs that cannot be kept. */
#define REFUSED SIZE_MAX

struct call {
    uintptr_t site;
    const char *text;
    const char *const *keys;
    uint64_t types;
    const uint64_t *words;
    size_t extent;
    enum row_kind kind;
    struct evlog_scope_ *scope;
};

/* What is to be stored. The strings are measured once, since another thread may change them. */
struct payload {
    size_t size;
    size_t string_count;
    struct span strings[EVLOG_MAX_PAIRS];
};

static size_t count_pairs(uint64_t types)
{
    return types ? (size_t)(67 - __builtin_clzll(types)) / 4 : 0;
}

ALWAYS_INLINE void measure(const struct call *call, struct payload *payload)
{
    const uint64_t *next = call->words + count_pairs(call->types);

    payload->size =
        call->extent == REFUSED ? ROW_MAX_PAYLOAD + 1 : call->extent % EVLOG_ONE_STRING_;
    payload->string_count = call->extent == REFUSED ? 0 : call->extent / EVLOG_ONE_STRING_;
    for (size_t i = 0; i < payload->string_count; i++, next += 2) {
        const char *text = next[0] ? (const char *)(uintptr_t)next[0] : "(null)";
        size_t size = strnlen(text, next[1] < ROW_MAX_PAYLOAD ? next[1] : ROW_MAX_PAYLOAD);

        payload->strings[i] = (struct span){(const uint8_t *)text, size};
        payload->size += size + 1;
    }
}

ALWAYS_INLINE void store(uint8_t *to, const struct call *call, const struct payload *payload)
{
    copy_payload(to, call->words, call->extent % EVLOG_ONE_STRING_);
    to += call->extent % EVLOG_ONE_STRING_;
    for (size_t i = 0; i < payload->string_count; i++) {
        copy_payload(to, payload->strings[i].data, payload->strings[i].size);
        to += payload->strings[i].size;
        *to++ = '\0';
    }
}

/* Without a site, each call spells its keys again, so this is worth a table. */
static bool is_reserved(uint8_t byte)
{
    static const bool marks[256] = {
        [','] = true, [';'] = true, [':'] = true, ['@'] = true, ['='] = true, ['|'] = true,
        ['['] = true, [']'] = true, ['{'] = true, ['}'] = true, ['%'] = true, [0x7f] = true};

    return byte <= ' ' || marks[byte];
}

/* A key may be any text, so what the spelling reserves is written as %XX. */
static char *spell_key(char *to, const char *key)
{
    const char *start = to;

    key = key && *key ? key : "_";
    for (size_t i = 0; i < MAX_KEY_SIZE && key[i] && to + 3 <= start + MAX_SPELLED_KEY; i++) {
        uint8_t byte = (uint8_t)key[i];

        if (!is_reserved(byte)) {
            *to++ = key[i];
        } else {
            *to++ = '%';
            *to++ = "0123456789abcdef"[byte >> 4];
            *to++ = "0123456789abcdef"[byte & 15];
        }
    }
    return to;
}

static bool is_among(const struct span *keys, size_t count, const char *start, const char *end)
{
    for (size_t i = 0; i < count; i++)
        if (keys[i].size == (size_t)(end - start) && *keys[i].data == (uint8_t)*start &&
            !memcmp(keys[i].data, start, keys[i].size))
            return true;
    return false;
}

static struct span spell(const struct call *call, char *spelling)
{
    static const struct type_word {
        char text[7];
        uint8_t size;
    } words[] = {{"", 0},     {"u8 ", 3},   {"u16 ", 4}, {"u32 ", 4}, {"u64 ", 4},
                 {"i8 ", 3},  {"i16 ", 4},  {"i32 ", 4}, {"i64 ", 4}, {"f32 ", 4},
                 {"f64 ", 4}, {"bool ", 5}, {"ptr ", 4}, {"str ", 4}};
    struct span keys[EVLOG_MAX_PAIRS];
    char *to = spelling;

    for (size_t i = 0; i < count_pairs(call->types); i++) {
        const struct type_word *word = &words[call->types >> 4 * i & 15];

        if (i)
            *to++ = ',';

        char *key = (char *)memcpy(to, word, sizeof *word) + word->size;
        char *end = to = spell_key(key, call->keys[i]);

        /* A key that repeats gets "_2", or the next number that is free. */
        for (size_t number = 2; is_among(keys, i, key, to); number++) {
            to = stpcpy(end, number < 10 ? "_" : "_1");
            *to++ = (char)('0' + number % 10);
        }
        keys[i] = (struct span){(const uint8_t *)key, (size_t)(to - key)};
    }
    return (struct span){(const uint8_t *)spelling, (size_t)(to - spelling)};
}

static void put_message(const struct call *call, const struct name_traits *traits,
                        const struct payload *payload)
{
    const struct name *name = evlog_name_resolve(call->site, call->text, traits);
    struct row row;

    if (name && accepts(payload, payload->size) &&
        start_row(&row, name_tag(name, ROW_MESSAGE), payload->size, NO_EDGE)) {
        store(row.payload, call, payload);
        row_publish(&row);
    }
}

/* With no data, the event is counted as dropped, and the thread's phases stay in order. */
static void put_edge(const struct call *call, const struct name_traits *traits,
                     const struct payload *payload)
{
    bool is_large = payload->size > SMALL_PAYLOAD;
    uint8_t small[SMALL_PAYLOAD];
    int saved_errno = errno;
    uint8_t *data = !is_large                         ? small
                    : payload->size > ROW_MAX_PAYLOAD ? NULL
                                                      : evlog_pages_new(payload->size);

    if (data)
        store(data, call, payload);
    if (call->kind == ROW_BEGIN)
        evlog_phase_begin(call->site, call->text, traits, data, payload->size, call->scope);
    else
        evlog_phase_end(call->site, call->text, traits, data, payload->size);
    if (is_large)
        evlog_pages_free(data, payload->size);
    errno = saved_errno;
}

static void put(const struct call *call, struct span layout, const struct payload *payload)
{
    (call->kind == ROW_MESSAGE ? put_message
                               : put_edge)(call, &(struct name_traits){.layout = layout}, payload);
}

/* It is apart so that only a site's first event needs this much stack. */
NOINLINE void spell_and_put(const struct call *call, const struct payload *payload)
{
    char spelling[EVLOG_MAX_PAIRS * MAX_SPELLED_PAIR];

    put(call, spell(call, spelling), payload);
}

NOINLINE void record_fields_slowly(const struct call *call, const struct payload *payload)
{
    FORWARD(record_fields_slowly, call, payload);
    if (!event_enter()) {
        if (call->scope)
            evlog_phase_drop_scope(call->scope);
        return;
    }

    /* Pairs with the exchange in remember(). */
    const struct name *earlier =
        site_at(call->site) ? __atomic_load_n(&site_at(call->site)->name_, __ATOMIC_ACQUIRE) : NULL;
    if (earlier)
        put(call, earlier->has_own_layout ? earlier->description->layout : (struct span){0},
            payload);
    else
        spell_and_put(call, payload);
    evlog_thread_leave();
}
FORWARDED(record_fields_slowly);

ALWAYS_INLINE bool try_row(struct row *row, uint64_t *pass, const struct name *name,
                           enum row_kind kind, size_t size, struct evlog_scope_ *scope)
{
    if (kind == ROW_MESSAGE)
        return try_event(row, pass, name_tag(name, kind), size, NO_EDGE);
    if (kind == ROW_BEGIN)
        return phase_try_begin(row, pass, name, size, scope);
    return phase_try_end(row, pass, (uintptr_t)name->bare, name_tag(name, kind), size);
}

NOINLINE void record(EVLOG_FIELD_PARAMETERS_, enum row_kind kind, struct evlog_scope_ *scope)
{
    const struct call call = {site, name, keys, types, words, extent, kind, scope};
    const struct name *known = site_name(site, name);
    struct payload payload;
    struct row row;
    uint64_t pass;

    measure(&call, &payload);
    if (LIKELY(known && payload.size <= ROW_MAX_PAYLOAD &&
               try_row(&row, &pass, known, kind, payload.size, scope))) {
        store(row.payload, &call, &payload);
        finish_event(&row, pass);
    } else {
        record_fields_slowly(&call, &payload);
    }
}

/*
 * A few numbers. They are copied as whole words, which the row has room for, since a load that
 * spans two of the caller's stores would have to wait for them.
 */
ALWAYS_INLINE bool try_few(uintptr_t site, const char *name, const uint64_t *words, size_t extent,
                           enum row_kind kind, struct evlog_scope_ *scope)
{
    const struct name *known = site_name(site, name);
    size_t last = (extent - 1) / 8;
    struct row row;
    uint64_t pass;

    if (UNLIKELY(!known || extent - 1 >= FEW_NUMBERS ||
                 !try_row(&row, &pass, known, kind, extent, scope)))
        return false;
    store64(row.payload, words[0]);
    store64(row.payload + 8 * last, words[last]);
    if (last >= 2) {
        store64(row.payload + 8, words[1]);
        store64(row.payload + 8 * (last - 1), words[last - 1]);
    }
    finish_event(&row, pass);
    return true;
}

void evlog_emit_fields_(EVLOG_FIELD_PARAMETERS_)
{
    if (!try_few(site, name, words, extent, ROW_MESSAGE, NULL) && !skips_event(site, name))
        record(site, name, keys, types, words, extent, ROW_MESSAGE, NULL);
}

void evlog_begin_fields_(EVLOG_FIELD_PARAMETERS_)
{
    if (!try_few(site, name, words, extent, ROW_BEGIN, NULL) && !skips_begin(site, name, NULL))
        record(site, name, keys, types, words, extent, ROW_BEGIN, NULL);
}

void evlog_scope_fields_(EVLOG_FIELD_PARAMETERS_, struct evlog_scope_ *scope)
{
    if (!try_few(site, name, words, extent, ROW_BEGIN, scope) && !skips_event(site, name))
        record(site, name, keys, types, words, extent, ROW_BEGIN, scope);
}

void evlog_end_fields_(EVLOG_FIELD_PARAMETERS_)
{
    if (!try_few(site, name, words, extent, ROW_END, NULL) && !skips_end(site, name))
        record(site, name, keys, types, words, extent, ROW_END, NULL);
}

/* The functions for other languages. */

static bool pack_pair(struct evlog_packer_ *packer, const struct evlog_pair *pair)
{
    if (pair->type == EVLOG_PAIR_SIGNED || pair->type == EVLOG_PAIR_UNSIGNED)
        evlog_pack_integer_(packer, pair->value.unsigned_value, 8, pair->type == EVLOG_PAIR_SIGNED);
    else if (pair->type == EVLOG_PAIR_REAL)
        evlog_pack_double_(packer, pair->value.real);
    else if (pair->type == EVLOG_PAIR_BOOL)
        evlog_pack_bool_(packer, pair->value.unsigned_value);
    else if (pair->type == EVLOG_PAIR_POINTER)
        evlog_pack_pointer_(packer, pair->value.pointer);
    else if (pair->type == EVLOG_PAIR_STRING)
        evlog_pack_string_(packer, pair->value.string);
    else
        return false;
    return true;
}

static void record_pairs(enum row_kind kind, const char *name, const struct evlog_pair *pairs,
                         size_t count)
{
    bool is_valid = count <= EVLOG_MAX_PAIRS && (pairs || !count);
    uint64_t words[3 * EVLOG_MAX_PAIRS];
    const char *keys[EVLOG_MAX_PAIRS] = {0};
    struct evlog_packer_ packer = {.words_ = words, .strings_ = words + (is_valid ? count : 0)};

    for (size_t i = 0; is_valid && i < count; i++) {
        keys[i] = pairs[i].key;
        is_valid = pack_pair(&packer, &pairs[i]);
    }
    record(EVLOG_NO_SITE_, name, keys, packer.types_, words, is_valid ? packer.extent_ : REFUSED,
           kind, NULL);
}

void(evlog_emit_fields)(const char *name, const struct evlog_pair *pairs, size_t count)
{
    if (EVLOG_ON_)
        record_pairs(ROW_MESSAGE, name, pairs, count);
}

void(evlog_begin_fields)(const char *name, const struct evlog_pair *pairs, size_t count)
{
    if (EVLOG_ON_)
        record_pairs(ROW_BEGIN, name, pairs, count);
}

void(evlog_end_fields)(const char *name, const struct evlog_pair *pairs, size_t count)
{
    if (EVLOG_ON_)
        record_pairs(ROW_END, name, pairs, count);
}
