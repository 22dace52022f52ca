/* Only its number format says that a number is a date or a time. */
#ifndef INTO_CONVERTERS_XLSX_STYLES_H
#define INTO_CONVERTERS_XLSX_STYLES_H

#include "converters/xlsx/workbook.h"

typedef enum shown_as {
    SHOWN_GENERAL,
    SHOWN_TEXT,
    SHOWN_NUMBER,
    SHOWN_DATE,
    SHOWN_TIME,
    SHOWN_TIMESTAMP,
    SHOWN_DURATION,
} shown_as;

/* The styles of the cells that are written. Each with seconds is followed by one with thousandths.
 */
typedef enum own_style {
    STYLE_GENERAL,
    STYLE_HEADER,
    STYLE_INTEGER,
    STYLE_DATE,
    STYLE_TIMESTAMP,
    STYLE_TIME = STYLE_TIMESTAMP + 2,
    STYLE_DURATION = STYLE_TIME + 2,
    STYLE_COUNT = STYLE_DURATION + 2,
} own_style;

extern const char *const own_formats[STYLE_COUNT];

typedef struct styles {
    buffer shown;                /* a shown_as in a byte, for each style */
    uint32_t plain[STYLE_COUNT]; /* a style with just that own format; 0 if there is none */
    uint32_t format_count;
    uint32_t last_format_id;
} styles;

/* Release the styles, which start zeroed, also after a failure. */
MUST_USE status styles_read(styles *self, const workbook *book, error *err);

static inline shown_as styles_shown(const styles *self, uint32_t index) {
    return index < self->shown.size ? (shown_as)self->shown.data[index] : SHOWN_GENERAL;
}

static inline void styles_release(styles *self) {
    buffer_release(&self->shown);
}

/* Days from the serial number 0 to 1970. The system of 1900 counts a 29 February in that year, so
 * there this holds only from the number 61 on. */
static inline int64_t epoch_days(bool from_1904) {
    return from_1904 ? 24107 : 25569;
}

#define MILLISECONDS_PER_DAY 86400000
/* 1 January 10000, in days since 1970. */
#define LIMIT_DAYS 2932897

#endif
