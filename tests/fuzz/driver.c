/* Stands in for libFuzzer in any build: fuzz --target=NAME COUNT SEED... runs each seed, and COUNT
 * changed copies that are the same on every run. It prints how many seeds were taken for good. The
 * input at work is kept in the file `last-input`, which libFuzzer's build takes too. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base.h"
#include "tests/fuzz/fuzz.h"

#define LARGEST_BYTES (64 * KIB)

static size_t below(unsigned *state, size_t bound) {
    return (size_t)rand_r(state) % bound;
}

/* Returns the new size, which is not 0. */
static size_t change(uint8_t *data, size_t size, unsigned *state) {
    static const uint8_t edges[] = {0, 1, 0x7F, 0x80, 0xFF, '"', '\n', '[', '9'};
    size_t at = below(state, size);
    size_t run = below(state, SMALLER(size - at, 16));
    switch (below(state, 6)) {
    case 0:
        data[at] ^= (uint8_t)(1 << below(state, 8));
        return size;
    case 1:
        data[at] = (uint8_t)(data[at] + below(state, 5) - 2);
        return size;
    case 2:
        memset(data + at, edges[below(state, COUNT_OF(edges))], 1 + run % 4 * below(state, 2));
        return size;
    case 3:
        memmove(data + at, data + below(state, size - run), run);
        return size;
    case 4:
        memmove(data + at, data + at + run, size - at - run);
        return size - run;
    default:
        run = SMALLER(run, LARGEST_BYTES - size);
        memmove(data + at + run, data + at, size - at);
        return size + run;
    }
}

static bool try_kept(int kept, const uint8_t *data, size_t size) {
    if (pwrite(kept, data, size, 0) != (ssize_t)size || ftruncate(kept, (off_t)size))
        abort();
    return fuzz_try(data, size);
}

int main(int count, char **arguments) {
    static uint8_t seed[LARGEST_BYTES];
    static uint8_t changed[LARGEST_BYTES];
    LLVMFuzzerInitialize(&count, &arguments);
    int kept = open("last-input", O_WRONLY | O_CREAT, 0600);
    int taken = 0;
    for (int i = 3; i < count; i++) {
        int file = open(arguments[i], O_RDONLY);
        ssize_t seed_size = read(file, seed, sizeof seed);
        close(file);
        if (seed_size <= 0)
            return 2;
        taken += try_kept(kept, seed, (size_t)seed_size);
        unsigned state = (unsigned)i;
        for (long left = strtol(arguments[2], NULL, 10) / (count - 3); left > 0; left--) {
            size_t size = (size_t)seed_size;
            memcpy(changed, seed, size);
            for (size_t steps = 1 + below(&state, 3); steps; steps--)
                size = change(changed, size, &state);
            (void)try_kept(kept, changed, size);
        }
    }
    printf("%d\n", taken);
    return 0;
}
