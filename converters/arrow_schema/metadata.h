/* The numbers of Arrow's Schema.fbs, Message.fbs and File.fbs: codes, and the slots of tables. */
#ifndef INTO_CONVERTERS_ARROW_SCHEMA_METADATA_H
#define INTO_CONVERTERS_ARROW_SCHEMA_METADATA_H

#include "core/error.h"

#define ARROW_MAGIC "ARROW1"
#define ARROW_MAGIC_BYTES 6
#define ARROW_CONTINUATION UINT32_MAX
#define MILLISECONDS_PER_DAY 86400000

#define KEY_EXTENSION "ARROW:extension:name"
#define KEY_EXTENSION_DETAILS "ARROW:extension:metadata"
/* For what Arrow has no extension type. Other readers pass over it without a warning. */
#define KEY_ANNOTATION "into:annotation"

enum {
    VERSION_4 = 3,
    VERSION_5
};

typedef enum arrow_type {
    ARROW_NULL = 1,
    ARROW_INT,
    ARROW_FLOAT,
    ARROW_BINARY,
    ARROW_STRING,
    ARROW_BOOL,
    ARROW_DECIMAL,
    ARROW_DATE,
    ARROW_TIME,
    ARROW_TIMESTAMP,
    ARROW_INTERVAL,
    ARROW_LIST,
    ARROW_STRUCT,
    ARROW_UNION,
    ARROW_FIXED_BINARY,
    ARROW_FIXED_LIST,
    ARROW_MAP,
    ARROW_DURATION,
    ARROW_LARGE_BINARY,
    ARROW_LARGE_STRING,
    ARROW_LARGE_LIST,
    ARROW_RUN_ENDS,
    ARROW_BINARY_VIEW,
    ARROW_STRING_VIEW,
    ARROW_LIST_VIEW,
    ARROW_LARGE_LIST_VIEW,
    ARROW_TYPE_COUNT,
} arrow_type;

typedef enum message_kind {
    MESSAGE_END,
    MESSAGE_SCHEMA,
    MESSAGE_DICTIONARY,
    MESSAGE_RECORDS
} message_kind;

enum {
    BODY_LZ4,
    BODY_ZSTD
};

enum {
    MESSAGE_VERSION,
    MESSAGE_KIND,
    MESSAGE_HEADER,
    MESSAGE_BODY_BYTES
};
enum {
    SCHEMA_ENDIANNESS,
    SCHEMA_FIELDS
};
enum {
    FIELD_NAME,
    FIELD_NULLABLE,
    FIELD_TYPE_CODE,
    FIELD_TYPE,
    FIELD_DICTIONARY,
    FIELD_CHILDREN,
    FIELD_METADATA
};
enum {
    PAIR_KEY,
    PAIR_VALUE
};
enum {
    ENCODING_ID,
    ENCODING_INDEX_TYPE
};
enum {
    RECORDS_LENGTH,
    RECORDS_NODES,
    RECORDS_BUFFERS,
    RECORDS_COMPRESSION,
    RECORDS_VARIADIC_COUNTS
};
enum {
    DICTIONARY_ID,
    DICTIONARY_DATA,
    DICTIONARY_IS_DELTA
};
enum {
    FOOTER_VERSION,
    FOOTER_SCHEMA,
    FOOTER_DICTIONARIES,
    FOOTER_RECORDS,
    FOOTER_METADATA
};

/* The structs, as they lie in vectors. Negative numbers read as too large. */
typedef struct arrow_node {
    uint64_t length;
    uint64_t null_count;
} arrow_node;

typedef struct arrow_buffer {
    uint64_t offset;
    uint64_t size;
} arrow_buffer;

typedef struct arrow_block {
    uint64_t offset;
    uint32_t metadata_bytes;
    uint32_t padding;
    uint64_t body_bytes;
} arrow_block;

/* A value of a view array. Up to VIEW_INLINE_BYTES lie in the view itself, from `prefix` on. */
typedef struct arrow_view {
    uint32_t size;
    char prefix[4];
    uint32_t buffer;
    uint32_t offset;
} arrow_view;

#define VIEW_INLINE_BYTES 12

#define FAIL_DAMAGED(err, ...) FAIL(err, STATUS_DATA, "it is damaged: " __VA_ARGS__)

#endif
