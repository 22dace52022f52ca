#include "cli/progress.h"

#include <stdio.h>
#include <time.h>

enum {
    FIRST_MILLISECONDS = 200,
    STEP_MILLISECONDS = 100,
    BAR_WIDTH = 30
};

void progress_update(void *argument, uint64_t rows, double fraction) {
    progress_bar *self = argument;
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    int64_t now = (int64_t)clock.tv_sec * 1000 + clock.tv_nsec / 1000000;
    if (!self->next_milliseconds)
        self->next_milliseconds = now + FIRST_MILLISECONDS;
    if (now < self->next_milliseconds)
        return;
    self->next_milliseconds = now + STEP_MILLISECONDS;
    self->shown = true;
    char bar[BAR_WIDTH + 16] = "";
    fraction = SMALLER(fraction, 1);
    if (fraction > 0) {
        snprintf(bar, sizeof bar, "[%*s] %3.0f%%  ", BAR_WIDTH, "", 100 * fraction);
        memset(bar + 1, '#', (size_t)(fraction * BAR_WIDTH));
    }
    /* Bytes on their way to or from a daemon are not rows yet. */
    if (rows)
        fprintf(stderr, "\r%s%llu rows\033[K", bar, (unsigned long long)rows);
    else
        fprintf(stderr, "\r%s\033[K", bar);
}

void progress_erase(progress_bar *self) {
    if (self->shown)
        fputs("\r\033[K", stderr);
    self->shown = false;
}
