#include "converters/text/heading.h"

#include "converters/text/typing.h"

static bool is_quoted(const top_rows *self, size_t row, size_t index) {
    return self->is_quoted && self->is_quoted(self->context, row, index);
}

static bool is_year(const token *read) {
    return read->seen == SEEN_INTEGER && !read->number.negative && read->number.digits >= 1800 &&
           read->number.digits <= 2200;
}

static uint32_t family_of(uint32_t seen) {
    return seen & SEEN_NUMBER ? SEEN_NUMBER
           : seen & SEEN_BOOL ? SEEN_BOOL
           : seen & SEEN_TEXT ? SEEN_TEXT
                              : SEEN_DATE;
}

static void judge_column(const top_rows *self, size_t index, verdict *out) {
    size_t top = self->top;
    size_t example = 0;
    size_t typed = 0;
    size_t others = 0;
    uint32_t family = 0;
    bool all_years = true;
    size_t size;
    token read;
    for (size_t i = top + 1; i < self->end; i++) {
        const char *text = self->cell(self->context, i, index, &size);
        uint32_t seen = typing_read_alone(text, size, &(evidence){0}, &read) & ~SEEN_NULL_WORD;
        others += seen == SEEN_TEXT;
        if (!seen || seen == SEEN_TEXT)
            continue;
        typed++;
        family = family_of(seen);
        all_years &= is_year(&read);
        example = i;
    }
    const char *text = self->cell(self->context, top, index, &size);
    uint32_t seen = typing_read_alone(text, size, &(evidence){0}, &read);
    bool alone = top + 1 == self->end;
    /* A few odd cells, such as a row of totals, do not make a column text. */
    if (!seen || seen & (SEEN_NULL_WORD | SEEN_NON_FINITE) ||
        (alone ? seen == SEEN_TEXT : typed <= 2 * others))
        return;
    bool alike = (alone || family_of(seen) == family) &&
                 (!is_quoted(self, top, index) || (example && is_quoted(self, example, index)));
    /* A code such as 007 among numbers says nothing either way. */
    if (seen == SEEN_TEXT && number_scan(text, size, &(number){0}))
        return;
    out->alike += alike;
    out->unlike += !alike;
    out->years += is_year(&read) && !all_years;
    out->positions += seen == SEEN_INTEGER && read.number.digits == index;
}

verdict heading_judge(top_rows rows) {
    verdict found = {0};
    for (size_t i = 0; i < rows.width && !found.unlike; i++)
        judge_column(&rows, i, &found);
    return found;
}

bool heading_is_labels(verdict found, size_t width) {
    return found.alike > 1 && (found.years == found.alike || found.positions == width);
}

bool heading_is_there(top_rows rows, job *owner) {
    verdict found = heading_judge(rows);
    if (found.unlike || !found.alike)
        return true;
    bool labels = heading_is_labels(found, rows.width);
    if (labels)
        job_note(owner, "the first row is taken for the names, although they are numbers; "
                        "--no-from-header takes it for data");
    else
        job_note(owner, "the first row looks like data, so the columns are named column_1 and "
                        "on; --from-header takes it for the names");
    return labels;
}

status heading_make_names_unique(field *columns, job *owner, error *err) {
    size_t renamed;
    TRY(field_make_names_unique(columns, &renamed, err));
    if (renamed)
        job_note(owner, "%zu repeated column name%s got an ending such as _2", renamed,
                 plural(renamed));
    return STATUS_OK;
}

bool is_word_for_totals(const char *text, size_t size) {
    static const char *const words[] = {"total",  "totals", "grand total", "sum",    "summe",
                                        "gesamt", "totaal", "totale",      "overall"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (spells(text, size, words[i]))
            return true;
    return false;
}
