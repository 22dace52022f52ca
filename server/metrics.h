/* Counters for Prometheus. They start zeroed, and any thread may add to them. */
#ifndef INTO_SERVER_METRICS_H
#define INTO_SERVER_METRICS_H

#include "server/pool.h"

#define LIMIT_RESOURCES 40
#define LIMIT_HTTP_STATUS 600
#define DURATION_BUCKETS 12

typedef _Atomic uint64_t counter;

typedef struct resource_metrics {
    counter by_status[LIMIT_HTTP_STATUS];
    counter by_duration[DURATION_BUCKETS];
    counter microseconds;
} resource_metrics;

typedef struct edge_metrics {
    counter runs;
    counter rows;
    counter declines;
} edge_metrics;

typedef struct metrics {
    resource_metrics resources[LIMIT_RESOURCES];
    edge_metrics edges[LIMIT_EDGES]; /* as in the graph */
    counter received_bytes;
    counter sent_bytes;
    counter calls_done;
    counter calls_failed;
    counter rows_written;
    counter rows_rejected;
    counter reroutes;
    counter job_retries;
} metrics;

void metrics_count_request(metrics *self, size_t resource_index, unsigned http_status,
                           int64_t microseconds, uint64_t received_bytes, uint64_t sent_bytes);
void metrics_count_call(metrics *self, const graph *known, const task *ended);

#endif
