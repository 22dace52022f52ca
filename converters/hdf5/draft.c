#include "converters/hdf5/draft.h"

#include <stdio.h>

#include "converters/hdf5/pandas.h"
#include "core/json_text.h"

#define CHUNK_BYTES (64 * KIB)
#define PACKED_CHUNK_BYTES (256 * KIB)
#define ALL_CHUNKS_BYTES (4 * MIB)
/* A dataset's type is one message in its header. */
#define LIMIT_TYPE_BYTES 65000
/* pandas appends only to blocks like its own, in which text and zoned times stand alone. Past this
 * many columns they share blocks, so that the type stays within its limit. */
#define MOST_LONE_COLUMNS 256

static status draft_start(draft *self, error *err) {
    size_t count = self->schema->child_count;
    size_t most_members = 2 * count + 1 + (self->old ? self->old->member_count : 0);
    if (!(self->members = memory_new(most_members, sizeof *self->members)) ||
        !(self->bindings = memory_new(count, sizeof *self->bindings)))
        return FAIL_MEMORY(err);
    needs all = {0};
    for (size_t i = 0; i < count; i++)
        needs_merge(&all, &self->needs[i]);
    self->null_text = needs_null_text(&all, self->old ? self->old : &(table){0});
    return self->null_text ? STATUS_OK
                           : FAIL(err, STATUS_UNFIT,
                                  "every text that could stand for null is among the values");
}

static void draft_release(draft **self) {
    for (size_t i = 0; i < (*self)->member_count; i++) {
        memory_free((*self)->members[i].name);
        id_release(&(*self)->members[i].storage.type);
    }
    memory_free((*self)->members);
    memory_free((*self)->bindings);
    name_index_release(&(*self)->names);
}

/* Takes over the storage. The name gets underscores until it is free, and fit for a link. */
static status add_member(draft *self, const char *name, const char *ending, storage stored,
                         error *err) {
    SCOPED_BUFFER text = {0};
    draft_member *added = &self->members[self->member_count++];
    *added = (draft_member){.storage = stored, .count = 1};
    buffer_format(&text, "%s%s", name, ending);
    for (size_t i = 0; self->layout == LAYOUT_COLUMNS && i < text.size; i++)
        if (text.data[i] == '/' || (text.size == 1 && *text.data == '.'))
            text.data[i] = '_';
    while (!text.failed &&
           (!text.size || name_index_find(&self->names, text.data, text.size) != NAME_ABSENT))
        buffer_append_byte(&text, '_');
    TRY(buffer_status(&text, err));
    added->name = memory_copy(text.data, text.size);
    return added->name &&
                   name_index_add(&self->names, added->name, text.size, self->member_count - 1)
               ? STATUS_OK
               : FAIL_MEMORY(err);
}

static status add_masks(draft *self, error *err) {
    for (size_t i = 0; i < self->schema->child_count; i++) {
        const draft_member *values = &self->members[self->bindings[i].member];
        if (!values->storage.masked || self->bindings[i].mask != NO_MEMBER)
            continue;
        self->bindings[i].mask = self->member_count;
        TRY(add_member(self, values->name, ".null", (storage){storage_flag_type()}, err));
    }
    return STATUS_OK;
}

static status choose(const draft *self, const field *type, needs wanted, storage *out, error *err) {
    if (self->layout == LAYOUT_PANDAS && wanted.nulls)
        wanted.widest_bytes = LARGER(wanted.widest_bytes, strlen(self->null_text));
    TRY(storage_choose(self->layout, type, &wanted, out, err));
    if (self->layout == LAYOUT_PANDAS && type->type > TYPE_NULL && type->type < TYPE_FLOAT32 &&
        wanted.nulls)
        job_note(self->file->job,
                 "pandas' tables have no nulls among integers or booleans, so pandas sees %s",
                 out->nulls == NULLS_NAN ? "such columns as float64"
                                         : "such a column as text if it passes 2^53");
    if (type_is_temporal(type->type) && wanted.past_nanoseconds)
        job_note(self->file->job,
                 "the column '%s' has times that nanoseconds cannot count, which pandas reads "
                 "rightly only from version 3 on",
                 excerpt_of(type->name, strlen(type->name)).text);
    return STATUS_OK;
}

static status plan_columns(draft *self, error *err) {
    for (size_t i = 0; i < self->schema->child_count; i++) {
        storage stored;
        TRY(choose(self, &self->schema->children[i], self->needs[i], &stored, err));
        self->bindings[i] = (binding){i, 0, NO_MEMBER};
        TRY(add_member(self, self->schema->children[i].name, "", stored, err));
    }
    return STATUS_OK;
}

static status plan_array(draft *self, error *err) {
    const field *type = self->schema->children;
    static const field any_number = {.type = TYPE_FLOAT64};
    needs all = {0};
    for (size_t i = 0; i < self->schema->child_count; i++) {
        const field *each = &self->schema->children[i];
        needs_merge(&all, &self->needs[i]);
        self->bindings[i] = (binding){0, i, NO_MEMBER};
        if (field_same_type(type, each))
            continue;
        if (type->type > TYPE_FLOAT64 || each->type > TYPE_FLOAT64) {
            error_at_column(err, each->name);
            error_hint(err, "Use --layout table or --layout columns.");
            return FAIL(err, STATUS_UNFIT, "an array cannot hold both %s and %s",
                        type_excerpt(type).text, type_excerpt(each).text);
        }
        type = &any_number;
    }
    storage stored;
    TRY(choose(self, type, all, &stored, err));
    TRY(add_member(self, "values", "", stored, err));
    self->members->count = self->schema->child_count;
    return STATUS_OK;
}

static status plan_blocks(draft *self, error *err) {
    TRY(add_member(self, PANDAS_INDEX, "", (storage){H5Tcopy(H5T_STD_I64LE)}, err));
    for (size_t i = 0; i < self->schema->child_count; i++) {
        const field *type = &self->schema->children[i];
        storage stored;
        TRY(choose(self, type, self->needs[i], &stored, err));
        bool alone = (stored.nulls == NULLS_TEXT || type->zone) &&
                     self->schema->child_count <= MOST_LONE_COLUMNS;
        size_t at = alone ? self->member_count : 1;
        while (at < self->member_count &&
               (strcmp(self->members[at].storage.dtype, stored.dtype) != 0 ||
                (stored.nulls != NULLS_TEXT && !field_same_type(self->members[at].type, type))))
            at++;
        if (at < self->member_count) {
            id_release(&stored.type);
            self->members[at].count++;
        } else {
            char name[40];
            snprintf(name, sizeof name, "values_block_%zu", at - 1);
            TRY(add_member(self, name, "", stored, err));
            self->members[at].is_block = true;
            self->members[at].type = type;
        }
        self->bindings[i] = (binding){at, self->members[at].count - 1, NO_MEMBER};
    }
    return STATUS_OK;
}

static status write_notes(const draft *self, hid_t object, error *err) {
    SCOPED_BUFFER text = {0};
    SCOPED_BUFFER type = {0};
    for (size_t i = 0; i < self->schema->child_count; i++) {
        const binding *where = &self->bindings[i];
        const draft_member *stored = &self->members[where->member];
        const char *name = self->schema->children[i].name;
        type.size = 0;
        type_format(&self->schema->children[i], &type);
        const char *const pairs[][2] = {
            {"name", self->layout == LAYOUT_PANDAS ||
                             (self->layout != LAYOUT_ARRAY && !strcmp(name, stored->name))
                         ? NULL
                         : name},
            {"field", self->layout == LAYOUT_ARRAY ? NULL : stored->name},
            {"mask", where->mask == NO_MEMBER ? NULL : self->members[where->mask].name},
            {"null", stored->storage.nulls == NULLS_NAN   ? "NaN"
                     : stored->storage.nulls == NULLS_NAT ? "NaT"
                                                          : NULL},
            {"type", buffer_text(&type)},
        };
        buffer_format(&text, "%c{\"position\":%zu", i ? ',' : '[', where->position);
        for (size_t k = 0; k < COUNT_OF(pairs); k++)
            if (pairs[k][1]) {
                buffer_format(&text, ",\"%s\":", pairs[k][0]);
                json_append_string(&text, pairs[k][1], strlen(pairs[k][1]));
            }
        buffer_append_byte(&text, '}');
    }
    buffer_append_byte(&text, ']');
    TRY(buffer_status(&type, err));
    TRY(buffer_status(&text, err));
    return attribute_write_text(self->file, object, COLUMNS_ATTRIBUTE, "", buffer_text(&text), err);
}

/* A dataset that it takes the place of gives it its attributes, and the shape of its rows. */
static status create_dataset(const draft *self, hid_t group, const char *name, hid_t type,
                             size_t width, const dataset *old, hid_t *out, error *err) {
    int rank = old ? LARGER(old->rank, 1) : 1 + (width > 1);
    hsize_t shape[H5S_MAX_RANK] = {0, width};
    hsize_t most[H5S_MAX_RANK] = {H5S_UNLIMITED};
    hsize_t chunk[H5S_MAX_RANK];
    size_t record_bytes = H5Tget_size(type);
    for (int axis = 1; axis < rank; axis++)
        record_bytes *= chunk[axis] = most[axis] = shape[axis] = old ? old->shape[axis] : width;
    if (!record_bytes || record_bytes > job_record_limit_bytes(self->file->job)) {
        error_hint(err, "Allow more with --memory, or use HDF5's layout `table`, in which text may "
                        "vary in length.");
        return FAIL(err, STATUS_LIMIT, "a row would take %zu bytes", record_bytes);
    }
    packing packed = old ? packing_of(&old->filters) : self->packing;
    size_t chunk_bytes = packed.gzip || packed.blosc ? PACKED_CHUNK_BYTES : CHUNK_BYTES;
    if (self->layout == LAYOUT_COLUMNS)
        chunk_bytes = SMALLER(chunk_bytes, ALL_CHUNKS_BYTES / self->member_count);
    chunk[0] = LARGER(chunk_bytes / record_bytes, 1);
    SCOPED_ID space = H5Screate_simple(rank, shape, most);
    SCOPED_ID properties = H5Pcreate(H5P_DATASET_CREATE);
    TRY_HDF5(self->file, H5Pset_chunk(properties, rank, chunk));
    TRY_HDF5(self->file, H5Pset_obj_track_times(properties, false));
    TRY_HDF5(self->file,
             packing_set(&packed, properties, H5Tget_size(type), chunk[0] * record_bytes));
    if (old)
        TRY_HDF5(self->file, H5Ldelete(group, name, self->file->access));
    TRY_HDF5(self->file, *out = H5Dcreate2(group, name, type, space, H5P_DEFAULT, properties,
                                           self->file->access));
    return old ? attributes_copy(self->file, old->id, *out, err) : STATUS_OK;
}

static status make_compound(const draft *self, hid_t *out, error *err) {
    size_t size = 0;
    for (size_t i = 0; i < self->member_count; i++)
        size += H5Tget_size(self->members[i].storage.type) *
                (self->members[i].is_block ? self->members[i].count : 1);
    TRY_HDF5(self->file, *out = H5Tcreate(H5T_COMPOUND, size));
    /* The library's work grows with the square of the members, so too many are refused early. */
    size_t type_bytes = 0;
    for (size_t i = 0, offset = 0; i < self->member_count && type_bytes <= LIMIT_TYPE_BYTES; i++) {
        const draft_member *each = &self->members[i];
        SCOPED_ID type = each->is_block
                             ? H5Tarray_create2(each->storage.type, 1, &(hsize_t){each->count})
                             : H5Tcopy(each->storage.type);
        TRY_HDF5(self->file, H5Tinsert(*out, each->name, offset, type));
        size_t encoded = 0;
        TRY_HDF5(self->file, H5Tencode(type, NULL, &encoded));
        type_bytes += encoded + strlen(each->name) + 3;
        offset += H5Tget_size(type);
    }
    if (type_bytes <= LIMIT_TYPE_BYTES)
        return STATUS_OK;
    error_hint(err, "Use --layout columns, or hdfstore:// for a table of few types.");
    return FAIL(err, STATUS_LIMIT,
                "HDF5 describes a table's columns in 64 KiB, and these are too many");
}

static status describe_for_pytables(const draft *self, hid_t stored, error *err) {
    static const char *const texts[][2] = {{"CLASS", "TABLE"}, {"VERSION", "2.7"}, {"TITLE", ""}};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (!attribute_exists(stored, texts[i][0]))
            TRY(attribute_write_text(self->file, stored, texts[i][0], "", texts[i][1], err));
    for (size_t i = 0; i < self->member_count; i++) {
        char name[40];
        snprintf(name, sizeof name, "FIELD_%zu_NAME", i);
        TRY(attribute_write_text(self->file, stored, name, "", self->members[i].name, err));
    }
    return attribute_write_integer(self->file, stored, "NROWS", 0, err);
}

/* `name` is that of the dataset, if there is only one. */
static status create_datasets(const draft *self, hid_t group, const char *name, error *err) {
    const dataset *old = self->old ? self->old->parts : NULL;
    SCOPED_ID stored = 0;
    SCOPED_ID type = 0;
    if (self->layout == LAYOUT_COLUMNS) {
        TRY(dataset_check_count(self->file->job, self->member_count, err));
        for (size_t i = 0; i < self->member_count; i++, id_release(&stored))
            TRY(create_dataset(self, group, self->members[i].name, self->members[i].storage.type, 1,
                               old && i < self->old->part_count ? old + i : NULL, &stored, err));
        return write_notes(self, group, err);
    }
    if (self->layout == LAYOUT_ARRAY) {
        TRY(create_dataset(self, group, name, self->members->storage.type, self->members->count,
                           old, &stored, err));
    } else {
        TRY(make_compound(self, &type, err));
        TRY(create_dataset(self, group, name, type, 1, old, &stored, err));
        TRY(describe_for_pytables(self, stored, err));
    }
    if (self->layout == LAYOUT_PANDAS)
        TRY(pandas_describe(self, group, stored, err));
    return write_notes(self, stored, err);
}

status draft_create(draft *self, const item_place *place, error *err) {
    RELEASED_BY(draft_release) draft *held = self;
    if (!self->schema->child_count)
        return FAIL(err, STATUS_UNFIT, "HDF5 cannot hold a table without columns");
    TRY(draft_start(held, err));
    TRY(self->layout == LAYOUT_ARRAY    ? plan_array(self, err)
        : self->layout == LAYOUT_PANDAS ? plan_blocks(self, err)
                                        : plan_columns(self, err));
    TRY(add_masks(self, err));
    if (self->layout == LAYOUT_TABLE || self->layout == LAYOUT_ARRAY)
        return create_datasets(self, place->parent, place->name, err);
    SCOPED_ID properties = H5Pcreate(H5P_GROUP_CREATE);
    TRY_HDF5(self->file,
             H5Pset_link_creation_order(properties, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED));
    TRY_HDF5(self->file, H5Pset_obj_track_times(properties, false));
    SCOPED_ID group = H5Gcreate2(place->parent, place->name, H5P_DEFAULT, properties, H5P_DEFAULT);
    TRY_HDF5(self->file, group);
    return create_datasets(self, group, PANDAS_TABLE, err);
}

static status keep_member(draft *self, size_t index, error *err) {
    const member *old = &self->old->members[index];
    hid_t whole = self->old->parts[old->part].type;
    bool is_field = self->layout == LAYOUT_TABLE || self->layout == LAYOUT_PANDAS;
    hid_t type = is_field ? H5Tget_member_type(whole, (unsigned)index) : H5Tcopy(whole);
    TRY_HDF5(self->file, type);
    TRY(add_member(self, old->name, "", (storage){type, old->slot.nulls}, err));
    self->members[index].count = old->count;
    return STATUS_OK;
}

/* Gives a member whose columns do not all fit a type in which they do. */
static status widen_member(draft *self, size_t index, size_t misfit, error *err) {
    const member *old = &self->old->members[index];
    const field *type = &self->schema->children[misfit];
    draft_member *changed = &self->members[index];
    needs all = {.widest_bytes = old->slot.kind == SLOT_TEXT ? old->slot.size_bytes : 0};
    for (size_t i = 0; i < self->schema->child_count; i++)
        if (self->bindings[i].member == index)
            needs_merge(&all, &self->needs[i]);
    bool is_float = old->slot.kind == SLOT_FLOAT;
    bool only_nulls = old->slot.kind != SLOT_TEXT && old->slot.kind != SLOT_LONG_TEXT && !is_float;
    if (only_nulls && self->layout != LAYOUT_ARRAY && self->layout != LAYOUT_PANDAS) {
        changed->storage.masked = true;
        return STATUS_OK;
    }
    /* An array of floats may hold columns of several types. */
    const field wide = {.type = TYPE_FLOAT64};
    id_release(&changed->storage.type);
    changed->is_block = old->is_block && self->layout == LAYOUT_PANDAS;
    changed->type = type;
    return choose(
        self, is_float && old->slot.size_bytes == 8 && self->layout == LAYOUT_ARRAY ? &wide : type,
        all, &changed->storage, err);
}

/* Gives the room of the rows back, so that the new ones can take it. */
static status empty_dataset(const dataset *part, error *err) {
    H5O_info_t about;
    hsize_t shape[H5S_MAX_RANK];
    TRY_HDF5(part->file, H5Oget_info2(part->id, &about, H5O_INFO_BASIC));
    memcpy(shape, part->shape, sizeof shape);
    shape[0] = 0;
    if (about.rc == 1 && part->chunk[0])
        TRY_HDF5(part->file, H5Dset_extent(part->id, shape));
    return STATUS_OK;
}

status draft_widen(draft *self, error *err) {
    RELEASED_BY(draft_release) draft *held = self;
    const table *old = self->old;
    TRY(draft_start(held, err));
    for (size_t i = 0; i < old->member_count; i++)
        TRY(keep_member(self, i, err));
    memcpy(self->bindings, old->bindings, self->schema->child_count * sizeof *self->bindings);
    bool other_nulls = old->null_text && strcmp(old->null_text, self->null_text) != 0;
    for (size_t i = 0; i < self->schema->child_count; i++) {
        size_t index = old->bindings[i].member;
        bool fits = needs_are_met(&self->needs[i], old, i) &&
                    !(other_nulls && table_slot(old, i)->nulls == NULLS_TEXT);
        if (!fits && !self->members[index].type)
            TRY(widen_member(self, index, i, err));
    }
    TRY(add_masks(self, err));
    for (size_t i = 0; i < old->part_count; i++)
        TRY(empty_dataset(&old->parts[i], err));
    return create_datasets(self, old->group, old->parts->name, err);
}
