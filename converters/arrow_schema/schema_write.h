/* Arrow's Schema message. This is built into the programs, so any module may call it. */
#ifndef INTO_CONVERTERS_ARROW_SCHEMA_WRITE_H
#define INTO_CONVERTERS_ARROW_SCHEMA_WRITE_H

#include "converters/arrow_schema/flatbuffer.h"
#include "converters/arrow_schema/metadata.h"
#include "core/schema.h"

/* The code of a type, and the slots of its table. */
typedef struct type_table {
    arrow_type code;
    size_t count;
    int64_t slots[3];
} type_table;

type_table arrow_type_of(const field *type);
/* Sets the keys and values that tell what Arrow has no type for, and returns how many pairs count.
 */
size_t arrow_metadata_of(const field *type, const char *texts[4]);

/* Fills an empty buffer with the message and its eight bytes of prefix. That starts an Arrow
 * stream, and in base64 it is the value of Parquet's ARROW:schema. */
MUST_USE status arrow_schema_message(const field *schema, buffer *to, error *err);

/* Starts a message in an empty buffer, and returns its table, whose header is yet to be linked. */
size_t arrow_message_start(buffer *to, message_kind kind, uint64_t body_bytes);
/* Appends `padding_bytes`, which must bring the size to a multiple of 8, and sets the prefix. */
MUST_USE status arrow_message_end(buffer *to, size_t padding_bytes, error *err);

/* Adds a copy of a schema without dictionaries, which arrow_schema_read() has accepted. */
size_t arrow_schema_copy(buffer *to, flat_table schema);
/* Gives the slot of the added `table` a copy of the keys and values in that slot of `from`. */
void arrow_metadata_copy(buffer *to, size_t table, size_t slot, flat_table from);

#endif
