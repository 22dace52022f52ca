/* Finds where the table starts, whether its first row is a header, and the names. */
#include "converters/csv/detector.h"
#include "converters/text/heading.h"

static const char *raw_start(const detector *self, size_t index) {
    return csv_record_start(&self->records, &self->sample, index);
}

/* The number of fields up to the last that is not blank, and how many of those are not. */
static size_t filled_width(const detector *self, size_t index, size_t *filled) {
    const csv_record *record = csv_record_at(&self->records, index);
    size_t width = 0;
    *filled = 0;
    for (size_t i = 0, size; i < record->cell_count; i++) {
        const char *text = detector_cell(self, record, i, &size);
        while (size && text[size - 1] == ' ')
            size--;
        width = size ? i + 1 : width;
        *filled += size > 0;
    }
    return width;
}

/* Whether the record has this cell in quotes. */
static bool is_quoted(const void *context, size_t index, size_t column_index) {
    const detector *self = context;
    size_t size;
    const char *text =
        detector_cell(self, csv_record_at(&self->records, index), column_index, &size);
    const char *raw = raw_start(self, index);
    buffer quoted = {0};
    buffer_append_quoted(&quoted, text, size, self->out->marks.quote);
    bool found = !quoted.failed &&
                 memmem(raw, (size_t)(raw_start(self, index + 1) - raw), quoted.data, quoted.size);
    buffer_release(&quoted);
    return found;
}

static const char *sample_cell(const void *context, size_t row, size_t index, size_t *size) {
    const detector *self = context;
    return detector_cell(self, csv_record_at(&self->records, row), index, size);
}

static top_rows rows_from(const detector *self, size_t top) {
    return (top_rows){self, sample_cell,         is_quoted,
                      top,  self->records.count, csv_record_at(&self->records, top)->cell_count};
}

static verdict judge(const detector *self, size_t top) {
    return heading_judge(rows_from(self, top));
}

/* The most fields that the records of the usual width fill, leaving out empty ones at their end. */
static size_t table_width(const detector *self, size_t from, size_t usual) {
    size_t width = 0;
    for (size_t i = from, filled; i < self->records.count; i++) {
        size_t each = csv_record_at(&self->records, i)->cell_count == usual
                          ? filled_width(self, i, &filled)
                          : 0;
        width = LARGER(width, each);
    }
    return width;
}

/* The record at which the table starts. Lines above it are taken for a title only if it then looks
 * like a header, or a gap or # sets them apart: else they may be rows, or a header, gone wrong. */
size_t detector_find_top(const detector *self) {
    size_t usual = detector_usual_width(self, &(size_t){0});
    size_t width = table_width(self, 0, usual);
    size_t first = SIZE_MAX;
    bool set_apart = false;
    bool only_short = true;
    for (size_t i = 0; usual > 1 && i < self->records.count; i++) {
        size_t count = csv_record_at(&self->records, i)->cell_count;
        size_t filled;
        size_t reach = filled_width(self, i, &filled);
        first = filled ? SMALLER(first, i) : first;
        bool is_comment =
            *raw_start(self, i) == '#' && (count != usual || raw_start(self, i)[1] == ' ');
        bool spans = count == usual ||
                     (reach >= width && reach <= usual && count + 1 >= usual && i == first);
        /* A title starts in the first cell, and the header of an indexed table leaves just that
         * blank. */
        bool is_indexed = filled && filled + 1 == width && reach == width &&
                          *raw_start(self, i) == self->out->marks.delimiter;
        bool may_be_top =
            spans && !is_comment && (is_indexed || (2 * filled > width && filled > 1));
        if (may_be_top && (i == first || first == SIZE_MAX))
            break;
        if (may_be_top) {
            verdict found = judge(self, i);
            bool is_header = found.unlike || heading_is_labels(found, count) ||
                             (!found.alike && only_short && usual > 2 && filled == width);
            /* NumPy and others write the header as a comment. */
            if (!found.unlike && *raw_start(self, i - 1) == '#' &&
                csv_record_at(&self->records, i - 1)->cell_count == usual)
                return i - 1;
            if (is_header || set_apart)
                return i;
            break;
        }
        set_apart = first != SIZE_MAX && (!filled || is_comment);
        only_short &= filled <= 1 || count < usual - 1;
    }
    size_t top = 0;
    for (size_t filled; top + 1 < self->records.count && usual > 1 &&
                        !filled_width(self, top, &filled) &&
                        csv_record_at(&self->records, top)->cell_count != usual;)
        top++;
    /* Bare separators above a header are a gap, but above data they may be a header without names.
     */
    return first != SIZE_MAX && first > top && judge(self, first).unlike ? first : top;
}

static status name_columns(detector *self, size_t top, size_t count, error *err) {
    csv_dialect *out = self->out;
    if (count > LIMIT_COLUMNS)
        return FAIL(err, STATUS_LIMIT, "it has %zu columns, and the limit is %d", count,
                    LIMIT_COLUMNS);
    for (size_t i = 0, size; i < count; i++) {
        const char *name = detector_cell(self, csv_record_at(&self->records, top), i, &size);
        size *= out->has_header;
        if (size && (*name == ' ' || name[size - 1] == ' ') && !is_quoted(self, top, i)) {
            while (size && name[size - 1] == ' ')
                size--;
            for (; size && *name == ' '; size--)
                name++;
        }
        if (!field_add(&out->columns, name, size, TYPE_STRING))
            return FAIL_MEMORY(err);
    }
    return heading_make_names_unique(&out->columns, self->job, err);
}

/* Separators at the end of the lines make no columns, if no name and no value follows them. */
static size_t count_columns(detector *self, size_t top) {
    size_t count = csv_record_at(&self->records, top)->cell_count;
    size_t usual = detector_usual_width(self, &(size_t){0});
    size_t filled;
    size_t named = filled_width(self, top, &filled);
    size_t used = LARGER(table_width(self, top + 1, usual), table_width(self, top + 1, count));
    bool rows_agree = top + 1 < self->records.count &&
                      csv_record_at(&self->records, top + 1)->cell_count == usual;
    size_t needed = LARGER(LARGER(named, used), 1);
    if (option_text(self->given, "trailing-separators", NULL)) {
        self->out->trailing = option_number(self->given, "trailing-separators", 0);
        return self->out->has_header
                   ? LARGER(LARGER(named, 1), count - SMALLER(count, self->out->trailing))
                   : count - SMALLER(count - 1, self->out->trailing);
    }
    if (!self->out->has_header || needed > count)
        return count;
    self->out->trailing = LARGER(count, rows_agree ? usual : 0) - needed;
    return needed;
}

static status check_header(const detector *self, size_t top, error *err) {
    const char *start = raw_start(self, top);
    const char *end = raw_start(self, top + 1);
    const char *nul = memchr(start, 0, (size_t)(end - start));
    if (nul)
        error_hint(err, "If it is UTF-16, add --from-encoding utf-16le or utf-16be.");
    status result = nul ? FAIL(err, STATUS_DATA, "the header holds a NUL byte")
                        : record_check_encoding(start, end, err);
    if (result)
        passage_locate(&self->sample, start, err);
    return result;
}

static void note_title(const detector *self, size_t top) {
    const char *start = passage_start(&self->sample);
    uint64_t lines = passage_line(&self->sample, raw_start(self, top)) - self->sample.line;
    const char *title =
        start + strspn(start, (char[]){self->out->marks.delimiter, ' ', '\r', '\n', '\0'});
    if (lines)
        job_note(
            self->job,
            "passed over %llu line%s above the table, from '%s'; --skip-lines says how many",
            (unsigned long long)lines, plural(lines),
            excerpt_of(title < raw_start(self, top) ? title : start,
                       SMALLER(strcspn(title < raw_start(self, top) ? title : start, "\r\n"), 60))
                .text);
}

/* Lines that start with # are comments, unless rows do so too. */
static bool may_have_comments(const detector *self, size_t top, size_t count) {
    for (size_t i = top + 1; i < self->records.count; i++)
        if (*raw_start(self, i) == '#' && raw_start(self, i)[1] != ' ' &&
            csv_record_at(&self->records, i)->cell_count == count)
            return false;
    return count > 1;
}

static status gather_spellings(const detector *self, size_t from, error *err) {
    for (size_t index = 0; index < self->out->columns.child_count; index++) {
        evidence known = {0};
        for (size_t i = from, size; i < self->records.count; i++) {
            const char *text = detector_cell(self, csv_record_at(&self->records, i), index, &size);
            typing_read_alone(text, size, &known, &(token){0});
        }
        buffer_append(&self->out->spellings, &known, sizeof known);
    }
    return buffer_status(&self->out->spellings, err);
}

/* Whether every column has a gap in some row that has values. Spreadsheets end their lines in CRLF,
 * and leave bare separators below any table. */
static bool is_sparse(const detector *self, size_t from) {
    bool has_gap = *self->out->line_end == '\n';
    for (size_t index = 0; has_gap && index < self->out->columns.child_count; index++) {
        has_gap = false;
        for (size_t i = from, size; !has_gap && i < self->records.count; i++) {
            detector_cell(self, csv_record_at(&self->records, i), index, &size);
            has_gap = !size && raw_start(self, i) + strspn(raw_start(self, i),
                                                           (char[]){self->out->marks.delimiter,
                                                                    '\r', '\n', '\0'}) <
                                   raw_start(self, i + 1);
        }
    }
    return has_gap;
}

status detect_header(detector *self, error *err) {
    csv_dialect *out = self->out;
    const options *given = self->given;
    size_t top = option_text(given, "skip-lines", NULL) ? 0 : detector_find_top(self);
    while (top + 1 < self->records.count && !csv_record_at(&self->records, top)->cell_count)
        top++;
    if (!csv_record_at(&self->records, top)->cell_count)
        return STATUS_OK;
    note_title(self, top);
    out->top_line = passage_line(&self->sample, raw_start(self, top));
    out->has_header = option_text(given, "header", NULL)
                          ? option_flag(given, "header", true)
                          : heading_is_there(rows_from(self, top), self->job);
    if (out->has_header)
        TRY(check_header(self, top, err));
    size_t count = count_columns(self, top);
    TRY(name_columns(self, top, count, err));
    if (self->for_appending)
        TRY(gather_spellings(self, top + out->has_header, err));
    out->guesses_comments =
        !option_text(given, "comment", NULL) && may_have_comments(self, top, count);
    row_origin first =
        passage_origin(&self->sample, raw_start(self, top), raw_start(self, top + 1));
    if (first.raw[first.raw_size] == '\r' && first.raw[first.raw_size + 1] == '\n')
        out->line_end = "\r\n";
    out->is_sparse = is_sparse(self, top + out->has_header);
    buffer_append(&out->header, first.raw, out->has_header ? first.raw_size : 0);
    const char *rows =
        raw_start(self, SMALLER(top + out->has_header + option_number(given, "skip-rows", 0),
                                self->records.count));
    out->records.start += (uint64_t)(rows - passage_start(&self->sample));
    out->records.line = passage_line(&self->sample, rows);
    return buffer_status(&out->header, err);
}
