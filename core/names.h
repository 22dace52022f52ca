/* Finds a position by name in constant time, so that wide tables cost no more per column. */
#ifndef INTO_CORE_NAMES_H
#define INTO_CORE_NAMES_H

#include "core/base.h"

#define NAME_ABSENT SIZE_MAX

/* A zeroed index is empty and ready. It borrows the names, which must not move. */
typedef struct name_index {
    struct name_slot *slots;
    size_t capacity;
    size_t count;
} name_index;

/* The name must not be there yet. False if there is no memory. */
MUST_USE bool name_index_add(name_index *index, const char *name, size_t size, size_t position);
size_t name_index_find(const name_index *index, const char *name, size_t size);
void name_index_release(name_index *index);

/* Salted with the address of the table that it is for, so that no file can be made to collide. */
uint64_t name_hash(const char *name, size_t size, const void *table);

/* Whether it is among the words, which have spaces between them and may be NULL. Letter case does
 * not matter. */
bool has_word(const char *words, const char *word, size_t size);

/* How many letters must be added, dropped, changed or swapped to turn one name into the other. */
size_t name_distance(const char *a, const char *b);

#endif
