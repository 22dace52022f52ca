#include "converters/xlsx/value.h"

#include <math.h>

#include "core/moment.h"
#include "core/number.h"
#include "core/number_print.h"

/* Whether the text is as print_number() would give it, or an integer that must keep its digits. */
static bool is_plain(const char *text, size_t size, bool *has_point) {
    size_t first = *text == '-';
    size_t at = first;
    while (at < size && is_digit(text[at]))
        at++;
    *has_point = at < size;
    if (at == first || (text[first] == '0' && (at > first + 1 || (first && at == size))))
        return false;
    if (at == size)
        return true;
    if (text[at] != '.' || size > 16 || text[size - 1] == '0' || at + 1 == size)
        return false;
    for (at++; at < size && is_digit(text[at]);)
        at++;
    return at == size;
}

static char *print_number(char *to, double value, cell_kind *kind) {
    bool is_whole =
        fabs(value) <= 0x1p53 && value == trunc(value) && (value != 0 || !signbit(value));
    *kind = is_whole ? CELL_VALUE : CELL_FRACTION;
    return is_whole ? print_signed(to, (int64_t)value) : print_double(to, value);
}

/* Spreadsheets keep times to the millisecond. NULL for a number that Excel shows as no date. */
static char *print_serial(char *to, double serial, shown_as shown, bool from_1904) {
    if (!(fabs(serial) < 1e8) || (serial < 0 && shown != SHOWN_DURATION))
        return NULL;
    int64_t count = (int64_t)floor(serial) * MILLISECONDS_PER_DAY +
                    llround((serial - floor(serial)) * MILLISECONDS_PER_DAY);
    int64_t days = count / MILLISECONDS_PER_DAY;
    int64_t clock = count % MILLISECONDS_PER_DAY;
    if (shown == SHOWN_DURATION)
        return print_duration(to, count, UNIT_MILLISECOND);
    if (!days && (shown == SHOWN_TIME || !from_1904))
        return print_time(to, clock, UNIT_MILLISECOND);
    if (days == 60 && !from_1904)
        return NULL;
    days += (days < 60 && !from_1904) - epoch_days(from_1904);
    if (days >= LIMIT_DAYS)
        return NULL;
    return shown == SHOWN_DATE && !clock
               ? print_date(to, days)
               : print_timestamp(to, days * MILLISECONDS_PER_DAY + clock, UNIT_MILLISECOND, false,
                                 &(day_cache){0});
}

bool value_respell(buffer *text, size_t start, shown_as shown, bool from_1904, cell_kind *kind) {
    bool has_point;
    if (shown < SHOWN_DATE && is_plain(text->data + start, text->size - start, &has_point)) {
        *kind = has_point ? CELL_FRACTION : CELL_VALUE;
        return true;
    }
    /* A lack of memory shows in the buffer. */
    if (!buffer_reserve(text, (size_t)2 * PRINTED_BYTES))
        return true;
    char *to = text->data + start;
    const char *from = to;
    const char *stop = text->data + text->size;
    while (from < stop && (unsigned char)*from <= ' ')
        from++;
    while (from < stop && (unsigned char)stop[-1] <= ' ')
        stop--;
    number spelt;
    double value;
    if (number_scan(from, (size_t)(stop - from), &spelt))
        value = number_to_double(&spelt, NULL);
    else if (!non_finite_parse(from, (size_t)(stop - from), &value))
        return false;
    char *end = shown >= SHOWN_DATE ? print_serial(to, value, shown, from_1904) : NULL;
    *kind = shown == SHOWN_DURATION ? CELL_DURATION : CELL_VALUE;
    text->size = (size_t)((end ? end : print_number(to, value, kind)) - text->data);
    return true;
}
