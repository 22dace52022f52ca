/* Rows to JSON. The leaves are printed a column at a time; rows are then put together from their
 * cells, by a plan that has the type of each and the text that leads up to it. */
#include <math.h>

#include "core/json_text.h"
#include "core/print.h"

typedef enum style {
    STYLE_BARE,
    STYLE_QUOTED, /* never needs escapes */
    STYLE_TIMESTAMP,
    STYLE_STRING,
    STYLE_NON_FINITE, /* floats, some of which JSON cannot hold */
    STYLE_STRUCT,
    STYLE_LIST,
    STYLE_MAP,
} style;

typedef struct plan {
    style style;
    uint32_t lead_size;
    const char *lead; /* of a struct's member: `{"name":` or `,"name":` */
    const cell *cells;
    const char *text;
    const column *column;
    struct plan *children;
} plan;

typedef struct printer {
    buffer *to;
    const job *owner;
    plan *unused_plans;
    buffer leads;
} printer;

/* Enough for a value's quotes, or `null`, and the brackets and commas that may follow it. */
enum {
    SLACK_BYTES = 16
};

/* The first row that is NaN or infinite; the length if none is. */
static size_t find_non_finite(const column *self) {
    const float *singles = (const float *)self->values.data;
    const uint64_t *doubles = (const uint64_t *)self->values.data;
    bool single = self->field->type == TYPE_FLOAT32;
    uint64_t carries = 0;
    for (size_t row = 0; !single && row < self->length; row++)
        carries |= (doubles[row] & INT64_MAX) + ((uint64_t)1 << 52);
    for (size_t row = 0; (single || carries >> 63) && row < self->length; row++)
        if (!isfinite(single ? singles[row] : ((const double *)doubles)[row]) &&
            !column_is_null(self, row))
            return row;
    return self->length;
}

/* Where the strings lie side by side, one look at them all is quicker than one at each. */
static bool needs_no_escapes(const column *strings) {
    const buffer *bytes = &strings->values;
    for (size_t at = 0; strings->text == bytes->data && at < bytes->size; at += 32)
        if (json_specials(bytes->data + at) & low_bits(bytes->size - at))
            return false;
    return strings->text == bytes->data;
}

static status plan_leaf(printer *self, column *leaf, bool is_key, plan *out, error *err) {
    type_id type = leaf->field->type;
    TRY(column_print(leaf, self->owner, err));
    out->cells = column_cells(leaf);
    out->text = leaf->text;
    if (type == TYPE_TIMESTAMP)
        out->style = STYLE_TIMESTAMP;
    else if (type == TYPE_STRING || is_key)
        out->style = needs_no_escapes(leaf) ? STYLE_QUOTED : STYLE_STRING;
    else
        out->style = type == TYPE_BINARY || type_is_temporal(type) ? STYLE_QUOTED : STYLE_BARE;
    size_t row = type_is_float(type) && !is_key ? find_non_finite(leaf) : leaf->length;
    if (row == leaf->length)
        return STATUS_OK;
    out->style = STYLE_NON_FINITE;
    if (self->owner->non_finite != NON_FINITE_ERROR)
        return STATUS_OK;
    err->row = row + 1;
    error_hint(err, "Add --non-finite null to write null instead, or --non-finite string to write "
                    "it in quotes.");
    return FAIL(err, STATUS_UNFIT, "JSON cannot hold %.*s", out->cells[row].size,
                out->text + out->cells[row].start);
}

static void plan_lead(printer *self, const char *name, bool first, plan *out) {
    size_t start = self->leads.size;
    buffer_append_byte(&self->leads, first ? '{' : ',');
    json_append_string(&self->leads, name, strlen(name));
    buffer_append_byte(&self->leads, ':');
    out->lead = self->leads.data + start;
    out->lead_size = (uint32_t)(self->leads.size - start);
}

/* `role` is TYPE_MAP for a map's entries, and TYPE_STRING for its keys, which JSON wants as text.
 */
static status plan_column(printer *self, column *from, type_id role, plan *out, error *err) {
    type_id type = from->field->type;
    out->column = from;
    if (!type_is_nested(type) || role == TYPE_STRING)
        return plan_leaf(self, from, role == TYPE_STRING, out, err);
    out->style = type == TYPE_STRUCT ? STYLE_STRUCT : type == TYPE_LIST ? STYLE_LIST : STYLE_MAP;
    out->children = self->unused_plans;
    self->unused_plans += from->child_count;
    for (size_t i = 0; i < from->child_count; i++) {
        const char *name = from->field->children[i].name;
        type_id child_role = type == TYPE_MAP             ? TYPE_MAP
                             : role == TYPE_MAP && i == 0 ? TYPE_STRING
                                                          : TYPE_NULL;
        status result = plan_column(self, &from->children[i], child_role, &out->children[i], err);
        if (result == STATUS_UNFIT && type == TYPE_STRUCT)
            error_at_column(err, name);
        else if (result == STATUS_UNFIT)
            err->row = column_row_of_item(from, err->row - 1) + 1;
        TRY(result);
        if (type == TYPE_STRUCT)
            plan_lead(self, name, i == 0, &out->children[i]);
    }
    return STATUS_OK;
}

/* Counts the plans, and bounds the size of the leads, so that neither has to move. */
static void measure(const field *type, size_t *plan_count, size_t *lead_bytes) {
    ++*plan_count;
    for (size_t i = 0; i < type->child_count; i++) {
        *lead_bytes += 6 * strlen(type->children[i].name) + 16;
        measure(&type->children[i], plan_count, lead_bytes);
    }
}

/* Each of these returns the end of what it wrote, or NULL if there is no memory. */

static char *put_escaped(const printer *self, char *at, const char *text, size_t size) {
    buffer *to = self->to;
    to->size = (size_t)(at - to->data);
    json_append_padded(to, text, size, self->owner->simd);
    return to->failed ? NULL : buffer_room(to, to->data + to->size, SLACK_BYTES);
}

static ALWAYS_INLINE char *put_string(const printer *self, char *at, const char *text,
                                      size_t size) {
    *at = '"';
    for (size_t done = 0;; done += 32) {
        uint32_t specials = json_specials(text + done);
        memcpy(at + 1 + done, text + done, 32);
        bool last = size - done <= 32;
        if (UNLIKELY(last ? specials & (((uint64_t)1 << (size - done)) - 1) : specials))
            return put_escaped(self, at, text, size);
        if (last)
            break;
    }
    at[size + 1] = '"';
    return at + size + 2;
}

static ALWAYS_INLINE char *put_null(char *at) {
    return (char *)memcpy(at, "null", 5) + 4;
}

static char *put_nested(const printer *self, const plan *how, size_t row, char *at);

static ALWAYS_INLINE char *put_member(const printer *self, buffer *to, const plan *how,
                                      const char *lead, size_t lead_size, size_t row, char *at) {
    style kind = how->style;
    cell value = kind < STYLE_STRUCT ? how->cells[row] : (cell){0, 0};
    size_t size = (size_t)value.size;
    if (UNLIKELY(!(at = buffer_room(to, at, lead_size + SLACK_BYTES + size))))
        return NULL;
    at = copy_padded(at, lead, lead_size);
    if (UNLIKELY(value.size == CELL_NULL))
        return put_null(at);
    if (kind >= STYLE_STRUCT)
        return put_nested(self, how, row, at);
    const char *text = how->text + value.start;
    if (LIKELY(kind == STYLE_BARE))
        return copy_padded(at, text, size);
    if (kind == STYLE_STRING)
        return put_string(self, at, text, size);
    if (UNLIKELY(kind == STYLE_NON_FINITE)) {
        if (is_digit(text[size - 1]))
            return copy_padded(at, text, size);
        if (self->owner->non_finite == NON_FINITE_NULL)
            return put_null(at);
    }
    *at = '"';
    *copy_padded(at + 1, text, size) = '"';
    if (kind == STYLE_TIMESTAMP && LIKELY(is_digit(*text)))
        at[11] = 'T';
    return at + size + 2;
}

static char *put_item(const printer *self, const plan *how, char lead, size_t row, char *at) {
    const char padded[32] = {lead};
    return put_member(self, self->to, how, padded, lead != 0, row, at);
}

static char *put_nested(const printer *self, const plan *how, size_t row, char *at) {
    const column *from = how->column;
    buffer *to = self->to;
    if (column_is_null(from, row))
        return put_null(at);
    char *opened = NULL;
    if (how->style == STYLE_STRUCT) {
        const plan *member = how->children;
        for (const plan *end = member + from->child_count; member < end; member++)
            if (!(at = opened =
                      put_member(self, to, member, member->lead, member->lead_size, row, at)))
                return NULL;
    } else {
        size_t end = (size_t)column_offsets(from)[row + 1];
        for (size_t item = (size_t)column_offsets(from)[row]; item < end; item++) {
            if (how->style == STYLE_LIST) {
                at = put_item(self, how->children, opened ? ',' : '[', item, at);
            } else if ((at = put_item(self, &how->children->children[0], opened ? ',' : '{', item,
                                      at))) {
                at = put_item(self, &how->children->children[1], ':', item, at);
            }
            if (!(opened = at))
                return NULL;
        }
    }
    if (!opened)
        *at++ = how->style == STYLE_LIST ? '[' : '{';
    *at++ = how->style == STYLE_LIST ? ']' : '}';
    return buffer_room(to, at, SLACK_BYTES);
}

static bool put_rows(const printer *self, const plan *root, const char *after, cell *cells) {
    buffer *to = self->to;
    char ending[8] = {0};
    size_t ending_size = strlen(after);
    memcpy(ending, after, ending_size);
    if (!buffer_reserve(to, SLACK_BYTES))
        return false;
    char *at = to->data + to->size;
    for (size_t row = 0; row < root->column->length; row++) {
        size_t start = (size_t)(at - to->data);
        bool left_out = cells && column_is_null(root->column, row);
        if (!left_out && !(at = put_nested(self, root, row, at)))
            return false;
        if (cells)
            cells[row] = (cell){(uint32_t)start,
                                left_out ? CELL_NULL : (int32_t)((size_t)(at - to->data) - start)};
        memcpy(at, ending, sizeof ending);
        if (!(at = buffer_room(to, at + ending_size, SLACK_BYTES)))
            return false;
    }
    to->size = (size_t)(at - to->data);
    return true;
}

status json_print_rows(column *self, const job *owner, const char *after, buffer *to, cell *cells,
                       error *err) {
    size_t plan_count = 0;
    size_t lead_bytes = 0;
    measure(self->field, &plan_count, &lead_bytes);
    plan *plans = memory_new(plan_count, sizeof *plans);
    printer state = {.to = to, .owner = owner};
    status result =
        plans && buffer_reserve(&state.leads, lead_bytes) ? STATUS_OK : FAIL_MEMORY(err);
    if (!result) {
        state.unused_plans = plans + 1;
        result = plan_column(&state, self, TYPE_NULL, plans, err);
    }
    if (!result && !put_rows(&state, plans, after, cells))
        result = FAIL_MEMORY(err);
    buffer_release(&state.leads);
    memory_free(plans);
    return result;
}
