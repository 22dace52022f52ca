#include "converters/readstat/stream.h"

#include <inttypes.h>

#define WINDOW_BYTES (128 * KIB)

static int on_open(const char *path, void *context) {
    (void)path;
    (void)context;
    return 0;
}

static int on_close(void *context) {
    (void)context;
    return 0;
}

static readstat_error_t on_update(long size, readstat_progress_handler handler, void *user,
                                  void *context) {
    (void)size;
    (void)handler;
    (void)user;
    return ((stream *)context)->outcome ? READSTAT_ERROR_USER_ABORT : READSTAT_OK;
}

static readstat_off_t on_seek(readstat_off_t offset, readstat_io_flags_t whence, void *context) {
    stream *self = context;
    int128 wanted = (int128)offset + (whence == READSTAT_SEEK_SET   ? 0
                                      : whence == READSTAT_SEEK_CUR ? self->offset
                                                                    : self->input->size_bytes);
    if (wanted < 0 || wanted > self->input->size_bytes)
        return -1;
    self->offset = (uint64_t)wanted;
    return (readstat_off_t)wanted;
}

/* In a sas7bdat file the window is one page. ReadStat first looks at the type of every page. */
static status move_window(stream *self, size_t wanted_bytes, error *err) {
    const sas_pages *pages = &self->pages;
    bool in_page = pages->page_bytes && self->offset >= pages->header_bytes;
    size_t within = in_page ? (self->offset - pages->header_bytes) % pages->page_bytes : 0;
    bool whole_page = in_page && within + wanted_bytes > PAGE_TYPE_BYTES;
    size_t size = whole_page          ? pages->page_bytes
                  : in_page           ? within + wanted_bytes
                  : pages->page_bytes ? SMALLER(pages->header_bytes - self->offset, WINDOW_BYTES)
                                      : WINDOW_BYTES;
    TRY(job_check(self->job, err));
    self->window_offset = self->offset - within;
    if (!buffer_resize(&self->window, SMALLER(size, self->input->size_bytes - self->window_offset)))
        return FAIL_MEMORY(err);
    TRY(input_read_exactly(self->input, self->window_offset, self->window.data, self->window.size,
                           err));
    return whole_page && self->window.size == size
               ? sas_pages_inspect(&self->pages, self->window.data, err)
               : STATUS_OK;
}

static status fill(stream *self, char *to, size_t size, error *err) {
    self->read_bytes += size;
    if (self->most_bytes && self->read_bytes > self->most_bytes) {
        error_hint(err, "They are read whole, and may take a quarter of --memory.");
        return FAIL(err, STATUS_LIMIT,
                    "its long strings (strL) and labels have more than %" PRIu64 " bytes",
                    self->most_bytes);
    }
    for (size_t part; size; size -= part, to += part, self->offset += part) {
        if (self->offset - self->window_offset >= self->window.size)
            TRY(move_window(self, size, err));
        size_t at = self->offset - self->window_offset;
        part = SMALLER(size, self->window.size - at);
        memcpy(to, self->window.data + at, part);
    }
    return STATUS_OK;
}

/* ReadStat compares the result with an unsigned size, so a failure is told as 0, not as -1. */
static ssize_t on_read(void *to, size_t size, void *context) {
    stream *self = context;
    size = SMALLER(size, self->input->size_bytes - self->offset);
    if (self->outcome || (self->outcome = fill(self, to, size, self->err)))
        return 0;
    self->latest = to;
    self->latest_bytes = size;
    self->row_in_page = 0;
    self->hidden_count += size == self->pages.page_bytes ? self->pages.hidden_count : 0;
    return (ssize_t)size;
}

/* Without this handler, ReadStat gives values no variables. */
static int on_variable(int index, readstat_variable_t *from, const char *label_set, void *context) {
    (void)index;
    (void)from;
    (void)label_set;
    (void)context;
    return READSTAT_HANDLER_OK;
}

static status refuse(const stream *self, error *err) {
    if (self->code == READSTAT_ERROR_UNSUPPORTED_COMPRESSION && self->kind == FILE_SAS7BDAT) {
        error_hint(err, "Copy the data set in SAS, which puts its rows back in order.");
        return FAIL(err, STATUS_DATA, "it is damaged or has moved rows, which are not supported");
    }
    if (self->code == READSTAT_ERROR_UNSUPPORTED_CHARSET)
        error_hint(err, "Name its encoding with --from-encoding.");
    bool ends = self->code == READSTAT_ERROR_READ || self->code == READSTAT_ERROR_SEEK;
    return FAIL(err, STATUS_DATA, "%s, near byte %" PRIu64,
                ends ? "it is cut short, or of another format" : readstat_error_message(self->code),
                self->offset);
}

status stream_parse(stream *self, const readstat_callbacks_t *handlers, void *context, error *err) {
    static readstat_error_t (*const parsers[])(readstat_parser_t *, const char *, void *) = {
        readstat_parse_sas7bdat, readstat_parse_xport, readstat_parse_dta, readstat_parse_sav,
        readstat_parse_por};
    self->err = err;
    if (self->kind == FILE_SAS7BDAT)
        TRY(sas_pages_open(&self->pages, self->job, self->input, err));
    readstat_parser_t *parser = readstat_parser_init();
    if (!parser)
        return FAIL_MEMORY(err);
    parser->handlers = *handlers;
    readstat_set_variable_handler(parser, handlers->variable ? handlers->variable : on_variable);
    readstat_set_open_handler(parser, on_open);
    readstat_set_close_handler(parser, on_close);
    readstat_set_seek_handler(parser, on_seek);
    readstat_set_read_handler(parser, on_read);
    readstat_set_update_handler(parser, on_update);
    readstat_set_io_ctx(parser, self);
    readstat_set_file_character_encoding(parser, self->encoding);
    readstat_set_handler_character_encoding(parser, NULL);
    self->code = parsers[self->kind](parser, "", context);
    readstat_parser_free(parser);
    buffer_release(&self->window);
    if (self->outcome)
        return self->outcome == STATUS_ENOUGH ? STATUS_OK : self->outcome;
    return self->code ? refuse(self, err) : STATUS_OK;
}
