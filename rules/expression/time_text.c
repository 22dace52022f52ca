/* Times as text, by the directives of strftime. Nothing depends on the process's locale or zone. */
#include <locale.h>
#include <time.h>

#include "core/number_print.h"
#include "core/utf8.h"
#include "rules/expression/times.h"

static const char directives[] = "aAbBcCdDefFgGhHIjklmMnpPrRsStTuUVwWxXyYzZ%";

static bool is_flag(char c) {
    return c == '-' || c == '_' || c == '^';
}

static void free_locale(void *locale) {
    if (locale)
        freelocale(locale);
}

/* English is built in. Another locale must be installed, and is never taken as a path. */
static locale_t open_locale(const char *name) {
    bool is_english = !strncmp(name, "en_US", 5);
    if (!*name || strchr(name, '/'))
        return NULL;
    return newlocale(LC_TIME_MASK | LC_CTYPE_MASK, is_english ? "C" : name, NULL);
}

bool locale_is_available(const char *name) {
    locale_t found = open_locale(name);
    free_locale(found);
    return found;
}

static status prepare_format(binder *self, term *made) {
    const char *format = term_literal(made, 1)->text;
    const phrase *locale = term_literal(made, 2);
    for (const char *at = format; (at = strchr(at, '%')); at += 2 + is_flag(at[1])) {
        char letter = at[1 + is_flag(at[1])];
        if (!letter || !strchr(directives, letter))
            return FAIL(self->err, STATUS_USAGE, "the format has no directive at '%s'",
                        excerpt_of(at, strlen(at)).text);
    }
    made->free_extra = free_locale;
    made->extra = open_locale(locale->kind ? locale->text : "C");
    if (!made->extra)
        return FAIL(self->err, STATUS_USAGE, "the locale '%s' is not installed",
                    excerpt_of(locale->text, locale->size).text);
    return prepare_zone(self, made);
}

static void put_digits(buffer *to, int64_t value, size_t count) {
    uint64_t digits = eight_digits((uint64_t)value) | ASCII_ZEROS;
    buffer_append(to, (const char *)&digits + 8 - count, count);
}

static void put_offset(buffer *to, int32_t seconds) {
    int32_t size = abs(seconds);
    buffer_append_byte(to, seconds < 0 ? '-' : '+');
    put_digits(to, size / 3600 % 100 * 100 + size / 60 % 60, 4);
    put_digits(to, size % 60, size % 60 ? 2 : 0);
}

/* The common directives, for speed, and those that libc does not know or would take its zone for.
 */
static bool put_own(buffer *to, const char *directive, const wall_time *when, civil_date date) {
    static const char pairs[] = "mdHMS";
    char letter = directive[1 + is_flag(directive[1])];
    const char *pair = strchr(pairs, directive[1]);
    int32_t offset = when->period ? when->period->offset_seconds : 0;
    const int64_t values[] = {date.month, date.day, when->seconds / 3600, when->seconds / 60 % 60,
                              when->seconds % 60};
    if (pair)
        put_digits(to, values[pair - pairs], 2);
    else if (directive[1] == 'Y' && date.year >= 0 && date.year <= 9999)
        put_digits(to, date.year, 4);
    else if (letter == 'f')
        put_digits(to, when->nanoseconds / 1000, 6);
    else if (letter == 's')
        buffer_format(to, "%lld", (long long)when->days * SECONDS_PER_DAY + when->seconds - offset);
    else if (letter == 'z' && when->period)
        put_offset(to, offset);
    else if (letter == 'Z' && when->period)
        buffer_append_text(to, when->period->name);
    else
        return letter == 'z' || letter == 'Z';
    return true;
}

static status put_by_libc(const call *self, const char *directive, const wall_time *when,
                          civil_date date) {
    struct tm parts = {
        .tm_year = (int)(LARGER(SMALLER(date.year, INT32_MAX), INT32_MIN + 1900) - 1900),
        .tm_mon = date.month - 1,
        .tm_mday = date.day,
        .tm_hour = (int)when->seconds / 3600,
        .tm_min = (int)when->seconds / 60 % 60,
        .tm_sec = (int)when->seconds % 60,
        .tm_wday = (weekday_of(when->days) + 1) % 7,
        .tm_yday = days_into_year(when->days),
        .tm_zone = "",
    };
    char text[256];
    size_t size = strftime_l(text, sizeof text, directive, &parts, self->term->extra);
    if (utf8_valid_size(text, size, SIMD_PORTABLE) < size)
        return FAIL(self->err, STATUS_USAGE, "the locale's text is not UTF-8");
    return put_text(self, text, size);
}

static status format_time(const call *self, size_t row) {
    buffer *to = &self->out->values;
    wall_time when;
    TRY(wall_time_read(self, row, &when));
    civil_date date = date_of_days(when.days);
    for (const char *at = term_literal(self->term, 1)->text; *at; at++) {
        if (*at != '%') {
            buffer_append_byte(to, *at);
            continue;
        }
        bool has_flag = is_flag(at[1]);
        if (!put_own(to, at, &when, date))
            TRY(put_by_libc(self, (char[]){'%', at[1], (char)(has_flag ? at[2] : 0), 0}, &when,
                            date));
        at += 1 + has_flag;
    }
    return STATUS_OK;
}

const function time_text_functions[] = {
    {"strftime", "cSN", 's', format_time, .prepare = prepare_format,
     .parameters = "x, format, locale=None"},
    {"strftime", "cSS", 's', format_time, .prepare = prepare_format,
     .parameters = "x, format, locale"},
    DEFINED("day_name", "t*", "x, locale=None", "x.strftime('%A', locale)"),
    DEFINED("month_name", "t*", "x, locale=None", "x.strftime('%B', locale)"),
    DEFINED("isoformat", "t", "x", "str(x).replace(' ', 'T')"),
    {NULL},
};
