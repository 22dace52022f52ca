#include "graph/rejects.h"

#include <unistd.h>

#include "core/json_text.h"
#include "core/print.h"
#include "core/utf8.h"
#include "graph/pass.h"

#define LINE_START "{\"source\":"

/* After a refusal the writer gets few rows at a time, since the next refusal wastes them. */
enum {
    FEWEST_ROWS = 16,
    NOTED_REJECTS = 5
};

static status refuse_same_file(const run *owner, const endpoint *other, error *err) {
    place ours = {0};
    place theirs = {0};
    bool same = other->location &&
                !place_find(owner->job, owner->rejects_path, &ours, &(error){0}) &&
                !place_find(owner->job, other->location, &theirs, &(error){0}) &&
                !strcmp(ours.path, theirs.path);
    place_release(&ours);
    place_release(&theirs);
    return same ? FAIL(err, STATUS_USAGE, "the rejects need a file of their own") : STATUS_OK;
}

/* Earlier rejects are replaced, or kept when the target is appended to. Nothing else is. */
static status meet_existing(rejects *self, input *old, error *err) {
    char start[sizeof LINE_START] = "";
    size_t got;
    TRY(input_read(old, 0, start, sizeof start - 1, &got, err));
    if (got && strcmp(start, LINE_START) != 0) {
        error_hint(err, "Name another file for --rejects.");
        return FAIL(err, STATUS_EXISTS, "it exists, and holds something other than rejects");
    }
    bool keeps = got && self->run->mode != IF_EXISTS_FAIL && self->run->mode != IF_EXISTS_REPLACE;
    return keeps ? output_copy(self->run->job, self->output, old, old->size_bytes, err) : STATUS_OK;
}

/* Drops what an earlier pass has written. */
static status open_at(rejects *self, int descriptor, off_t size, error *err) {
    return ftruncate(descriptor, size) != 0 || lseek(descriptor, size, SEEK_SET) != size
               ? FAIL_SYSTEM(err, "cannot write it")
               : output_open_descriptor(descriptor, false, &self->output, err);
}

static status open_file(rejects *self, error *err) {
    run *owner = self->run;
    const rejects *before = owner->rejects_before ? &owner->rejects_before->staged->rejects : NULL;
    off_t size = before ? (off_t)before->output->written_bytes : 0;
    if (!strcmp(owner->rejects_path, "-"))
        return open_at(self, owner->job->rejects, size, err);
    if (before)
        return open_at(self, before->staging.descriptor, size, err);
    TRY(refuse_same_file(owner, owner->source, err));
    TRY(refuse_same_file(owner, owner->target, err));
    TRY(staging_open(owner->job, owner->rejects_path, &self->staging, err));
    TRY(output_open_descriptor(self->staging.descriptor, true, &self->output, err));
    if (!self->staging.target_exists)
        return STATUS_OK;
    input *old = NULL;
    TRY(input_open_path(owner->job, owner->rejects_path, &old, err));
    status result = meet_existing(self, old, err);
    input_close(old);
    return result;
}

static status blame_file(const rejects *self, status result, error *err) {
    if (result)
        error_at_place(err, self->run->rejects_path);
    return result;
}

status rejects_open(rejects *self, run *owner, error *err) {
    *self = (rejects){.run = owner};
    bool is_wanted =
        owner->rejects_path && !owner->dry && strcmp(owner->rejects_path, "/dev/null") != 0;
    return is_wanted ? blame_file(self, open_file(self, err), err) : STATUS_OK;
}

/* Lists the rows of `kept` that have no fault, as uint32. */
static void list_sound_rows(faults *found, const batch *kept, buffer *rows) {
    faults_sort(found);
    for (size_t row = 0, at = 0; row < kept->length; row++) {
        size_t source = faults_source_row(found, row);
        while (at < faults_count(found) &&
               (faults_at(found, at)->row < source || faults_at(found, at)->kind == FAULT_RECORD))
            at++;
        if (at == faults_count(found) || faults_at(found, at)->row != source)
            buffer_append(rows, &(uint32_t){(uint32_t)row}, sizeof(uint32_t));
    }
}

status rejects_write_rest(rejects *self, faults *found, const batch *kept, batch *spare,
                          outflow *out, void **lane, error *err) {
    buffer list = {0};
    list_sound_rows(found, kept, &list);
    uint32_t *rows = (uint32_t *)list.data;
    size_t left = list.size / sizeof *rows;
    status result = buffer_status(&list, err);
    for (size_t count = left; !result && left;) {
        count = SMALLER(count, left);
        result = column_renew(spare, kept->field, err);
        if (!result)
            column_append_rows(spare, kept, rows, count);
        if (!result)
            result = column_status(spare, err);
        if (!result)
            result = outflow_encode(out, lane, spare, err);
        bool refused = result == STATUS_UNFIT && err->row;
        if (!result)
            result = outflow_write(out, *lane, spare, err);
        size_t at = result && err->row ? SMALLER(err->row, count) - 1 : 0;
        if (result && err->row && !err->row_is_late)
            err->row = rows[at] + 1;
        if (refused) {
            result = faults_add_value(found, FAULT_TARGET, err);
            memmove(rows + 1, rows, at * sizeof *rows);
        } else {
            self->run->rows_written += count;
        }
        rows += refused ? 1 : count;
        left -= refused ? 1 : count;
        count = refused ? FEWEST_ROWS : 2 * count;
    }
    buffer_release(&list);
    return result;
}

/* Bytes that are not UTF-8 are spelt out, as in messages. */
static void append_raw(buffer *to, const char *text, size_t size) {
    buffer valid = {0};
    while (size) {
        size_t good = utf8_valid_size(text, size, SIMD_PORTABLE);
        buffer_append(&valid, text, good);
        if (good < size)
            buffer_append_text(&valid, excerpt_of(text + good++, 1).text);
        text += good;
        size -= good;
    }
    json_append_string(to, valid.data, valid.size);
    to->failed |= valid.failed;
    buffer_release(&valid);
}

static void append_member(buffer *to, const char *name, const char *text) {
    buffer_format(to, ",\"%s\":", name);
    if (*text)
        append_raw(to, text, strlen(text));
    else
        buffer_append_text(to, "null");
}

/* Where the source has no text to show, the row is shown as JSON. */
static status find_origin(const rejects *self, inflow_lane *lane, const row_fault *first,
                          row_origin *out, error *err) {
    const faults *found = &lane->faults;
    *out = first->kind == FAULT_RECORD
               ? (row_origin){first->line, found->texts.data + first->raw, first->raw_size}
           : found->locate ? found->locate(found->lane, first->row)
                           : (row_origin){0};
    if (out->line)
        return STATUS_OK;
    TRY(column_print_leniently(&lane->original, self->run->job, err));
    cell shown = column_cells(&lane->original)[first->row];
    *out = (row_origin){0, lane->original.text + shown.start, (size_t)shown.size};
    return STATUS_OK;
}

static void list_reasons(const faults *found, size_t first, size_t end, buffer *to) {
    for (size_t i = first; i < end; i++) {
        const char *name = found->texts.data + faults_at(found, i)->column;
        buffer_format(to, "%s%s%s%s", i > first ? "; " : "", name, *name ? ": " : "",
                      found->texts.data + faults_at(found, i)->reason);
    }
}

/* Adds the line for the faults from `first` to `end`, which are those of one row. */
static status add_line(rejects *self, inflow_lane *lane, size_t first, size_t end,
                       const char *source, uint64_t row, error *err) {
    run *owner = self->run;
    const faults *found = &lane->faults;
    row_origin where;
    TRY(find_origin(self, lane, faults_at(found, first), &where, err));
    const char *unit = where.line ? "line" : "row";
    unsigned long long number = where.line ? where.line : row;
    buffer reasons = {0};
    list_reasons(found, first, end, &reasons);
    buffer_append_text(&self->lines, LINE_START);
    append_raw(&self->lines, source, strlen(source));
    buffer_format(&self->lines, ",\"%s\":%llu", unit, number);
    append_member(&self->lines, "column", found->texts.data + faults_at(found, first)->column);
    append_member(&self->lines, "reason", buffer_text(&reasons));
    buffer_append_text(&self->lines, ",\"raw\":");
    append_raw(&self->lines, where.raw, where.raw_size);
    buffer_append_text(&self->lines, "}\n");
    status result = STATUS_OK;
    if (owner->dry && owner->rows_rejected < NOTED_REJECTS)
        job_note(owner->job, "%s, %s %llu would be set aside: %s", source, unit, number,
                 buffer_text(&reasons));
    if (owner->rows_rejected++ == owner->most_rejects) {
        error_at_place(err, source);
        error_show(err, where.raw, where.raw_size);
        result =
            FAIL(err, STATUS_UNFIT,
                 "more than %llu bad row%s, which --max-rejects allows; the next is %s %llu: %s",
                 (unsigned long long)owner->most_rejects, plural(owner->most_rejects), unit, number,
                 buffer_text(&reasons));
    }
    buffer_release(&reasons);
    return result;
}

status rejects_add(rejects *self, inflow_lane *lane, const char *source, uint64_t rows_before,
                   error *err) {
    faults *found = &lane->faults;
    faults_sort(found);
    buffer_reset(&self->lines);
    for (size_t first = 0, end; first < faults_count(found); first = end) {
        const row_fault *each = faults_at(found, first);
        end = first + 1;
        while (each->kind != FAULT_RECORD && end < faults_count(found) &&
               faults_at(found, end)->row == each->row)
            end++;
        lane->rows_read += each->kind == FAULT_RECORD;
        TRY(add_line(self, lane, first, end, source, rows_before + each->row + 1, err));
    }
    return self->output
               ? blame_file(self, output_write_buffer(self->output, &self->lines, err), err)
               : STATUS_OK;
}

status rejects_commit(rejects *self, error *err) {
    const run *owner = self->run;
    if (owner->rows_rejected)
        job_note(owner->job, "%llu row%s %s set aside in %s",
                 (unsigned long long)owner->rows_rejected, plural(owner->rows_rejected),
                 owner->dry                  ? "would be"
                 : owner->rows_rejected == 1 ? "is"
                                             : "are",
                 strcmp(owner->rejects_path, "-") ? owner->rejects_path : "the job's rejects");
    return self->staging.name ? blame_file(self, staging_commit(&self->staging, err), err)
                              : STATUS_OK;
}

void rejects_close(rejects *self) {
    output_close(self->output);
    staging_close(&self->staging);
    buffer_release(&self->lines);
    *self = (rejects){0};
}
