/* Sorts the records of one buffer by their keys. Those with the same key keep their order. */
#ifndef INTO_RULES_SPILL_ORDER_H
#define INTO_RULES_SPILL_ORDER_H

#include "rules/spill/record.h"

/* What sorting takes for each record. */
#define ORDER_BYTES 32

/* A zeroed order is ready. */
typedef struct order {
    const char **records; /* the result, which the caller may overwrite */
    size_t count;
    size_t longest_bytes; /* unless they were only listed */
    buffer ranges;
} order;

/* `bytes` holds `count` records, in under 4 GiB. With `is_sorted` they are only listed. The work
 * and its result take ORDER_BYTES for each from the spare room of `bytes`, which may move. */
MUST_USE status order_records(order *self, buffer *bytes, size_t count, bool is_sorted, error *err);
/* Sorts indexes of `words`, which compare as their bytes do; without words, by themselves. Equal
 * ones keep their order. It takes ORDER_BYTES for each in `room`. */
MUST_USE status order_indexes(order *self, buffer *room, const uint64_t *words, uint32_t *indexes,
                              size_t count, error *err);
/* Appends sorted records, from `*next` on, until `to` has `enough_bytes`. */
MUST_USE status order_copy(const order *self, size_t *next, buffer *to, size_t enough_bytes,
                           error *err);
void order_release(order *self);

#endif
