#include "converters/hdf5/table.h"

#include <cjson/cJSON.h>

#include "converters/hdf5/attribute.h"
#include "converters/hdf5/catalog.h"
#include "converters/hdf5/pandas.h"
#include "core/moment.h"
#include "core/utf8.h"
#include "graph/stage.h"

/* Makes room for one more, by doubling. */
static status grow(void *items, size_t count, size_t size, error *err) {
    void *moved =
        count & (count - 1) ? *(void **)items : memory_resize(*(void **)items, 2 * count + 1, size);
    if (!moved)
        return FAIL_MEMORY(err);
    *(void **)items = moved;
    return STATUS_OK;
}

static status add_column(table *self, const char *name, const field *type, binding where,
                         error *err) {
    size_t count = self->schema.child_count;
    if (count == LIMIT_COLUMNS)
        return FAIL(err, STATUS_LIMIT, "it has more than %d columns", LIMIT_COLUMNS);
    TRY(grow(&self->bindings, count, sizeof where, err));
    self->bindings[count] = where;
    return field_add_copy(&self->schema, name, type, err);
}

status table_add_held(table *self, labels *held, error *err) {
    status result = add_column(self, "", &held->type, (binding){NO_MEMBER, .mask = NO_MEMBER}, err);
    if (result)
        labels_free(held);
    else
        self->bindings[self->schema.child_count - 1].held = held;
    return result;
}

/* PyTables fills text to its last byte, whatever the type says, and keeps NULs within it. */
static void pad_with_nuls(slot *self) {
    if (self->padding == H5T_STR_NULLTERM)
        self->padding = H5T_STR_NULLPAD;
    for (size_t i = 0; i < self->child_count; i++)
        pad_with_nuls(&self->children[i]);
}

/* Takes over the slot. If it `spreads`, an array is a column for each of its values. */
static status add_member(table *self, const char *name, slot *whole, const field *type,
                         bool spreads, error *err) {
    TRY(grow(&self->members, self->member_count, sizeof(member), err));
    spreads &= whole->kind == SLOT_ARRAY;
    slot *taken = spreads ? whole->children : whole;
    member *added = &self->members[self->member_count++];
    *added = (member){
        memory_copy_text(name),  self->part_count - 1, *taken, spreads ? whole->count : 1, spreads,
        self->schema.child_count};
    added->slot.offset_bytes = whole->offset_bytes;
    *taken = (slot){0};
    if (!added->name)
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < added->count; i++)
        TRY(add_column(self, spreads ? "" : name, spreads ? type->children : type,
                       (binding){self->member_count - 1, i, NO_MEMBER}, err));
    return STATUS_OK;
}

static status add_members(table *self, const dataset *part, bool splits, error *err) {
    RELEASED_BY(slot_release) slot whole = {0};
    RELEASED_BY(field_release) field type = {0};
    TRY(slot_describe(self->file, part->type, &whole, &type, err));
    if (attribute_exists(part->id, "CLASS"))
        pad_with_nuls(&whole);
    if (whole.kind == SLOT_LONG_BYTES &&
        attribute_is(self->file, part->id, "PSEUDOATOM", "vlstring"))
        type.type = TYPE_STRING;
    for (int axis = part->rank - 1; axis > 0; axis--)
        TRY(slot_repeat(&whole, &type, part->shape[axis], err));
    if (!splits || whole.kind != SLOT_RECORD)
        return add_member(self, part->name, &whole, &type,
                          part->rank > 1 && self->layout != LAYOUT_COLUMNS, err);
    for (size_t i = 0; i < whole.child_count; i++)
        TRY(add_member(self, type.children[i].name, &whole.children[i], &type.children[i],
                       self->layout == LAYOUT_PANDAS, err));
    return STATUS_OK;
}

status table_add_dataset(table *self, hid_t group, const char *name, bool splits, size_t sharers,
                         error *err) {
    TRY(grow(&self->parts, self->part_count, sizeof(dataset), err));
    dataset *part = &self->parts[self->part_count++];
    TRY(dataset_open(part, self->file, group, name, sharers, err));
    attributes_check(self->file, part->id);
    if (self->part_count > 1 && part->row_count != self->row_count)
        return FAIL(err, STATUS_DATA, "its datasets differ in length: '%s' has %llu rows, not %llu",
                    excerpt_of(name, strlen(name)).text, (unsigned long long)part->row_count,
                    (unsigned long long)self->row_count);
    self->row_count = part->row_count;
    return add_members(self, part, splits, err);
}

status table_rename(table *self, size_t index, const char *name, size_t size, error *err) {
    char *copy = memory_copy(size ? name : "", size);
    if (!copy)
        return FAIL_MEMORY(err);
    memory_free(self->schema.children[index].name);
    self->schema.children[index].name = copy;
    return STATUS_OK;
}

static const char *text_in(const cJSON *note, const char *key) {
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(note, key));
    return text ? text : "";
}

static status apply_type(slot *stored, field *type, const char *text, error *err) {
    RELEASED_BY(field_release) field told = {0};
    if (type_parse(text, &told, &(error){0}) || !slot_stands_for(stored, &told))
        return STATUS_OK;
    if (type_is_temporal(told.type) && type_is_temporal(type->type) &&
        nanoseconds_in(&told) > nanoseconds_in(type))
        stored->scale = nanoseconds_in(&told) / nanoseconds_in(type);
    return field_set_type(type, &told, err);
}

static status apply_note(table *self, const cJSON *note, const name_index *members, error *err) {
    const char *name = text_in(note, "field");
    size_t found = *name ? name_index_find(members, name, strlen(name)) : 0;
    double position = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(note, "position"));
    position = position > 0 ? position : 0;
    if (found >= self->member_count || position >= (double)self->members[found].count)
        return STATUS_OK;
    slot *stored = &self->members[found].slot;
    size_t index = self->members[found].first_column + (size_t)position;
    if (*(name = text_in(note, "name")))
        TRY(table_rename(self, index, name, strlen(name), err));
    name = text_in(note, "mask");
    found = name_index_find(members, name, strlen(name));
    if (found != NAME_ABSENT && self->members[found].slot.kind == SLOT_BOOL &&
        !self->members[found].is_block)
        self->bindings[index].mask = found;
    if (stored->kind == SLOT_FLOAT && !strcmp(text_in(note, "null"), "NaN"))
        stored->nulls = NULLS_NAN;
    if (stored->kind == SLOT_INTEGER && stored->size_bytes == 8 &&
        !strcmp(text_in(note, "null"), "NaT"))
        stored->nulls = NULLS_NAT;
    return apply_type(stored, &self->schema.children[index], text_in(note, "type"), err);
}

status table_apply_notes(table *self, hid_t object, error *err) {
    SCOPED_ATTRIBUTE text = {0};
    RELEASED_BY(name_index_release) name_index members = {0};
    TRY(attribute_read(&text, self->file, object, COLUMNS_ATTRIBUTE, "", err));
    if (!*text.text)
        return STATUS_OK;
    for (size_t i = 0; i < self->member_count; i++)
        if (!name_index_add(&members, self->members[i].name, strlen(self->members[i].name), i))
            return FAIL_MEMORY(err);
    cJSON *notes = cJSON_Parse(text.text);
    status result = cJSON_IsArray(notes)
                        ? STATUS_OK
                        : FAIL(err, STATUS_DATA, "its attribute " COLUMNS_ATTRIBUTE " is damaged");
    for (const cJSON *note = result ? NULL : notes->child; note && !result; note = note->next)
        result = apply_note(self, note, &members, err);
    cJSON_Delete(notes);
    return result;
}

static void release_columns(table *self) {
    for (size_t i = 0; i < self->schema.child_count; i++)
        labels_free(self->bindings[i].held);
    memory_free(self->bindings);
    field_release(&self->schema);
}

status table_arrange(table *self, const buffer *indexes, error *err) {
    table arranged = {.schema.type = TYPE_STRUCT};
    status result = buffer_status(indexes, err);
    for (size_t at = 0; !result && at < indexes->size; at += sizeof(size_t)) {
        size_t index = load_64(indexes->data + at);
        const field *type = &self->schema.children[index];
        size_t count = arranged.schema.child_count;
        result = add_column(&arranged, type->name, type, self->bindings[index], err);
        if (arranged.schema.child_count > count)
            self->bindings[index].held = NULL;
    }
    release_columns(self);
    self->schema = arranged.schema;
    self->bindings = arranged.bindings;
    return result;
}

static status drop_masks(table *self, error *err) {
    SCOPED_BUFFER is_mask = {0};
    SCOPED_BUFFER kept = {0};
    buffer_append_repeated(&is_mask, 0, self->member_count);
    TRY(buffer_status(&is_mask, err));
    for (size_t i = 0; i < self->schema.child_count; i++)
        if (self->bindings[i].mask != NO_MEMBER)
            is_mask.data[self->bindings[i].mask] = true;
    for (size_t i = 0; i < self->schema.child_count; i++)
        if (!is_mask.data[self->bindings[i].member])
            buffer_append(&kept, &i, sizeof i);
    return table_arrange(self, &kept, err);
}

static status open_dataset(table *self, const char *name, error *err) {
    TRY(table_add_dataset(self, self->group, name, true, 1, err));
    bool compound = self->parts->rank <= 1 && H5Tget_class(self->parts->type) == H5T_COMPOUND;
    self->layout = compound ? LAYOUT_TABLE : LAYOUT_ARRAY;
    TRY(table_apply_notes(self, self->parts->id, err));
    return drop_masks(self, err);
}

static status open_group(table *self, error *err) {
    SCOPED_BUFFER names = {0};
    size_t count;
    self->layout = LAYOUT_COLUMNS;
    TRY(catalog_list_columns(self->file, self->group, &names, &count, err));
    for (size_t at = 0; at < names.size; at += strlen(names.data + at) + 1)
        TRY(table_add_dataset(self, self->group, names.data + at, false, count, err));
    TRY(table_apply_notes(self, self->group, err));
    return drop_masks(self, err);
}

static status settle_columns(table *self, error *err) {
    size_t renamed = 0;
    for (size_t i = 0; i < self->schema.child_count; i++) {
        field *each = &self->schema.children[i];
        if (utf8_valid_size(each->name, strlen(each->name), self->file->job->simd) <
            strlen(each->name))
            utf8_make_printable(each->name);
    }
    TRY(field_make_names_unique(&self->schema, &renamed, err));
    if (renamed)
        job_note(self->file->job, "%zu repeated column name%s got a number", renamed,
                 plural(renamed));
    for (size_t i = 0; self->pins && i < self->schema.child_count; i++) {
        field *each = &self->schema.children[i];
        const field *pin = self->bindings[i].held ? NULL : pin_find(self->pins, "", each->name);
        bool bytes = pin && pin->type == TYPE_BINARY && each->type == TYPE_STRING &&
                     !table_slot(self, i)->labels;
        self->bindings[i].raw =
            bytes || (pin && type_is_float(pin->type) && type_is_float(each->type));
        each->type = bytes ? TYPE_BINARY : each->type;
    }
    return STATUS_OK;
}

status table_open(table *self, hid_t parent, const char *name, error *err) {
    SCOPED_ID object = H5Oopen(parent, name, self->file->access);
    TRY_HDF5(self->file, object);
    attributes_check(self->file, object);
    self->schema.type = TYPE_STRUCT;
    bool is_dataset = H5Iget_type(object) == H5I_DATASET;
    H5Iinc_ref(self->group = is_dataset ? parent : object);
    if (!is_dataset && pandas_owns(object)) {
        TRY(pandas_open(self, err));
    } else if (is_dataset) {
        /* A dataset's cache is set by whoever opens it first. */
        id_release(&object);
        TRY(open_dataset(self, name, err));
    } else {
        TRY(open_group(self, err));
    }
    return settle_columns(self, err);
}

void table_close(table *self) {
    for (size_t i = 0; i < self->part_count; i++)
        dataset_close(&self->parts[i]);
    for (size_t i = 0; i < self->member_count; i++) {
        memory_free(self->members[i].name);
        slot_release(&self->members[i].slot);
    }
    release_columns(self);
    id_release(&self->group);
    memory_free(self->parts);
    memory_free(self->members);
    memory_free(self->null_text);
    memory_free(self->stated_encoding);
    *self = (table){.file = self->file};
}
