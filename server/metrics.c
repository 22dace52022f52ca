#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/into.h"
#include "server/exchange.h"

/* The last bucket has no bound. */
static const double bounds_seconds[DURATION_BUCKETS - 1] = {0.001, 0.0025, 0.01, 0.025, 0.1, 0.25,
                                                            1,     2.5,    10,   60,    600};

void metrics_count_request(metrics *self, size_t resource_index, unsigned http_status,
                           int64_t microseconds, uint64_t received_bytes, uint64_t sent_bytes) {
    resource_metrics *of = &self->resources[resource_index];
    size_t bucket = 0;
    while (bucket < COUNT_OF(bounds_seconds) && (double)microseconds > bounds_seconds[bucket] * 1e6)
        bucket++;
    of->by_status[http_status % LIMIT_HTTP_STATUS]++;
    of->by_duration[bucket]++;
    of->microseconds += (uint64_t)microseconds;
    self->received_bytes += received_bytes;
    self->sent_bytes += sent_bytes;
}

static uint64_t count_of(const cJSON *report, const char *name) {
    double number = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(report, name));
    return number > 0 && number < 1e18 ? (uint64_t)number : 0;
}

static edge_metrics *find_edge(metrics *self, const graph *known, const cJSON *entry) {
    const char *name = text_of(entry, "edge");
    for (size_t i = 0; name && i < known->edge_count; i++)
        if (!strcmp(known->edges[i]->name, name))
            return &self->edges[i];
    return NULL;
}

/* The report of a plan or a whole database holds one for each table. */
static void count_edges(metrics *self, const graph *known, const cJSON *report) {
    for (const cJSON *member = report->child; member; member = member->next) {
        const char *name = member->string ? member->string : "";
        bool is_route = !strcmp(name, "route");
        if (!is_route && strcmp(name, "declined") != 0) {
            if (strcmp(name, "schema") != 0)
                count_edges(self, known, member);
            continue;
        }
        for (const cJSON *each = member->child; each; each = each->next) {
            edge_metrics *of = find_edge(self, known, each);
            if (!of)
                continue;
            of->runs += is_route;
            of->rows += is_route ? count_of(report, "rows_read") : 0;
            of->declines += !is_route;
            self->reroutes += !is_route;
        }
    }
}

void metrics_count_call(metrics *self, const graph *known, const task *ended) {
    if (!ended->succeeded) {
        self->calls_failed += ended->end != TASK_QUEUE_FULL;
        return;
    }
    self->calls_done++;
    self->rows_written += count_of(ended->answer, "rows_written");
    self->rows_rejected += count_of(ended->answer, "rows_rejected");
    count_edges(self, known, ended->answer);
}

static void declare(buffer *out, const char *name, const char *help) {
    const char *kind = strstr(name, "_total")       ? "counter"
                       : strstr(name, "_duration_") ? "histogram"
                                                    : "gauge";
    buffer_format(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, kind);
}

static void add_plain(buffer *out, const char *name, const char *help, uint64_t value) {
    declare(out, name, help);
    buffer_format(out, "%s %llu\n", name, (unsigned long long)value);
}

static void add_labelled(buffer *out, const char *name, const char *label, const char *text,
                         uint64_t value) {
    buffer_format(out, "%s{%s=\"%s\"} %llu\n", name, label, text, (unsigned long long)value);
}

static void start_sample(buffer *out, const char *name, const resource *about) {
    buffer_format(out, "into_http_%s{method=\"%s\",path=\"%s\"", name,
                  about->path ? about->method : "other", about->path ? about->path : "other");
}

static void add_durations(buffer *out, const resource *about, const resource_metrics *of) {
    unsigned long long count = 0;
    size_t size_before = out->size;
    for (size_t i = 0; i < DURATION_BUCKETS; i++) {
        count += of->by_duration[i];
        start_sample(out, "request_duration_seconds_bucket", about);
        if (i < COUNT_OF(bounds_seconds))
            buffer_format(out, ",le=\"%g\"} %llu\n", bounds_seconds[i], count);
        else
            buffer_format(out, ",le=\"+Inf\"} %llu\n", count);
    }
    start_sample(out, "request_duration_seconds_sum", about);
    buffer_format(out, "} %.6f\n", (double)of->microseconds / 1e6);
    start_sample(out, "request_duration_seconds_count", about);
    buffer_format(out, "} %llu\n", count);
    if (!count)
        out->size = size_before;
}

static void add_requests(buffer *out, const metrics *all) {
    size_t count = 1; /* the row without a path stands for all that was not found */
    while (resources[count - 1].path)
        count++;
    declare(out, "into_http_requests_total",
            "Requests that have ended; the status 499 means that the client left.");
    for (size_t i = 0; i < count; i++) {
        for (unsigned code = 0; code < LIMIT_HTTP_STATUS; code++) {
            if (!all->resources[i].by_status[code])
                continue;
            start_sample(out, "requests_total", &resources[i]);
            buffer_format(out, ",status=\"%u\"} %llu\n", code,
                          (unsigned long long)all->resources[i].by_status[code]);
        }
    }
    declare(out, "into_http_request_duration_seconds", "From the headers to the last byte sent.");
    for (size_t i = 0; i < count; i++)
        add_durations(out, &resources[i], &all->resources[i]);
    add_plain(out, "into_http_received_bytes_total", "Bytes of requests' bodies.",
              all->received_bytes);
    add_plain(out, "into_http_sent_bytes_total", "Bytes of responses' bodies.", all->sent_bytes);
}

static void add_conversions(buffer *out, const metrics *all, const graph *known) {
    static const char *const families[][2] = {
        {"into_edge_runs_total", "Conversions that took this edge to their end."},
        {"into_edge_rows_total", "Rows that those conversions read."},
        {"into_edge_declines_total",
         "Times that this edge declined, so that another route was taken."}};
    declare(out, "into_conversions_total",
            "Calls that read or write data, of requests and of jobs.");
    add_labelled(out, "into_conversions_total", "outcome", "done", all->calls_done);
    add_labelled(out, "into_conversions_total", "outcome", "failed", all->calls_failed);
    add_plain(out, "into_rows_written_total", "Rows written.", all->rows_written);
    add_plain(out, "into_rows_rejected_total", "Rows set aside.", all->rows_rejected);
    add_plain(out, "into_reroutes_total", "Times that any edge declined.", all->reroutes);
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        declare(out, families[family][0], families[family][1]);
        for (size_t i = 0; i < known->edge_count; i++) {
            const edge_metrics *of = &all->edges[i];
            add_labelled(out, families[family][0], "edge", known->edges[i]->name,
                         family == 0   ? of->runs
                         : family == 1 ? of->rows
                                       : of->declines);
        }
    }
}

static void add_work(buffer *out, service *owner) {
    static const char *const lanes[] = {"small", "large", "jobs"};
    const pool *all = &owner->pool;
    declare(out, "into_running", "Calls that have a worker.");
    for (size_t i = 0; i < LANE_COUNT; i++)
        add_labelled(out, "into_running", "lane", lanes[i], all->lanes[i].running);
    declare(out, "into_waiting", "Requests that wait for a worker.");
    for (size_t i = 0; i < LANE_JOBS; i++)
        add_labelled(out, "into_waiting", "lane", lanes[i], all->lanes[i].waiting);
    add_plain(out, "into_workers", "Worker processes.", all->worker_count);
    add_plain(out, "into_worker_crashes_total", "Workers that died in a call.", all->crash_count);
    add_plain(out, "into_connections", "Open connections.", owner->clients.count);
    add_plain(out, "into_slow_connections_total", "Connections shut for being idle or slow.",
              owner->clients.cut_count);
    add_plain(out, "into_spool_bytes",
              "Uploads and results, those of jobs and workspaces included.",
              owner->spool.used_bytes);
    add_plain(out, "into_spool_limit_bytes", "The most that they may take.",
              owner->spool.limit_bytes);
    add_plain(out, "into_draining", "1 after SIGTERM.", owner->draining);
    add_plain(out, "into_job_retries_total", "Attempts that ended in a passing fault.",
              owner->metrics.job_retries);
    declare(out, "into_jobs", "Jobs that are kept.");
    for (size_t i = 0; i < JOB_STATE_COUNT; i++)
        add_labelled(out, "into_jobs", "state", job_states[i],
                     jobs_count(&owner->jobs, (job_state)i));
}

static void count_entry(void *count, const char *path, const struct stat *found) {
    (void)path;
    (void)found;
    ++*(uint64_t *)count;
}

static void add_process(buffer *out) {
    uint64_t count = 0;
    int descriptor = open("/proc/self/fd", O_PATH | O_CLOEXEC);
    tree_walk(descriptor, count_entry, &count);
    descriptor_close(&descriptor);
    add_plain(out, "process_open_fds", "Open descriptors of the daemon.", count);
    descriptor = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    char *sizes = descriptor_text(descriptor);
    descriptor_close(&descriptor);
    if (sizes)
        add_plain(out, "process_resident_memory_bytes",
                  "Memory of the daemon, without its workers.",
                  strtoull(sizes + strcspn(sizes, " "), NULL, 10) * (uint64_t)getpagesize());
    memory_free(sizes);
    declare(out, "into_build_info", "The version.");
    add_labelled(out, "into_build_info", "version", into_version(), 1);
}

status metrics_send(exchange *self) {
    buffer out = {0};
    add_requests(&out, &self->service->metrics);
    add_conversions(&out, &self->service->metrics, &self->settings->known);
    add_work(&out, self->service);
    add_process(&out);
    status result = buffer_status(&out, &self->failure);
    if (!result)
        result = reply_text(self, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
                            buffer_text(&out));
    buffer_release(&out);
    return result;
}
