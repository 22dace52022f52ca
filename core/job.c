#include "core/job.h"

#include <poll.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>

#include "core/workers.h"

#define DEFAULT_MEMORY_BYTES (128 * MIB)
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

status job_may_connect(const job *self, const char *host, uint16_t port, error *err) {
    if (!job_is_confined(self))
        return STATUS_OK;
    return FAIL(err, STATUS_DENIED, "%s:%u cannot be reached from here",
                excerpt_of(host, strlen(host)).text, port);
}
