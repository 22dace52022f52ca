#include "core/memory.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define OUTSIZED_BYTES (4 * MIB)
#define LARGEST_PAGE_BYTES (64 * KIB)

typedef struct header {
    budget *owner;
    size_t size_bytes; /* perhaps with MAPPED */
} header;

/* Marks a block of memory_new_large(), which lies apart from the C library's heap. */
#define MAPPED (SIZE_MAX / 2 + 1)

/* Per thread, so that a zeroed buffer is ready for use and no call has to pass a budget along. */
static _Thread_local budget *charged;

budget *memory_charge(budget *to) {
    budget *before = charged;
    charged = to;
    return before;
}

static void refund(budget *owner, size_t bytes) {
    if (owner)
        atomic_fetch_sub(&owner->used_bytes, bytes);
}

static bool charge(budget *owner, size_t bytes) {
    if (!owner || atomic_fetch_add(&owner->used_bytes, bytes) + bytes <= owner->limit_bytes)
        return true;
    refund(owner, bytes);
    return false;
}

static size_t mapped_bytes(size_t size) {
    return ((sizeof(header) + size) / LARGEST_PAGE_BYTES + 1) * LARGEST_PAGE_BYTES;
}

/* A mapped block takes its pages along, so it never needs room twice. */
static void *map_large(header *old, size_t size) {
    header before = old ? (header){old->owner, old->size_bytes & ~MAPPED} : (header){charged, 0};
    size_t growth = size - SMALLER(size, before.size_bytes);
    if (!charge(before.owner, growth))
        return NULL;
    size_t kept = mapped_bytes(size);
    char *mapped = mmap(NULL, kept + LARGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    size_t skipped = -(uintptr_t)mapped % LARGE_PAGE_BYTES;
    if (mapped != MAP_FAILED && old &&
        mremap(old, mapped_bytes(before.size_bytes), kept, MREMAP_MAYMOVE | MREMAP_FIXED,
               mapped + skipped) == MAP_FAILED) {
        munmap(mapped, kept + LARGE_PAGE_BYTES);
        mapped = MAP_FAILED;
    }
    if (mapped == MAP_FAILED) {
        refund(before.owner, growth);
        return NULL;
    }
    refund(before.owner, before.size_bytes + growth - size);
    munmap(mapped, skipped);
    munmap(mapped + skipped + kept, LARGE_PAGE_BYTES - skipped);
    madvise(mapped + skipped, kept, MADV_HUGEPAGE);
    header *start = (header *)(mapped + skipped);
    *start = (header){before.owner, size | MAPPED};
    return start + 1;
}

void *memory_new_large(size_t size) {
    return size < LARGE_PAGE_BYTES || size > SIZE_MAX / 4 ? memory_resize(NULL, 1, size)
                                                          : map_large(NULL, size);
}

void *memory_resize(void *block, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4)
        return NULL;
    header *old = block ? (header *)block - 1 : NULL;
    header before = old ? *old : (header){charged, 0};
    if (before.size_bytes & MAPPED)
        return map_large(old, bytes);
    size_t growth = bytes > before.size_bytes ? bytes - before.size_bytes : 0;
    if (!charge(before.owner, growth))
        return NULL;
    header *moved = realloc(old, sizeof(header) + bytes);
    if (!moved) {
        refund(before.owner, growth);
        return NULL;
    }
    if (bytes < before.size_bytes)
        refund(before.owner, before.size_bytes - bytes);
    *moved = (header){before.owner, bytes};
    return moved + 1;
}

void *memory_new(size_t count, size_t size) {
    void *block = memory_resize(NULL, count, size);
    return block ? memset(block, 0, count * size) : NULL;
}

char *memory_copy(const char *text, size_t size) {
    char *copy = memory_new(size + 1, 1);
    return copy && size ? memcpy(copy, text, size) : copy;
}

char *memory_copy_text(const char *text) {
    return memory_copy(text, strlen(text));
}

char *memory_format(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0)
        return NULL;
    char *copy = memory_copy(text, (size_t)size);
    free(text);
    return copy;
}

/* The C library may keep a freed block for the thread that allocated it, where a few outsized ones
 * for each thread would outgrow the budget. */
static void drop_pages(char *block, size_t size) {
    size_t skipped = -(uintptr_t)block % LARGEST_PAGE_BYTES;
    madvise(block + skipped, (size - skipped) / LARGEST_PAGE_BYTES * LARGEST_PAGE_BYTES,
            MADV_DONTNEED);
}

void memory_free(void *block) {
    if (!block)
        return;
    header *start = (header *)block - 1;
    size_t size = start->size_bytes & ~MAPPED;
    budget *owner = start->owner;
    if (start->size_bytes & MAPPED) {
        munmap(start, mapped_bytes(size));
    } else {
        if (size > OUTSIZED_BYTES)
            drop_pages(block, size);
        free(start);
    }
    refund(owner, size);
}

void memory_give_back(void) {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
