/* PostgreSQL's types as binary COPY carries them, and which of ours they stand for. */
#ifndef INTO_POSTGRESQL_WIRE_H
#define INTO_POSTGRESQL_WIRE_H

#include "core/schema.h"

/* The signature, no flags and no extension. */
#define COPY_HEADER "PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0"
#define COPY_HEADER_BYTES (sizeof COPY_HEADER - 1)
#define COPY_TRAILER "\377\377"
#define COPY_TRAILER_BYTES (sizeof COPY_TRAILER - 1)

/* The server counts from 2000. */
#define EPOCH_DAYS 10957
#define MICROSECONDS_PER_DAY INT64_C(86400000000)
#define EPOCH_MICROSECONDS (EPOCH_DAYS * MICROSECONDS_PER_DAY)

#define LIMIT_DIMENSIONS 6
#define JSONB_VERSION 1
#define OID_TEXT 25

typedef enum wire_kind {
    WIRE_OTHER, /* travels as its text, which the server prints or parses */
    WIRE_BOOL,
    WIRE_INT2,
    WIRE_INT4,
    WIRE_INT8,
    WIRE_FLOAT4,
    WIRE_FLOAT8,
    WIRE_NUMERIC,
    WIRE_DATE,
    WIRE_TIME,
    WIRE_TIMESTAMP,
    WIRE_TIMESTAMPTZ,
    WIRE_INTERVAL,
    WIRE_TEXT,
    WIRE_BYTEA,
    WIRE_UUID,
    WIRE_JSON,
    WIRE_JSONB,
} wire_kind;

typedef struct wire_type {
    wire_kind kind;    /* of an array's items */
    int modifier;      /* the server's code for a length or precision; negative if there is none */
    uint32_t item_oid; /* 0 unless it is an array */
    bool parses_strings; /* for JSON: a string that spells a value stands for that value */
} wire_type;

wire_kind wire_kind_of(uint32_t oid);
/* Our type for values or items of this kind, without a name. It borrows its zone. A numeric that
 * no decimal holds, or that has no declared size, gets a precision of 0. */
field wire_field(wire_type type);
/* Appends the SQL type of a new column for the field. */
void wire_declare(const field *type, buffer *sql);

/* What a numeric's modifier says. The scale may be negative, or above the precision. */
static inline int modifier_precision(int modifier) {
    return (modifier - 4) >> 16;
}
static inline int modifier_scale(int modifier) {
    return (((modifier - 4) & 0x7FF) ^ 0x400) - 0x400;
}

static inline int16_t wire_load_16(const char *from) {
    return (int16_t)((uint8_t)from[0] << 8 | (uint8_t)from[1]);
}
static inline int32_t wire_load_32(const char *from) {
    return (int32_t)__builtin_bswap32(load_32(from));
}
static inline int64_t wire_load_64(const char *from) {
    return (int64_t)__builtin_bswap64(load_64(from));
}
static inline void wire_store_16(char *to, int value) {
    memcpy(to, &(uint16_t){__builtin_bswap16((uint16_t)value)}, 2);
}
static inline void wire_store_32(char *to, int32_t value) {
    memcpy(to, &(uint32_t){__builtin_bswap32((uint32_t)value)}, 4);
}
static inline void wire_store_64(char *to, int64_t value) {
    store_64(to, __builtin_bswap64((uint64_t)value));
}

static inline void wire_append_32(buffer *to, int32_t value) {
    char bytes[sizeof value];
    wire_store_32(bytes, value);
    buffer_append(to, bytes, sizeof bytes);
}

#endif
