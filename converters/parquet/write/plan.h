/* How the table's columns are laid out in the file. */
#ifndef INTO_CONVERTERS_PARQUET_WRITE_PLAN_H
#define INTO_CONVERTERS_PARQUET_WRITE_PLAN_H

#include "converters/parquet/write/settings.h"
#include "core/job.h"

/* A column of the file: a field without children. */
typedef struct leaf_plan {
    const field *field; /* within the plan's schema */
    physical_type physical;
    size_t width; /* bytes in a stored value; 0 if they vary. A boolean takes a byte until paged. */
    bool unordered; /* its values have no order that bounds could follow */
    uint8_t top_definition;
    uint8_t top_repetition;
    size_t path_count;
    buffer path; /* the names from the root down, as the items of a Thrift list */
} leaf_plan;

/* The way from the root to an element of the schema. */
typedef struct trail {
    const struct trail *parent;
    const char *name;
    size_t name_size;
    repetition repetition;
} trail;

/* Sets the path and the levels of a leaf that has none yet. */
MUST_USE status leaf_plan_follow(leaf_plan *self, const trail *at, error *err);

/* A zeroed plan may be released. */
typedef struct file_plan {
    /* The types as a reader is to get them back. Each field that is not `required` takes one
     * definition level, and each list or map one more. */
    field schema;
    leaf_plan *leaves;
    size_t leaf_count;
    size_t element_count;
    buffer elements;         /* the footer's schema, as the items of a Thrift list */
    bool needs_arrow_schema; /* readers would not get some type back from Parquet's own schema */
} file_plan;

/* Plans a new file, and tells the user of types that change. */
MUST_USE status file_plan_init(file_plan *self, const field *schema, const write_settings *settings,
                               job *owner, error *err);
void file_plan_release(file_plan *self);

#endif
