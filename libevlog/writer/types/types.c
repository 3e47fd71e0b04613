/* Types, and where the members of a struct lie: the rules of GCC and Clang on Linux. */
#include "base/hash.h"
#include "format/row.h"
#include "writer/types/parser.h"

#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/types.h>

/* On arm64 a bit-field aligns its struct even if it has no name. */
#ifdef __aarch64__
#define PADDING_BITS_ALIGN true
#else
#define PADDING_BITS_ALIGN false
#endif

const char evlog_c_system_types[] =
    "struct timespec { time_t tv_sec; long tv_nsec; };"
    "struct timeval { time_t tv_sec; suseconds_t tv_usec; };"
    "struct iovec { void *iov_base; size_t iov_len; };"
    "struct in_addr { in_addr_t s_addr; };"
    "struct in6_addr { uint8_t s6_addr[16]; } __attribute__((aligned(4)));"
    "struct sockaddr_in { sa_family_t sin_family; in_port_t sin_port; struct in_addr sin_addr;"
    "                     uint8_t sin_zero[8]; };"
    "struct sockaddr_in6 { sa_family_t sin6_family; in_port_t sin6_port; uint32_t sin6_flowinfo;"
    "                      struct in6_addr sin6_addr; uint32_t sin6_scope_id; };";

/* These are the same in every program, and may be written in any case. */
static const char *const plain_names[] = {
    [FIELD_U8] = "u8 uint8_t uint8 byte",
    [FIELD_U16] = "u16 uint16_t uint16",
    [FIELD_U32] = "u32 uint32_t uint32",
    [FIELD_U64] = "u64 uint64_t uint64",
    [FIELD_I8] = "i8 int8_t int8 s8",
    [FIELD_I16] = "i16 int16_t int16 s16",
    [FIELD_I32] = "i32 int32_t int32 s32 int",
    [FIELD_I64] = "i64 int64_t int64 s64",
    [FIELD_F32] = "f32 float",
    [FIELD_F64] = "f64 double",
    [FIELD_BOOL] = "_bool",
    [FIELD_PTR] = "ptr",
    [FIELD_CHARS] = "char",
};

static const char *const other_names[] = {
    [FIELD_U8] = "__u8 __uint8_t u_int8_t u_char uchar uint_least8_t char8_t atomic_uchar",
    [FIELD_U16] = "__u16 __le16 __be16 __uint16_t u_int16_t u_short ushort uint_least16_t char16_t "
                  "atomic_ushort",
    [FIELD_U32] = "__u32 __le32 __be32 __uint32_t u_int32_t u_int uint uint_least32_t char32_t "
                  "atomic_uint",
    [FIELD_U64] = "__u64 __le64 __be64 __uint64_t u_int64_t u_long ulong uint_least64_t uintmax_t "
                  "size_t uintptr_t ino64_t atomic_ulong atomic_ullong atomic_size_t "
                  "atomic_uintptr_t atomic_uint_least64_t atomic_uint_fast64_t",
    [FIELD_I8] = "__s8 __int8_t int_least8_t atomic_schar",
    [FIELD_I16] = "__s16 __int16_t int_least16_t atomic_short",
    [FIELD_I32] = "__s32 __int32_t int_least32_t atomic_int",
    [FIELD_I64] =
        "__s64 __int64_t int_least64_t intmax_t ssize_t intptr_t ptrdiff_t off64_t loff_t "
        "atomic_long atomic_llong atomic_intptr_t atomic_int_least64_t "
        "atomic_int_fast64_t",
    [FIELD_F32] = "float_t _Float32",
    [FIELD_F64] = "double_t _Float64",
    [FIELD_BOOL] = "bool Bool atomic_bool",
    [FIELD_PTR] = "caddr_t timer_t",
    [FIELD_CHARS] = "",
};

#define SYSTEM(type)                            \
    {                                           \
#type, sizeof(type), (type)-1 < (type)1 \
    }

/* These depend on the machine or on its C library. */
static const struct {
    const char *name;
    uint8_t size;
    bool is_signed;
} system_integers[] = {
    SYSTEM(blkcnt_t),      SYSTEM(blksize_t),     SYSTEM(clock_t),
    SYSTEM(clockid_t),     SYSTEM(dev_t),         SYSTEM(gid_t),
    SYSTEM(id_t),          SYSTEM(in_addr_t),     SYSTEM(in_port_t),
    SYSTEM(ino_t),         SYSTEM(key_t),         SYSTEM(mode_t),
    SYSTEM(nlink_t),       SYSTEM(off_t),         SYSTEM(pid_t),
    SYSTEM(rlim_t),        SYSTEM(sa_family_t),   SYSTEM(sig_atomic_t),
    SYSTEM(socklen_t),     SYSTEM(suseconds_t),   SYSTEM(time_t),
    SYSTEM(uid_t),         SYSTEM(useconds_t),    SYSTEM(wchar_t),
    SYSTEM(int_fast8_t),   SYSTEM(int_fast16_t),  SYSTEM(int_fast32_t),
    SYSTEM(int_fast64_t),  SYSTEM(uint_fast8_t),  SYSTEM(uint_fast16_t),
    SYSTEM(uint_fast32_t), SYSTEM(uint_fast64_t), {"pthread_t", sizeof(pthread_t), false},
};

static struct type *new_type(struct compiler *compiler, struct type type)
{
    struct type *made = evlog_c_allocate(compiler, sizeof *made);

    *made = type;
    return made;
}

struct type *evlog_c_scalar(struct compiler *compiler, enum field_type scalar)
{
    uint32_t size = evlog_field_type_size(scalar);

    return new_type(compiler, (struct type){.kind = TYPE_SCALAR,
                                            .size = size,
                                            .alignment = size,
                                            .fingerprint = hash_pair(scalar, 1),
                                            .scalar = scalar});
}

struct type *evlog_c_unusable(struct compiler *compiler, struct span name, const char *reason)
{
    return new_type(compiler, (struct type){.kind = TYPE_UNUSABLE, .name = name, .reason = reason});
}

struct type *evlog_c_builtin(struct compiler *compiler, struct span name)
{
    uint8_t lowered[16];
    struct span lower = {lowered, name.size <= sizeof lowered ? name.size : 0};

    for (size_t i = 0; i < lower.size; i++)
        lowered[i] =
            name.data[i] >= 'A' && name.data[i] <= 'Z' ? name.data[i] | 0x20 : name.data[i];
    for (enum field_type type = FIELD_U8; type <= FIELD_CHARS; type++)
        if (evlog_c_is_among(lower, plain_names[type]) || evlog_c_is_among(name, other_names[type]))
            return evlog_c_scalar(compiler, type);
    for (size_t i = 0; i < sizeof system_integers / sizeof *system_integers; i++)
        if (evlog_c_is_among(name, system_integers[i].name))
            return evlog_c_scalar(
                compiler, integer_type(system_integers[i].size, system_integers[i].is_signed));
    if (evlog_c_is_among(name, "void __int128_t __uint128_t _Float16 _Float128 __float128"))
        return evlog_c_unusable(compiler, name, "is not supported");
    return NULL;
}

void evlog_c_require_usable(struct compiler *compiler, const struct type *type)
{
    if (type->kind != TYPE_UNUSABLE)
        return;
    if (!type->reason)
        evlog_c_fail_undefined(compiler, "type", type->name);
    evlog_c_fail(compiler, "'%.*s' %s", QUOTED(type->name), type->reason);
}

static void check_limits(struct compiler *compiler, uint64_t size, uint32_t nesting)
{
    if (size > ROW_MAX_PAYLOAD)
        evlog_c_fail(compiler, "this ends past the largest payload, of %d bytes", ROW_MAX_PAYLOAD);
    if (nesting > MAX_NESTING)
        evlog_c_fail(compiler, "this is nested over %d deep", MAX_NESTING);
}

struct type *evlog_c_array(struct compiler *compiler, const struct type *element, uint32_t length)
{
    evlog_c_require_usable(compiler, element);
    if (!element->size)
        evlog_c_fail(compiler, "only the first length of an array can be left out");
    if (element->size % element->alignment)
        evlog_c_fail(compiler, "an array's elements are aligned to more than their size");
    check_limits(compiler, (uint64_t)element->size * length, element->nesting + 1);
    return new_type(compiler, (struct type){.kind = TYPE_ARRAY,
                                            .size = element->size * length,
                                            .alignment = element->alignment,
                                            .nesting = element->nesting + 1,
                                            .fingerprint = hash_pair(element->fingerprint, length),
                                            .element = element,
                                            .length = length});
}

static uint32_t round_up(uint32_t size, uint32_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

static uint32_t most(uint32_t a, uint32_t b)
{
    return a > b ? a : b;
}

static uint32_t capped(const struct record *record, uint32_t alignment)
{
    return record->pack && record->pack < alignment ? record->pack : alignment;
}

/* These place a member at or after `bit`, and return the alignment that it asks of its record. */
static uint32_t place_plain(const struct record *record, struct member *member, uint32_t bit)
{
    bool packed = record->attributes.packed || member->attributes.packed;
    uint32_t alignment =
        capped(record, most(packed ? 1 : member->type->alignment, member->attributes.alignment));

    member->bit_offset = round_up(bit, 8 * alignment);
    return alignment;
}

static uint32_t place_bit_field(const struct record *record, struct member *member, uint32_t bit)
{
    bool packed = record->attributes.packed || member->attributes.packed;
    uint32_t size = member->type->size;
    bool straddles = bit % (8 * size) + member->bit_count > 8 * size;

    member->bit_offset = !member->bit_count || (straddles && !packed && !record->pack)
                             ? round_up(bit, 8 * size)
                             : bit;
    if (!member->name.size && !PADDING_BITS_ALIGN)
        return 1;
    return !member->bit_count ? size : packed && !record->pack ? 1 : capped(record, size);
}

void evlog_c_finish_record(struct compiler *compiler, const struct record *record,
                           struct type *type)
{
    struct type made = {.kind = TYPE_RECORD,
                        .alignment = most(record->attributes.alignment, 1),
                        .members = record->first,
                        .packed = record->attributes.packed};
    bool has_field = false;
    uint32_t end = 0;

    for (struct member *member = record->first; member; member = member->next) {
        uint32_t bit = record->is_union ? 0 : end;

        made.alignment =
            most(made.alignment, member->is_bit_field ? place_bit_field(record, member, bit)
                                                      : place_plain(record, member, bit));
        end = most(end, member->bit_offset +
                            (member->is_bit_field ? member->bit_count : 8 * member->type->size));
        made.nesting = most(made.nesting, member->type->nesting + 1);
        check_limits(compiler, round_up(end, 8 * made.alignment) / 8, made.nesting);
        has_field |= member->name.size || !member->is_bit_field;
        made.fingerprint = hash_pair(
            hash_pair(made.fingerprint, hash_bytes(member->name.data, member->name.size)),
            hash_pair(member->type->fingerprint, member->bit_offset << 8 | member->bit_count));
    }
    if (!has_field)
        evlog_c_fail(compiler, "there is no field, like 'u32 fd'");
    made.size = round_up(end, 8 * made.alignment) / 8;
    made.fingerprint = hash_pair(made.fingerprint, made.alignment);
    *type = made;
}
