/* Builds traces block by block, with chosen times, and reads them back as text. */
#ifndef EVLOG_TESTS_READER_CRAFT_H
#define EVLOG_TESTS_READER_CRAFT_H

#include "base/buffer.h"
#include "format/block.h"

#include <check.h>
#include <evlog/reader.h>

#define CRAFT_MAX_NAMES 64

/* NULL-terminated lists, of paths or of filters' keys and values. */
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

struct craft {
    struct buffer bytes;
    uint64_t id;
    struct trace_info info;
    const char *names[CRAFT_MAX_NAMES]; /* by id; a layout follows a text after a '|' */
};

/* A tick is a nanosecond. */
struct craft_stream {
    struct craft *craft;
    struct block_input input; /* of the next block */
    struct buffer rows;
    uint64_t tick;
    uint8_t open[64][OPEN_PHASE_SIZE];
    size_t depth;
    uint8_t open_before[64][OPEN_PHASE_SIZE];
};

/* Sets the trace up; craft_start() then writes its start record. */
struct craft craft_new(uint64_t id);
void craft_start(struct craft *craft);
void craft_end(struct craft *craft, enum trace_ending ending, int64_t end_ns);
void craft_record(struct craft *craft, struct record record);
uint32_t craft_name(struct craft *craft, const char *name);

/* Writes the bytes so far to a file, and lets go of them. */
void craft_save(struct craft *craft, const char *path);

struct craft_stream craft_stream(struct craft *craft, uint32_t tid, const char *name);
void craft_row(struct craft_stream *stream, int64_t ns, enum row_kind kind, const char *name,
               const void *payload, size_t size);
void craft_word(struct craft_stream *stream, int64_t ns, enum row_kind kind, const char *name,
                uint64_t word);

/* Rows like "10 +outer 20 .message 30 -outer 40 -": begins, messages, and ends. */
void craft_rows(struct craft_stream *stream, const char *script);

/* Writes the rows so far as a block. `flags` is BLOCK_LAST or 0. */
void craft_block(struct craft_stream *stream, unsigned flags);

/* Forgets the rows so far, as if their block were not in the file. */
void craft_omit(struct craft_stream *stream);

void save_bytes(const char *path, const void *data, size_t size);
struct buffer load_bytes(const char *path);

struct reading {
    int result;
    enum evlog_status status;
    uint64_t dropped;
    const char *message; /* the error, or else the remarks */
    /*
     * Each event as TIME:TID, a sign or its kind, its name, =VALUE, #PAYLOAD and /FLAGS by their
     * initials, followed by a space. Threads' starts and ends are left out.
     */
    const char *events;
};

struct evlog_reader *open_reader(const char *const *paths, const char *const *filters);

/* Also checks what must hold of any input: order, balance, depths. Valid until the next call. */
struct reading read_all(struct evlog_reader *reader, unsigned flags);
struct reading read_path(const char *path, const char *const *filters);

/* Bytes had from malloc; 0 under a sanitizer, whose allocator keeps no such figures. */
size_t memory_in_use(void);

/* A case whose tests each run in an empty folder of their own. */
TCase *folder_case(Suite *suite, const char *name);

void add_cursor_tests(Suite *suite);
void add_damage_tests(Suite *suite);
void add_filter_tests(Suite *suite);
void add_input_tests(Suite *suite);
void add_limit_tests(Suite *suite);
void add_pairing_tests(Suite *suite);
void add_series_tests(Suite *suite);
void add_text_tests(Suite *suite);
void add_writer_tests(Suite *suite);

#endif
