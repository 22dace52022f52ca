#include "core/job.h"

#include <poll.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "core/workers.h"

#define LEAST_MEMORY_BYTES (16 * MIB)
#define THREAD_BYTES (8 * MIB)

static size_t core_count(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}

status job_init(job *self, size_t threads, size_t memory_bytes, error *err) {
    memory_bytes = memory_bytes ? memory_bytes : DEFAULT_MEMORY_BYTES;
    threads = threads ? threads : core_count();
    *self = (job){
        .threads = SMALLER(threads, SMALLER(memory_bytes / THREAD_BYTES, LIMIT_THREADS)),
        .memory_bytes = memory_bytes,
        .simd = simd_detect(),
        .root = ROOT_ANYWHERE,
        /* The rest is for code, stacks and what libraries allocate by themselves. */
        .budget.limit_bytes = memory_bytes - SMALLER(memory_bytes / 8, 16 * MIB),
        .notes_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    memory_charge(&self->budget);
    if (memory_bytes < LEAST_MEMORY_BYTES)
        return FAIL(err, STATUS_USAGE, "--memory must be at least 16M");
    self->workers = workers_new(self);
    return self->workers ? STATUS_OK : FAIL_MEMORY(err);
}

void job_release(job *self) {
    workers_free(self->workers);
    self->notes_kept = 0;
    job_clear_notes(self);
    memory_charge(NULL);
}

void job_note(job *self, const char *format, ...) {
    char text[768];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&self->notes_lock);
    bool said = false;
    for (size_t i = 0; i < self->note_count; i++)
        said |= !strcmp(self->notes[i], text);
    if (!said) {
        char *note = self->note_count < LIMIT_NOTES ? memory_copy_text(text) : NULL;
        if (note)
            self->notes[self->note_count++] = note;
        else
            self->notes_dropped++;
    }
    pthread_mutex_unlock(&self->notes_lock);
}

void job_clear_notes(job *self) {
    while (self->note_count > self->notes_kept)
        memory_free(self->notes[--self->note_count]);
    self->notes_dropped = 0;
}

status job_check(const job *self, error *err) {
    if (self->cancel && __atomic_load_n(self->cancel, __ATOMIC_RELAXED))
        return FAIL(err, STATUS_CANCELLED, "cancelled; the target is as it was");
    return STATUS_OK;
}

status job_pause(const job *self, error *err) {
    poll(NULL, 0, 10);
    return job_check(self, err);
}

typedef struct host_pattern {
    const char *name; /* from the dot on, if it stands for a whole domain */
    size_t size;
    bool is_domain;
    unsigned long port; /* 0 for any */
} host_pattern;

/* Libraries read more into other characters: a list of hosts, a socket, a user or a plugin. */
static bool is_host_name(const char *name, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (!strchr("abcdefghijklmnopqrstuvwxyz0123456789.-_:", ascii_lower(name[i])))
            return false;
    return size > 0;
}

static bool pattern_read(const char *text, host_pattern *out) {
    bool bracketed = *text == '[';
    *out = (host_pattern){.is_domain = !strncmp(text, "*.", 2)};
    out->name = text + (bracketed || out->is_domain);
    out->size = strcspn(out->name, bracketed ? "]" : ":");
    char *end = (char *)out->name + out->size;
    if (!is_host_name(out->name, out->size) || (bracketed && *end++ != ']'))
        return false;
    if (*end != ':')
        return !*end;
    out->port = strtoul(end + 1, &end, 10);
    return !*end && out->port && out->port <= UINT16_MAX;
}

bool host_pattern_is_valid(const char *pattern) {
    return pattern_read(pattern, &(host_pattern){0});
}

static bool pattern_covers(const char *text, const char *name, size_t size, uint16_t port) {
    host_pattern pattern;
    return pattern_read(text, &pattern) && (!pattern.port || pattern.port == port) &&
           (pattern.is_domain ? size > pattern.size : size == pattern.size) &&
           !strncasecmp(name + size - pattern.size, pattern.name, pattern.size);
}

status job_may_connect(const job *self, const char *host, uint16_t port, error *err) {
    if (!job_is_confined(self))
        return STATUS_OK;
    size_t size = strlen(host);
    bool bracketed = size > 2 && *host == '[' && host[size - 1] == ']';
    const char *name = host + bracketed;
    size -= 2 * (size_t)bracketed;
    for (const char *const *each = self->allowed_hosts; each && *each; each++)
        if (is_host_name(name, size) && pattern_covers(*each, name, size, port))
            return STATUS_OK;
    error_hint(err,
               "The daemon reaches only the hosts that it is started with: --allow HOST:PORT.");
    return FAIL(err, STATUS_DENIED, "%s:%u cannot be reached from here",
                excerpt_of(host, strlen(host)).text, port);
}
