#include "core/crew.h"

struct crew {
    job *owner;
    pthread_mutex_t lock;
    pthread_cond_t sent;
    pthread_cond_t done;
    errand *queue;
    size_t open_count; /* errands that are queued or running */
    size_t most_threads;
    size_t thread_count;
    bool ending;
    pthread_t threads[LIMIT_CREW];
};

crew *crew_new(job *owner, size_t most_threads) {
    crew *self = memory_new(1, sizeof *self);
    if (self)
        *self = (crew){owner, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                       PTHREAD_COND_INITIALIZER,
                       .most_threads = LARGER(SMALLER(most_threads, LIMIT_CREW), 1)};
    return self;
}

void crew_free(crew *self) {
    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    self->ending = true;
    pthread_cond_broadcast(&self->sent);
    pthread_mutex_unlock(&self->lock);
    for (size_t i = 0; i < self->thread_count; i++)
        pthread_join(self->threads[i], NULL);
    memory_free(self);
}

size_t crew_size(const crew *self) {
    return self->most_threads;
}

/* The link that leads to the errand; for NULL, the end of the queue. */
static errand **link_to(crew *self, const errand *work) {
    errand **link = &self->queue;
    while (*link && *link != work)
        link = &(*link)->next;
    return link;
}

/* Takes a queued errand to its end. The lock is held before and after. */
static void settle(crew *self, errand *work, bool runs) {
    *link_to(self, work) = work->next;
    work->state = ERRAND_RUNNING;
    pthread_mutex_unlock(&self->lock);
    work->err = (error){0};
    status result = runs ? work->run(work, &work->err) : STATUS_CANCELLED;
    pthread_mutex_lock(&self->lock);
    work->result = result;
    work->state = ERRAND_DONE;
    self->open_count--;
    pthread_cond_broadcast(&self->done);
}

static void *serve(void *argument) {
    crew *self = argument;
    memory_charge(&self->owner->budget);
    pthread_mutex_lock(&self->lock);
    while (!self->ending) {
        if (self->queue)
            settle(self, self->queue, true);
        else
            pthread_cond_wait(&self->sent, &self->lock);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

void crew_send(crew *self, errand *work) {
    pthread_mutex_lock(&self->lock);
    work->state = ERRAND_QUEUED;
    work->next = NULL;
    *link_to(self, NULL) = work;
    if (self->thread_count < SMALLER(self->open_count + 1, self->most_threads) &&
        !pthread_create(&self->threads[self->thread_count], NULL, serve, self))
        self->thread_count++;
    self->open_count++;
    pthread_cond_signal(&self->sent);
    pthread_mutex_unlock(&self->lock);
}

static void conclude(crew *self, errand *work, bool runs) {
    pthread_mutex_lock(&self->lock);
    if (work->state == ERRAND_QUEUED)
        settle(self, work, runs);
    while (work->state != ERRAND_DONE)
        pthread_cond_wait(&self->done, &self->lock);
    pthread_mutex_unlock(&self->lock);
}

status crew_wait(crew *self, errand *work, error *err) {
    conclude(self, work, true);
    if (work->result)
        *err = work->err;
    return work->result;
}

void crew_withdraw(crew *self, errand *work) {
    conclude(self, work, false);
}

bool crew_is_done(crew *self, const errand *work) {
    pthread_mutex_lock(&self->lock);
    bool done = work->state == ERRAND_DONE;
    pthread_mutex_unlock(&self->lock);
    return done;
}

typedef struct share {
    errand errand;
    crew_function *call;
    void *context;
    size_t count;
    atomic_size_t *next;
} share;

static status run_share(errand *base, error *err) {
    share *self = (share *)base;
    status result = STATUS_OK;
    for (size_t index; !result && (index = (*self->next)++) < self->count;)
        result = self->call(self->context, index, err);
    *self->next = self->count;
    return result;
}

status crew_each(crew *self, size_t count, crew_function *call, void *context, error *err) {
    atomic_size_t next = 0;
    size_t share_count = SMALLER(count, self->most_threads);
    share *shares = memory_new(share_count, sizeof *shares);
    if (!shares)
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < share_count; i++) {
        shares[i] = (share){{run_share}, call, context, count, &next};
        crew_send(self, &shares[i].errand);
    }
    status result = STATUS_OK;
    for (size_t i = 0; i < share_count; i++) {
        status outcome = crew_wait(self, &shares[i].errand, result ? &(error){0} : err);
        result = result ? result : outcome;
    }
    memory_free(shares);
    return result;
}
