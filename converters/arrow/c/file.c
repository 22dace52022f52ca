#include "converters/arrow/c/file.h"

static bool file_read(into_file *face, void *to, size_t size, size_t *got) {
    outside_file *self = (outside_file *)face;
    *got = 0;
    status result = self->input
                        ? input_read(self->input, self->offset, to, size, got, &self->failure)
                        : FAIL(&self->failure, STATUS_USAGE, "a writing edge has tried to read");
    self->offset += *got;
    return !result;
}

static bool file_write(into_file *face, const void *data, size_t size) {
    outside_file *self = (outside_file *)face;
    return !(self->output
                 ? output_write(self->output, data, size, &self->failure)
                 : FAIL(&self->failure, STATUS_USAGE, "a reading edge has tried to write"));
}

static const char *file_option(into_file *face, const char *name) {
    return option_text(&((outside_file *)face)->about->options, name, NULL);
}

static void file_explain(into_file *face, const char *cause) {
    outside_file *self = (outside_file *)face;
    if (!self->failure.code)
        error_set(&self->failure, self->input ? STATUS_DATA : STATUS_UNFIT, "%s", cause);
}

void outside_file_start(outside_file *self, const edge *along, const endpoint *about, input *from,
                        output *to) {
    *self = (outside_file){{NULL, file_read, file_write, file_option, file_explain},
                           ((const outside_edge *)along)->given,
                           about,
                           from,
                           to};
}

/* A failure to read or write counts even if the edge has passed over it. */
status outside_file_status(const outside_file *self, into_outcome outcome, error *err) {
    if (outcome == INTO_DONE && !self->failure.code)
        return STATUS_OK;
    if (!self->failure.code)
        return FAIL(err, outcome == INTO_DECLINED ? STATUS_UNIMPLEMENTED : STATUS_IO,
                    "%s gave no cause", self->edge->name);
    *err = self->failure;
    return err->code = outcome == INTO_DECLINED ? STATUS_UNIMPLEMENTED : error_failed(err->code);
}

void outside_file_close(outside_file *self) {
    if (self->edge && self->edge->close)
        self->edge->close(&self->face);
}
