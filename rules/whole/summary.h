/* The statistics of one column. They are exact: all values pass by in order, each with how often it
 * occurs, so that none depends on how the rows were read. Null and NaN count as missing. */
#ifndef INTO_RULES_WHOLE_SUMMARY_H
#define INTO_RULES_WHOLE_SUMMARY_H

#include "core/column.h"
#include "core/job.h"

#define LIMIT_QUANTILES 100
#define LIMIT_BINS 1000

/* What must be known before the values come in order. A zeroed census is empty. */
typedef struct census {
    uint64_t count;
    uint64_t null_count;
    uint64_t nan_count;
    bool has_range; /* of the finite numbers or times */
    long double least, most;
} census;

census census_take(const column *values);
void census_add(census *self, const census *other);

typedef struct summary_request {
    const job *job;
    double shares[LIMIT_QUANTILES]; /* rising */
    size_t share_count;
    size_t bin_count;
} summary_request;

typedef struct quantile {
    uint64_t rank; /* of the value at or below it */
    double beyond; /* the share of the way to the next */
    long double low;
    buffer text;
} quantile;

/* Texts are JSON, and empty where there is no value. A zeroed summary may be started or released.
 */
typedef struct summary {
    const summary_request *request;
    const field *type;
    census census;
    uint64_t distinct;
    uint64_t top_count;
    buffer min, max, top, mean, edges;
    double deviation; /* NaN if there is none */
    quantile quantiles[LIMIT_QUANTILES];
    uint64_t bins[LIMIT_BINS];
    size_t bin_count;

    uint64_t seen;   /* values so far */
    uint64_t weight; /* how many of them are the latest */
    long double latest, next_edge;
    long double sum, lost; /* what rounding has dropped is kept apart */
    long double rises,
        squares; /* of the values less the least, where a large offset does no harm */
    size_t next_quantile, bin;
} summary;

/* The census is that of the whole column. */
void summary_start(summary *self, const summary_request *request, const field *type,
                   const census *whole);
/* Takes the next values in order. `weights` says how often each occurs, and `repeats` whether it is
 * the same as the one before. */
MUST_USE status summary_add(summary *self, const column *values, const uint32_t *weights,
                            const bool *repeats, error *err);
MUST_USE status summary_finish(summary *self, error *err);
void summary_release(summary *self);

#endif
