/* Columns lie between the positions that are blank in every line. */
#include "converters/lines/widths.h"
#include "converters/text/heading.h"
#include "graph/stage.h"

enum {
    SAMPLE_LINES = 64,
    MOST_TITLE_LINES = 8
};

/* What stands at a position. */
enum {
    IN_TOP = 1,
    IN_RULE = 2,
    IN_ROWS = 4
};

#define HINT_WIDTHS "Name the widths, as in --widths 6,20,8. --skip-lines passes over a title."

typedef struct sampled_line {
    line text;
    uint64_t number;
} sampled_line;

typedef struct detector {
    job *owner;
    const options *given;
    fixed_layout *out;
    window source;
    passage sample;
    passage more;
    sampled_line
        lines[SAMPLE_LINES + 1]; /* not the blank ones; the last is where the rest starts */
    size_t count;
    buffer marks; /* a byte for each position */
    buffer cells; /* a line for each cell of the sample */
} detector;

/* Dashes below a header. */
static bool is_rule(line text) {
    return text.start + strspn(text.start, "-= ") >= text.end &&
           (memmem(text.start, line_size(text), "--", 2) ||
            memmem(text.start, line_size(text), "==", 2));
}

static status mark_line(detector *self, line text, char mark, error *err) {
    size_t size = line_size(text);
    size_t count = utf8_count(text.start, size);
    if (count > LIMIT_LINE_CHARACTERS)
        return FAIL(err, STATUS_LIMIT, "a line has more than %d characters", LIMIT_LINE_CHARACTERS);
    buffer_append_repeated(&self->marks, 0, count + 1 - SMALLER(count + 1, self->marks.size));
    TRY(buffer_status(&self->marks, err));
    char *restrict to = self->marks.data;
    for (size_t i = 0; count == size && i < size; i++)
        to[i] = (char)(to[i] | (text.start[i] == ' ' ? 0 : mark));
    for (size_t i = 0, at = 0; count < size && i < size; at += (text.start[i++] & 0xC0) != 0x80)
        if (text.start[i] != ' ' && (text.start[i] & 0xC0) != 0x80)
            to[at] = (char)(to[at] | mark);
    return STATUS_OK;
}

/* Sets the stretches to the runs of positions with any of these marks. */
static status find_runs(detector *self, int wanted, error *err) {
    buffer *runs = &self->out->stretches;
    runs->size = 0;
    for (size_t at = 0, start = 0; at < self->marks.size; at++) {
        if (self->marks.data[at] & wanted)
            continue;
        if (at > start)
            buffer_append(runs, &(stretch){start, at}, sizeof(stretch));
        start = at + 1;
    }
    if (fixed_count(self->out) > LIMIT_COLUMNS)
        return FAIL(err, STATUS_LIMIT, "it has more than %d columns", LIMIT_COLUMNS);
    return buffer_status(runs, err);
}

/* A rule that has no gaps says nothing of the columns. */
static status mark_sample(detector *self, size_t top, error *err) {
    self->marks.size = 0;
    for (size_t i = top; i < self->count; i++) {
        line text = self->lines[i].text;
        bool is_ruled = is_rule(text);
        if (!is_ruled || memchr(line_trim(text).start, ' ', line_size(line_trim(text))))
            TRY(mark_line(self, text,
                          (char)(i == top   ? IN_TOP
                                 : is_ruled ? IN_RULE
                                            : IN_ROWS),
                          err));
    }
    return STATUS_OK;
}

static status mark_rest(detector *self, error *err) {
    const passage *from = &self->sample;
    for (const char *at = self->lines[self->count].text.start;;
         at = passage_start(from = &self->more)) {
        const char *end = passage_start(from) + from->size;
        const char *tab = memchr(passage_start(from), '\t', from->size);
        if (from->overlong)
            return passage_refuse_length(from, passage_start(from), err);
        if (tab) {
            passage_locate(from, tab, err);
            error_hint(err, "If tabs separate the columns, use --from tsv. " HINT_WIDTHS);
            return FAIL(err, STATUS_DATA,
                        "a tab has no fixed width, so the columns cannot be found");
        }
        while (at < end) {
            line text = line_take(&at, end);
            if (!line_is_blank(text))
                TRY(mark_line(self, text, IN_ROWS, err));
        }
        if (from->last)
            return STATUS_OK;
        TRY(job_check(self->owner, err));
        TRY(window_next(&self->source, BATCH_BYTES, lines_cut, NULL, &self->more, err));
    }
}

static const char *cell_text(const void *context, size_t row, size_t index, size_t *size) {
    const detector *self = context;
    line found = ((const line *)self->cells.data)[row * fixed_count(self->out) + index];
    *size = line_size(found);
    return found.start;
}

/* Cuts the sample by the stretches. */
static status split_sample(detector *self, size_t top, top_rows *out, error *err) {
    self->cells.size = 0;
    for (size_t row = 0; row < self->count; row++) {
        line text = self->lines[row].text;
        line_walk walk = walk_start(is_rule(text) ? (line){text.start, text.start} : text);
        for (size_t i = 0; i < fixed_count(self->out); i++) {
            line found = walk_take(&walk, *fixed_at(self->out, i));
            buffer_append(&self->cells, &found, sizeof found);
        }
    }
    *out = (top_rows){self, cell_text, NULL, top, self->count, fixed_count(self->out)};
    return buffer_status(&self->cells, err);
}

/* Whether a line keeps to the gaps, and fills most columns. */
static bool is_tabular(const detector *self, size_t row) {
    line_walk walk = walk_start(self->lines[row].text);
    size_t filled = 0;
    for (size_t i = 0; i < fixed_count(self->out); i++) {
        stretch each = *fixed_at(self->out, i);
        line gap = walk_take(&walk, (stretch){walk.position, each.start});
        if (i && line_size(gap) && each.start - fixed_at(self->out, i - 1)->end == line_size(gap))
            return false;
        const char *at = walk.rest.start;
        if (i && at < walk.rest.end && at[-1] != ' ' && *at != ' ')
            return false;
        filled += line_size(walk_take(&walk, each)) || line_size(gap);
    }
    return !is_rule(self->lines[row].text) && 2 * filled > fixed_count(self->out);
}

static bool is_ruled_off(const detector *self, size_t row) {
    return row + 1 < self->count && is_rule(self->lines[row + 1].text);
}

/* Lines are a title if they do not keep to the columns, and a header or a gap follows them. */
static status find_top(detector *self, bool has_widths, size_t *out, error *err) {
    for (size_t top = 1; top <= MOST_TITLE_LINES && top + 1 < self->count; top++) {
        if (is_rule(self->lines[top].text))
            continue;
        if (!has_widths) {
            TRY(mark_sample(self, top, err));
            TRY(find_runs(self, IN_TOP | IN_RULE | IN_ROWS, err));
        }
        top_rows rows;
        TRY(split_sample(self, top, &rows, err));
        bool after_gap = self->lines[top].number > self->lines[top - 1].number + 1;
        bool is_title = rows.width > 1 && is_tabular(self, top);
        for (size_t i = 0; i < top; i++)
            is_title &=
                !is_tabular(self, i) || (after_gap && top > 1 && heading_judge(rows).unlike);
        verdict found = heading_judge(rows);
        if (is_title && ((found.unlike && !found.alike) || is_ruled_off(self, top) ||
                         (after_gap && !found.alike && !has_widths))) {
            *out = top;
            break;
        }
    }
    return STATUS_OK;
}

static int marks_within(const detector *self, stretch where) {
    int found = 0;
    for (size_t at = where.start; at < where.end; at++)
        found |= self->marks.data[at];
    return found;
}

/* A single space parts two columns only if each has both a name and values, or a rule of its own.
 */
static void join_words(detector *self) {
    fixed_layout *out = self->out;
    size_t kept = 0;
    int before = 0;
    bool has_rule = marks_within(self, (stretch){0, self->marks.size}) & IN_RULE;
    int whole = has_rule ? IN_RULE : IN_TOP | IN_ROWS;
    for (size_t i = 0; i < fixed_count(out); i++) {
        stretch each = *fixed_at(out, i);
        int found = marks_within(self, each);
        bool is_near = kept && each.start == fixed_at(out, kept - 1)->end + 1;
        if (is_near && ((found & whole) != whole || (before & whole) != whole) &&
            (kept > 1 || before & IN_TOP || !(found & IN_TOP))) {
            fixed_at(out, kept - 1)->end = each.end;
            before |= found;
        } else {
            *fixed_at(out, kept++) = each;
            before = found;
        }
    }
    out->stretches.size = kept * sizeof(stretch);
}

static void close_gaps(fixed_layout *out) {
    for (size_t i = 0; i < fixed_count(out); i++)
        *fixed_at(out, i) =
            (stretch){i ? fixed_at(out, i)->start : 0,
                      i + 1 < fixed_count(out) ? fixed_at(out, i + 1)->start : OPEN_END};
    out->line_end = OPEN_END;
}

static bool repeats_names(const detector *self, size_t top) {
    for (size_t i = 0, size; i < fixed_count(self->out); i++) {
        const char *text = cell_text(self, top, i, &size);
        if (!spells(text, size, self->out->columns.children[i].name))
            return false;
    }
    return true;
}

static status name_columns(detector *self, size_t top, bool has_widths, error *err) {
    fixed_layout *out = self->out;
    line header = self->lines[top].text;
    status result =
        out->has_header ? record_check_encoding(header.start, header.end, err) : STATUS_OK;
    for (size_t i = 0, size; !result && i < fixed_count(out); i++) {
        const char *name = cell_text(self, top, i, &size);
        size *= out->has_header;
        if (memchr(name, 0, size))
            result = FAIL(err, STATUS_DATA, "the header holds a NUL byte");
        else if (!has_widths && memmem(name, size, "  ", 2)) {
            error_hint(err, HINT_WIDTHS);
            result =
                FAIL(err, STATUS_DATA,
                     "some line has text in the gap within '%s', so the columns cannot be found",
                     excerpt_of(name, size).text);
        } else if (!field_add(&out->columns, name, size, TYPE_STRING))
            result = FAIL_MEMORY(err);
    }
    if (result)
        passage_locate(&self->sample, header.start, err);
    return result ? result : heading_make_names_unique(&out->columns, self->owner, err);
}

static status take_sample(detector *self, error *err) {
    passage *from = &self->sample;
    window_start(&self->source, self->source.input, self->out->records,
                 job_record_limit_bytes(self->owner));
    TRY(window_next(&self->source, BATCH_BYTES, lines_cut, NULL, from, err));
    const char *at = passage_start(from);
    const char *end = at + from->size;
    uint64_t line_number = from->line;
    if (from->overlong)
        return passage_refuse_length(from, at, err);
    for (; at < end && self->count < SAMPLE_LINES; line_number++) {
        self->lines[self->count] = (sampled_line){line_take(&at, end), line_number};
        self->count += !line_is_blank(self->lines[self->count].text);
    }
    self->lines[self->count] = (sampled_line){{at, at}, line_number};
    return STATUS_OK;
}

static void start_records_after(detector *self, const sampled_line *last) {
    const char *at = last->text.start;
    line_take(&at, passage_start(&self->sample) + self->sample.size);
    self->out->records.start += (uint64_t)(at - passage_start(&self->sample));
    self->out->records.line = last->number + 1;
}

static status detect(detector *self, error *err) {
    fixed_layout *out = self->out;
    bool has_widths = fixed_count(out);
    size_t top = 0;
    top_rows rows;
    TRY(take_sample(self, err));
    if (!self->count)
        return STATUS_OK;
    if (!option_text(self->given, "skip-lines", NULL) && option_flag(self->given, "header", true))
        TRY(find_top(self, has_widths, &top, err));
    if (top)
        job_note(self->owner,
                 "passed over %llu lines above the table, from '%s'; --skip-lines says how many",
                 (unsigned long long)self->lines[top].number - 1,
                 excerpt_of(self->lines[0].text.start, SMALLER(line_size(self->lines[0].text), 60))
                     .text);
    if (!has_widths) {
        TRY(mark_sample(self, top, err));
        TRY(mark_rest(self, err));
        TRY(find_runs(self, IN_TOP | IN_RULE | IN_ROWS, err));
    }
    TRY(split_sample(self, top, &rows, err));
    verdict found = heading_judge(rows);
    out->has_header =
        option_text(self->given, "header", NULL)
            ? option_flag(self->given, "header", true)
            : is_ruled_off(self, top) ||
                  (out->is_named ? repeats_names(self, top) || (found.unlike > 0 && top)
                                 : heading_is_there(rows, self->owner));
    if (!has_widths) {
        if (out->has_header && self->count > top + 1)
            join_words(self);
        close_gaps(out);
        TRY(split_sample(self, top, &rows, err));
    }
    size_t first_row = top + out->has_header + (out->has_header && is_ruled_off(self, top));
    if (first_row)
        start_records_after(self, &self->lines[first_row - 1]);
    return out->is_named ? STATUS_OK : name_columns(self, top, has_widths, err);
}

status fixed_detect(fixed_layout *self, job *owner, input *from, const options *given, error *err) {
    const char *widths = option_text(given, "widths", NULL);
    if (widths)
        TRY(widths_parse(self, widths, err));
    TRY(lines_find_start(owner, from, given, &self->records, err));
    detector work = {owner, given, self, {from}};
    status result = detect(&work, err);
    window_release(&work.source);
    buffer_release(&work.sample.text);
    buffer_release(&work.more.text);
    buffer_release(&work.marks);
    buffer_release(&work.cells);
    return result;
}
