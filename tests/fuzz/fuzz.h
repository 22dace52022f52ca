/* The fuzz targets, under libFuzzer's names. libFuzzer calls them, or else driver.c. */
#ifndef INTO_TESTS_FUZZ_FUZZ_H
#define INTO_TESTS_FUZZ_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Chooses the target that the argument --target=NAME names, or exits. */
int LLVMFuzzerInitialize(int *count, char ***arguments);
/* Returns 0 whether or not the input is refused; a finding ends the process. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
/* Whether the chosen target takes this input for good. */
bool fuzz_try(const uint8_t *data, size_t size);

/* The count of columns, a letter for each one's kind, and then rows of binary COPY. */
bool fuzz_copy(const char *data, size_t size);

#endif
