/* Times as a clock on the wall shows them, in the zone of their column. */
#ifndef INTO_RULES_EXPRESSION_TIMES_H
#define INTO_RULES_EXPRESSION_TIMES_H

#include "core/moment.h"
#include "rules/expression/function.h"
#include "rules/expression/zone.h"

typedef struct wall_time {
    int64_t days;    /* since 1970 */
    int64_t seconds; /* since midnight */
    int64_t nanoseconds;
    const zone_period *period; /* NULL without a zone */
} wall_time;

/* Gives a term the zone of its first argument, if that has one. */
MUST_USE status prepare_zone(binder *self, term *made);
/* Reads the first operand. */
MUST_USE status wall_time_read(const call *self, size_t row, wall_time *out);

/* From 0 for Monday. */
static inline int weekday_of(int64_t days) {
    int64_t rest;
    floor_divide(days + 3, 7, &rest);
    return (int)rest;
}

static inline int days_into_year(int64_t days) {
    return (int)(days - days_of_date((civil_date){date_of_days(days).year, 1, 1}));
}

#endif
