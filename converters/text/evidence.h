/* What the cells of a column have shown, and the type that follows from it. Evidence only grows,
 * and the order in which it comes does not matter, so pieces can be looked at in parallel. */
#ifndef INTO_CONVERTERS_TEXT_EVIDENCE_H
#define INTO_CONVERTERS_TEXT_EVIDENCE_H

#include "core/moment.h"
#include "core/number.h"

enum {
    SEEN_INTEGER = 1 << 0,
    SEEN_FRACTION = 1 << 1,
    SEEN_NON_FINITE = 1 << 2,
    SEEN_CODE_OR_EXPONENT = 1 << 3, /* 12E34: a number only in the company of fractions */
    SEEN_PAST_INT64 = 1 << 4,
    SEEN_PAST_DOUBLE = 1 << 5, /* a double would lose something of it */
    SEEN_GROUPS = 1 << 19,     /* 123 456 789: a number only in the company of others */
    SEEN_NUMBER = ((1 << 6) - 1) | SEEN_GROUPS,

    SEEN_DATE = 1 << 6,
    SEEN_LOCAL = 1 << 7,
    SEEN_ZONED = 1 << 8,
    SEEN_TIME = 1 << 9,
    SEEN_NANOSECONDS = 1 << 10,
    SEEN_DURATION = 1 << 20, /* only where the format has such cells */
    SEEN_FAR_YEAR = 1 << 11, /* out of the reach of nanoseconds */

    SEEN_BOOL = 1 << 12,
    SEEN_TEXT = 1 << 13,
    SEEN_OBJECT = 1 << 14,
    SEEN_ARRAY = 1 << 15,
    SEEN_IRREGULAR = 1 << 16, /* an object or array that no struct or list can hold */
    SEEN_NULL_WORD = 1 << 17,
    SEEN_PINNED = 1 << 18, /* the type is given, so there is nothing to find out */
};

/* How the numbers and dates of a column are written. */
enum {
    SPELT_NUMBER = 1 << 0, /* some number that is not also a date of --date-format */
    SPELT_POINT = 1 << 1,  /* 1,234.5: makes sense only with a decimal point */
    SPELT_COMMA = 1 << 2,
    SPELT_EITHER_POINT = 1 << 3, /* 1.234 */
    SPELT_EITHER_COMMA = 1 << 4, /* 1,234 */
    SPELT_COMMA_FRACTION = 1 << 5,
    SPELT_COMMA_ELSEWHERE = 1 << 6, /* another column has decimal commas */

    SPELT_ISO = 1 << 7,
    SPELT_YEAR_FIRST = 1 << 8,
    SPELT_NUMERIC_DATE = 1 << 9,
    SPELT_NAMED_MONTH = 1 << 10,
    SPELT_FORMATTED = 1 << 11,
    SPELT_ANY_DATE = (1 << 12) - SPELT_ISO,
    SPELT_DAY_FIRST = 1 << 12,
    SPELT_MONTH_FIRST = 1 << 13,
    SPELT_EITHER_ORDER = 1 << 14,
    SPELT_DOTTED = 1 << 15,
    SPELT_SHORT_YEAR = 1 << 16,
    SPELT_DATE_NOT_NUMBER = 1 << 17, /* fits --date-format, and is no number */

    SPELT_MOSTLY_TEXT = 1 << 18, /* so there is no use in looking further */
    SPELT_AMOUNT = 1 << 22,      /* a number with a currency or a unit */

    /* What a format says whose cells each have a type, as a spreadsheet's do. A column of nothing
     * but text cells is text, whatever they spell. */
    SPELT_TEXT_CELLS = 1 << 19,
    SPELT_TYPED_CELLS = 1 << 20,
    SPELT_DURATION_CELLS = 1 << 21,
};

/* 0 stands for unknown. */
typedef struct spelling {
    char decimal; /* '.' or ',' */
    char order;   /* 'd' or 'm', for what comes first */
} spelling;

/* Why a column of numbers or of dates stays text. */
typedef enum doubt {
    DOUBT_NONE,
    DOUBT_DECIMAL,
    DOUBT_ORDER,
    DOUBT_MIXED_NUMBERS,
    DOUBT_MIXED_DATES
} doubt;

typedef struct evidence {
    uint32_t seen;
    int whole_digits;
    int scale;
    uint32_t null_words; /* a bit for each that was met */
    uint32_t spelt;
} evidence;

/* How a format spells its values. */
typedef enum syntax {
    SYNTAX_PLAIN, /* any text; what it looks like says what it is */
    SYNTAX_JSON,  /* JSON's numbers and booleans; strings are told apart before */
} syntax;

/* One cell, read. */
typedef struct token {
    uint32_t seen; /* 0 for what is not JSON */
    number number;
    double real; /* of any number */
    moment moment;
    bool truth;
} token;

/* Reads a cell that is not empty, and adds it to the evidence. The text needs padding. */
void evidence_add_cell(evidence *self, syntax written, const char *text, size_t size, token *out);
/* Whether the cell is a word such as NA, which is then added to the evidence. */
bool evidence_add_null_word(evidence *self, const char *text, size_t size);
/* Returns whether the type may have changed. */
bool evidence_merge(evidence *self, const evidence *more);
/* The type of a column that is not nested. It borrows its zone, so it is not to be released. */
field evidence_type(const evidence *self, syntax written);
spelling evidence_spelling(const evidence *self);
doubt evidence_doubt(const evidence *self);
/* The word for a bit of `null_words`. */
const char *null_word_at(int bit);

static inline uint32_t moment_seen(const moment *when) {
    static const uint32_t kinds[] = {SEEN_DATE, SEEN_TIME, SEEN_LOCAL, SEEN_ZONED, SEEN_DURATION};
    int64_t count;
    return kinds[when->kind] | (when->nanoseconds % 1000 ? SEEN_NANOSECONDS : 0) |
           (__builtin_mul_overflow(when->seconds, 1000000000, &count) ||
                    __builtin_add_overflow(count, when->nanoseconds, &count)
                ? SEEN_FAR_YEAR
                : 0);
}

#endif
