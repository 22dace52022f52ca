/* Time zones, from the system's tz database. libc serves only one at a time, for the whole process.
 */
#ifndef INTO_RULES_EXPRESSION_ZONE_H
#define INTO_RULES_EXPRESSION_ZONE_H

#include "core/error.h"

typedef struct zone zone;

typedef struct zone_period {
    int32_t offset_seconds; /* east of Greenwich */
    char name[12];          /* such as CEST */
} zone_period;

/* `name` is one such as Europe/Oslo, or an offset such as +05:30. Free it also after a failure. */
MUST_USE status zone_load(const char *name, zone **out, error *err);
/* `self` may be NULL. */
void zone_free(zone *self);

/* Seconds count from 1970, and are within 2^56 of it. */
const zone_period *zone_at(const zone *self, int64_t utc_seconds);
/* A time that the clocks show twice gets the `preferred` offset if that is one of the two, and else
 * is the earlier. One that they skip moves on by as much as they do. */
int64_t zone_to_utc(const zone *self, int64_t local_seconds, int32_t preferred);

#endif
