#include "converters/readstat/meaning.h"

#include <math.h>

#include "core/moment.h"

#define SECOND_US 1000000
#define EPOCH_1960_DAYS (-3653)
#define EPOCH_1582_DAYS (-141428)
/* Some 250,000 years. */
#define LARGEST_US 8e18

file_kind file_kind_of(const char *name) {
    static const char *const names[] = {"sas7bdat", "xpt", "dta", "sav", "por"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strcmp(name, names[i]))
            return (file_kind)i;
    return FILE_SAV;
}

/* Whether the list has the format's name, which is what stands before its width. A name in the
 * list that ends with `*` stands for all that start so. */
static bool lists(const char *names, const char *format) {
    size_t size = strcspn(format, ".");
    while (size && is_digit(format[size - 1]))
        size--;
    for (size_t length; *names; names += length + (names[length] == ' ')) {
        length = strcspn(names, " ");
        bool is_start = names[length - 1] == '*';
        size_t letters = length - is_start;
        size_t same = 0;
        while (same < SMALLER(letters, size) && ascii_lower(format[same]) == names[same])
            same++;
        if (same == letters && (is_start || size == letters))
            return true;
    }
    return false;
}

static meaning sas_meaning(const char *format) {
    if (lists("datetime dateampm dtdate dtmonyy dtwkdatx dtyear dtyyqc mdyampm nldatm* eurdfdt "
              "e8601dt e8601dn e8601dx e8601dz e8601lx "
              "b8601dt b8601dn b8601dx b8601dz b8601lx is8601dt is8601dn is8601dz",
              format))
        return (meaning){TYPE_TIMESTAMP, SECOND_US, EPOCH_1960_DAYS};
    if (lists("date day ddmmyy* downame e8601da b8601da is8601da eurdf* julday julian mmddyy* "
              "mmyy* minguo monname month monyy nengo nldate* "
              "qtr qtrr weekdate weekdatx weekday weeku weekv weekw worddate worddatx year yymm* "
              "yymon yyq* yyweek*",
              format))
        return (meaning){TYPE_DATE, DAY_US, EPOCH_1960_DAYS, .wider = TYPE_TIMESTAMP};
    /* TOD also shows the time of day of a whole date and time. */
    if (lists("tod", format))
        return (meaning){TYPE_TIME, SECOND_US, EPOCH_1960_DAYS, .wider = TYPE_TIMESTAMP};
    if (lists("time timeampm hhmm hour mmss nltime nltimap e8601tm b8601tm is8601tm e8601tz "
              "b8601tz e8601lz b8601lz",
              format))
        return (meaning){TYPE_TIME, SECOND_US, .wider = TYPE_DURATION};
    return (meaning){0};
}

static meaning spss_meaning(const char *format) {
    if (lists("datetime ymdhms", format))
        return (meaning){TYPE_TIMESTAMP, SECOND_US, EPOCH_1582_DAYS};
    if (lists("date adate edate jdate sdate qyr moyr wkyr", format))
        return (meaning){TYPE_DATE, SECOND_US, EPOCH_1582_DAYS, .wider = TYPE_TIMESTAMP};
    if (lists("time", format))
        return (meaning){TYPE_TIME, SECOND_US, .wider = TYPE_DURATION};
    return (meaning){lists("dtime mtime", format) ? TYPE_DURATION : TYPE_NULL, SECOND_US};
}

static meaning stata_meaning(const char *format) {
    static const char periods[] = "wmqhy";
    static const int counts[] = {52, 12, 4, 2, 1};
    format += strspn(format, "%-");
    if (*format == 'd' || !strncmp(format, "td", 2))
        return (meaning){TYPE_DATE, DAY_US, EPOCH_1960_DAYS, .wider = TYPE_TIMESTAMP};
    if (*format != 't' || !format[1])
        return (meaning){0};
    if (format[1] == 'c') {
        bool shows_time_only = format[2] && !format[2 + strspn(format + 2, "HhMmSsAaPp:._")];
        return (meaning){shows_time_only ? TYPE_TIME : TYPE_TIMESTAMP, 1000, EPOCH_1960_DAYS,
                         .wider = TYPE_TIMESTAMP};
    }
    const char *period = strchr(periods, format[1]);
    return period ? (meaning){TYPE_DATE, .periods_per_year = counts[period - periods]}
                  : (meaning){0};
}

meaning meaning_of_format(file_kind kind, const char *format) {
    return kind == FILE_DTA   ? stata_meaning(format)
           : kind <= FILE_XPT ? sas_meaning(format)
                              : spss_meaning(format);
}

const char *format_of_type(file_kind kind, const field *type) {
    /* For a date, time, timestamp and duration. Those that show fractions, other tools do not know.
     */
    static const char *const formats[][4] = {
        [FILE_XPT] = {"YYMMDD10.", "TIME8.", "DATETIME20.", "TIME12."},
        [FILE_DTA] = {"%td", "%tcHH:MM:SS", "%tc"},
        [FILE_SAV] = {"SDATE10", "TIME8", "DATETIME20", "DTIME13"},
    };
    return type_is_temporal(type->type) ? formats[kind][type->type - TYPE_DATE] : NULL;
}

static bool period_start(int per_year, double number, int64_t *out) {
    double years = floor(number / per_year);
    double year = years + (per_year == 1 ? 0 : 1960);
    if (number != floor(number) || year < 0 || year > 9999)
        return false;
    int period = (int)(number - years * per_year);
    *out = DAY_US * (per_year == 52 ? date_days((int)year, 1, 1) + 7 * period
                                    : date_days((int)year, 1 + period * 12 / per_year, 1));
    return true;
}

static int64_t epoch_us(const meaning *self) {
    return self->type == TYPE_TIME ? 0 : self->epoch_days * DAY_US;
}

/* One division of exact numbers rounds as reading the decimal would. Past 2^53 the parts are
 * divided apart. */
static double in_steps(int64_t count, int64_t step) {
    if (count < (1LL << 53) && count > -(1LL << 53))
        return (double)count / (double)step;
    int64_t whole = count / step;
    return (double)whole + (double)(count % step) / (double)step;
}

bool meaning_to_microseconds(const meaning *self, double number, int64_t *out, bool *rounded) {
    if (self->periods_per_year)
        return period_start(self->periods_per_year, number, out);
    if (!(fabs(number) * (double)self->step_us < LARGEST_US))
        return false;
    int64_t whole = (int64_t)number;
    int64_t count = whole * self->step_us;
    if (UNLIKELY((double)whole != number)) {
        double rest_us = (number - (double)whole) * (double)self->step_us;
        int64_t start = count;
        for (int64_t grain = 1000; grain && in_steps(count, self->step_us) != number; grain /= 10)
            count = start + llround(rest_us / (double)grain) * grain;
        *rounded |= in_steps(count, self->step_us) != number;
    }
    *out = count + epoch_us(self);
    return true;
}

bool meaning_to_number(const meaning *self, int64_t microseconds, double *out) {
    int64_t count;
    if (__builtin_sub_overflow(microseconds, epoch_us(self), &count))
        return false;
    *out = in_steps(count, self->step_us);
    return meaning_to_microseconds(self, *out, &count, &(bool){false}) && count == microseconds;
}
