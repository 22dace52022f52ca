/* Leaves to the server the dropping of a collection's fields and documents: see graph/hints.h. */
#ifndef INTO_CONVERTERS_MONGODB_NARROW_H
#define INTO_CONVERTERS_MONGODB_NARROW_H

#include "graph/stage.h"

/* Appends a filter and a projection in Extended JSON; to each nothing if it would drop nothing.
 * `schema` may be a guess. */
MUST_USE status narrow_collection(const reading *context, const field *schema, buffer *filter,
                                  buffer *projection, error *err);

#endif
