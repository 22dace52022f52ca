/* ReadStat pushes values through a callback. A feed lets it do so on a thread of its own, which
 * stays a few batches ahead of the reader. */
#ifndef INTO_CONVERTERS_READSTAT_FEED_H
#define INTO_CONVERTERS_READSTAT_FEED_H

#include "converters/readstat/dictionary.h"

typedef struct feed feed;

/* Close it also after a failure. */
MUST_USE status feed_open(const dictionary *about, feed **out, error *err);
/* Replaces the rows of a raw batch; none means the end. Calls come one at a time. */
MUST_USE status feed_next(feed *self, batch *to, double *progress, error *err);
/* Stops the thread. `self` may be NULL. */
void feed_close(feed *self);

/* How many rows make a batch. */
size_t dictionary_batch_rows(const dictionary *about);

#endif
