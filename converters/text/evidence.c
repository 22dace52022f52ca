#include "converters/text/evidence.h"

static const char *const null_words[] = {"NA",   "N/A", "#N/A", "<NA>", "NULL",
                                         "None", "nil", "\\N",  "NaT"};

const char *null_word_at(int bit) {
    return null_words[bit];
}

bool evidence_add_null_word(evidence *self, const char *text, size_t size) {
    for (size_t i = 0; size <= 4 && i < COUNT_OF(null_words); i++) {
        if (!spells(text, size, null_words[i]))
            continue;
        self->seen |= SEEN_NULL_WORD;
        self->null_words |= 1U << i;
        return true;
    }
    return false;
}

/* Programs that print a capital E also print a point or a sign with it. */
static bool could_be_code(const number *spelt) {
    const char *mark =
        spelt->has_exponent && !spelt->has_point ? memchr(spelt->text, 'E', spelt->size) : NULL;
    return mark && is_digit(mark[1]);
}

static uint32_t add_number(evidence *self, syntax written, token *out) {
    const number *spelt = &out->number;
    self->whole_digits = LARGER(self->whole_digits, LARGER(spelt->whole_digits, 1));
    self->scale = LARGER(self->scale, spelt->scale);
    /* An integer has no minus zero, so that counts as a fraction. */
    if (!spelt->has_point && !spelt->has_exponent && (spelt->digits || !spelt->negative)) {
        bool past_int64 = spelt->exponent || spelt->digits > (uint64_t)INT64_MAX + spelt->negative;
        out->real = spelt->negative ? -(double)spelt->digits : (double)spelt->digits;
        return SEEN_INTEGER | (past_int64 ? SEEN_PAST_INT64 : 0) |
               (spelt->digits > (uint64_t)1 << 53 ? SEEN_PAST_DOUBLE : 0);
    }
    bool faithful = true;
    out->real = number_to_double(spelt, self->seen & SEEN_PAST_DOUBLE ? NULL : &faithful);
    return (written == SYNTAX_PLAIN && could_be_code(spelt) ? SEEN_CODE_OR_EXPONENT
                                                            : SEEN_FRACTION) |
           (faithful ? 0 : SEEN_PAST_DOUBLE);
}

static bool is_word(const char *text, size_t size, const char *word, syntax written) {
    return written == SYNTAX_PLAIN ? spells(text, size, word)
                                   : size == strlen(word) && !memcmp(text, word, size);
}

static uint32_t classify(evidence *self, syntax written, const char *text, size_t size,
                         token *out) {
    bool plain = written == SYNTAX_PLAIN;
    if (number_scan(text, size, &out->number)) {
        if (out->number.is_code || (!plain && out->number.bare_point))
            return plain ? SEEN_TEXT : 0;
        return add_number(self, written, out);
    }
    if (plain && moment_parse(text, size, &out->moment))
        return moment_seen(&out->moment);
    if (self->spelt & SPELT_DURATION_CELLS && duration_parse(text, size, &out->moment))
        return moment_seen(&out->moment);
    out->truth = is_word(text, size, "true", written);
    if (out->truth || is_word(text, size, "false", written))
        return SEEN_BOOL;
    if (non_finite_parse(text, size, &out->real) &&
        (plain || is_word(text, size, "NaN", written) ||
         is_word(text + (*text == '-'), size - (*text == '-'), "Infinity", written)))
        return SEEN_NON_FINITE;
    if (!plain)
        return 0;
    return evidence_add_null_word(self, text, size) ? SEEN_NULL_WORD : SEEN_TEXT;
}

void evidence_add_cell(evidence *self, syntax written, const char *text, size_t size, token *out) {
    out->seen = classify(self, written, text, size, out);
    self->seen |= out->seen;
}

bool evidence_merge(evidence *self, const evidence *more) {
    bool wider = more->whole_digits > self->whole_digits || more->scale > self->scale;
    bool changed = more->seen & ~self->seen || more->spelt & ~self->spelt ||
                   (wider && self->seen & SEEN_PAST_DOUBLE);
    self->seen |= more->seen;
    self->whole_digits = LARGER(self->whole_digits, more->whole_digits);
    self->scale = LARGER(self->scale, more->scale);
    self->null_words |= more->null_words;
    self->spelt |= more->spelt;
    return changed;
}

/* TYPE_NULL if no type of number holds them all. */
static field number_type(const evidence *self, uint32_t seen, syntax written) {
    bool code = seen & SEEN_CODE_OR_EXPONENT && !(seen & SEEN_FRACTION);
    bool only_words = seen == SEEN_NON_FINITE && written == SYNTAX_PLAIN;
    if (code || only_words || (seen & ~(SEEN_PAST_INT64 | SEEN_PAST_DOUBLE)) == SEEN_GROUPS)
        return (field){0};
    if (!(seen & ~(SEEN_INTEGER | SEEN_GROUPS | SEEN_PAST_DOUBLE)))
        return (field){.type = TYPE_INT64};
    if (!(seen & SEEN_PAST_DOUBLE))
        return (field){.type = TYPE_FLOAT64};
    if (seen & SEEN_NON_FINITE || self->whole_digits + self->scale > DECIMAL_DIGITS)
        return (field){0};
    return (field){.type = TYPE_DECIMAL, .precision = DECIMAL_DIGITS, .scale = self->scale};
}

static field temporal_type(uint32_t seen) {
    time_unit unit = seen & SEEN_NANOSECONDS ? UNIT_NANOSECOND : UNIT_MICROSECOND;
    if (seen & SEEN_NANOSECONDS && seen & SEEN_FAR_YEAR)
        return (field){0};
    switch (seen & ~(SEEN_NANOSECONDS | SEEN_FAR_YEAR)) {
    case SEEN_DATE:
        return (field){.type = TYPE_DATE};
    case SEEN_TIME:
        return (field){.type = TYPE_TIME, .unit = unit};
    case SEEN_DURATION:
        return (field){.type = TYPE_DURATION, .unit = unit};
    case SEEN_LOCAL:
    case SEEN_LOCAL | SEEN_DATE:
        return (field){.type = TYPE_TIMESTAMP, .unit = unit};
    case SEEN_ZONED:
        return (field){.type = TYPE_TIMESTAMP, .unit = unit, .zone = "UTC"};
    default:
        return (field){0};
    }
}

spelling evidence_spelling(const evidence *self) {
    uint32_t spelt = self->spelt;
    uint32_t orders = spelt & (SPELT_DAY_FIRST | SPELT_MONTH_FIRST);
    bool unclear =
        spelt & SPELT_EITHER_COMMA || (spelt & SPELT_EITHER_POINT && spelt & SPELT_COMMA_ELSEWHERE);
    /* Where dates have dots, the day comes first. */
    bool day_first = orders == SPELT_DAY_FIRST || (!orders && spelt & SPELT_DOTTED);
    return (spelling){(char)(spelt & SPELT_POINT   ? '.'
                             : spelt & SPELT_COMMA ? ','
                             : unclear             ? 0
                                                   : '.'),
                      (char)(day_first                     ? 'd'
                             : orders == SPELT_MONTH_FIRST ? 'm'
                                                           : 0)};
}

/* Cells were read by the first spelling that fits. This is what they are by the column's. */
static evidence as_spelt(const evidence *self) {
    evidence out = *self;
    out.seen &= ~(SEEN_NULL_WORD | SEEN_PINNED);
    if ((out.spelt & (SPELT_TEXT_CELLS | SPELT_TYPED_CELLS)) == SPELT_TEXT_CELLS)
        out.seen = SEEN_TEXT;
    if (out.spelt & SPELT_FORMATTED && !(out.spelt & SPELT_NUMBER))
        out.seen &= ~SEEN_NUMBER;
    else if (out.spelt & SPELT_FORMATTED &&
             !(out.spelt & (SPELT_DATE_NOT_NUMBER | (SPELT_ANY_DATE - SPELT_FORMATTED))))
        out.seen &= ~(SEEN_DATE | SEEN_LOCAL | SEEN_TIME | SEEN_FAR_YEAR);
    if (out.seen & SEEN_NUMBER && evidence_spelling(self).decimal == ',') {
        out.seen = (out.seen & ~SEEN_FRACTION) |
                   (out.spelt & SPELT_COMMA_FRACTION ? SEEN_FRACTION
                                                     : SEEN_INTEGER * !(out.seen == SEEN_GROUPS));
        out.scale = LARGER(out.scale, out.spelt & SPELT_EITHER_COMMA ? 3 : 0);
    }
    return out;
}

doubt evidence_doubt(const evidence *self) {
    uint32_t seen = as_spelt(self).seen;
    uint32_t spelt = self->spelt;
    uint32_t families = spelt & SPELT_ANY_DATE;
    if (seen && !(seen & ~SEEN_NUMBER))
        return spelt & SPELT_POINT && spelt & SPELT_COMMA ? DOUBT_MIXED_NUMBERS
               : evidence_spelling(self).decimal          ? DOUBT_NONE
                                                          : DOUBT_DECIMAL;
    if (!temporal_type(seen).type)
        return DOUBT_NONE;
    if (families & (families - 1) || (spelt & SPELT_DAY_FIRST && spelt & SPELT_MONTH_FIRST))
        return DOUBT_MIXED_DATES;
    return spelt & SPELT_EITHER_ORDER && !evidence_spelling(self).order ? DOUBT_ORDER : DOUBT_NONE;
}

field evidence_type(const evidence *self, syntax written) {
    evidence plain = as_spelt(self);
    uint32_t seen = plain.seen;
    if (!seen || seen == SEEN_TEXT || evidence_doubt(self))
        return (field){.type = TYPE_STRING, .is_blank = !seen};
    if (seen == SEEN_BOOL)
        return (field){.type = TYPE_BOOL};
    field found = seen & ~SEEN_NUMBER ? temporal_type(seen) : number_type(&plain, seen, written);
    return found.type ? found : (field){.type = written == SYNTAX_JSON ? TYPE_JSON : TYPE_STRING};
}
