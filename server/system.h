/* What the daemon's parts need from the system: clocks, random names, and whole folders. */
#ifndef INTO_SERVER_SYSTEM_H
#define INTO_SERVER_SYSTEM_H

#include <pthread.h>
#include <sys/stat.h>

#include "core/error.h"

#define ID_SIZE 33 /* 32 hexadecimal digits and a NUL */

/* Puts a file of the project into the program as `const char NAME[]`, with a NUL after it. */
#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" INTO_SOURCE_FOLDER "/" path              \
            "\"\n.byte 0\n.popsection");                                                           \
    extern const char(name)[] __attribute__((visibility("hidden")))

/* For durations; it never goes back. */
int64_t clock_microseconds(void);
static inline int64_t clock_milliseconds(void) {
    return clock_microseconds() / 1000;
}
/* Since 1970, for what is stored or shown. */
int64_t date_milliseconds(void);

typedef struct date_text {
    char text[40];
} date_text;
/* RFC 3339, in UTC. */
date_text date_spelt(int64_t milliseconds);

/* As pthread_cond_wait(), but not for longer than this. */
void wait_at_most(pthread_cond_t *changed, pthread_mutex_t *lock, int64_t milliseconds);

/* A daemon that was killed while it started a worker leaves its port and its locks with that for a
 * moment. While errno is `busy`, this waits a little and returns true, for up to two seconds.
 * `*count` starts at 0. */
bool worth_another_try(int busy, int *count);

/* One that nobody can guess. */
void id_draw(char out[ID_SIZE]);

/* Calls `visit` for everything beneath the folder, with its path from there; for a folder, after
 * what it holds. It follows no links. */
typedef void tree_visitor(void *context, const char *path, const struct stat *found);
void tree_walk(int folder, tree_visitor *visit, void *context);

/* Closes it unless it is -1, and sets it to that. */
void descriptor_close(int *descriptor);
/* Writes all of the file `from`. False, with errno set, if that fails. */
MUST_USE bool descriptor_copy(int from, int to);
/* Reads the rest of a small file as text, for memory_free(). NULL, with errno set, if it cannot. */
MUST_USE char *descriptor_text(int descriptor);

#endif
