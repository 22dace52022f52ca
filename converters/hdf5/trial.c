#include "converters/hdf5/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define WINDOW_BYTES (16 * KIB)
#define POLL_MILLISECONDS 50
#define MOST_IDLE_POLLS 40
/* The child's processor time is this, and a second for each MiB of the file. */
#define LEAST_SECONDS 2

/* Both processes see it. An input may need threads and connections, so the parent reads for the
 * child. Each wakes the other by a byte on the channel. */
typedef struct board {
    byte_range wanted;
    char window[WINDOW_BYTES];
    bool ended;
    error err;
} board;

typedef struct trial {
    input face; /* of the file, in the child */
    job *job;
    bool changes;
    trial_function *function;
    const void *context;
    board *board;
    int channel[2];
    pid_t child;
} trial;

static status read_by_parent(input *face, uint64_t offset, char *to, size_t size, size_t *got,
                             error *err) {
    (void)err;
    board *shared = ((trial *)face)->board;
    byte_range *held = &shared->wanted;
    size = (size_t)SMALLER(size, face->size_bytes - SMALLER(offset, face->size_bytes));
    for (*got = 0; *got < size; offset = held->offset + held->size_bytes) {
        if (offset - held->offset >= held->size_bytes) {
            *held = (byte_range){offset, SMALLER(WINDOW_BYTES, face->size_bytes - offset)};
            if (write(STDIN_FILENO, "", 1) != 1 || read(STDIN_FILENO, &(char){0}, 1) != 1)
                _exit(1);
        }
        size_t count = SMALLER(size - *got, held->offset + held->size_bytes - offset);
        memcpy(to + *got, shared->window + (offset - held->offset), count);
        *got += count;
    }
    return STATUS_OK;
}

static void set_limit(int resource, rlim_t most) {
    setrlimit(resource, &(struct rlimit){most, most});
}

/* The program's handlers, files and locks are not the child's, and its crash is no news. */
static void confine(const trial *self) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    dup2(self->channel[1], STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    pthread_mutex_init(&self->job->notes_lock, NULL);
    char pages[32] = "";
    if (read(open("/proc/self/statm", O_RDONLY), pages, sizeof pages - 1) > 0)
        set_limit(RLIMIT_AS,
                  strtoull(pages, NULL, 10) * (size_t)getpagesize() + 2 * self->job->memory_bytes);
    set_limit(RLIMIT_CPU, LEAST_SECONDS + self->face.size_bytes / MIB);
    prctl(PR_SET_DUMPABLE, 0);
}

/* The library calls it with its lock held, so no other thread is half way through a change. */
static herr_t fork_child(hid_t list, const char *property, void *context) {
    (void)list, (void)property;
    trial *self = context;
    if ((self->child = fork()))
        return 1;
    confine(self);
    hdf5_file file;
    error *err = &self->board->err;
    status opened = file_open_input(&file, self->job, &self->face, self->changes, err);
    file.on_trial = true;
    if (!opened && !self->function(&file, self->context, err))
        *err = (error){0};
    self->board->ended = true;
    _exit(0);
}

static bool has_worked(pid_t child, struct timespec *latest) {
    struct timespec before = *latest;
    clockid_t clock;
    return clock_getcpuclockid(child, &clock) || clock_gettime(clock, latest) ||
           latest->tv_nsec != before.tv_nsec;
}

/* Reads for the child until it is gone. Says STATUS_AGAIN if it waits for good, on a lock that
 * another thread had at the fork. */
static status serve(trial *self, input *bytes, error *err) {
    struct timespec used = {0};
    for (int idle = 0; idle < MOST_IDLE_POLLS;) {
        TRY(job_check(self->job, err));
        if (poll(&(struct pollfd){self->channel[0], POLLIN}, 1, POLL_MILLISECONDS) <= 0) {
            /* Another child of the program's may keep the channel open. */
            if (waitpid(self->child, NULL, WNOHANG))
                return STATUS_OK;
            idle = has_worked(self->child, &used) ? 0 : idle + 1;
            continue;
        }
        if (read(self->channel[0], &(char){0}, 1) != 1)
            return STATUS_OK;
        byte_range wanted = self->board->wanted;
        TRY(input_read_exactly(bytes, wanted.offset, self->board->window,
                               SMALLER(wanted.size_bytes, WINDOW_BYTES), err));
        send(self->channel[0], "", 1, MSG_NOSIGNAL);
    }
    return STATUS_AGAIN;
}

static status attempt(trial *self, input *bytes, error *err) {
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, self->channel) != 0)
        return FAIL_SYSTEM(err, "cannot make a channel to a process that checks it");
    self->child = -1;
    self->board->wanted.size_bytes = 0;
    library_enter();
    H5Piterate(H5P_FILE_ACCESS_DEFAULT, NULL, fork_child, self);
    status result =
        self->child < 0 ? FAIL_SYSTEM(err, "cannot start a process to check it") : STATUS_OK;
    close(self->channel[1]);
    if (!result && (result = serve(self, bytes, err)))
        kill(self->child, SIGKILL);
    while (self->child > 0 && waitpid(self->child, NULL, 0) < 0 && errno == EINTR)
        continue;
    close(self->channel[0]);
    return result;
}

status trial_run(job *owner, input *bytes, bool changes, trial_function *function,
                 const void *context, error *err) {
    static const input_ops ops = {read_by_parent};
    board *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return FAIL_MEMORY(err);
    trial self = {{&ops, bytes->size_bytes, true}, owner, changes, function, context, shared};
    status result;
    do
        result = attempt(&self, bytes, err);
    while (result == STATUS_AGAIN);
    if (!result && !shared->ended)
        result =
            FAIL(err, STATUS_DATA,
                 "the HDF5 file is damaged: libhdf5 crashes on it, or does not come to an end");
    if (!result && (result = shared->err.code))
        *err = shared->err;
    munmap(shared, sizeof *shared);
    return result;
}
