#include "converters/mongodb/bson/encode.h"

#include "converters/mongodb/bson/decimal128.h"
#include "converters/mongodb/bson/documents.h"
#include "converters/mongodb/bson/extended.h"
#include "core/moment.h"
#include "core/number_print.h"
#include "core/print.h"
#include "graph/run.h"

/* How a column's values are written. Those that need a function of their own come last. */
typedef enum method {
    METHOD_EIGHT_BYTES,
    METHOD_FOUR_BYTES,
    METHOD_STRING,
    METHOD_BOOL,
    METHOD_DAYS,
    METHOD_STRUCT,
    METHOD_LIST,
    METHOD_MAP,
    METHOD_INTEGER,
    METHOD_FLOAT32,
    METHOD_DECIMAL,
    METHOD_TIMESTAMP,
    METHOD_BINARY,
    METHOD_HEXADECIMAL,
    METHOD_PRINTED, /* as a string of its cells */
    METHOD_JSON,    /* by parsing its cells */
} method;

typedef struct member_plan {
    method method;
    element_kind kind; /* unless a value says otherwise */
    bool omits_null;
    buffer name; /* with its NUL */
    size_t child_count;
    struct member_plan *children;
} member_plan;

/* Room for any value of a fixed size, with its kind, and an array's index as its name. */
enum {
    SLACK_BYTES = 2 * PRINTED_BYTES
};

static bool has_keyword(const field *type) {
    for (size_t i = 0; i < type->child_count; i++)
        if (extended_is_keyword(type->children[i].name))
            return true;
    return false;
}

static member_plan choose_method(const document_encoder *self, const field *type) {
    static const member_plan plans[] = {
        [TYPE_NULL] = {METHOD_PRINTED, KIND_NULL},
        [TYPE_BOOL] = {METHOD_BOOL, KIND_BOOL},
        [TYPE_INT8] = {METHOD_INTEGER, KIND_INT32},
        [TYPE_INT16] = {METHOD_INTEGER, KIND_INT32},
        [TYPE_INT32] = {METHOD_FOUR_BYTES, KIND_INT32},
        [TYPE_INT64] = {METHOD_EIGHT_BYTES, KIND_INT64},
        [TYPE_UINT8] = {METHOD_INTEGER, KIND_INT32},
        [TYPE_UINT16] = {METHOD_INTEGER, KIND_INT32},
        [TYPE_UINT32] = {METHOD_INTEGER, KIND_INT64},
        [TYPE_UINT64] = {METHOD_INTEGER, KIND_INT64},
        [TYPE_FLOAT32] = {METHOD_FLOAT32, KIND_DOUBLE},
        [TYPE_FLOAT64] = {METHOD_EIGHT_BYTES, KIND_DOUBLE},
        [TYPE_DECIMAL] = {METHOD_DECIMAL, KIND_DECIMAL},
        [TYPE_DATE] = {METHOD_DAYS, KIND_DATE},
        [TYPE_TIME] = {METHOD_PRINTED, KIND_STRING},
        [TYPE_TIMESTAMP] = {METHOD_TIMESTAMP, KIND_DATE},
        [TYPE_DURATION] = {METHOD_PRINTED, KIND_STRING},
        [TYPE_STRING] = {METHOD_STRING, KIND_STRING},
        [TYPE_BINARY] = {METHOD_BINARY, KIND_BINARY},
        [TYPE_JSON] = {METHOD_JSON, KIND_NULL},
        [TYPE_LIST] = {METHOD_LIST, KIND_ARRAY},
        [TYPE_MAP] = {METHOD_MAP, KIND_DOCUMENT},
        [TYPE_STRUCT] = {METHOD_STRUCT, KIND_DOCUMENT},
    };
    if (type->annotation)
        return (member_plan){METHOD_HEXADECIMAL,
                             type->annotation == ANNOTATION_UUID ? KIND_BINARY : KIND_OBJECT_ID};
    return plans[self->extended && has_keyword(type) ? TYPE_JSON : type->type];
}

static status plan_children(const document_encoder *self, const field *type, member_plan *out,
                            error *err) {
    if (!(out->children = memory_new(type->child_count, sizeof *out->children)))
        return FAIL_MEMORY(err);
    out->child_count = type->child_count;
    for (size_t i = 0; i < type->child_count; i++) {
        const field *child = &type->children[i];
        member_plan *plan = &out->children[i];
        *plan = choose_method(self, child);
        plan->omits_null = out->method == METHOD_STRUCT && self->omit_nulls;
        buffer_append(&plan->name, child->name, strlen(child->name) + 1);
        TRY(buffer_status(&plan->name, err));
        if (plan->method != METHOD_JSON && child->child_count)
            TRY(plan_children(self, child, plan, err));
    }
    return STATUS_OK;
}

static void note_changes(job *owner, const field *type, const char *name) {
    excerpt shown = excerpt_of(name, strlen(name));
    if (type->type == TYPE_TIME || type->type == TYPE_DURATION)
        job_note(owner, "BSON has no %s, so column '%s' has ISO 8601 text",
                 type->type == TYPE_TIME ? "time of day" : "duration", shown.text);
    else if (type->type == TYPE_DATE || (type->type == TYPE_TIMESTAMP && !type->zone))
        job_note(owner, "BSON's dates are instants, so column '%s' is taken to be in UTC",
                 shown.text);
    else if (type->type == TYPE_MAP)
        job_note(owner, "BSON has no maps, so column '%s' has documents, which are read as structs",
                 shown.text);
    for (size_t i = 0; i < type->child_count; i++)
        note_changes(owner, &type->children[i], name);
}

status document_encoder_start(document_encoder *self, const writing *context, const field *schema,
                              error *err) {
    const options *given = &context->target->options;
    *self = (document_encoder){
        .job = context->job,
        .raw = passes_documents(context->run),
        .extended =
            option_flag(given, "extended-json", holds_documents(run_source_format(context->run))),
        .omit_nulls = option_flag(given, "omit-nulls", false),
        .plan = memory_new(1, sizeof *self->plan),
    };
    if (!self->plan)
        return FAIL_MEMORY(err);
    self->plan->method = METHOD_STRUCT;
    TRY(plan_children(self, schema, self->plan, err));
    for (size_t i = 0; i < schema->child_count; i++) {
        note_changes(context->job, &schema->children[i], schema->children[i].name);
        /* MongoDB takes a null as an _id like any other, which only one document can have. */
        self->plan->children[i].omits_null |= !strcmp(schema->children[i].name, "_id");
    }
    return STATUS_OK;
}

static void plan_release(member_plan *self) {
    for (size_t i = 0; i < self->child_count; i++)
        plan_release(&self->children[i]);
    memory_free(self->children);
    buffer_release(&self->name);
}

void document_encoder_release(document_encoder *self) {
    if (self->plan)
        plan_release(self->plan);
    memory_free(self->plan);
    *self = (document_encoder){0};
}

/* Gives cells to the columns that are written from their text. */
static status print_columns(const job *owner, const member_plan *how, column *from, error *err) {
    if (how->method >= METHOD_PRINTED)
        return column_print(from, owner, err);
    if (how->method == METHOD_MAP)
        TRY(column_print_plain(&from->children->children[0], owner, err));
    for (size_t i = 0; i < how->child_count; i++)
        TRY(print_columns(owner, &how->children[i], &from->children[i], err));
    return STATUS_OK;
}

typedef struct encoding {
    const document_encoder *encoder;
    buffer *to;
    error *err;
    status failure; /* once a function has given NULL; STATUS_OK then stands for a want of memory */
} encoding;

static status append_decimal(buffer *to, int128 value, int scale, error *err) {
    decimal128 parts = {DECIMAL_FINITE, value < 0, -scale,
                        value < 0 ? -(uint128)value : (uint128)value};
    if (decimal128_append(to, parts))
        return STATUS_OK;
    char text[2 * PRINTED_BYTES];
    error_hint(err, "To store it as text, add --type COLUMN=string.");
    return FAIL(err, STATUS_UNFIT, "%.*s has more than the 34 digits that Decimal128 holds",
                (int)(print_decimal(text, value, scale) - text), text);
}

static status append_timestamp(buffer *to, int64_t value, const field *type, error *err) {
    int64_t per_second = unit_per_second(type->unit);
    int64_t per_millisecond = LARGER(per_second / 1000, 1);
    int64_t milliseconds = value / per_millisecond;
    bool too_far = per_second == 1 && __builtin_mul_overflow(value, 1000, &milliseconds);
    if (!too_far && value % per_millisecond == 0) {
        buffer_append(to, &milliseconds, sizeof milliseconds);
        return STATUS_OK;
    }
    char text[2 * PRINTED_BYTES];
    char *end = print_timestamp(text, value, type->unit, type->zone != NULL, &(day_cache){0});
    error_hint(err, "To store it as text, add --type COLUMN=string.");
    return FAIL(err, STATUS_UNFIT, "%.*s is %s", (int)(end - text), text,
                too_far ? "out of the reach of BSON's dates"
                        : "finer than the milliseconds that BSON keeps");
}

static status append_bytes(buffer *to, const member_plan *how, const column *from, size_t row,
                           error *err) {
    size_t size;
    const char *data = column_bytes(from, row, &size);
    if (how->method == METHOD_BINARY) {
        buffer_append(to, &(uint32_t){(uint32_t)size}, 4);
        buffer_append_byte(to, SUBTYPE_PLAIN);
        buffer_append(to, data, size);
        return STATUS_OK;
    }
    if (!annotated_parse(to, from->field->annotation, data, size))
        return FAIL(err, STATUS_UNFIT, "'%s' is no %s", excerpt_of(data, size).text,
                    type_excerpt(from->field).text);
    return STATUS_OK;
}

static status append_rare(const encoding *self, const member_plan *how, const column *from,
                          size_t row, element_kind *kind) {
    buffer *to = self->to;
    switch (how->method) {
    case METHOD_INTEGER: {
        int128 value = column_integer(from, row);
        if (value > INT64_MAX) {
            *kind = KIND_DECIMAL;
            return append_decimal(to, value, 0, self->err);
        }
        buffer_append(to, &value, *kind == KIND_INT32 ? 4 : 8);
        return STATUS_OK;
    }
    case METHOD_FLOAT32:
        buffer_append(to, &(double){((const float *)from->values.data)[row]}, sizeof(double));
        return STATUS_OK;
    case METHOD_DECIMAL:
        return append_decimal(to, column_integer(from, row), from->field->scale, self->err);
    case METHOD_TIMESTAMP:
        return append_timestamp(to, ((const int64_t *)from->values.data)[row], from->field,
                                self->err);
    case METHOD_BINARY:
    case METHOD_HEXADECIMAL:
        return append_bytes(to, how, from, row, self->err);
    default: {
        cell value = column_cells(from)[row];
        if (how->method == METHOD_JSON)
            return extended_parse(to, from->text + value.start, (size_t)value.size,
                                  self->encoder->extended, kind, self->err);
        size_t start = length_open(to);
        buffer_append(to, from->text + value.start, (size_t)value.size);
        string_close(to, start);
        return STATUS_OK;
    }
    }
}

/* The functions below return the end of what they wrote, or NULL after a failure. */

static char *put_rare(encoding *self, const member_plan *how, const column *from, size_t row,
                      const char *head, char *at) {
    buffer *to = self->to;
    size_t head_offset = (size_t)(head - to->data);
    element_kind kind = how->kind;
    to->size = (size_t)(at - to->data);
    if ((self->failure = append_rare(self, how, from, row, &kind)) || to->failed)
        return NULL;
    to->data[head_offset] = (char)kind;
    return to->data + to->size;
}

static char *put_container(encoding *self, const member_plan *how, const column *from, size_t row,
                           char *at);

/* Completes the element at `head`, whose name ends at `at` with SLACK_BYTES of room. */
static ALWAYS_INLINE char *put_value(encoding *self, const member_plan *how, const column *from,
                                     size_t row, char *head, char *at) {
    const char *values = from->values.data;
    if (UNLIKELY(column_is_null(from, row))) {
        *head = KIND_NULL;
        return how->omits_null ? head : at;
    }
    *head = (char)how->kind;
    switch (how->method) {
    case METHOD_EIGHT_BYTES:
        return mempcpy(at, values + row * 8, 8);
    case METHOD_FOUR_BYTES:
        return mempcpy(at, values + row * 4, 4);
    case METHOD_BOOL:
        *at = (char)bit_get(values, row);
        return at + 1;
    case METHOD_DAYS:
        store_64(at, (uint64_t)((int64_t)((const int32_t *)values)[row] * SECONDS_PER_DAY * 1000));
        return at + 8;
    case METHOD_STRING: {
        size_t size;
        const char *text = column_bytes(from, row, &size);
        if (UNLIKELY(!(at = buffer_room(self->to, at, size + 5))))
            return NULL;
        store_64(at, size + 1);
        at = copy_padded(at + 4, text, size);
        *at = 0;
        return at + 1;
    }
    case METHOD_STRUCT:
    case METHOD_LIST:
    case METHOD_MAP:
        return put_container(self, how, from, row, at);
    default:
        return put_rare(self, how, from, row, head, at);
    }
}

static char *put_members(encoding *self, const member_plan *how, const column *from, size_t row,
                         char *at) {
    for (size_t i = 0; i < how->child_count; i++) {
        const member_plan *member = &how->children[i];
        if (UNLIKELY(!(at = buffer_room(self->to, at, member->name.size + SLACK_BYTES))))
            return NULL;
        char *value = copy_padded(at + 1, member->name.data, member->name.size);
        if (UNLIKELY(!(at = put_value(self, member, &from->children[i], row, at, value)))) {
            error_at_column(self->err, member->name.data);
            return NULL;
        }
    }
    return at;
}

static char *put_items(encoding *self, const member_plan *how, const column *from, size_t row,
                       char *at) {
    size_t first = (size_t)column_offsets(from)[row];
    size_t count = (size_t)column_offsets(from)[row + 1] - first;
    for (size_t i = 0; i < count; i++) {
        if (UNLIKELY(!(at = buffer_room(self->to, at, SLACK_BYTES))))
            return NULL;
        char *name_end = print_unsigned(at + 1, i);
        *name_end = 0;
        if (UNLIKELY(!(
                at = put_value(self, how->children, from->children, first + i, at, name_end + 1))))
            return NULL;
    }
    return at;
}

static char *put_entries(encoding *self, const member_plan *how, const column *from, size_t row,
                         char *at) {
    const column *keys = from->children->children;
    for (size_t i = (size_t)column_offsets(from)[row];
         at && i < (size_t)column_offsets(from)[row + 1]; i++) {
        cell key = column_cells(keys)[i];
        size_t size = (size_t)key.size;
        if (key.size == CELL_NULL || memchr(keys->text + key.start, 0, size)) {
            self->failure = FAIL(self->err, STATUS_UNFIT,
                                 "a map's key is null or holds a NUL, which BSON cannot");
            return NULL;
        }
        if (!(at = buffer_room(self->to, at, size + SLACK_BYTES)))
            return NULL;
        char *name_end = mempcpy(at + 1, keys->text + key.start, size);
        *name_end = 0;
        at = put_value(self, &how->children->children[1], keys + 1, i, at, name_end + 1);
    }
    return at;
}

static char *put_container(encoding *self, const member_plan *how, const column *from, size_t row,
                           char *at) {
    buffer *to = self->to;
    size_t start = (size_t)(at - to->data);
    at = how->method == METHOD_STRUCT ? put_members(self, how, from, row, at + 4)
         : how->method == METHOD_LIST ? put_items(self, how, from, row, at + 4)
                                      : put_entries(self, how, from, row, at + 4);
    if (UNLIKELY(!at || !(at = buffer_room(to, at, 1))))
        return NULL;
    *at++ = 0;
    length_set(to, start, (size_t)(at - to->data) - start);
    return at;
}

status document_encode(const document_encoder *self, batch *rows, buffer *to, error *err) {
    buffer_reset(to);
    if (self->raw) {
        buffer_swap(to, &rows->children->values);
        return STATUS_OK;
    }
    TRY(print_columns(self->job, self->plan, rows, err));
    encoding state = {self, to, err, STATUS_OK};
    for (size_t row = 0; row < rows->length; row++) {
        char *end = buffer_reserve(to, SLACK_BYTES) ? to->data + to->size : NULL;
        size_t start = to->size;
        if (end && (end = put_container(&state, self->plan, rows, row, end)))
            to->size = (size_t)(end - to->data);
        if (LIKELY(end && to->size - start <= LIMIT_DOCUMENT_BYTES))
            continue;
        err->row = row + 1;
        if (!end)
            return state.failure ? state.failure : FAIL_MEMORY(err);
        error_hint(err, "Leave out the large columns with --columns.");
        return FAIL(err, STATUS_UNFIT, "its document has %zu bytes, but MongoDB allows 16 MiB",
                    to->size - start);
    }
    return STATUS_OK;
}
