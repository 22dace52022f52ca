/* Schemas of Arrow's C data interface. */
#ifndef INTO_CONVERTERS_ARROW_SCHEMA_C_SCHEMA_H
#define INTO_CONVERTERS_ARROW_SCHEMA_C_SCHEMA_H

#include "converters/arrow_schema/schema_read.h"
#include "lib/into.h"

/* Fills a zeroed schema. Release it also after a failure. Dictionaries are numbered in the order
 * in which a walk of the arrays leaves them. */
MUST_USE status c_schema_read(const struct ArrowSchema *from, arrow_schema *out, error *err);
/* The result belongs to no job. Its layout is that of arrow_schema_message(). False if there is no
 * memory. */
MUST_USE bool c_schema_write(const field *schema, struct ArrowSchema *out);

#endif
