#include "core/moment.h"

#include "core/number_print.h"
#include "core/powers.h"

/* Reads the digits after a point. NULL if there are none, or they go finer than nanoseconds. */
static const char *take_fraction(const char *at, const char *end, moment *out) {
    const char *first = at;
    int32_t value = 0;
    for (; at < end && is_digit(*at); at++) {
        if (at - first < 9)
            value = value * 10 + (*at - '0');
        else if (*at != '0')
            return NULL;
    }
    out->nanoseconds = value * (int32_t)power_of_ten(9 - (int)SMALLER(at - first, 9));
    out->as_printed &= at[-1] != '0';
    return at > first ? at : NULL;
}

static int two_digits(const char *at, const char *end) {
    return end - at >= 2 && is_digit(at[0]) && is_digit(at[1]) ? (at[0] - '0') * 10 + (at[1] - '0')
                                                               : -1;
}

/* Adds the time of day to `out`, and returns its end or NULL. */
static const char *take_clock(const char *at, const char *end, moment *out) {
    int32_t seconds;
    if (end - at >= 8 && clock_parse(at, &seconds)) {
        out->seconds += seconds;
        at += 8;
        return at < end && *at == '.' ? take_fraction(at + 1, end, out) : at;
    }
    char whole[] = "00:00:00";
    if (end - at < 5 || !clock_parse(memcpy(whole, at, 5), &seconds))
        return NULL;
    out->seconds += seconds;
    out->as_printed = false;
    return at + 5;
}

static bool take_zone(const char *at, const char *end, moment *out) {
    out->kind = MOMENT_ZONED;
    if (end - at == 1 && *at == 'Z')
        return true;
    out->as_printed = false;
    at += *at == ' ';
    if (spells(at, (size_t)(end - at), "z") || spells(at, (size_t)(end - at), "utc"))
        return true;
    int hours = two_digits(at + 1, end);
    if (hours < 0 || hours > 23 || (*at != '+' && *at != '-'))
        return false;
    int sign = *at == '-' ? -1 : 1;
    int minutes = 0;
    at += 3;
    if (at < end) {
        at += *at == ':';
        minutes = two_digits(at, end);
        at += 2;
    }
    out->seconds -= (int64_t)sign * (hours * 3600 + minutes * 60);
    return at == end && minutes >= 0 && minutes < 60;
}

bool moment_parse(const char *text, size_t size, moment *out) {
    const char *end = text + size;
    *out = (moment){.kind = MOMENT_TIME, .as_printed = true};
    if (size >= 8 && text[2] == ':')
        return take_clock(text, end, out) == end;
    int32_t days;
    if (size < 10 || !date_parse(text, &days))
        return false;
    out->seconds = (int64_t)days * SECONDS_PER_DAY;
    out->kind = size == 10 ? MOMENT_DATE : MOMENT_LOCAL;
    if (size == 10)
        return true;
    if (text[10] != ' ' && text[10] != 'T')
        return false;
    const char *at = take_clock(text + 11, end, out);
    return at && (at == end || take_zone(at, end, out));
}

bool duration_parse(const char *text, size_t size, moment *out) {
    static const struct {
        char mark;
        int seconds;
    } parts[] = {{'D', SECONDS_PER_DAY}, {'H', 3600}, {'M', 60}, {'S', 1}};
    const char *end = text + size;
    bool negative = size && *text == '-';
    const char *at = text + negative;
    int128 seconds = 0;
    *out = (moment){.kind = MOMENT_DURATION};
    if (end - at < 3 || *at++ != 'P' || end[-1] == 'T')
        return false;
    for (size_t i = 0; i < COUNT_OF(parts) && at < end; i++) {
        if (i == 1 && *at++ != 'T')
            return false;
        const char *mark = at;
        int128 count = 0;
        for (; mark < end && is_digit(*mark) && mark - at < 20; mark++)
            count = count * 10 + (*mark - '0');
        if (parts[i].mark == 'S' && mark < end && *mark == '.' &&
            !(mark = take_fraction(mark + 1, end, out)))
            return false;
        if (mark > at && mark < end && *mark == parts[i].mark) {
            seconds += count * parts[i].seconds;
            at = mark + 1;
        }
    }
    if (negative) {
        seconds = -seconds - (out->nanoseconds != 0);
        out->nanoseconds = out->nanoseconds ? 1000000000 - out->nanoseconds : 0;
    }
    out->seconds = (int64_t)seconds;
    return at == end && out->seconds == seconds;
}

char *print_date(char *to, int64_t days) {
    civil_date date = date_of_days(days);
    int64_t year = date.year;
    uint64_t size = (uint64_t)(year < 0 ? -year : year);
    if (UNLIKELY(year < 0 || year > 9999)) {
        *to++ = year < 0 ? '-' : '+';
        if (size > 9999)
            to = print_unsigned(to, size / 10000);
        size %= 10000;
    }
    uint64_t digits = eight_digits(size * 10000 + (uint32_t)(date.month * 100 + date.day));
    store_64(to, (digits & 0xFFFFFFFF) + (digits << 8 & 0x00FFFF0000000000) + load_64("0000-00-"));
    store_64(to + 8, digits >> 48 | ASCII_ZEROS);
    return to + 10;
}

static ALWAYS_INLINE char *print_fraction(char *to, int64_t count, time_unit unit) {
    if (!count)
        return to;
    uint64_t nanoseconds = (uint64_t)(count * unit_per_second(UNIT_NANOSECOND - unit));
    uint64_t rest = nanoseconds % 100000000;
    to[0] = '.';
    to[1] = (char)('0' + nanoseconds / 100000000);
    return rest ? print_trimmed(to + 2, eight_digits(rest)) : to + 2;
}

static ALWAYS_INLINE char *print_clock(char *to, uint32_t seconds) {
    uint32_t minutes = seconds / 60;
    uint32_t hours = seconds / 3600;
    uint64_t pairs =
        hours | (uint64_t)(minutes - hours * 60) << 24 | (uint64_t)(seconds - minutes * 60) << 48;
    uint64_t tens = pairs * 103 >> 10 & 0x000F00000F00000F;
    store_64(to, tens + ((pairs - tens * 10) << 8) + load_64("00:00:00"));
    return to + 8;
}

char *print_time(char *to, int64_t value, time_unit unit) {
    int64_t fraction;
    int64_t seconds = split_seconds(value, unit, &fraction);
    /* Some stores let a time run past the day, and it must not wrap into a different one. */
    if (seconds < 0 || seconds > SECONDS_PER_DAY)
        return print_duration(to, value, unit);
    return print_fraction(print_clock(to, (uint32_t)seconds), fraction, unit);
}

char *print_timestamp(char *to, int64_t value, time_unit unit, bool zoned, day_cache *cache) {
    int64_t fraction;
    int64_t seconds;
    int64_t days = floor_divide(split_seconds(value, unit, &fraction), SECONDS_PER_DAY, &seconds);
    if (days != cache->days || !cache->size) {
        cache->days = days;
        cache->size = (size_t)(print_date(cache->text, days) - cache->text);
    }
    memcpy(to, cache->text, 32);
    to += cache->size;
    *to = 'T';
    to = print_fraction(print_clock(to + 1, (uint32_t)seconds), fraction, unit);
    *to = 'Z';
    return to + zoned;
}

char *print_duration(char *to, int64_t value, time_unit unit) {
    uint64_t size = value < 0 ? -(uint64_t)value : (uint64_t)value;
    uint64_t per_second = (uint64_t)unit_per_second(unit);
    to = print_unsigned(stpcpy(to, value < 0 ? "-PT" : "PT"), size / per_second);
    to = print_fraction(to, (int64_t)(size % per_second), unit);
    *to = 'S';
    return to + 1;
}
