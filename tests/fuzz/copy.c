/* COPY's rows come from a server, so this target calls their decoder directly. */
#include "converters/postgresql/decode.h"
#include "core/print.h"
#include "tests/fuzz/fuzz.h"

#define MOST_COLUMNS 32
#define KIND_COUNT (WIRE_JSONB + 1)
#define NUMERIC_30_4 ((30 << 16 | 4) + 4)

/* The letter's remainder is the kind, and its quotient gives the dimensions. */
static status add_column(field *schema, uint8_t letter, wire_kind *kind, error *err) {
    *kind = (wire_kind)(letter % KIND_COUNT);
    field type = wire_field((wire_type){*kind, NUMERIC_30_4});
    field *parent = schema;
    for (int depth = letter / KIND_COUNT % 3; parent && depth; depth--)
        parent = field_add(parent, "c", 1, TYPE_LIST);
    return parent ? field_add_copy(parent, "c", &type, err) : FAIL_MEMORY(err);
}

/* Each row comes after two bytes with its size, as each has a message of its own on the wire. */
static void split_rows(const char *at, const char *end, copy_rows *to) {
    while (end - at > 2) {
        size_t size = SMALLER((size_t)(uint16_t)wire_load_16(at), (size_t)(end - at - 2));
        buffer_append(&to->starts, &(uint32_t){(uint32_t)to->bytes.size}, sizeof(uint32_t));
        buffer_append(&to->bytes, at + 2, size);
        at += 2 + size;
    }
}

bool fuzz_copy(const char *data, size_t size) {
    size_t count = size ? (uint8_t)*data % MOST_COLUMNS : 0;
    if (!count || count + 3 >= size)
        return false;
    job owner;
    error err = {0};
    field schema = {.type = TYPE_STRUCT};
    wire_kind kinds[MOST_COLUMNS];
    copy_rows rows = {0};
    batch decoded = {0};
    status result = job_init(&owner, 1, 32 * MIB, &err);
    for (size_t i = 0; !result && i < count; i++)
        result = add_column(&schema, (uint8_t)data[1 + i], &kinds[i], &err);
    split_rows(data + 1 + count, data + size, &rows);
    result = result ? result : column_init(&decoded, &schema, &err);
    result = result ? result : copy_decode(&rows, kinds, &owner, &decoded, &err);
    for (size_t i = 0; !result && i < count; i++)
        result = column_print_leniently(&decoded.children[i], &owner, &err);
    column_release(&decoded);
    copy_rows_release(&rows);
    field_release(&schema);
    job_release(&owner);
    return !result;
}
