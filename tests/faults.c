/* Preloaded into the command, this makes one call go wrong. FAULT_KIND says which calls count, and
 * FAULT_AT which of them it is, from 1. At the end it prints how many it has counted.
 *
 *   allocation  by the product's own code or cJSON, and the start of a thread
 *   read        from a file or socket
 *   write       to a file or socket; also a sync, a rename, a new folder
 *   full        as `write` without sockets, and all that need room fail from then on
 *   kill        SIGKILL just before or after any read, write or deletion */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

typedef enum effect {
    READS,
    WRITES, /* to the descriptor in its first argument */
    GROWS,
    SETTLES,
    DELETES
} effect;

static const char *kind = "";
static long chosen;
static atomic_long count;

__attribute__((constructor)) static void begin(void) {
    const char *named = getenv("FAULT_KIND");
    const char *at = getenv("FAULT_AT");
    kind = named ? named : "";
    chosen = at ? strtol(at, NULL, 10) : 0;
}

__attribute__((destructor)) static void end(void) {
    fprintf(stderr, "counted %ld\n", (long)count);
}

static bool is_kind(const char *name) {
    return !strcmp(kind, name);
}

static bool is_due(void) {
    return ++count == chosen;
}

static bool allocation_fails(void *caller) {
    struct dl_find_object found;
    if (!is_kind("allocation") || _dl_find_object(caller, &found))
        return false;
    const char *name = found.dlfo_link_map->l_name;
    bool is_ours = !*name || strstr(name, "/modules/") || strstr(name, "libcjson");
    if (!is_ours || !is_due())
        return false;
    errno = ENOMEM;
    return true;
}

static bool call_fails(effect does, int first) {
    struct stat found = {.st_mode = S_IFREG};
    if (does == DELETES || ((does == READS || does == WRITES) && fstat(first, &found)))
        return false;
    if (is_kind("full") && (does == WRITES || does == GROWS) && S_ISREG(found.st_mode)) {
        errno = ENOSPC;
        return ++count >= chosen && chosen;
    }
    /* Pipes and events only wake threads, and do not fail. */
    if (!is_kind(does == READS ? "read" : "write") ||
        !(S_ISREG(found.st_mode) || S_ISSOCK(found.st_mode)) || !is_due())
        return false;
    /* A connection that fails is lost, for both ends. */
    bool is_lost = S_ISSOCK(found.st_mode) && !shutdown(first, SHUT_RDWR);
    errno = is_lost ? ECONNRESET : EIO;
    return true;
}

static void pass_moment(void) {
    if (is_kind("kill") && is_due())
        raise(SIGKILL);
}

/* All these functions take at most six integers or pointers, which travel in registers. */
typedef long function(long, long, long, long, long, long);

#define WRAP(name, fails, failure, moment)                                                         \
    function wrapped_##name __asm__(#name);                                                        \
    long wrapped_##name(long a, long b, long c, long d, long e, long f) {                          \
        static function *_Atomic real;                                                             \
        if (!real)                                                                                 \
            real = (function *)dlsym(RTLD_NEXT, #name);                                            \
        moment;                                                                                    \
        long result = (fails) ? (failure) : real(a, b, c, d, e, f);                                \
        moment;                                                                                    \
        return result;                                                                             \
    }
#define ALLOCATOR(name, failure)                                                                   \
    WRAP(name, allocation_fails(__builtin_return_address(0)), failure, )
#define CALL(name, does) WRAP(name, call_fails(does, (int)a), -1, pass_moment())

ALLOCATOR(malloc, 0)
ALLOCATOR(calloc, 0)
ALLOCATOR(realloc, 0)
ALLOCATOR(posix_memalign, ENOMEM)
ALLOCATOR(pthread_create, EAGAIN)
CALL(read, READS)
CALL(pread, READS)
CALL(pread64, READS)
CALL(recv, READS)
CALL(recvmsg, READS)
CALL(write, WRITES)
CALL(writev, WRITES)
CALL(pwrite, WRITES)
CALL(pwrite64, WRITES)
CALL(send, WRITES)
CALL(sendmsg, WRITES)
CALL(copy_file_range, GROWS)
CALL(mkdirat, GROWS)
CALL(linkat, GROWS)
CALL(ftruncate, SETTLES)
CALL(ftruncate64, SETTLES)
CALL(fsync, SETTLES)
CALL(fdatasync, SETTLES)
CALL(syncfs, SETTLES)
CALL(renameat, SETTLES)
CALL(renameat2, SETTLES)
CALL(unlink, DELETES)
CALL(unlinkat, DELETES)
