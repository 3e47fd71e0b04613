/* Events that have fields with no struct and no layout. <evlog.h> includes this. */
#ifndef EVLOG_FIELDS_H
#define EVLOG_FIELDS_H

#include <evlog.h>

/*
 * Each macro takes a name, and then up to EVLOG_MAX_PAIRS pairs of a literal key and a value:
 *
 *     evlog_emit_fields("miss", "key", key, "size", size, "ratio", 0.5);
 *
 * A value is an integer, a float, a bool, a pointer or a string, which is recorded by its content.
 */
#define EVLOG_MAX_PAIRS 16

#define evlog_emit_fields(...) EVLOG_WITH_FIELDS_(evlog_emit_fields_, __VA_ARGS__)
#define evlog_begin_fields(...) EVLOG_WITH_FIELDS_(evlog_begin_fields_, __VA_ARGS__)
#define evlog_end_fields(...) EVLOG_WITH_FIELDS_(evlog_end_fields_, __VA_ARGS__)
#define EVLOG_SCOPE_FIELDS(...) \
    EVLOG_SCOPE_FIELDS_IN_(EVLOG_JOIN_(evlog_scope_, __COUNTER__), __VA_ARGS__)

/* Other languages call functions of the same names, which take an array of these. */
enum evlog_pair_type {
    EVLOG_PAIR_SIGNED = 1,
    EVLOG_PAIR_UNSIGNED = 2,
    EVLOG_PAIR_REAL = 3,
    EVLOG_PAIR_BOOL = 4, /* in `unsigned_value` */
    EVLOG_PAIR_POINTER = 5,
    EVLOG_PAIR_STRING = 6
};

struct evlog_pair {
    const char *key;
    uint64_t type; /* an enum evlog_pair_type */
    union {
        int64_t signed_value;
        uint64_t unsigned_value;
        double real;
        const void *pointer;
        const char *string;
    } value;
};

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

void(evlog_emit_fields)(const char *name, const struct evlog_pair *pairs, size_t count);
void(evlog_begin_fields)(const char *name, const struct evlog_pair *pairs, size_t count);
void(evlog_end_fields)(const char *name, const struct evlog_pair *pairs, size_t count);

/*
 * The rest of this file serves the macros. Programs do not use it directly.
 *
 * `types` has four bits for each pair, from the lowest. `words` holds the numbers as they would lie
 * in a struct. From the index that is the count of pairs, it holds each string's address and
 * greatest size. `extent` is the numbers' size in bytes, plus EVLOG_ONE_STRING_ for each string.
 * `keys` is not read, and may be NULL, once the site has a name.
 */
#define EVLOG_ONE_STRING_ 256U
#define EVLOG_FIELD_PARAMETERS_                                                \
    uintptr_t site, const char *name, const char *const *keys, uint64_t types, \
        const uint64_t *words, size_t extent

EVLOG_ENTRY_ void evlog_emit_fields_(EVLOG_FIELD_PARAMETERS_);
EVLOG_ENTRY_ void evlog_begin_fields_(EVLOG_FIELD_PARAMETERS_);
EVLOG_ENTRY_ void evlog_end_fields_(EVLOG_FIELD_PARAMETERS_);
EVLOG_ENTRY_ void evlog_scope_fields_(EVLOG_FIELD_PARAMETERS_, struct evlog_scope_ *scope);

#pragma GCC visibility pop

/* An integer's is that of 8 bits, plus 1 for each doubling. */
enum evlog_value_type_ {
    EVLOG_UNSIGNED_8_ = 1,
    EVLOG_SIGNED_8_ = 5,
    EVLOG_FLOAT_ = 9,
    EVLOG_DOUBLE_,
    EVLOG_BOOL_,
    EVLOG_POINTER_,
    EVLOG_STRING_
};

/* Builds those arguments. Once it is inlined, all that is left is a store for each word. */
struct evlog_packer_ {
    uint64_t *words_;
    uint64_t *strings_;
    uint64_t types_;
    size_t extent_;
    unsigned count_;
};

EVLOG_INLINE_ void evlog_pack_type_(struct evlog_packer_ *packer, uint64_t type)
{
    packer->types_ |= type << 4 * packer->count_++;
}

EVLOG_INLINE_ void evlog_pack_bits_(struct evlog_packer_ *packer, uint64_t type, uint64_t bits,
                                    size_t size)
{
    const size_t start = (packer->extent_ + size - 1) / size * size, at = start % EVLOG_ONE_STRING_;
    const uint64_t shifted = (bits & UINT64_MAX >> (64 - 8 * size)) << at % 8 * 8;

    packer->words_[at / 8] = at % 8 ? packer->words_[at / 8] | shifted : shifted;
    packer->extent_ = start + size;
    evlog_pack_type_(packer, type);
}

EVLOG_INLINE_ void evlog_pack_integer_(struct evlog_packer_ *packer, uint64_t bits, size_t size,
                                       bool is_signed)
{
    const uint64_t smallest = is_signed ? EVLOG_SIGNED_8_ : EVLOG_UNSIGNED_8_;

    evlog_pack_bits_(packer, smallest + (size == 8 ? 3 : size / 2), bits, size);
}

/* The low bytes of a word are its first, on the machines that evlog runs on. */
EVLOG_INLINE_ void evlog_pack_object_(struct evlog_packer_ *packer, uint64_t type,
                                      const void *object, size_t size)
{
    uint64_t bits = 0;

    __builtin_memcpy(&bits, object, size);
    evlog_pack_bits_(packer, type, bits, size);
}

EVLOG_INLINE_ void evlog_pack_bool_(struct evlog_packer_ *packer, bool value)
{
    evlog_pack_bits_(packer, EVLOG_BOOL_, value, 1);
}

EVLOG_INLINE_ void evlog_pack_float_(struct evlog_packer_ *packer, float value)
{
    evlog_pack_object_(packer, EVLOG_FLOAT_, &value, sizeof value);
}

EVLOG_INLINE_ void evlog_pack_double_(struct evlog_packer_ *packer, double value)
{
    evlog_pack_object_(packer, EVLOG_DOUBLE_, &value, sizeof value);
}

EVLOG_INLINE_ void evlog_pack_text_(struct evlog_packer_ *packer, const char *text, size_t most)
{
    __builtin_memcpy(packer->strings_++, &text, sizeof text);
    *packer->strings_++ = most;
    packer->extent_ += EVLOG_ONE_STRING_;
    evlog_pack_type_(packer, EVLOG_STRING_);
}

#define EVLOG_WITH_FIELDS_(call, ...) \
    (EVLOG_ON_ ? EVLOG_PACK_AND_CALL_(call, EVLOG_NO_SCOPE_, __VA_ARGS__) : EVLOG_NOTHING_)
#define EVLOG_SCOPE_FIELDS_IN_(scope, ...) \
    EVLOG_SCOPE_AS_(                       \
        scope, EVLOG_PACK_AND_CALL_(evlog_scope_fields_, EVLOG_IN_SCOPE_(scope), __VA_ARGS__))

#ifdef __cplusplus
}

#if __cplusplus >= 201703L
extern "C++" {
#include <type_traits>

#define EVLOG_NO_SCOPE_ nullptr
#define EVLOG_IN_SCOPE_(scope) EVLOG_SCOPE_ADDRESS_(scope)
#define EVLOG_PACK_AND_CALL_(call, scope, ...) \
    evlog_call_with_fields_(call, scope, EVLOG_WHERE_(EVLOG_FIRST_(__VA_ARGS__, 0)), __VA_ARGS__)

/* std::string and std::string_view, without their headers. */
template <typename Value, typename = void> struct evlog_is_string_ : std::false_type {
};
template <typename Value>
struct evlog_is_string_<
    Value, std::void_t<typename Value::traits_type, decltype(std::declval<const Value &>().data())>>
    : std::is_same<typename Value::value_type, char> {
};

template <typename Value>
__attribute__((always_inline)) inline void evlog_pack_(evlog_packer_ *packer, const Value &value)
{
    using Plain = std::decay_t<Value>;

    if constexpr (std::is_same_v<Plain, bool>) {
        evlog_pack_bool_(packer, value);
    } else if constexpr (std::is_enum_v<Plain>) {
        evlog_pack_(packer, static_cast<std::underlying_type_t<Plain>>(value));
    } else if constexpr (std::is_integral_v<Plain> && sizeof(Plain) <= 8) {
        evlog_pack_integer_(packer, static_cast<uint64_t>(value), sizeof value,
                            std::is_signed_v<Plain>);
    } else if constexpr (std::is_same_v<Plain, float>) {
        evlog_pack_float_(packer, value);
    } else if constexpr (std::is_floating_point_v<Plain>) {
        evlog_pack_double_(packer, static_cast<double>(value));
    } else if constexpr (std::is_same_v<Plain, char *> || std::is_same_v<Plain, const char *>) {
        evlog_pack_text_(packer, value, SIZE_MAX);
    } else if constexpr (std::is_pointer_v<Plain> || std::is_null_pointer_v<Plain>) {
        const std::decay_t<const Value> pointer = value;

        evlog_pack_bits_(packer, EVLOG_POINTER_, reinterpret_cast<uintptr_t>(pointer), 8);
    } else {
        static_assert(evlog_is_string_<Plain>::value,
                      "a value must be an integer, a float, a bool, a pointer or a string");
        evlog_pack_text_(packer, value.size() ? value.data() : "", value.size());
    }
}

/* Packs the values, and lists the keys unless `keys` is NULL. */
template <typename Key, typename Value, typename... Rest>
__attribute__((always_inline)) inline void evlog_pack_pairs_(evlog_packer_ *packer,
                                                             const char **keys, Key &key,
                                                             const Value &value, Rest &...rest)
{
    static_assert(std::is_array_v<Key> && std::is_const_v<Key>, "a key must be a string literal");
    if (__builtin_expect(keys != nullptr, 0))
        keys[packer->count_] = key;
    evlog_pack_(packer, value);
    if constexpr (sizeof...(rest) > 0)
        evlog_pack_pairs_(packer, keys, rest...);
}

template <typename Call, typename... Pairs>
__attribute__((always_inline)) inline void evlog_call_with_fields_(Call *call, evlog_scope_ *scope,
                                                                   uintptr_t site, const char *name,
                                                                   const Pairs &...pairs)
{
    constexpr size_t count = sizeof...(pairs) / 2;
    static_assert(sizeof...(pairs) % 2 == 0 && count <= EVLOG_MAX_PAIRS,
                  "give a name and up to 16 pairs of a key and a value");

    const auto *place = reinterpret_cast<const evlog_site_ *>(site & ~uintptr_t{EVLOG_NO_SITE_});
    const char *listed[count + 1];
    const char **keys = __atomic_load_n(&place->name_, __ATOMIC_RELAXED) ? nullptr : listed;
    uint64_t words[3 * count + 1];
    evlog_packer_ packer = {words, words + count, 0, 0, 0};

    if constexpr (count > 0)
        evlog_pack_pairs_(&packer, keys, pairs...);
    else
        words[0] = 0, listed[0] = nullptr;
    if constexpr (std::is_same_v<Call, decltype(evlog_scope_fields_)>)
        call(site, name, keys, packer.types_, words, packer.extent_, scope);
    else
        call(site, name, keys, packer.types_, words, packer.extent_), static_cast<void>(scope);
}
}
#endif

#else

#define EVLOG_INTEGER_PACKER_(word, type)                                             \
    EVLOG_INLINE_ void evlog_pack_##word##_(struct evlog_packer_ *packer, type value) \
    {                                                                                 \
        evlog_pack_integer_(packer, (uint64_t)value, sizeof value, (type)-1 < 1);     \
    }
EVLOG_INTEGER_PACKER_(char, char)
EVLOG_INTEGER_PACKER_(i8, signed char)
EVLOG_INTEGER_PACKER_(u8, unsigned char)
EVLOG_INTEGER_PACKER_(i16, short)
EVLOG_INTEGER_PACKER_(u16, unsigned short)
EVLOG_INTEGER_PACKER_(i32, int)
EVLOG_INTEGER_PACKER_(u32, unsigned)
EVLOG_INTEGER_PACKER_(i64, long long)
EVLOG_INTEGER_PACKER_(u64, unsigned long long)

EVLOG_INLINE_ void evlog_pack_long_double_(struct evlog_packer_ *packer, long double value)
{
    evlog_pack_double_(packer, (double)value);
}

EVLOG_INLINE_ void evlog_pack_pointer_(struct evlog_packer_ *packer, const volatile void *value)
{
    evlog_pack_bits_(packer, EVLOG_POINTER_, (uintptr_t)value, 8);
}

EVLOG_INLINE_ void evlog_pack_string_(struct evlog_packer_ *packer, const char *value)
{
    evlog_pack_text_(packer, value, SIZE_MAX);
}

/* Nothing converts to its parameter, so the compiler's message quotes the name. */
struct evlog_value_must_be_a_number_bool_pointer_or_string {
    char unused_;
};
void evlog_refuse_(struct evlog_packer_ *,
                   struct evlog_value_must_be_a_number_bool_pointer_or_string);

/* Of the classes of types, 5 is that of pointers. 1 is that of integers, here a bit-field in GCC.
 */
#define EVLOG_PACKER_FOR_(value) \
    _Generic((value), bool: evlog_pack_bool_, char: evlog_pack_char_, signed char: evlog_pack_i8_, \
             unsigned char: evlog_pack_u8_, short: evlog_pack_i16_, unsigned short: evlog_pack_u16_, \
             int: evlog_pack_i32_, unsigned: evlog_pack_u32_, long: evlog_pack_i64_, \
             unsigned long: evlog_pack_u64_, long long: evlog_pack_i64_, \
             unsigned long long: evlog_pack_u64_, __int128: evlog_refuse_, \
             unsigned __int128: evlog_refuse_, float: evlog_pack_float_, double: evlog_pack_double_, \
             long double: evlog_pack_long_double_, char *: evlog_pack_string_, \
             const char *: evlog_pack_string_, \
             default: __builtin_choose_expr(__builtin_classify_type(value) == 5, evlog_pack_pointer_, \
                 __builtin_choose_expr(__builtin_classify_type(value) == 1, evlog_pack_i64_, evlog_refuse_)))

#define EVLOG_NO_SCOPE_ ()
#define EVLOG_IN_SCOPE_(scope) (, EVLOG_SCOPE_ADDRESS_(scope))
#define EVLOG_UNWRAP_(...) __VA_ARGS__
#define EVLOG_KEY_(key, value) "" key "",

#ifdef EVLOG_DISABLE
#define EVLOG_CHECK_PAIR_(key, value) \
    (void)sizeof("" key ""), EVLOG_PACKER_FOR_(value)(NULL, value),
#define EVLOG_PACK_AND_CALL_(call, scope, ...)                       \
    __extension__(EVLOG_PAIRS_(EVLOG_CHECK_PAIR_, __VA_ARGS__)(void) \
                      evlog_disabled_(EVLOG_FIRST_(__VA_ARGS__, 0), ""))
#else
#define EVLOG_PACK_PAIR_(key, value) EVLOG_PACKER_FOR_(value)(&evlog_packed_, value);
#define EVLOG_PACK_AND_CALL_(call, scope, ...)                                                   \
    __extension__({                                                                              \
        static const char *const evlog_keys_[] = {EVLOG_PAIRS_(EVLOG_KEY_, __VA_ARGS__) NULL};   \
        uint64_t evlog_words_[3 * sizeof evlog_keys_ / sizeof *evlog_keys_];                     \
        struct evlog_packer_ evlog_packed_ = {                                                   \
            evlog_words_, evlog_words_ + sizeof evlog_keys_ / sizeof *evlog_keys_ - 1, 0, 0, 0}; \
        EVLOG_PAIRS_(EVLOG_PACK_PAIR_, __VA_ARGS__)                                              \
        if (!evlog_packed_.count_)                                                               \
            evlog_words_[0] = 0;                                                                 \
        call(EVLOG_WHERE_(EVLOG_FIRST_(__VA_ARGS__, 0)), EVLOG_FIRST_(__VA_ARGS__, 0),           \
             evlog_keys_, evlog_packed_.types_, evlog_words_,                                    \
             evlog_packed_.extent_ EVLOG_UNWRAP_ scope);                                         \
    })
#endif

/* Applies `each` to the pairs after the name. The macros are numbered by their arguments. */
#define EVLOG_PAIRS_(each, ...) \
    EVLOG_JOIN_(EVLOG_PAIRS_, EVLOG_JOIN_(EVLOG_COUNT_(__VA_ARGS__), _))(each, __VA_ARGS__)
#define EVLOG_COUNT_(...)                                                                         \
    EVLOG_36TH_(__VA_ARGS__, 0, 0, 33, 0, 31, 0, 29, 0, 27, 0, 25, 0, 23, 0, 21, 0, 19, 0, 17, 0, \
                15, 0, 13, 0, 11, 0, 9, 0, 7, 0, 5, 0, 3, 0, 1, 0)
#define EVLOG_36TH_(a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15, a16, a17, \
                    a18, a19, a20, a21, a22, a23, a24, a25, a26, a27, a28, a29, a30, a31, a32,  \
                    a33, a34, a35, count, ...)                                                  \
    count
#define EVLOG_PAIRS_0_(...) evlog_give_a_name_and_up_to_16_pairs_of_a_key_and_a_value,
#define EVLOG_PAIRS_1_(each, name)
#define EVLOG_PAIRS_3_(each, name, key, value) each(key, value)
#define EVLOG_PAIRS_5_(each, name, key, value, ...) \
    each(key, value) EVLOG_PAIRS_3_(each, name, __VA_ARGS__)
#define EVLOG_PAIRS_7_(each, name, key, value, ...) \
    each(key, value) EVLOG_PAIRS_5_(each, name, __VA_ARGS__)
#define EVLOG_PAIRS_9_(each, name, key, value, ...) \
    each(key, value) EVLOG_PAIRS_7_(each, name, __VA_ARGS__)
#define EVLOG_PAIRS_11_(each, name, key, value, ...) \
    each(key, value) EVLOG_PAIRS_9_(each, name, __VA_ARGS__)
#define EVLOG_PAIRS_13_(each, name, key, value, ...) \
    each(key, value) EVLOG_PAIRS_11_(each, name, __VA_ARGS__)
#define EVLOG_PAIRS_15_(each, name, key, value, ...) \
    each(key, value) EVLOG_PAIRS_13_(each, name, __VA_ARGS__)
#define EVLOG_PAIRS_17_(each, name, key, value, ...) \
    each(key, value) EVLOG_PAIRS_15_(each, name, __VA_ARGS__)
#define EVLOG_PAIRS_19_(each, name, key, value, ...) \
    each(key, value) EVLOG_PAIRS_17_(each, name, __VA_ARGS__)
#define EVLOG_PAIRS_21_(each, name, key, value, ...) \
    each(key, value) EVLOG_PAIRS_19_(each, name, __VA_ARGS__)
#define EVLOG_PAIRS_23_(each, name, key, value, ...) \
    each(key, value) EVLOG_PAIRS_21_(each, name, __VA_ARGS__)
#define EVLOG_PAIRS_25_(each, name, key, value, ...) \
    each(key, value) EVLOG_PAIRS_23_(each, name, __VA_ARGS__)
#define EVLOG_PAIRS_27_(each, name, key, value, ...) \
    each(key, value) EVLOG_PAIRS_25_(each, name, __VA_ARGS__)
#define EVLOG_PAIRS_29_(each, name, key, value, ...) \
    each(key, value) EVLOG_PAIRS_27_(each, name, __VA_ARGS__)
#define EVLOG_PAIRS_31_(each, name, key, value, ...) \
    each(key, value) EVLOG_PAIRS_29_(each, name, __VA_ARGS__)
#define EVLOG_PAIRS_33_(each, name, key, value, ...) \
    each(key, value) EVLOG_PAIRS_31_(each, name, __VA_ARGS__)

#endif

#endif
