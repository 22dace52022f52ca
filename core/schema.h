/* Types and their names. A schema is a struct field whose children are the table's columns. */
#ifndef INTO_CORE_SCHEMA_H
#define INTO_CORE_SCHEMA_H

#include "core/buffer.h"
#include "core/names.h"

#define LIMIT_NESTING 100
#define LIMIT_COLUMNS 100000
#define DECIMAL_DIGITS 38
#define UUID_BYTES 16
#define UUID_TEXT_BYTES 36
#define OBJECT_ID_BYTES 12

typedef enum type_id {
    TYPE_NULL, /* holds nothing but nulls */
    TYPE_BOOL, /* a bit each */
    TYPE_INT8,
    TYPE_INT16,
    TYPE_INT32,
    TYPE_INT64,
    TYPE_UINT8,
    TYPE_UINT16,
    TYPE_UINT32,
    TYPE_UINT64,
    TYPE_FLOAT32,
    TYPE_FLOAT64,
    TYPE_DECIMAL,   /* int128, times ten to the `scale` */
    TYPE_DATE,      /* int32 days since 1970 */
    TYPE_TIME,      /* int64 `unit`s since midnight */
    TYPE_TIMESTAMP, /* int64 `unit`s since 1970; in UTC if there is a `zone` */
    TYPE_DURATION,  /* int64 `unit`s */
    TYPE_STRING,    /* valid UTF-8 */
    TYPE_BINARY,
    TYPE_JSON, /* any value, as valid JSON without white space: see json_minify() */
    TYPE_LIST, /* one child, "item" */
    TYPE_MAP,  /* laid out as a list; its child, "entries", is a struct of "key" and "value" */
    TYPE_STRUCT,
} type_id;

typedef enum time_unit {
    UNIT_SECOND,
    UNIT_MILLISECOND,
    UNIT_MICROSECOND,
    UNIT_NANOSECOND
} time_unit;

/* What a store declared a string to be. The values are its usual text, so a target that does not
 * know the annotation need do nothing. */
typedef enum annotation {
    ANNOTATION_NONE,
    ANNOTATION_UUID,
    ANNOTATION_OBJECT_ID
} annotation;

/* Owns its name, zone and children. A zeroed field is a nameless, nullable TYPE_NULL. */
typedef struct field {
    char *name; /* UTF-8; no two children of a struct share one */
    type_id type;
    bool required; /* declared never to be null where its parent is not */
    bool is_blank; /* a string for want of any value, so expressions may take it as another type */
    time_unit unit;
    char *zone;
    int precision; /* 1 to DECIMAL_DIGITS */
    int scale;     /* 0 to `precision` */
    annotation annotation;
    uint32_t fixed_size; /* of a binary or list whose values all have this size; else 0 */
    size_t child_count;
    struct field *children;
} field;

static inline bool type_is_signed(type_id type) {
    return type >= TYPE_INT8 && type <= TYPE_INT64;
}

static inline bool type_is_integer(type_id type) {
    return type >= TYPE_INT8 && type <= TYPE_UINT64;
}

static inline bool type_is_float(type_id type) {
    return type == TYPE_FLOAT32 || type == TYPE_FLOAT64;
}

static inline bool type_is_number(type_id type) {
    return type >= TYPE_INT8 && type <= TYPE_DECIMAL;
}

static inline bool type_is_temporal(type_id type) {
    return type >= TYPE_DATE && type <= TYPE_DURATION;
}

/* Whether values are runs of bytes between offsets. */
static inline bool type_is_bytes(type_id type) {
    return type >= TYPE_STRING && type <= TYPE_JSON;
}

static inline bool type_is_repeated(type_id type) {
    return type == TYPE_LIST || type == TYPE_MAP;
}

static inline bool type_is_nested(type_id type) {
    return type >= TYPE_LIST;
}

/* Bytes in each value of a number or time; 0 for the other types. */
static inline size_t type_width(type_id type) {
    static const uint8_t widths[TYPE_STRUCT + 1] = {0, 0, 1, 2,  4, 8, 1, 2, 4,
                                                    8, 4, 8, 16, 4, 8, 8, 8};
    return widths[type];
}

static inline int64_t unit_per_second(time_unit unit) {
    static const int64_t counts[] = {1, 1000, 1000000, 1000000000};
    return counts[unit];
}

/* Adds a nullable child and returns it, or NULL if there is no memory. Earlier children move. */
MUST_USE field *field_add(field *parent, const char *name, size_t name_size, type_id type);
/* Gives `to` the type of `from`, with its children and `required`. `to` keeps its name. */
MUST_USE status field_set_type(field *to, const field *from, error *err);
/* Adds a copy of `from` under `name`. */
MUST_USE status field_add_copy(field *parent, const char *name, const field *from, error *err);
void field_release(field *self);

/* Compares types, with the names of a struct's children, but not `required` or `fixed_size`. */
bool field_same_type(const field *a, const field *b);
/* Searches one by one, and gives NULL for a NULL parent. For many look-ups use field_index(). */
const field *field_find(const field *parent, const char *name);
MUST_USE status field_index(const field *parent, name_index *index, error *err);
size_t field_leaf_count(const field *self);
/* Names blank children "column_N" and gives repeated names an ending "_2", "_3" that no other
 * child has. `renamed` counts the repeated ones. */
MUST_USE status field_make_names_unique(field *parent, size_t *renamed, error *err);

/* Types as users write them: `decimal(38,2)`, `timestamp[us,UTC]`, `list<struct<a:int64>>`. */
void type_format(const field *self, buffer *text);
/* The start of that text, for use within one expression, as in a message. */
excerpt type_excerpt(const field *self);
/* Sets the type of a field that has none yet. */
MUST_USE status type_parse(const char *text, field *self, error *err);

#endif
