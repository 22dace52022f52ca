/* Schemas as JSON: what `discover --json` prints, and what --schema reads. The latter may also be a
 * Frictionless Table Schema. */
#ifndef INTO_LIB_SCHEMA_FILE_H
#define INTO_LIB_SCHEMA_FILE_H

#include <cjson/cJSON.h>

#include "core/input.h"
#include "rules/check.h"
#include "rules/steps.h"

/* Zeroed is none. */
typedef struct given_schema {
    field columns; /* TYPE_NULL for one whose type is left to be found */
    constraints checks;
    options dialect; /* for the source, as far as it knows them */
} given_schema;

/* An array of {"name", "type", "nullable"}. NULL if there is no memory. */
cJSON *schema_to_json(const field *schema);
/* Takes that array, or an object that has it under "schema" or "fields". */
MUST_USE status schema_from_json(const cJSON *document, given_schema *out, error *err);
MUST_USE status schema_from_file(job *owner, const char *path, given_schema *out, error *err);
/* The result borrows the schema. */
MUST_USE status given_schema_pin(const given_schema *self, wanted_types *out, error *err);
void given_schema_release(given_schema *self);
/* Reads a file of control JSON. `*out` is NULL if it is not JSON. */
MUST_USE status json_from_file(job *owner, const char *path, cJSON **out, error *err);
/* The same for an input, which it closes. */
MUST_USE status json_from_input(input *from, cJSON **out, error *err);

#endif
