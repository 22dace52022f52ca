/* The one allocator. It checks overflow and charges the budget of the job that the thread serves.
 */
#ifndef INTO_CORE_MEMORY_H
#define INTO_CORE_MEMORY_H

#include <stdatomic.h>

#include "core/base.h"

#define LARGE_PAGE_BYTES (2 * MIB)

typedef struct budget {
    size_t limit_bytes;
    atomic_size_t used_bytes;
} budget;

/* Charges this thread's later allocations to `to` (NULL: to nobody), and returns the budget that
 * was charged before. A budget outlives the blocks charged to it; any thread may free them. */
budget *memory_charge(budget *to);

/* All return NULL past the budget. Blocks are aligned to 16 bytes. */
MUST_USE void *memory_new(size_t count, size_t size); /* zeroed */
/* `block` may be NULL, and stays valid after a failure. New bytes are not zeroed. */
MUST_USE void *memory_resize(void *block, size_t count, size_t size);
/* A block that will be written all over, and is not zeroed. Where the system can, each whole
 * LARGE_PAGE_BYTES of it costs one page fault, not hundreds. */
MUST_USE void *memory_new_large(size_t size);
/* A copy of the bytes, with a NUL after them. */
MUST_USE char *memory_copy(const char *text, size_t size);
MUST_USE char *memory_copy_text(const char *text);
MUST_USE PRINTF_LIKE(1) char *memory_format(const char *format, ...);
void memory_free(void *block);
/* Returns freed memory to the system. The C library keeps it for the thread that allocated it, so
 * code that frees a large share of the budget, and allocates it anew on any thread, calls this. */
void memory_give_back(void);

#endif
