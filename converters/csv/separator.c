/* Finds the separator, the quote, the escape, and whether spaces pad the fields. */
#include "converters/csv/detector.h"
#include "converters/csv/scan.h"

enum {
    SAMPLE_RECORDS = 64
};

status detector_split(detector *self, csv_marks marks, error *err) {
    if (self->is_split && !memcmp(&marks, &self->split_by, sizeof marks))
        return STATUS_OK;
    self->is_split = true;
    self->split_by = marks;
    return csv_records_split(&self->records, marks, &self->sample, self->ended, SAMPLE_RECORDS,
                             err);
}

size_t detector_usual_width(const detector *self, size_t *count) {
    size_t width = 1;
    *count = 0;
    for (size_t i = 0; i + *count < self->records.count; i++) {
        size_t candidate = csv_record_at(&self->records, i)->cell_count;
        size_t same = 0;
        for (size_t j = i; candidate > 1 && j < self->records.count; j++)
            same += csv_record_at(&self->records, j)->cell_count == candidate;
        if (candidate < 2 || same <= *count)
            continue;
        width = candidate;
        *count = same;
    }
    return width;
}

/* How well some marks explain the sample. */
typedef struct fit {
    size_t width;
    size_t matching; /* records of that width */
    size_t records;  /* that are not blank */
    size_t strays;   /* quotes left in the first that matches */
    bool flawed;
    bool first_splits;
    bool first_matches;
} fit;

static status measure(detector *self, csv_marks marks, fit *out, error *err) {
    TRY(detector_split(self, marks, err));
    *out = (fit){.flawed = self->records.flaw};
    out->width = detector_usual_width(self, &out->matching);
    bool counted = false;
    for (size_t i = 0; i < self->records.count; i++) {
        const csv_record *record = csv_record_at(&self->records, i);
        if (!record->cell_count)
            continue;
        if (!out->records++) {
            out->first_splits = record->cell_count > 1;
            out->first_matches = record->cell_count == out->width;
        }
        for (size_t j = 0, size;
             !counted && record->cell_count == out->width && j < record->cell_count; j++) {
            const char *text = detector_cell(self, record, j, &size);
            out->strays += count_byte(text, size, marks.quote);
        }
        counted |= record->cell_count == out->width;
    }
    return STATUS_OK;
}

/* 3: every record agrees. 2: most do, as below a title. 1: the first has several fields. */
static int rank(fit each) {
    if (each.matching && each.matching == each.records)
        return 3;
    return each.matching >= 2 && (2 * each.matching > each.records || each.matching > 4)
               ? 2
               : each.first_splits;
}

static bool fits_better(fit a, fit b) {
    if (rank(a) != rank(b) || !rank(a))
        return rank(a) > rank(b);
    /* All records agree only in name if the second cannot be read. */
    bool a_breaks = a.flawed && a.records == 1;
    bool b_breaks = b.flawed && b.records == 1;
    if (a_breaks != b_breaks)
        return b_breaks;
    if (a.strays != b.strays)
        return a.strays < b.strays;
    return rank(a) == 1 ? a.width > b.width : a.matching * b.records > b.matching * a.records;
}

/* Whether the records below the first have a column of numbers, dates or booleans. */
static bool has_typed_column(const detector *self, size_t from, size_t until) {
    for (size_t index = from; index < SMALLER(until, SAMPLE_RECORDS); index++) {
        evidence known = {0};
        for (size_t i = 1, size; i < self->records.count; i++) {
            const char *text = detector_cell(self, csv_record_at(&self->records, i), index, &size);
            typing_read_alone(text, size, &known, &(token){0});
        }
        if (known.seen & ~SEEN_NULL_WORD && !(known.seen & SEEN_TEXT))
            return true;
    }
    return false;
}

static bool sample_has(const detector *self, const char *text) {
    const char *start = passage_start(&self->sample);
    size_t size = strlen(text);
    /* memmem() is slow for short texts, and mostly one of their ends is not there at all. */
    return memchr(start, *text, self->sample.size) &&
           memchr(start, text[size - 1], self->sample.size) &&
           memmem(start, self->sample.size, text, size);
}

/* Where no separator explains the first line, the file may be one column of numbers with commas or
 * of dates with spaces, or its columns may be set apart by spaces. */
static status consider_one_column(detector *self, fit best, char usual, error *err) {
    csv_marks *marks = &self->out->marks;
    csv_marks whole = *marks;
    csv_marks spaced = *marks;
    fit found;
    whole.delimiter = ';';
    TRY(measure(self, whole, &found, err));
    if (!found.matching && has_typed_column(self, 0, 1)) {
        if (rank(best))
            *marks = whole;
        return STATUS_OK;
    }
    TRY(detector_split(self, *marks, err));
    if (rank(best) && marks->delimiter != usual && !sample_has(self, (char[]){usual, '\0'}) &&
        !detector_find_top(self)) {
        job_note(self->job,
                 "it is read as one column, since its first line has no '%s'; else add "
                 "--skip-lines and --from-delimiter",
                 excerpt_of(&marks->delimiter, 1).text);
        marks->delimiter = usual;
    }
    spaced.delimiter = ' ';
    spaced.pads = true;
    if (rank(best) || !sample_has(self, " "))
        return STATUS_OK;
    TRY(measure(self, spaced, &found, err));
    bool is_table =
        sample_has(self, "  ")
            ? rank(found) == 3 || has_typed_column(self, 0, found.width)
            : (found.first_matches || *passage_start(&self->sample) == '#') &&
                  (found.width > 2 ? has_typed_column(self, 0, found.width)
                                   : has_typed_column(self, 0, 1) && has_typed_column(self, 1, 2));
    if (rank(found) < 2 || found.records < 2 || found.strays || !is_table)
        return STATUS_OK;
    *marks = spaced;
    job_note(self->job,
             "spaces are taken to separate the fields; --from-delimiter names another separator");
    return STATUS_OK;
}

static status choose_delimiter(detector *self, error *err) {
    csv_marks *marks = &self->out->marks;
    const csv_marks usual = *marks;
    fit best = {0};
    fit by_usual = {0};
    char rival = 0;
    for (const char *each = SEPARATORS; *each; each++) {
        csv_marks tried = usual;
        fit found;
        tried.delimiter = *each;
        if (*each == usual.quote ||
            (*each != usual.delimiter && !sample_has(self, (char[]){*each, '\0'})))
            continue;
        TRY(measure(self, tried, &found, err));
        /* A quote may stand after the space that follows a separator. */
        tried.pads = sample_has(self, (char[]){*each, ' ', usual.quote, '\0'}) &&
                     (rank(found) < 3 || found.strays);
        if (tried.pads)
            TRY(measure(self, tried, &found, err));
        if (*each == usual.delimiter)
            by_usual = found;
        if (fits_better(found, best)) {
            best = found;
            marks->delimiter = *each;
            rival = 0;
        } else if (rank(found) == 3 && !fits_better(best, found)) {
            rival = *each;
        }
    }
    /* One quoted field that holds separators is one column, however they would split it. */
    if (best.strays && by_usual.records && !by_usual.matching && !by_usual.strays &&
        !by_usual.flawed)
        *marks = usual;
    else if (!best.first_splits)
        TRY(consider_one_column(self, best, usual.delimiter, err));
    else if (rival)
        job_note(self->job,
                 "both '%s' and '%s' could separate the fields; took the first, and "
                 "--from-delimiter takes another",
                 excerpt_of(&marks->delimiter, 1).text, excerpt_of(&rival, 1).text);
    return STATUS_OK;
}

/* Counts the separators of a record that an unquoted field follows, and those with a space after.
 */
static void count_spaced(const detector *self, size_t index, size_t *all, size_t *spaced) {
    const csv_marks *marks = &self->out->marks;
    const char *start = csv_record_start(&self->records, &self->sample, index);
    const char *end = csv_record_start(&self->records, &self->sample, index + 1);
    bool quoted = false;
    for (const char *at = start; at + 1 < end; at++) {
        quoted ^= *at == marks->quote;
        if (quoted || *at != marks->delimiter ||
            strchr((char[]){*at, marks->quote, '\r', '\n', '\0'}, at[1]))
            continue;
        ++*all;
        *spaced += at[1] == ' ';
    }
}

/* Spaces follow the separators of the header and most others, or all others in several columns. */
static bool looks_padded(const detector *self) {
    size_t width = detector_usual_width(self, &(size_t){0});
    size_t all[2] = {0};
    size_t spaced[2] = {0};
    for (size_t i = 0, seen = 0; i < self->records.count; i++) {
        if (csv_record_at(&self->records, i)->cell_count < width || width < 2)
            continue;
        count_spaced(self, i, &all[seen > 0], &spaced[seen > 0]);
        seen++;
    }
    if (all[0] && spaced[0] == all[0])
        return 2 * spaced[1] >= all[1];
    return width > 2 && all[1] > 2 && spaced[1] == all[1];
}

static bool looks_single_quoted(const detector *self) {
    size_t with_quotes = 0;
    size_t records = 0;
    for (size_t i = 0; i < self->records.count; i++) {
        const csv_record *record = csv_record_at(&self->records, i);
        records += record->cell_count > 0;
        bool has_one = false;
        for (size_t index = 0, size; index < record->cell_count; index++) {
            const char *text = detector_cell(self, record, index, &size);
            has_one |= size > 1 && *text == '\'' && text[size - 1] == '\'';
        }
        if (records == 1 && record->cell_count && !has_one)
            return false;
        with_quotes += has_one;
    }
    return with_quotes > 1 && 2 * with_quotes >= records &&
           !sample_has(self, (char[]){self->out->marks.delimiter, '"', '\0'}) &&
           *passage_start(&self->sample) != '"';
}

/* Takes the other marks if they explain the sample at least as well. */
static status prefer(detector *self, csv_marks other, error *err) {
    fit before;
    fit after;
    TRY(measure(self, self->out->marks, &before, err));
    TRY(measure(self, other, &after, err));
    if (!after.flawed && rank(after) >= rank(before))
        self->out->marks = other;
    return STATUS_OK;
}

/* A backslash before a quote is an escape only where the sample is no proper CSV without that. */
static status detect_escape(detector *self, error *err) {
    csv_marks *marks = &self->out->marks;
    if (option_text(self->given, "escape", NULL) ||
        !sample_has(self, (char[]){'\\', marks->quote, '\0'}))
        return STATUS_OK;
    csv_scan scan = {0};
    bool scanned = csv_scan_passage(&scan, *marks, &self->sample, self->job->simd);
    bool is_proper =
        !(scan.irregular ? scan.irregular[-1] == marks->quote || *scan.irregular == marks->quote
                         : scan.open && self->ended);
    csv_scan_release(&scan);
    if (!scanned)
        return FAIL_MEMORY(err);
    csv_marks other = *marks;
    other.escape = '\\';
    return is_proper ? STATUS_OK : prefer(self, other, err);
}

/* The records of the whole sample that do not have this many fields. */
static status count_ragged(detector *self, csv_marks marks, size_t width, size_t *count,
                           error *err) {
    self->is_split = false;
    TRY(csv_records_split(&self->records, marks, &self->sample, self->ended, SIZE_MAX, err));
    *count = 0;
    for (size_t i = 0; i < self->records.count; i++)
        *count += csv_record_at(&self->records, i)->cell_count != width;
    return STATUS_OK;
}

/* A backslash before a separator is an escape if the rows then have their length. */
static status detect_escaped_separators(detector *self, error *err) {
    csv_marks other = self->out->marks;
    size_t before;
    size_t after;
    if (option_text(self->given, "escape", NULL) ||
        !sample_has(self, (char[]){'\\', other.delimiter, '\0'}))
        return STATUS_OK;
    other.escape = '\\';
    TRY(detector_split(self, other, err));
    size_t width = self->records.count ? csv_record_at(&self->records, 0)->cell_count : 0;
    TRY(count_ragged(self, self->out->marks, width, &before, err));
    TRY(count_ragged(self, other, width, &after, err));
    if (before && !after && !self->records.flaw)
        self->out->marks = other;
    return STATUS_OK;
}

status detect_marks(detector *self, error *err) {
    csv_marks *marks = &self->out->marks;
    self->is_split = false;
    if (!self->delimiter_known)
        TRY(choose_delimiter(self, err));
    TRY(detect_escape(self, err));
    TRY(detect_escaped_separators(self, err));
    TRY(detector_split(self, *marks, err));
    csv_marks other = *marks;
    other.pads |= !option_text(self->given, "trim", NULL) && looks_padded(self);
    if (!option_text(self->given, "quote", NULL) && looks_single_quoted(self))
        other.quote = '\'';
    if (other.pads != marks->pads || other.quote != marks->quote)
        TRY(prefer(self, other, err));
    return STATUS_OK;
}
