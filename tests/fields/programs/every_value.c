/* Every kind of field, in C or in C++. It prints how often the values were evaluated. */
#include <evlog.h>
#include <stdio.h>
#include <string.h>

#ifdef __cplusplus
#include <string>
#include <string_view>
#endif

#define PEER_SIZE 8

/* clang-format off */

EVLOG_TYPES(
    enum op { GET, SET = 4 };
    struct point { float x, y; };
)
EVLOG_TYPES(
    struct packet {
        uint8_t version;
        uint64_t bytes;
        enum op op, other;
        short grid[2][2];
        struct point at;
        unsigned urgent : 1;
        int delta : 5;
        char peer[PEER_SIZE];
    };
    struct never_described { long double x; };
)

#pragma pack(push, 1)
EVLOG_TYPES(struct wire { char tag; int length; };)
#pragma pack(pop)
/* clang-format on */

static int evaluations;

static int next(void)
{
    return ++evaluations;
}

static void describe_and_emit(void)
{
    /* clang-format off */
    EVLOG_TYPES(typedef struct { uint16_t n; } local_t;)
    /* clang-format on */
    struct wire wire = {'w', 7};
    struct packet packet;
    local_t local = {9};

    memset(&packet, 'S', sizeof packet);
    packet.version = 1;
    packet.bytes = 1500;
    packet.op = SET;
    memset(&packet.other, 0, sizeof packet.other);
    memset(&packet.other, 3, 1);
    packet.grid[0][0] = packet.grid[0][1] = packet.grid[1][0] = 1;
    packet.grid[1][1] = -4;
    packet.at.x = 0.1f;
    packet.at.y = 2;
    packet.urgent = 1;
    packet.delta = -3;
    strcpy(packet.peer, "ab");

    if (evlog_describe("packet", "struct packet") || evlog_describe("wire", "struct wire") ||
        evlog_describe("local", "local_t"))
        puts(evlog_error());
    evlog_emit("packet", &packet, sizeof packet);
    evlog_emit("wire", &wire, sizeof wire);
    evlog_emit("local", &local, sizeof local);
    evlog_emit_fields("members", "op", packet.op, "delta", packet.delta, "peer", packet.peer);
}

static void emit_values(const char *name)
{
    const signed char i8 = -8;
    const unsigned short u16 = 65535;
    const bool yes = true;
    const char *none = EVLOG_NULL_;
    int *pointer = EVLOG_NULL_;
    char buffer[8] = "before";

    evlog_emit_fields(name, "i8", i8, "u16", u16, "yes", yes, "i32", -32, "f32", 0.1f, "s", buffer,
                      "u64", UINT64_MAX, "i64", INT64_MIN, "f64", 0.25, "long", 1.5L, "p", pointer,
                      "none", none, "empty", "", "a, \"b\" 100%", 1, "twice", 1, "twice", 2);
    strcpy(buffer, "after");
    evlog_emit_fields("three", "a", next(), "b", 2U, "c", 3.5);
    evlog_emit_fields("bare");
}

static void run_phases(const char *table)
{
    EVLOG_SCOPE_FIELDS("request", "op", "get", "fd", next());

    evlog_begin_fields("query", "table", table, "rows", -1);
    evlog_end_fields("query", "rows", 12, "cached", table[0] == 'u' ? "yes" : "no");
    evlog_begin("plain");
    evlog_end_fields("plain", "status", 200);
}

#ifdef __cplusplus
enum class Colour : uint8_t {
    Red = 2
};

template <typename First, typename Second> static int sum()
{
    return sizeof(First) + sizeof(Second);
}

template <typename Value> static void emit_any(const Value &value)
{
    evlog_emit_fields("any", "value", value);
}

static void emit_cpp()
{
    emit_any(std::string(40, 'x') + "y");
    emit_any(std::string_view("view of more", 4));
    emit_any(std::string_view());
    emit_any(Colour::Red);
    emit_any(nullptr);
    evlog_emit_fields("any", "value", sum<char, int>(), "temporary", std::string(20, 't'));
}
#endif

int main(int argc, char **argv)
{
    const char *names[] = {"first", "second"};

    run_phases("untraced");
    if (argc < 2 || evlog_open(argv[1], EVLOG_NULL_))
        return 1;
    describe_and_emit();
    /* A site's first event takes the slow path, and its second the fast one. */
    for (int i = 0; i < 2; i++) {
        emit_values(names[i]);
        run_phases("users");
    }
#ifdef __cplusplus
    emit_cpp();
#endif
    printf("%d\n", evaluations);
    return evlog_close();
}
