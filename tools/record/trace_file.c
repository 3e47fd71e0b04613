#include "record/trace_file.h"

#include "tracefile/options.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define OPTIONS_VARIABLE "EVLOG_OPTIONS"

bool trace_file_open(struct trace_file *file, const char *path)
{
    const char *temporary = getenv("TMPDIR");
    struct failure failure;

    if (evlog_claim(&file->place, path, CLAIM_ASKED, &(struct trace_info){0}, &failure) < 0) {
        report("%s", failure.text);
        return false;
    }
    file->output = (struct output){.fd = file->place.fd, .label = file->place.path};
    if (file->place.is_stream)
        snprintf(file->folder_prefix, sizeof file->folder_prefix, "%s/evlog-record-",
                 temporary && *temporary ? temporary : "/tmp");
    else
        snprintf(file->folder_prefix, sizeof file->folder_prefix, "%s.parts-", file->place.path);
    return true;
}

void trace_file_abandon(const struct trace_file *file)
{
    if (!file->place.is_stream)
        unlinkat(file->place.folder, file->place.name, 0);
}

/* The processes may start in any folder. */
static bool add_absolute_buffer_dir(struct buffer *text, const char *folder)
{
    char absolute[PATH_MAX];

    if (!realpath(folder, absolute)) {
        report("cannot use the buffer-dir %s: %s", folder, strerror(errno));
        return false;
    }
    if (strchr(absolute, ',')) {
        report("cannot use the buffer-dir %s, since its path has a comma", absolute);
        return false;
    }
    evlog_buffer_printf(text, ",buffer-dir=%s", absolute);
    return true;
}

bool export_writer_options(const char *options)
{
    const char *inherited = getenv(OPTIONS_VARIABLE);
    struct buffer text = {0};
    struct options parsed;
    struct failure failure;
    bool is_done;

    evlog_options_default(&parsed);
    if (evlog_options_parse(&parsed, inherited, OPTIONS_VARIABLE, &failure) < 0 ||
        evlog_options_parse(&parsed, options, "--options", &failure) < 0) {
        report("%s", failure.text);
        return false;
    }
    if (!options && !inherited)
        return true;
    evlog_buffer_printf(&text, "%s%s%s", inherited ? inherited : "",
                        inherited && options ? "," : "", options ? options : "");
    is_done = !*parsed.buffer_dir || add_absolute_buffer_dir(&text, parsed.buffer_dir);
    if (is_done && (text.failed || setenv(OPTIONS_VARIABLE, text.data, 1) < 0)) {
        report_no_memory();
        is_done = false;
    }
    evlog_buffer_free(&text);
    return is_done;
}
