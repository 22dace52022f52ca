/* The parts of times, their rounding, and steps in the calendar. numbers.c adds and subtracts them.
 */
#include "rules/expression/times.h"

#include <math.h>

#define SECOND ((int64_t)1000000000)
#define DAY (SECONDS_PER_DAY * SECOND)
/* About two billion years, which leaves room for any sum below. */
#define FARTHEST_SECONDS ((int64_t)1 << 56)

typedef struct time_step {
    const char *name;
    const char *brief;   /* as in pandas */
    int64_t nanoseconds; /* 0 if its length varies */
    int months;
} time_step;

static const time_step steps[] = {
    {"year", "", 0, 12},
    {"month", "", 0, 1},
    {"weekday", ""},
    {"week", "", 7 * DAY},
    {"day", "d", DAY},
    {"hour", "h", 3600 * SECOND},
    {"minute", "min", 60 * SECOND},
    {"second", "s", SECOND},
    {"millisecond", "ms", 1000000},
    {"microsecond", "us", 1000},
    {"nanosecond", "ns", 1},
};

/* Reads the last argument: the name of a step, in the singular or the plural. */
static status find_step(binder *self, const phrase *name, int64_t longest, const time_step **out) {
    size_t singular = name->size - (name->size && name->text[name->size - 1] == 's');
    for (*out = steps; *out < steps + COUNT_OF(steps); ++*out)
        if ((spells(name->text, singular, (*out)->name) ||
             (name->size && spells(name->text, name->size, (*out)->brief))) &&
            (!longest || ((*out)->nanoseconds && (*out)->nanoseconds <= longest)))
            return STATUS_OK;
    return REFUSE(self, "'%s' is no unit of time that this takes",
                  excerpt_of(name->text, name->size).text);
}

status prepare_zone(binder *self, term *made) {
    const char *name = made->arguments[0]->type.zone;
    return name ? zone_load(name, &made->zone, self->err) : STATUS_OK;
}

status wall_time_read(const call *self, size_t row, wall_time *out) {
    const column *in = self->in[0];
    *out = (wall_time){0};
    if (in->field->type == TYPE_DATE) {
        out->days = ((const int32_t *)in->values.data)[row];
        return STATUS_OK;
    }
    int64_t seconds = split_seconds(integers_of(in)[row], in->field->unit, &out->nanoseconds);
    if (seconds > FARTHEST_SECONDS || seconds < -FARTHEST_SECONDS)
        return FAIL(self->err, STATUS_UNFIT, "the time is beyond the calendar");
    out->nanoseconds *= unit_per_second(UNIT_NANOSECOND - in->field->unit);
    if (in->field->zone) {
        out->period = zone_at(self->term->zone, seconds);
        seconds += out->period->offset_seconds;
    }
    out->days = floor_divide(seconds, SECONDS_PER_DAY, &out->seconds);
    return STATUS_OK;
}

static status put_wall_time(const call *self, size_t row, const wall_time *when) {
    const field *type = &self->term->type;
    if (type->type == TYPE_DATE)
        return put_exact(self, row, when->days);
    if (llabs(when->days) > FARTHEST_SECONDS / SECONDS_PER_DAY)
        return refuse_overflow(self);
    int64_t seconds = when->days * SECONDS_PER_DAY + when->seconds;
    if (type->zone)
        seconds = zone_to_utc(self->term->zone, seconds,
                              when->period ? when->period->offset_seconds : INT32_MAX);
    return put_exact(self, row,
                     (int128)seconds * unit_per_second(type->unit) +
                         when->nanoseconds / tick_nanoseconds(type));
}

enum {
    YEAR,
    QUARTER,
    MONTH,
    DAY_OF_MONTH,
    DAY_OF_YEAR,
    WEEKDAY,
    HOUR,
    MINUTE,
    SECOND_OF_MINUTE,
    MICROSECOND,
    NANOSECOND
};

static status take_part(const call *self, size_t row) {
    int64_t part = self->term->variant;
    wall_time when;
    TRY(wall_time_read(self, row, &when));
    if (part <= DAY_OF_MONTH) {
        civil_date date = date_of_days(when.days);
        const int64_t parts[] = {date.year, (date.month + 2) / 3, date.month, date.day};
        return put_integer(self, row, parts[part]);
    }
    if (part <= WEEKDAY)
        return put_integer(self, row,
                           part == WEEKDAY ? weekday_of(when.days) : days_into_year(when.days) + 1);
    const int64_t parts[] = {when.seconds / 3600, when.seconds / 60 % 60, when.seconds % 60,
                             when.nanoseconds / 1000, when.nanoseconds % 1000};
    return put_integer(self, row, parts[part - HOUR]);
}

/* Keeps what the clock shows, in the term's own type. */
static status copy_wall_time(const call *self, size_t row) {
    wall_time when;
    TRY(wall_time_read(self, row, &when));
    return put_wall_time(self, row, &when);
}

static status type_date(binder *self, term *made) {
    made->type.type = TYPE_DATE;
    return prepare_zone(self, made);
}

static status prepare_localizing(binder *self, term *made) {
    const field *from = &made->arguments[0]->type;
    const phrase *name = term_literal(made, 1);
    if (!name->kind == !from->zone)
        return REFUSE(self, from->zone ? "the time has a zone already, which tz_convert() changes"
                                       : "the time has no zone to take away");
    made->type =
        (field){.type = TYPE_TIMESTAMP, .unit = from->type == TYPE_DATE ? UNIT_SECOND : from->unit};
    if (name->kind && !(made->type.zone = memory_copy_text(name->text)))
        return FAIL_MEMORY(self->err);
    return zone_load(from->zone ? from->zone : name->text, &made->zone, self->err);
}

static status build_zone_change(binder *self, const function *called, term **arguments,
                                size_t count, term **out) {
    (void)called;
    field to = arguments[0]->type;
    if (!to.zone)
        return REFUSE(self, "the time has no zone, which tz_localize() gives it");
    to.zone = (char *)arguments[count - 1]->literal->text;
    zone *known;
    status result = zone_load(to.zone, &known, self->err);
    zone_free(known);
    *out = arguments[0];
    return result ? result : term_convert(self, &to, out);
}

enum {
    NEAREST,
    DOWNWARD,
    UPWARD
};

/* The step is `factors[0]`. A time halfway between two steps goes down. */
static status round_time(const call *self, size_t row) {
    int64_t step = (int64_t)self->term->factors[0];
    int64_t direction = self->term->variant;
    wall_time when;
    TRY(wall_time_read(self, row, &when));
    int64_t within = when.seconds * SECOND + when.nanoseconds;
    int64_t rest = within % step;
    within +=
        (direction == NEAREST ? rest > step - rest : direction == UPWARD && rest) * step - rest;
    when.seconds = within / SECOND;
    when.nanoseconds = within % SECOND;
    return put_wall_time(self, row, &when);
}

static status prepare_rounding(binder *self, term *made) {
    const time_step *step;
    TRY(find_step(self, term_literal(made, 1), DAY, &step));
    made->factors[0] = step->nanoseconds;
    return prepare_zone(self, made);
}

/* From a weekend, the first step forward leads to Monday, and the first back to Friday. */
static int64_t add_weekdays(int64_t days, int64_t count) {
    int weekday = weekday_of(days);
    int64_t rest;
    int64_t weeks = floor_divide(SMALLER(weekday, count > 0 ? 4 : 5) + count, 5, &rest);
    return days - weekday + 7 * weeks + rest;
}

/* A day that the month lacks becomes its last. */
static int64_t add_months(int64_t days, int64_t count) {
    civil_date date = date_of_days(days);
    int64_t month;
    date.year += floor_divide(date.month - 1 + count, 12, &month);
    date.month = (int)month + 1;
    while (!date_is_valid((int)(date.year % 400), date.month, date.day))
        date.day--;
    return days_of_date(date);
}

static status step_in_calendar(const call *self, size_t row) {
    const time_step *step = &steps[self->term->variant];
    int64_t count = integers_of(self->in[1])[row];
    wall_time when;
    TRY(wall_time_read(self, row, &when));
    if (count > INT32_MAX || count < INT32_MIN)
        return refuse_overflow(self);
    when.days = step->months        ? add_months(when.days, count * step->months)
                : step->nanoseconds ? when.days + count * (step->nanoseconds / DAY)
                                    : add_weekdays(when.days, count);
    return put_wall_time(self, row, &when);
}

/* Whole days and longer steps follow the clock on the wall. Any others are a duration. */
static status build_addition(binder *self, const function *called, term **arguments, size_t count,
                             term **out) {
    const time_step *step;
    TRY(find_step(self, arguments[2]->literal, 0, &step));
    if (step->nanoseconds &&
        (step->nanoseconds < DAY || !type_is_integer(arguments[1]->type.type))) {
        TRY(bind_binary(self, "to_timedelta", arguments[1], arguments[2], out));
        return bind_binary(self, "+", arguments[0], *out, out);
    }
    TRY(term_convert(self, PLAIN_TYPE(TYPE_INT64), &arguments[1]));
    TRY(term_call(self, called, arguments, count, out));
    (*out)->variant = step - steps;
    return STATUS_OK;
}

static status make_duration(const call *self, size_t row) {
    int128 ticks = self->term->factors[0];
    if (self->in[0]->field->type == TYPE_INT64)
        return put_exact(self, row, integers_of(self->in[0])[row] * ticks);
    long double value = rintl((long double)floats_of(self->in[0])[row] * (long double)ticks);
    return fabsl(value) < 0x1p63L ? put_integer(self, row, (int64_t)value) : refuse_overflow(self);
}

/* Fractions are rounded to microseconds, as in Python. */
static status type_duration(binder *self, term *made) {
    const time_step *step;
    TRY(find_step(self, term_literal(made, 1), 7 * DAY, &step));
    field *type = &made->type;
    *type = (field){.type = TYPE_DURATION,
                    .unit = made->arguments[0]->type.type == TYPE_INT64 ? UNIT_SECOND
                                                                        : UNIT_MICROSECOND};
    while (tick_nanoseconds(type) > step->nanoseconds)
        type->unit++;
    made->factors[0] = step->nanoseconds / tick_nanoseconds(type);
    return STATUS_OK;
}

/* Sums the arguments that are not a literal zero, so that the unit is no finer than they need. */
static status build_timedelta(binder *self, const function *called, term **arguments, size_t count,
                              term **out) {
    static const phrase names[] = {{PHRASE_STRING, "day", 3}, {PHRASE_STRING, "s", 1},
                                   {PHRASE_STRING, "us", 2},  {PHRASE_STRING, "ms", 2},
                                   {PHRASE_STRING, "min", 3}, {PHRASE_STRING, "h", 1},
                                   {PHRASE_STRING, "week", 4}};
    (void)called;
    for (size_t i = 0; i < SMALLER(count, COUNT_OF(names)); i++) {
        term *part;
        if (i && arguments[i]->literal && !strcmp(arguments[i]->literal->text, "0"))
            continue;
        TRY(term_new(self, NULL, PLAIN_TYPE(TYPE_STRING), NULL, 0, &part));
        part->literal = &names[i];
        TRY(bind_binary(self, "to_timedelta", arguments[i], part, i ? &part : out));
        if (i)
            TRY(bind_binary(self, "+", *out, part, out));
    }
    return STATUS_OK;
}

/* The count of whole `factors[0]`, within the next larger unit `factors[1]` unless that is 0. */
static status take_component(const call *self, size_t row) {
    const column *in = self->in[0];
    int64_t step = (int64_t)self->term->factors[0];
    int64_t larger = (int64_t)self->term->factors[1];
    int64_t fraction;
    int64_t seconds;
    int64_t days = floor_divide(split_seconds(integers_of(in)[row], in->field->unit, &fraction),
                                SECONDS_PER_DAY, &seconds);
    int64_t within = seconds * SECOND + fraction * tick_nanoseconds(in->field);
    return put_integer(self, row, larger ? within % larger / step : days);
}

static status prepare_component(binder *self, term *made) {
    const time_step *step;
    TRY(find_step(self, term_literal(made, 1), DAY, &step));
    made->factors[0] = step->nanoseconds;
    made->factors[1] = step->nanoseconds < DAY ? step[-1].nanoseconds : 0;
    return STATUS_OK;
}

static status make_time(const call *self, size_t row) {
    int64_t parts[LIMIT_OPERANDS] = {0};
    bool is_valid = true;
    for (size_t i = 0; i < self->term->count; i++) {
        static const int64_t limits[LIMIT_OPERANDS] = {9999, 12, 31, 23, 59, 59};
        parts[i] = integers_of(self->in[i])[row];
        is_valid &= parts[i] >= 0 && parts[i] <= limits[i];
    }
    if (!is_valid || !date_is_valid((int)parts[0], (int)parts[1], (int)parts[2]))
        return FAIL(self->err, STATUS_UNFIT, "there is no such date or time");
    return put_wall_time(self, row,
                         &(wall_time){date_days((int)parts[0], (int)parts[1], (int)parts[2]),
                                      parts[3] * 3600 + parts[4] * 60 + parts[5]});
}

static status type_by_variant(binder *self, term *made) {
    (void)self;
    made->type.type = (type_id)made->variant;
    return STATUS_OK;
}

#define PART(name, takes, part)                                                                    \
    { name, takes, 'i', take_part, part, .prepare = prepare_zone }
#define ROUNDING(name, direction)                                                                  \
    { name, "tS", '0', round_time, direction, .prepare = prepare_rounding, .parameters = "x, freq" }

const function time_functions[] = {
    PART("year", "t", YEAR),
    PART("quarter", "t", QUARTER),
    PART("month", "t", MONTH),
    PART("day", "t", DAY_OF_MONTH),
    PART("dayofyear|day_of_year", "t", DAY_OF_YEAR),
    PART("weekday|dayofweek|day_of_week", "t", WEEKDAY),
    PART("hour", "c", HOUR),
    PART("minute", "c", MINUTE),
    PART("second", "c", SECOND_OF_MINUTE),
    PART("microsecond", "c", MICROSECOND),
    PART("nanosecond", "c", NANOSECOND),
    DEFINED("isoweekday", "t", "x", "weekday(x) + 1"),
    ROUNDING("round", NEAREST),
    ROUNDING("floor", DOWNWARD),
    ROUNDING("ceil", UPWARD),

    {"date", "t", '?', copy_wall_time, .prepare = type_date},
    DEFINED("date", "s", "x", "x.astype('date')"),
    {"date", "iii", '?', make_time, TYPE_DATE, .prepare = type_by_variant,
     .parameters = "year, month, day"},
    {"datetime", "iiiiii", '?', make_time, TYPE_TIMESTAMP, .prepare = type_by_variant,
     .parameters = "year, month, day, hour=0, minute=0, second=0"},
    DEFINED("datetime|to_datetime|Timestamp", "*", "x", "x.astype('datetime')"),
    {"tz_localize", "tS", '?', copy_wall_time, .prepare = prepare_localizing},
    {"tz_localize", "tN", '?', copy_wall_time, .prepare = prepare_localizing},
    {"tz_convert", "tS", .build = build_zone_change},

    DEFINED("add_time", "tu*", "x, amount, unit=None", "x + amount"),
    {"add_time", "txS", '0', step_in_calendar, .prepare = prepare_zone, .build = build_addition},
    DEFINED("subtract_time", "tt*", "x, other, unit=None", "x - other"),
    DEFINED("subtract_time", "t**", "x, amount, unit=None", "add_time(x, -amount, unit)"),
    {"to_timedelta", "iS", '?', make_duration, .prepare = type_duration, .parameters = "x, unit"},
    {"to_timedelta", "fS", '?', make_duration, .prepare = type_duration, .parameters = "x, unit"},
    {"timedelta|Timedelta", "xxxxxxx", .build = build_timedelta,
     .parameters =
         "days=0, seconds=0, microseconds=0, milliseconds=0, minutes=0, hours=0, weeks=0"},
    {"component", "uS", 'i', take_component, .prepare = prepare_component},
    DEFINED("days", "u", "x", "component(x, 'days')"),
    DEFINED("seconds", "u", "x", "x // timedelta(seconds=1) % 86400"),
    DEFINED("microseconds", "u", "x", "component(x, 'ms') * 1000 + component(x, 'us')"),
    DEFINED("total_seconds", "u", "x", "x / timedelta(seconds=1)"),
    {NULL},
};
