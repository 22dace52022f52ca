/* Dates and times to and from ISO 8601 text, in the proleptic Gregorian calendar. Text that is
 * read needs BUFFER_PADDING after it; printing may scribble on PRINTED_BYTES. */
#ifndef INTO_CORE_MOMENT_H
#define INTO_CORE_MOMENT_H

#include "core/schema.h"

#define SECONDS_PER_DAY 86400

typedef enum moment_kind {
    MOMENT_DATE,
    MOMENT_TIME,
    MOMENT_LOCAL,
    MOMENT_ZONED,
    MOMENT_DURATION
} moment_kind;

typedef struct moment {
    moment_kind kind;
    int64_t seconds;     /* since 1970, in UTC if zoned; for a time, since midnight */
    int32_t nanoseconds; /* after `seconds` */
    bool as_printed;     /* spelt as the functions below would print it, but for a space for `T` */
} moment;

/* Days since 1970 of a valid date from the year -400 on. */
static ALWAYS_INLINE int32_t date_days(int year, int month, int day) {
    uint32_t early = month < 3;
    uint32_t years = (uint32_t)(year + 800) - early;
    uint32_t months = (uint32_t)month + 12 * early;
    return (int32_t)(years * 1461 / 4 - years / 100 + years / 400 + (979 * months - 2919) / 32) +
           day - 1011663;
}

/* `by` is above zero. */
static ALWAYS_INLINE int64_t floor_divide(int64_t value, int64_t by, int64_t *rest) {
    int64_t remainder = value % by;
    *rest = remainder < 0 ? remainder + by : remainder;
    return value / by - (remainder < 0);
}

/* Each unit has its own line, since dividing by a constant is many times faster. */
static ALWAYS_INLINE int64_t split_seconds(int64_t value, time_unit unit, int64_t *fraction) {
    switch (unit) {
    case UNIT_SECOND:
        return floor_divide(value, 1, fraction);
    case UNIT_MILLISECOND:
        return floor_divide(value, 1000, fraction);
    case UNIT_MICROSECOND:
        return floor_divide(value, 1000000, fraction);
    default:
        return floor_divide(value, 1000000000, fraction);
    }
}

typedef struct civil_date {
    int64_t year;
    int month;
    int day;
} civil_date;

static ALWAYS_INLINE civil_date date_of_days(int64_t days) {
    /* Counts in cycles of 400 years that start on the first of March. */
    int64_t rest;
    int64_t cycle = floor_divide(days + 719468, 146097, &rest);
    uint32_t quarter_days = 4 * (uint32_t)rest + 3;
    uint32_t of_century = quarter_days % 146097 | 3;
    uint32_t of_year = of_century % 1461 / 4;
    uint32_t month = (5 * of_year + 2) / 153;
    uint32_t day = of_year - (153 * month + 2) / 5 + 1;
    bool next_year = month >= 10;
    int64_t year = cycle * 400 + (quarter_days / 146097 * 100 + of_century / 1461 + next_year);
    return (civil_date){year, (int)(next_year ? month - 9 : month + 3), (int)day};
}

/* The inverse, for any year. */
static inline int64_t days_of_date(civil_date date) {
    int64_t year;
    int64_t cycle = floor_divide(date.year, 400, &year);
    return cycle * 146097 + date_days((int)year, date.month, date.day);
}

static ALWAYS_INLINE bool date_is_valid(int year, int month, int day) {
    static const uint8_t lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if ((unsigned)month - 1 >= 12)
        return false;
    if (LIKELY((unsigned)day - 1 < lengths[month - 1]))
        return true;
    return month == 2 && day == 29 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

/* Checks eight bytes against a pattern in which `0` stands for any digit; `limits` has 0x76 at
 * those and 0x7F elsewhere. Gives, in each byte, the number that starts with its digit. */
static ALWAYS_INLINE bool digit_pairs(const char *text, const char *pattern, uint64_t limits,
                                      uint64_t *pairs) {
    uint64_t bytes = load_64(text) ^ load_64(pattern);
    *pairs = bytes * 10 + (bytes >> 8);
    return !(((bytes + limits) | bytes) & 0x8080808080808080);
}

/* Reads the ten bytes of `2024-01-02`. */
static ALWAYS_INLINE bool date_parse(const char *text, int32_t *days) {
    uint64_t pairs;
    if (!digit_pairs(text, "0000-00-", 0x7F76767F76767676, &pairs) || !is_digit(text[8]) ||
        !is_digit(text[9]))
        return false;
    int year = (uint8_t)pairs * 100 + (uint8_t)(pairs >> 16);
    int month = (uint8_t)(pairs >> 40);
    int day = (text[8] - '0') * 10 + (text[9] - '0');
    *days = date_days(year, month, day);
    return date_is_valid(year, month, day);
}

/* Reads the eight bytes of `13:45:00`. */
static ALWAYS_INLINE bool clock_parse(const char *text, int32_t *seconds) {
    uint64_t pairs;
    bool spelt = digit_pairs(text, "00:00:00", 0x76767F76767F7676, &pairs);
    int hour = (uint8_t)pairs;
    int minute = (uint8_t)(pairs >> 24);
    int second = (uint8_t)(pairs >> 48);
    *seconds = hour * 3600 + minute * 60 + second;
    return spelt & (hour < 24) & (minute < 60) & (second < 60);
}

/* Reads a date, a time of day with seconds, or a date and time with or without a zone. */
bool moment_parse(const char *text, size_t size, moment *out);
/* Reads `P1DT2H3M4.5S`, with an optional minus sign. Months and years have no fixed length. */
bool duration_parse(const char *text, size_t size, moment *out);

/* False if the unit is too coarse for the moment, or cannot reach it. */
static inline bool moment_in_unit(const moment *self, time_unit unit, int64_t *out) {
    int64_t per_second = unit_per_second(unit);
    int128 count = (int128)self->seconds * per_second;
    if (self->nanoseconds) {
        int32_t tick = (int32_t)unit_per_second(UNIT_NANOSECOND - unit);
        if (self->nanoseconds % tick)
            return false;
        count += self->nanoseconds / tick;
    }
    *out = (int64_t)count;
    return count == *out;
}

/* Each returns the end of its text. A fraction appears only where there is one, without zeros at
 * its end. Years outside 0 to 9999 get a sign. */
char *print_date(char *to, int64_t days);
char *print_time(char *to, int64_t value, time_unit unit);
char *print_duration(char *to, int64_t value, time_unit unit);

/* Remembers the last day printed, since neighbours in a column mostly share it. Start zeroed. */
typedef struct day_cache {
    int64_t days;
    size_t size;
    char text[64];
} day_cache;

char *print_timestamp(char *to, int64_t value, time_unit unit, bool zoned, day_cache *cache);

#endif
