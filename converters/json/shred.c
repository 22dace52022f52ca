/* The fast parser. Records mostly repeat their keys in one order, so each key is compared with the
 * one expected. Values become cells, which are then checked a column at a time. The NUL after the
 * piece is valid nowhere in JSON, so the loops need not watch for the end. */
#include "converters/json/records.h"

typedef enum slot_kind {
    SLOT_SCALAR,
    SLOT_STRING,
    SLOT_STRUCT,
    SLOT_LIST,
    SLOT_JSON,
    SLOT_PINNED
} slot_kind;

/* A column being filled. Structs and lists have cells too, for their nulls and first items. */
typedef struct slot {
    bytes16 key_start; /* of `"name":` */
    uint32_t key_mask; /* the bytes of `key_start` that count */
    uint32_t key_size;
    slot_kind kind;
    uint32_t count;
    uint32_t capacity;
    cell *cells;
    struct slot *children;
    size_t child_count;
    size_t key_offset; /* in the shredder's keys */
    column *column;
    profile *profile;
} slot;

typedef struct shredding {
    const json_shredder *shredder;
    buffer *text; /* has room for all that is unescaped, so it does not move */
    const char *base;
    const char *end;
    bool by_line;
    uint32_t row;
    slot *root;
    bool no_memory;
    const options *given;
} shredding;

static size_t count_slots(const field *type) {
    size_t count = 1;
    for (size_t i = 0; i < type->child_count; i++)
        count += count_slots(&type->children[i]);
    return count;
}

static slot_kind kind_of(const field *type, const profile *known) {
    if (type->type == TYPE_JSON)
        return SLOT_JSON;
    if (known->evidence.seen & SEEN_PINNED)
        return SLOT_PINNED;
    if (type_is_nested(type->type))
        return type->type == TYPE_STRUCT ? SLOT_STRUCT : SLOT_LIST;
    return type->type == TYPE_STRING ? SLOT_STRING : SLOT_SCALAR;
}

static void plan_slot(json_shredder *self, slot *out, column *target, profile *known,
                      slot **unused) {
    const field *type = target->field;
    *out = (slot){.kind = kind_of(type, known),
                  .children = *unused,
                  .child_count = type->child_count,
                  .key_offset = self->keys.size,
                  .column = target,
                  .profile = known};
    *unused += type->child_count;
    if (type->name)
        json_append_string(&self->keys, type->name, strlen(type->name));
    buffer_append_byte(&self->keys, ':');
    if (self->keys.failed)
        return;
    out->key_size = (uint32_t)(self->keys.size - out->key_offset);
    out->key_start = bytes16_load(self->keys.data + out->key_offset);
    out->key_mask = (uint32_t)low_bits(SMALLER(out->key_size, 16));
    for (size_t i = 0; i < type->child_count; i++)
        plan_slot(self, &out->children[i], &target->children[i],
                  type->type == TYPE_LIST ? known->item : known->members[i], unused);
}

static status plan_slots(json_shredder *self, const guess *made, text_lane *lane, error *err) {
    column *root = profile_has_columns(&made->basis) ? &lane->rows : lane->rows.children;
    self->slots = memory_new(count_slots(root->field), sizeof(slot));
    if (!self->slots)
        return FAIL_MEMORY(err);
    slot *unused = self->slots + 1;
    plan_slot(self, self->slots, root, &lane->seen, &unused);
    return buffer_status(&self->keys, err);
}

static void empty_slot(slot *self) {
    self->count = 0;
    self->capacity = (uint32_t)(self->column->cells.capacity / sizeof(cell));
    self->cells = column_cells(self->column);
    for (size_t i = 0; i < self->child_count; i++)
        empty_slot(&self->children[i]);
}

/* Fills the rows before `row` with nulls, and makes room for that one. False if it has a value. */
static bool reach_row(shredding *self, slot *target, uint32_t row) {
    if (target->count > row)
        return false;
    if (row >= target->capacity) {
        buffer *cells = &target->column->cells;
        if (!buffer_resize(cells, ((size_t)row + 1) * sizeof(cell))) {
            self->no_memory = true;
            return false;
        }
        target->capacity = (uint32_t)(cells->capacity / sizeof(cell));
        target->cells = (cell *)cells->data;
    }
    while (target->count < row)
        target->cells[target->count++] = (cell){0, CELL_NULL};
    return true;
}

static const char *skip_more_space(const shredding *self, const char *at) {
    while (json_is_space(*at) && !(self->by_line && *at == '\n'))
        at++;
    return at;
}

static ALWAYS_INLINE const char *skip_space(const shredding *self, const char *at) {
    if (LIKELY((unsigned char)*at > ' '))
        return at;
    return *at == ' ' && (unsigned char)at[1] > ' ' ? at + 1 : skip_more_space(self, at);
}

static ALWAYS_INLINE uint32_t scalar_stops(const char *at) {
    bytes16 block = bytes16_load(at);
    return bytes16_mask((bytes16)((block <= '"') | (block == ',') | ((block | 0x20) == '}')));
}

/* Takes whatever stands up to the next mark. Typing checks that it is a number or a boolean. */
static ALWAYS_INLINE const char *shred_scalar(const shredding *self, const char *at, cell *out) {
    const char *next = at;
    uint32_t stops;
    while (!(stops = scalar_stops(next)))
        next += 16;
    next += __builtin_ctz(stops);
    int32_t size = (int32_t)(next - at);
    *out = (cell){(uint32_t)(at - self->base),
                  ((size == 4) & (load_32(at) == load_32("null"))) ? CELL_NULL : size};
    return size && (*at | 0x20) != '{' ? next : NULL;
}

static const char *shred_escaped(const shredding *self, const char *at, cell *out) {
    char *start = self->text->data + self->text->size;
    char *end = start;
    at = json_read_string(at, self->end, &end, &(json_fault){0});
    *out = (cell){(uint32_t)self->text->size, (int32_t)(end - start)};
    self->text->size += (size_t)out->size;
    return at;
}

/* `at` is after the opening quote. */
static ALWAYS_INLINE const char *shred_string(const shredding *self, const char *at, cell *out) {
    const char *next = at;
    uint32_t specials;
    while (!(specials = json_specials(next)))
        next += 32;
    next += __builtin_ctz(specials);
    if (UNLIKELY(*next != '"'))
        return shred_escaped(self, at, out);
    *out = (cell){(uint32_t)(at - self->base), (int32_t)(next - at)};
    return next + 1;
}

static const char *shred_any(const shredding *self, const char *at, cell *out) {
    size_t start = self->text->size;
    const char *next = json_copy_value(at, self->end, self->text, &(json_fault){0});
    *out = (cell){(uint32_t)start, (int32_t)(self->text->size - start)};
    return next && self->by_line && memchr(at, '\n', (size_t)(next - at)) ? NULL : next;
}

static const char *shred_object(shredding *self, slot *target, uint32_t row, const char *at);
static const char *shred_array(shredding *self, slot *items, const char *at);

/* Each of these returns what follows the value, or NULL to give up. */
static ALWAYS_INLINE const char *shred_value(shredding *self, slot *target, uint32_t row,
                                             const char *at) {
    if (UNLIKELY(target->count != row || row >= target->capacity) && !reach_row(self, target, row))
        return NULL;
    cell *out = &target->cells[row];
    slot_kind kind = target->kind;
    target->count = row + 1;
    if (kind == SLOT_SCALAR)
        return shred_scalar(self, at, out);
    if (*at == '"' && (kind == SLOT_STRING || kind == SLOT_PINNED))
        return shred_string(self, at + 1, out);
    if (load_32(at) == load_32("null")) {
        *out = (cell){0, CELL_NULL};
        return at + 4;
    }
    /* Objects are json only while none has had a member, so anything but {} is news. */
    if (kind == SLOT_JSON && target->profile->evidence.seen == SEEN_OBJECT &&
        (*at != '{' || *skip_space(self, at + 1) != '}'))
        return NULL;
    if (kind >= SLOT_JSON)
        return shred_any(self, at, out);
    *out = (cell){kind == SLOT_LIST ? target->children->count : 0, 0};
    if (kind == SLOT_STRUCT && *at == '{')
        return shred_object(self, target, row, at + 1);
    return kind == SLOT_LIST && *at == '[' ? shred_array(self, target->children, at + 1) : NULL;
}

static ALWAYS_INLINE bool is_key_of(const shredding *self, const slot *member, const char *at) {
    uint32_t same = bytes16_mask((bytes16)(bytes16_load(at) == member->key_start));
    if (UNLIKELY(~same & member->key_mask))
        return false;
    return LIKELY(member->key_size <= 16) ||
           (self->end - at >= member->key_size &&
            !memcmp(at, self->shredder->keys.data + member->key_offset, member->key_size));
}

/* For a key that is not the expected one, or is spelt another way. Steps over it and its colon. */
static slot *find_member(shredding *self, const slot *parent, const char **at) {
    size_t used = self->text->size;
    cell key;
    const char *next = **at == '"' ? shred_string(self, *at + 1, &key) : NULL;
    self->text->size = used;
    if (!next || *(next = skip_space(self, next)) != ':')
        return NULL;
    *at = next + 1;
    size_t found =
        name_index_find(&parent->profile->index, self->base + key.start, (size_t)key.size);
    return found < parent->child_count ? &parent->children[found] : NULL;
}

static const char *shred_object(shredding *self, slot *target, uint32_t row, const char *at) {
    const slot *stop = target->children + target->child_count;
    at = skip_space(self, at);
    if (*at == '}')
        return at + 1;
    for (slot *member = target->children;; member++) {
        if (LIKELY(member < stop && is_key_of(self, member, at))) {
            at += member->key_size;
        } else {
            const char *key = at;
            if (!(member = find_member(self, target, &key)))
                return NULL;
            at = key;
        }
        if (UNLIKELY(!(at = shred_value(self, member, row, skip_space(self, at)))))
            return NULL;
        if (UNLIKELY(*at != ',') && *(at = skip_space(self, at)) != ',')
            return *at == '}' ? at + 1 : NULL;
        at = skip_space(self, at + 1);
    }
}

static const char *shred_array(shredding *self, slot *items, const char *at) {
    at = skip_space(self, at);
    if (*at == ']')
        return at + 1;
    for (;; at = skip_space(self, at + 1)) {
        if (!(at = shred_value(self, items, items->count, at)))
            return NULL;
        at = skip_space(self, at);
        if (*at != ',')
            return *at == ']' ? at + 1 : NULL;
    }
}

static const char *shred_record(void *context, const char *at, json_fault *fault) {
    shredding *self = context;
    (void)fault;
    return shred_value(self, self->root, self->row++, at);
}

static status finish_offsets(const slot *list, error *err) {
    column *target = list->column;
    if (!buffer_resize(&target->offsets, (target->length + 1) * sizeof(int32_t)))
        return FAIL_MEMORY(err);
    int32_t *offsets = column_offsets(target);
    offsets[target->length] = (int32_t)list->children->count;
    for (size_t row = target->length; row-- > 0;)
        offsets[row] =
            list->cells[row].size == CELL_NULL ? offsets[row + 1] : (int32_t)list->cells[row].start;
    return STATUS_OK;
}

static status type_leaf(const shredding *self, const slot *leaf, typing *types, error *err) {
    typed_column about = {&leaf->profile->evidence,
                          spelling_rules_for(self->given, leaf->column->field->name, NULL)};
    return typing_convert(types, leaf->column, &about, err);
}

/* Brings the column to its full length, and types it. */
static status finish_slot(shredding *self, slot *each, uint32_t length, typing *types, error *err) {
    column *target = each->column;
    if (!reach_row(self, each, length))
        return FAIL_MEMORY(err);
    target->length = length;
    target->cells.size = length * sizeof(cell);
    if (!type_is_nested(target->field->type))
        return type_leaf(self, each, types, err);
    TRY(column_validity_from_cells(target, err));
    if (each->kind == SLOT_LIST)
        TRY(finish_offsets(each, err));
    for (slot *child = each->children; child < each->children + each->child_count; child++) {
        size_t first_fault = faults_count(types->faults);
        status result =
            finish_slot(self, child, each->kind == SLOT_LIST ? child->count : length, types, err);
        for (size_t i = first_fault; each->kind == SLOT_LIST && i < faults_count(types->faults);
             i++)
            faults_at(types->faults, i)->row =
                column_row_of_item(target, faults_at(types->faults, i)->row);
        if (result == STATUS_UNFIT && each->kind == SLOT_LIST)
            err->row = column_row_of_item(target, err->row - 1) + 1;
        else if (result == STATUS_UNFIT)
            error_at_column(err, child->column->field->name);
        TRY(result);
    }
    return STATUS_OK;
}

status json_shred(json_shredder *self, const text_reader *reader, text_lane *lane, json_form form,
                  bool *taken, error *err) {
    passage *from = &lane->passage;
    if (!self->slots)
        TRY(plan_slots(self, reader->guess, lane, err));
    if (!buffer_reserve(&from->text, from->size + 2 * BUFFER_PADDING))
        return FAIL_MEMORY(err);
    from->text.size += BUFFER_PADDING;
    empty_slot(self->slots);
    shredding state = {
        self, &from->text, from->text.data, passage_start(from) + from->size, form == FORM_LINES,
        0,    self->slots, false,           &reader->context->source->options};
    *taken =
        json_walk_records(from, form, shred_record, &state, &lane->row_count, &(json_fault){0});
    if (!*taken)
        return state.no_memory ? FAIL_MEMORY(err) : STATUS_OK;
    TRY(finish_slot(&state, self->slots, state.row, &lane->typing, err));
    *taken = !lane->typing.unreadable;
    /* A null record is a row of nulls. */
    lane->rows.null_count = 0;
    if (self->slots->column == &lane->rows && memchr(passage_start(from), '{', from->size))
        lane->seen.evidence.seen |= SEEN_OBJECT;
    return STATUS_OK;
}

void json_shredder_release(json_shredder *self) {
    memory_free(self->slots);
    buffer_release(&self->keys);
}
