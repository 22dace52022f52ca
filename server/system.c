#include "server/system.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <time.h>
#include <unistd.h>

#include "core/buffer.h"
#include "core/memory.h"

static int64_t microseconds_of(clockid_t which) {
    struct timespec now;
    clock_gettime(which, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t clock_microseconds(void) {
    return microseconds_of(CLOCK_MONOTONIC);
}

int64_t date_milliseconds(void) {
    return microseconds_of(CLOCK_REALTIME) / 1000;
}

date_text date_spelt(int64_t milliseconds) {
    date_text out;
    struct tm parts;
    gmtime_r(&(time_t){milliseconds / 1000}, &parts);
    size_t size = strftime(out.text, sizeof out.text, "%FT%T", &parts);
    snprintf(out.text + size, sizeof out.text - size, ".%03dZ", (int)(milliseconds % 1000));
    return out;
}

void wait_at_most(pthread_cond_t *changed, pthread_mutex_t *lock, int64_t milliseconds) {
    int64_t end = clock_milliseconds() + milliseconds + 1;
    pthread_cond_clockwait(changed, lock, CLOCK_MONOTONIC,
                           &(struct timespec){end / 1000, end % 1000 * 1000000});
}

bool worth_another_try(int busy, int *count) {
    return errno == busy && ++*count <= 200 && poll(NULL, 0, 10) <= 0;
}

void id_draw(char out[ID_SIZE]) {
    unsigned long long chance[2];
    arc4random_buf(chance, sizeof chance);
    snprintf(out, ID_SIZE, "%016llx%016llx", chance[0], chance[1]);
}

/* `path` has `size` bytes: none at the top, else a folder's path and a slash. */
static void walk(int top, char path[PATH_MAX], size_t size, tree_visitor *visit, void *context) {
    int folder = openat(top, size ? path : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = folder < 0 ? NULL : fdopendir(folder);
    if (!entries) {
        descriptor_close(&folder);
        return;
    }
    for (const struct dirent *each; (each = readdir(entries));) {
        size_t end = size + strlen(each->d_name);
        struct stat found;
        if (!strcmp(each->d_name, ".") || !strcmp(each->d_name, "..") || end + 2 > PATH_MAX ||
            fstatat(folder, each->d_name, &found, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        snprintf(path + size, PATH_MAX - size, "%s/", each->d_name);
        if (S_ISDIR(found.st_mode))
            walk(top, path, end + 1, visit, context);
        path[end] = '\0';
        visit(context, path, &found);
    }
    closedir(entries);
}

void tree_walk(int folder, tree_visitor *visit, void *context) {
    char path[PATH_MAX] = "";
    walk(folder, path, 0, visit, context);
}

void descriptor_close(int *descriptor) {
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

bool descriptor_copy(int from, int to) {
    off_t offset = 0;
    ssize_t count;
    do
        count = sendfile(to, from, &offset, 256 * MIB);
    while (count > 0);
    return count == 0;
}

char *descriptor_text(int descriptor) {
    buffer bytes = {0};
    ssize_t count = 1;
    while (count > 0 && bytes.size < 64 * MIB && buffer_reserve(&bytes, 16 * KIB))
        if ((count = read(descriptor, bytes.data + bytes.size, 16 * KIB)) > 0)
            bytes.size += (size_t)count;
    char *text = count ? NULL : memory_copy(bytes.data, bytes.size);
    buffer_release(&bytes);
    if (count > 0)
        errno = EFBIG;
    return text;
}
