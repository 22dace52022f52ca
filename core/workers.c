#include "core/workers.h"

#include "core/simd.h"

enum {
    SPINS_BEFORE_SLEEP = 2000,
    STACK_BYTES = 2 << 20
};

typedef enum lane_state {
    LANE_FREE,
    LANE_BUSY,
    LANE_DONE
} lane_state;

typedef struct lane {
    lane_state state;
    bool worked;
    size_t thread; /* that used it last, and may still have it in cache */
    uint64_t sequence;
    size_t weight_bytes;
    status outcome;
    error err;
} lane;

typedef struct pipeline {
    const pipeline_ops *ops;
    void *context;
    lane *lanes;
    size_t lane_count;
    size_t opened; /* lanes in use so far */
    size_t worked; /* of those, how many have carried a piece */
    uint64_t claimed;
    uint64_t turned;
    size_t weight_bytes;
    size_t active; /* threads inside a step */
    bool claiming;
    bool turning;
    bool ended;
    status result;
    error *err;
} pipeline;

struct workers {
    job *owner;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_uint version;
    pthread_t threads[LIMIT_THREADS];
    size_t started;
    bool stopping;
    task_group *groups;
    pipeline *pipeline;
};

/* Everything below runs with the lock held, and lets go of it around the work itself. */

static void announce(workers *self) {
    atomic_fetch_add_explicit(&self->version, 1, memory_order_relaxed);
    pthread_cond_broadcast(&self->changed);
}

/* Most waits are shorter than the time that it takes to wake a sleeping thread. */
static void await_change(workers *self) {
    unsigned seen = self->version;
    pthread_mutex_unlock(&self->lock);
    for (int i = 0; i < SPINS_BEFORE_SLEEP &&
                    atomic_load_explicit(&self->version, memory_order_relaxed) == seen;
         i++) {
#if HAS_X86_VECTORS
        _mm_pause();
#endif
    }
    pthread_mutex_lock(&self->lock);
    if (self->version == seen)
        pthread_cond_wait(&self->changed, &self->lock);
}

static size_t thread_number(const workers *self) {
    for (size_t i = 0; i < self->started; i++)
        if (pthread_equal(self->threads[i], pthread_self()))
            return i + 1;
    return 0;
}

static bool run_task(workers *self, task_group *group, size_t thread) {
    if (group->started == group->count || group->result)
        return false;
    size_t index = group->started++;
    group->running++;
    pthread_mutex_unlock(&self->lock);
    error err = {0};
    status result = job_check(self->owner, &err);
    if (!result)
        result = group->task(group->context, index, thread, &err);
    pthread_mutex_lock(&self->lock);
    if (result && (!group->result || index < group->failed_index)) {
        group->result = result;
        group->failed_index = index;
        group->err = err;
    }
    if (--group->running == 0)
        announce(self);
    return true;
}

static bool take_turn(workers *self, pipeline *line) {
    lane *next = NULL;
    for (size_t i = 0; i < line->opened && !line->turning; i++)
        if (line->lanes[i].state == LANE_DONE && line->lanes[i].sequence == line->turned)
            next = &line->lanes[i];
    if (!next)
        return false;
    line->turning = true;
    pthread_mutex_unlock(&self->lock);
    status result =
        line->ops->turn(line->context, (size_t)(next - line->lanes), next->outcome, &next->err);
    pthread_mutex_lock(&self->lock);
    if (result) {
        line->result = result;
        *line->err = next->err;
    }
    next->state = LANE_FREE;
    line->weight_bytes -= next->weight_bytes;
    line->turned++;
    line->turning = false;
    return true;
}

/* What a lane costs shows only once it has been used, so their number at most doubles before the
 * budget is looked at again. */
static bool may_open_lane(const workers *self, const pipeline *line) {
    const budget *spent = &self->owner->budget;
    return line->opened < 2 || (line->opened < SMALLER(2 * line->worked, line->lane_count) &&
                                spent->used_bytes < spent->limit_bytes / 5 * 2);
}

static lane *free_lane(const workers *self, pipeline *line, size_t thread) {
    lane *found = NULL;
    for (lane *each = line->lanes; each < line->lanes + line->opened; each++)
        if (each->state == LANE_FREE && (!found || each->thread == thread))
            found = each;
    return !found && may_open_lane(self, line) ? &line->lanes[line->opened++] : found;
}

static void start_threads(workers *self);

static bool take_piece(workers *self, pipeline *line, size_t thread) {
    /* Outsized pieces go through alone, so that they fit the budget whatever the timing. */
    if (line->claiming || line->ended || line->weight_bytes > self->owner->memory_bytes / 16)
        return false;
    lane *mine = free_lane(self, line, thread);
    if (!mine)
        return false;
    size_t number = (size_t)(mine - line->lanes);
    mine->state = LANE_BUSY;
    mine->thread = thread;
    line->claiming = true;
    pthread_mutex_unlock(&self->lock);
    claim claimed = {0};
    status outcome = job_check(self->owner, &mine->err);
    if (!outcome)
        outcome = line->ops->claim(line->context, number, &claimed, &mine->err);
    pthread_mutex_lock(&self->lock);
    line->claiming = false;
    line->ended = outcome || claimed.ended || claimed.last;
    if (!outcome && claimed.ended) {
        mine->state = LANE_FREE;
        return true;
    }
    mine->sequence = line->claimed++;
    mine->weight_bytes = claimed.weight_bytes;
    line->weight_bytes += claimed.weight_bytes;
    if (!line->ended)
        start_threads(self);
    announce(self);
    pthread_mutex_unlock(&self->lock);
    if (!outcome)
        outcome = line->ops->work(line->context, number, &mine->err);
    pthread_mutex_lock(&self->lock);
    mine->outcome = outcome;
    mine->state = LANE_DONE;
    line->worked += !mine->worked;
    mine->worked = true;
    line->ended |= outcome != STATUS_OK;
    return true;
}

static bool take_task(workers *self, bool awaited_only, size_t thread) {
    for (task_group *group = self->groups; group; group = group->next)
        if ((group->awaited || !awaited_only) && run_task(self, group, thread))
            return true;
    return false;
}

/* Does the most urgent thing that there is to do, if any. */
static bool serve(workers *self, size_t thread) {
    if (take_task(self, true, thread))
        return true;
    pipeline *line = self->pipeline;
    if (!line || line->result)
        return false;
    line->active++;
    bool served =
        take_turn(self, line) || take_task(self, false, thread) || take_piece(self, line, thread);
    line->active--;
    if (served)
        announce(self);
    return served;
}

static void *thread_main(void *argument) {
    workers *self = argument;
    memory_charge(&self->owner->budget);
    pthread_mutex_lock(&self->lock);
    size_t thread = thread_number(self);
    while (!self->stopping)
        if (!serve(self, thread))
            await_change(self);
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

/* A thread that cannot start is no failure: the others do its share. */
static void start_threads(workers *self) {
    if (self->started + 1 >= self->owner->threads)
        return;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    while (self->started + 1 < self->owner->threads &&
           !pthread_create(&self->threads[self->started], &attributes, thread_main, self))
        self->started++;
    pthread_attr_destroy(&attributes);
}

workers *workers_new(job *owner) {
    workers *self = memory_new(1, sizeof *self);
    if (self)
        *self = (workers){.owner = owner,
                          .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                          .changed = PTHREAD_COND_INITIALIZER};
    return self;
}

void workers_free(workers *self) {
    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    self->stopping = true;
    announce(self);
    pthread_mutex_unlock(&self->lock);
    for (size_t i = 0; i < self->started; i++)
        pthread_join(self->threads[i], NULL);
    memory_free(self);
}

void workers_begin(workers *self, task_group *group, size_t count, task_function *task,
                   void *context) {
    pthread_mutex_lock(&self->lock);
    *group = (task_group){.task = task, .context = context, .count = count, .next = self->groups};
    self->groups = group;
    if (count > 1)
        start_threads(self);
    announce(self);
    pthread_mutex_unlock(&self->lock);
}

static void await_group(workers *self, task_group *group) {
    size_t thread = thread_number(self);
    group->awaited = true;
    announce(self);
    while (run_task(self, group, thread)) {
    }
    while (group->running)
        await_change(self);
    task_group **link = &self->groups;
    while (*link != group)
        link = &(*link)->next;
    *link = group->next;
}

status workers_end(workers *self, task_group *group, error *err) {
    pthread_mutex_lock(&self->lock);
    await_group(self, group);
    pthread_mutex_unlock(&self->lock);
    if (group->result)
        *err = group->err;
    return group->result;
}

void workers_abandon(workers *self, task_group *group) {
    pthread_mutex_lock(&self->lock);
    group->count = group->started;
    await_group(self, group);
    pthread_mutex_unlock(&self->lock);
}

status workers_each(workers *self, size_t count, task_function *task, void *context, error *err) {
    task_group group;
    workers_begin(self, &group, count, task, context);
    return workers_end(self, &group, err);
}

size_t pipeline_lane_count(const job *owner) {
    return owner->threads == 1 ? 1 : 2 * owner->threads + 2;
}

status pipeline_run(workers *self, const pipeline_ops *ops, void *context, error *err) {
    pipeline line = {
        .ops = ops, .context = context, .lane_count = pipeline_lane_count(self->owner), .err = err};
    line.lanes = memory_new(line.lane_count, sizeof *line.lanes);
    if (!line.lanes)
        return FAIL_MEMORY(err);

    pthread_mutex_lock(&self->lock);
    self->pipeline = &line;
    while (line.active || !(line.result || (line.ended && line.turned == line.claimed)))
        if (!serve(self, 0))
            await_change(self);
    self->pipeline = NULL;
    pthread_mutex_unlock(&self->lock);
    memory_free(line.lanes);
    return line.result;
}
