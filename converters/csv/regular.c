/* The edge that reads regular CSV, with the vector scanner. */
#include "converters/csv/reader.h"

static status check_marks(const csv_marks *marks, error *err) {
    if (marks->escape != NO_MARK)
        return FAIL(err, STATUS_UNIMPLEMENTED, "quotes are escaped, not doubled");
    return marks->pads ? FAIL(err, STATUS_UNIMPLEMENTED, "spaces pad the fields") : STATUS_OK;
}

static status scan_open(void *state, reading *context, error *err) {
    return csv_open_reader(state, context, &csv_scan_reader, check_marks, err);
}

static status scan_cut(void *context, const passage *text, bool ended, cut *out, error *err) {
    (void)err;
    *out = csv_scan_cut(text, ended, ((csv_lane *)context)->reader->dialect.marks.quote);
    return STATUS_OK;
}

static status scan_claim(void *state, void *lane, piece *next, error *err) {
    return csv_claim(state, lane, scan_cut, next, err);
}

/* A row's handle is the index, in the scan's ends, of the place before its first field. */
static row_origin scan_locate(void *lane, size_t row) {
    const csv_lane *self = lane;
    const char *text = self->text.passage.text.data;
    const uint32_t *ends =
        (const uint32_t *)self->scan.ends.data + ((const uint32_t *)self->rows.data)[row];
    return passage_origin(&self->text.passage, text + ends[0] + 1,
                          text + ends[csv_column_count(self->reader)]);
}

static status scan_rows(csv_lane *lane, piece *next, error *err) {
    const csv_dialect *dialect = &lane->reader->dialect;
    const passage *from = &lane->text.passage;
    const char *text = from->text.data;
    const uint32_t *ends = (const uint32_t *)lane->scan.ends.data;
    const uint32_t *lines = (const uint32_t *)lane->scan.lines.data;
    size_t line_count = lane->scan.lines.size / sizeof *lines;
    TRY(csv_begin_rows(lane, line_count, scan_locate, next, err));
    /* Nearly every record is plainly a row: long enough, and unlike a comment and the header. */
    size_t wanted = lane->text.has_bad_bytes ? 0 : csv_column_count(lane->reader);
    char comment = (char)(dialect->marks.comment == NO_MARK ? '#' : dialect->marks.comment);
    uint32_t header = dialect->header.size >= 4 ? load_32(dialect->header.data) : 0;
    uint32_t *rows = (uint32_t *)lane->rows.data;
    size_t row_count = 0;
    uint32_t first = 0;
    for (size_t i = 0; i < line_count; first = lines[i++]) {
        const char *start = text + ends[first] + 1;
        const char *end = text + ends[lines[i]];
        if (LIKELY(lines[i] - first == wanted && (size_t)(end - start) > wanted &&
                   *start != comment && load_32(start) != header)) {
            rows[row_count++] = first;
            continue;
        }
        lane->text.row_count = row_count;
        TRY(csv_admit(lane, start, end, lines[i] - first, first, next, err));
        row_count = lane->text.row_count;
    }
    lane->text.row_count = row_count;
    const char *rest = text + ends[first] + 1;
    if (from->overlong)
        return passage_refuse_length(from, rest, err);
    return lane->scan.open ? csv_refuse_flaw(from, rest, FLAW_OPEN_QUOTE, err)
                           : csv_end_rows(lane, err);
}

static ALWAYS_INLINE void fill_cells(const csv_lane *lane, size_t index, char quote,
                                     bool with_quotes, bool last, cell *cells) {
    const char *text = lane->text.passage.text.data;
    const uint32_t *ends = (const uint32_t *)lane->scan.ends.data + index;
    const uint32_t *firsts = (const uint32_t *)lane->rows.data;
    for (size_t row = 0, count = lane->text.row_count; row < count; row++) {
        uint32_t start = ends[firsts[row]] + 1;
        uint32_t stop = ends[firsts[row] + 1];
        int32_t size = (int32_t)(stop - start) - (last && text[stop - 1] == '\r');
        int32_t quoted = with_quotes && text[start] == quote;
        cells[row] = (cell){start + (uint32_t)quoted, size - 2 * quoted - (size == 0)};
    }
}

/* Rewrites each field that has doubled quotes after the end of the text. */
static bool undouble_quotes(csv_lane *lane) {
    buffer *text = &lane->text.passage.text;
    const uint32_t *ends = (const uint32_t *)lane->scan.ends.data;
    const uint32_t *firsts = (const uint32_t *)lane->rows.data;
    const uint32_t *doubles = (const uint32_t *)lane->scan.doubles.data;
    const uint32_t *stop = doubles + lane->scan.doubles.size / sizeof *doubles;
    for (size_t row = 0, index = 0; doubles < stop && lane->text.row_count;) {
        for (; row + 1 < lane->text.row_count && ends[firsts[row + 1]] < *doubles; row++)
            index = 0;
        if (*doubles < ends[firsts[row]] ||
            *doubles > ends[firsts[row] + csv_column_count(lane->reader)]) {
            doubles++; /* in a record that is no row */
            continue;
        }
        while (ends[firsts[row] + index + 1] < *doubles)
            index++;
        if (lane->destinations[index].is_skipped) {
            doubles++;
            continue;
        }
        cell *each = &column_cells(lane->destinations[index].column)[row];
        /* The gap keeps whole vectors of the source clear of the copy. */
        if (!buffer_resize(text, text->size + 32) || !buffer_reserve(text, (size_t)each->size))
            return false;
        uint32_t from = each->start;
        uint32_t until = from + (uint32_t)each->size;
        char *to = text->data + text->size;
        for (; doubles < stop && *doubles < until; from = *doubles++ + 1)
            to = copy_padded(to, text->data + from, *doubles - from);
        to = copy_padded(to, text->data + from, until - from);
        *each = (cell){(uint32_t)text->size, (int32_t)(to - text->data - (ptrdiff_t)text->size)};
        text->size += (size_t)each->size;
    }
    return true;
}

/* That is all that one column can tell about another. */
static bool may_show_decimal_commas(const csv_lane *lane, const evidence *known) {
    return !(known->seen & SEEN_TEXT) &&
           (lane->reader->dialect.marks.delimiter != ',' || lane->scan.has_quotes ||
            known->spelt & (SPELT_COMMA | SPELT_EITHER_COMMA));
}

static status scan_decode(void *state, void *lane, piece *next, error *err) {
    csv_reader *self = state;
    csv_lane *mine = lane;
    const passage *from = &mine->text.passage;
    char quote = self->dialect.marks.quote;
    if (!csv_scan_passage(&mine->scan, self->dialect.marks, from, self->text.context->job->simd))
        return FAIL_MEMORY(err);
    if (mine->scan.irregular) {
        bool carriage = mine->scan.irregular[-1] == '\r';
        passage_locate(from, mine->scan.irregular - carriage, err);
        return FAIL(err, STATUS_UNIMPLEMENTED,
                    carriage ? "a line ends in CR alone" : "a stray quote");
    }
    TRY(scan_rows(mine, next, err));
    for (size_t i = 0; i < csv_column_count(self); i++) {
        destination *to = &mine->destinations[i];
        cell *cells = column_cells(to->column);
        to->is_skipped = to->is_unwanted && !may_show_decimal_commas(mine, to->about.known);
        if (to->is_skipped)
            continue;
        if (i + 1 == csv_column_count(self))
            fill_cells(mine, i, quote, true, true, cells);
        else if (mine->scan.has_quotes)
            fill_cells(mine, i, quote, true, false, cells);
        else
            fill_cells(mine, i, quote, false, false, cells);
    }
    return undouble_quotes(mine) ? csv_type_rows(mine, next, err) : FAIL_MEMORY(err);
}

const reader_ops csv_scan_reader = {
    .state_size = sizeof(csv_reader),
    .lane_size = sizeof(csv_lane),
    .open = scan_open,
    .claim = scan_claim,
    .decode = scan_decode,
    .absorb = csv_absorb,
    .finish = csv_finish,
    .release = csv_release_lane,
    .close = csv_close_reader,
};
