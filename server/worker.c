#include "server/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/output.h"
#include "lib/into.h"
#include "server/journal.h"
#include "server/system.h"

/* For stacks, and for what libraries allocate past the job's budget. */
#define HEADROOM_BYTES (512 * MIB)
/* With these, the next small call finds its blocks at hand and its buffers mapped. */
#define MALLOC_SETTINGS                                                                            \
    ("GLIBC_TUNABLES=glibc.malloc.tcache_count=64:glibc.malloc.mxfast=0:"                          \
     "glibc.malloc.mmap_threshold=4194304:glibc.malloc.trim_threshold=8388608")
#define LIMIT_ANSWER_BYTES (256 * MIB)

enum {
    ORPHAN_SECONDS = 10,
    ORPHAN_COMMIT_SECONDS = 300,
    LONG_CALL_MILLISECONDS = 50,
    CALLS_BETWEEN_TRIMS = 256,
    WAIT_FOR_ANSWER_SECONDS = 10
};

/* Texts follow, each with a NUL: the command, the request, the connections and each host. */
typedef struct order_head {
    uint64_t text_size;
    uint64_t host_count;
    uint64_t most_threads;
    uint64_t most_memory_bytes;
    uint64_t arriving_bytes;
    uint64_t in_workspace;
    uint64_t without_commits;
    uint64_t files; /* a bit for each descriptor that comes along */
} order_head;

typedef struct answer_head {
    uint64_t text_size;
    uint64_t succeeded;
} answer_head;

typedef union parcel {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(FILE_COUNT * sizeof(int))];
} parcel;

static bool read_fully(int channel, void *to, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = read(channel, (char *)to + done, size - done);
        if (count == 0 || (count < 0 && errno != EINTR))
            return false;
        done += (size_t)LARGER(count, 0);
    }
    return true;
}

static char *read_text(int channel, uint64_t size) {
    char *text = size <= LIMIT_ANSWER_BYTES ? memory_new(size + 1, 1) : NULL;
    if (text && read_fully(channel, text, size))
        return text;
    memory_free(text);
    return NULL;
}

/* In one piece where it can, so that the other side wakes only once. */
static bool send_message(int channel, struct iovec head, const char *text, size_t size,
                         parcel *files, size_t files_size) {
    struct iovec parts[] = {head, {(void *)text, size}};
    struct msghdr message = {
        .msg_iov = parts, .msg_iovlen = 2, .msg_control = files, .msg_controllen = files_size};
    ssize_t sent = sendmsg(channel, &message, MSG_NOSIGNAL) - (ssize_t)head.iov_len;
    return sent >= 0 && write_fully(channel, text + sent, size - (size_t)sent);
}

static board *map_board(int descriptor) {
    board *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    return shared == MAP_FAILED ? NULL : shared;
}

static int spawn(const char *scratch_path, int channel, int board_file, pid_t *out) {
    char scratch[PATH_MAX + 8];
    snprintf(scratch, sizeof scratch, "TMPDIR=%s", scratch_path);
    /* The account's home folder and its Kerberos tickets are credentials too. */
    char *variables[8] = {scratch, "HOME=/dev/null",
                          "KRB5CCNAME=MEMORY:", "KRB5_CLIENT_KTNAME=/dev/null", MALLOC_SETTINGS};
    size_t count = 5;
    for (char **each = environ; *each && count + 1 < COUNT_OF(variables); each++)
        if (!strncmp(*each, "LD_LIBRARY_PATH=", 16) || !strncmp(*each, "ASAN_OPTIONS=", 13))
            variables[count++] = *each;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, channel, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, board_file, STDOUT_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    int failure = posix_spawn(out, "/proc/self/exe", &actions, NULL,
                              (char *[]){"intod", WORKER_FLAG, NULL}, variables);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

status worker_start(const char *scratch_path, worker **out, error *err) {
    int ends[2] = {-1, -1};
    int board_file = memfd_create("into-board", MFD_CLOEXEC);
    worker *self = memory_new(1, sizeof *self);
    bool started =
        self && board_file >= 0 && !ftruncate(board_file, sizeof(board)) &&
        (self->board = map_board(board_file)) &&
        !socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) &&
        !setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){WAIT_FOR_ANSWER_SECONDS},
                    sizeof(struct timeval)) &&
        !(errno = spawn(scratch_path, ends[1], board_file, &self->process));
    status result = started ? STATUS_OK : FAIL_SYSTEM(err, "cannot start a worker");
    descriptor_close(&board_file);
    descriptor_close(&ends[1]);
    if (started) {
        self->channel = ends[0];
        *out = self;
        return STATUS_OK;
    }
    descriptor_close(&ends[0]);
    if (self && self->board)
        munmap(self->board, sizeof(board));
    memory_free(self);
    return result;
}

static void append_with_end(buffer *to, const char *text) {
    buffer_append(to, text, strlen(text) + 1);
}

bool worker_send(worker *self, const settings *with, const order *what) {
    order_head head = {.host_count = what->without_hosts ? 0 : with->allowed_hosts.count,
                       .most_threads = with->cores,
                       .arriving_bytes = what->arriving_bytes,
                       .in_workspace = what->in_workspace,
                       .without_commits = what->without_commits,
                       .most_memory_bytes = with->most_memory_bytes};
    buffer text = {0};
    append_with_end(&text, what->command);
    append_with_end(&text, what->request);
    append_with_end(&text, with->connections && !what->without_hosts ? with->connections : "");
    for (size_t i = 0; i < head.host_count; i++)
        append_with_end(&text, with->allowed_hosts.names[i]);
    head.text_size = text.size;
    parcel files = {.bytes = {0}};
    size_t size = 0;
    for (size_t i = 0; i < FILE_COUNT; i++) {
        if (what->files[i] < 0)
            continue;
        head.files |= 1U << i;
        memcpy(files.bytes + CMSG_LEN(size), &what->files[i], sizeof(int));
        size += sizeof(int);
    }
    files.header = (struct cmsghdr){CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS};
    *self->board = (board){0};
    self->call_count++;
    bool sent =
        !text.failed && send_message(self->channel, (struct iovec){&head, sizeof head}, text.data,
                                     text.size, &files, size ? CMSG_SPACE(size) : 0);
    buffer_release(&text);
    return sent;
}

bool worker_receive(worker *self, bool *succeeded, char **answer) {
    answer_head head;
    if (!read_fully(self->channel, &head, sizeof head))
        return false;
    *succeeded = head.succeeded;
    return (*answer = read_text(self->channel, head.text_size));
}

int worker_end(worker *self, bool is_idle) {
    int outcome = 0;
    if (!is_idle)
        kill(self->process, SIGKILL);
    close(self->channel);
    waitpid(self->process, &outcome, 0);
    munmap(self->board, sizeof(board));
    memory_free(self);
    return outcome;
}

/* The rest runs in the worker. */

typedef struct desk {
    int channel;
    board *board;
    order_head head;
    int files[FILE_COUNT];
} desk;

static void show_progress(void *argument, uint64_t rows, double fraction) {
    board *shared = ((desk *)argument)->board;
    atomic_store_explicit(&shared->rows, rows, memory_order_relaxed);
    atomic_store_explicit(&shared->fraction, fraction, memory_order_relaxed);
}

static bool record_commit(void *argument, const char *staged_path, const char *target_path,
                          const char *receipt) {
    desk *self = argument;
    if (self->head.without_commits)
        return false;
    self->board->committing = true;
    return self->files[FILE_JOURNAL] < 0 ||
           journal_add_commit(self->files[FILE_JOURNAL], staged_path, target_path, receipt);
}

/* Without a daemon nobody waits for the call. A commit goes on, since its outcome is then known. */
static void *watch_daemon(void *argument) {
    desk *self = argument;
    while (poll(&(struct pollfd){.fd = self->channel, .events = POLLRDHUP}, 1, -1) <= 0) {
    }
    if (!self->board->committing)
        __atomic_store_n(&self->board->cancel, 1, __ATOMIC_RELAXED);
    sleep(ORPHAN_SECONDS);
    if (self->board->committing)
        sleep(ORPHAN_COMMIT_SECONDS);
    _exit(EXIT_FAILURE);
}

static char *receive_order(desk *self) {
    parcel files = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){&self->head, sizeof self->head},
                             .msg_iovlen = 1,
                             .msg_control = &files,
                             .msg_controllen = sizeof files};
    if (recvmsg(self->channel, &message, MSG_WAITALL | MSG_CMSG_CLOEXEC) != sizeof self->head ||
        message.msg_flags & MSG_CTRUNC)
        return NULL;
    for (size_t i = 0, size = 0; i < FILE_COUNT; i++) {
        self->files[i] = -1;
        if (self->head.files >> i & 1) {
            memcpy(&self->files[i], files.bytes + CMSG_LEN(size), sizeof(int));
            size += sizeof(int);
        }
    }
    return read_text(self->channel, self->head.text_size);
}

static const char *next_text(const char *text) {
    return text + strlen(text) + 1;
}

static bool call(desk *self, const char *command, char **answer) {
    const char *request = next_text(command);
    const char *connections = next_text(request);
    const char **hosts = memory_new(self->head.host_count + 1, sizeof *hosts);
    for (size_t i = 0; hosts && i < self->head.host_count; i++)
        hosts[i] = next_text(i ? hosts[i - 1] : connections);
    const int *files = self->files;
    into_context context = {
        .root = files[FILE_ROOT] < 0 ? INTO_ROOT_NOWHERE : files[FILE_ROOT],
        .input = files[FILE_INPUT],
        .output = files[FILE_OUTPUT],
        .output_is_scratch = true,
        .most_threads = self->head.most_threads,
        .most_memory_bytes = self->head.most_memory_bytes,
        .cancel = &self->board->cancel,
        .progress = show_progress,
        .progress_argument = self,
        .allowed_hosts = hosts,
        .connections = *connections ? connections : NULL,
        .arriving_bytes = self->head.arriving_bytes,
        .root_is_top = self->head.in_workspace,
        .rejects = LARGER(files[FILE_REJECTS], 0),
        .before_commit = record_commit,
    };
    if (context.input >= 0)
        lseek(context.input, 0, SEEK_SET);
    bool succeeded = into_call(command, request, &context, answer);
    memory_free(hosts);
    /* A call that writes nothing must not pass on what the file held before. */
    if (succeeded && context.output >= 0 && !lseek(context.output, 0, SEEK_CUR) &&
        ftruncate(context.output, 0) != 0 && errno != EINVAL)
        _exit(EXIT_FAILURE);
    return succeeded;
}

/* A job's result must be on disk before its report says that there is one. */
static bool record_report(const desk *self, const char *report) {
    for (order_file each = FILE_OUTPUT; each <= FILE_REJECTS; each++)
        if (self->files[each] >= 0 && fdatasync(self->files[each]) != 0)
            return false;
    /* If only this fails, the daemon still learns of the report. */
    journal_add_report(self->files[FILE_JOURNAL], report);
    return true;
}

static void limit_memory(uint64_t most_bytes) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    (void)most_bytes; /* its shadow memory would count */
#else
    rlim_t bytes = most_bytes + most_bytes / 2 + HEADROOM_BYTES;
    setrlimit(RLIMIT_DATA, &(struct rlimit){bytes, bytes});
#endif
}

static bool serve_one(desk *self, uint64_t number) {
    char *text = receive_order(self);
    if (!text)
        return false;
    if (!number)
        limit_memory(self->head.most_memory_bytes);
    self->board->started = true;
    int64_t began = clock_milliseconds();
    char *answer = NULL;
    answer_head head = {.succeeded = call(self, text, &answer)};
    bool sound =
        answer && (!head.succeeded || self->files[FILE_JOURNAL] < 0 || record_report(self, answer));
    for (size_t i = 0; i < FILE_COUNT; i++)
        descriptor_close(&self->files[i]);
    head.text_size = answer ? strlen(answer) : 0;
    sound = sound && send_message(self->channel, (struct iovec){&head, sizeof head}, answer,
                                  head.text_size, NULL, 0);
    into_free(answer);
    memory_free(text);
    if (clock_milliseconds() - began > LONG_CALL_MILLISECONDS || number % CALLS_BETWEEN_TRIMS == 0)
        memory_give_back();
    return sound;
}

int worker_main(void) {
    /* It outlives this function, for the thread that watches. */
    static desk self;
    /* Signals for the daemon's whole group stay blocked, as inherited: the daemon ends its workers.
     */
    self =
        (desk){fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), map_board(STDOUT_FILENO)};
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    pthread_t watcher;
    if (self.channel < 0 || !self.board || nothing < 0 || dup2(nothing, STDIN_FILENO) < 0 ||
        dup2(nothing, STDOUT_FILENO) < 0 || pthread_create(&watcher, NULL, watch_daemon, &self))
        return EXIT_FAILURE;
    close(nothing);
    prctl(PR_SET_NAME, "intod-worker");
    /* When memory runs out, the kernel should take a worker and not the daemon. */
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (score >= 0 && !write_fully(score, "1000", 4))
        errno = 0;
    descriptor_close(&score);
    for (uint64_t number = 0; serve_one(&self, number);)
        number++;
    return EXIT_SUCCESS;
}
