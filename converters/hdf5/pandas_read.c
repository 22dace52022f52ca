/* Opens pandas' two layouts. The index comes first, and then the columns in the frame's order. */
#include "converters/hdf5/pandas.h"

#include <stdio.h>

#include "converters/hdf5/decode.h"

#define KEY_BYTES 64
#define LIMIT_LEVELS 64
#define SERIES_NAME "values"

/* Puts the columns in the order of their labels. */
typedef struct ordering {
    table *table;
    size_t first_value; /* the columns before it are the index */
    name_index columns;
    buffer taken; /* a byte for each column */
    buffer indexes;
} ordering;

static void ordering_release(ordering *self) {
    name_index_release(&self->columns);
    buffer_release(&self->taken);
    buffer_release(&self->indexes);
}

static void ordering_take(ordering *self, size_t index) {
    if (index != NAME_ABSENT && !self->taken.data[index]) {
        self->taken.data[index] = true;
        buffer_append(&self->indexes, &index, sizeof index);
    }
}

/* A nameless index that only counts the rows holds no data. */
static status keeps_index(table *self, size_t index, bool *keeps, error *err) {
    bool nameless = !*self->schema.children[index].name;
    bool counts = nameless && !self->row_count;
    if (nameless)
        TRY(table_rename(self, index, PANDAS_INDEX, strlen(PANDAS_INDEX), err));
    if (nameless && !self->bindings[index].held) {
        member *stored = &self->members[self->bindings[index].member];
        stored->numbers_rows =
            self->schema.children[index].type == TYPE_INT64 && !stored->slot.labels;
        counts = false;
        if (stored->numbers_rows && self->index == INDEX_UNLESS_COUNTING && !self->file->on_trial)
            TRY(table_counts_rows(self, stored, &counts, err));
    }
    *keeps = self->index == INDEX_KEPT || (self->index == INDEX_UNLESS_COUNTING && !counts);
    return STATUS_OK;
}

static status ordering_start(ordering *self, error *err) {
    const field *schema = &self->table->schema;
    buffer_append_repeated(&self->taken, 0, schema->child_count);
    TRY(buffer_status(&self->taken, err));
    for (size_t i = self->first_value; i < schema->child_count; i++) {
        const char *name = schema->children[i].name;
        if (name_index_find(&self->columns, name, strlen(name)) == NAME_ABSENT &&
            !name_index_add(&self->columns, name, strlen(name), i))
            return FAIL_MEMORY(err);
    }
    for (size_t i = 0; i < self->first_value; i++) {
        bool keeps;
        TRY(keeps_index(self->table, i, &keeps, err));
        if (!keeps)
            continue;
        /* The column keeps its name if the index has the same. */
        const char *name = schema->children[i].name;
        if (name_index_find(&self->columns, name, strlen(name)) != NAME_ABSENT) {
            char level[KEY_BYTES];
            TRY(table_rename(self->table, i, level,
                             (size_t)snprintf(level, sizeof level, "level_%zu", i), err));
        }
        ordering_take(self, i);
    }
    return STATUS_OK;
}

static void ordering_take_named(ordering *self, const char *name) {
    ordering_take(self, name_index_find(&self->columns, name, strlen(name)));
}

static status ordering_finish(ordering *self, error *err) {
    for (size_t i = self->first_value; i < self->taken.size; i++)
        ordering_take(self, i);
    return table_arrange(self->table, &self->indexes, err);
}

static status name_column(table *self, size_t index, const pickle_value *label, error *err) {
    SCOPED_BUFFER name = {0};
    TRY(pandas_spell_label(self->file->job, label, &name, err));
    return table_rename(self, index, name.data, name.size, err);
}

static status refuse_damaged(const char *what, error *err) {
    return FAIL(err, STATUS_DATA, "pandas' description of %s is damaged", what);
}

static table inner_table(const table *self) {
    return (table){.file = self->file,
                   .index = INDEX_DROPPED,
                   .encoding = self->encoding,
                   .is_inner = true,
                   .layout = LAYOUT_PANDAS_FIXED,
                   .schema.type = TYPE_STRUCT,
                   .null_text = memory_copy_text(PANDAS_NULL_TEXT)};
}

static status open_categories(table *self, member *block, error *err) {
    SCOPED_BUFFER path = {0};
    SCOPED_ID group = 0;
    SCOPED_TABLE inner = {.file = self->file, .index = INDEX_DROPPED, .is_inner = true};
    labels *categories = NULL;
    buffer_format(&path, "meta/%s/meta", block->name);
    TRY(file_find(self->file, self->group, buffer_text(&path), &group, err));
    TRY(buffer_status(&path, err));
    if (group)
        TRY(table_open(&inner, group, ".", err));
    status result = group ? table_read_labels(&inner, &categories, err)
                          : labels_new(&(field){.type = TYPE_STRING}, &categories, err);
    if (result)
        labels_free(categories);
    return result ? result : pandas_apply_labels(self, block, categories, err);
}

static status open_table_member(table *self, member *block, const pickle_value *info, error *err) {
    SCOPED_ATTRIBUTE kind = {0};
    SCOPED_ATTRIBUTE type_name = {0};
    SCOPED_ATTRIBUTE meta = {0};
    hid_t stored = self->parts->id;
    bool is_index = block == self->members;
    TRY(attribute_read(&kind, self->file, stored, block->name, "_kind", err));
    TRY(attribute_read(&type_name, self->file, stored, block->name, "_dtype", err));
    TRY(attribute_read(&meta, self->file, stored, block->name, "_meta", err));
    const pickle_value *about = pickle_find(info, block->name);
    pandas_traits traits = {is_index ? kind.text : type_name.text, pickle_find(about, "tz"),
                            is_index ? pickle_find(about, "freq") : NULL};
    TRY(pandas_apply_traits(self, block, &traits, err));
    if (!strcmp(meta.text, "category") && !self->is_inner)
        TRY(open_categories(self, block, err));
    for (size_t i = 0; i < block->count; i++) {
        const pickle_value *label =
            is_index ? pickle_find(about, "index_name") : pickle_item(kind.value, i);
        if (!label && !is_index)
            return refuse_damaged("a block of columns", err);
        TRY(name_column(self, block->first_column + i, label, err));
    }
    return STATUS_OK;
}

static status open_table(table *self, error *err) {
    SCOPED_ATTRIBUTE found = {0};
    SCOPED_BUFFER name = {0};
    self->layout = LAYOUT_PANDAS;
    TRY(table_add_dataset(self, self->group, PANDAS_TABLE, true, 1, err));
    TRY(attribute_read(&found, self->file, self->group, "index_cols", "", err));
    const pickle_value *axis = pickle_item(pickle_item(found.value, 0), 0);
    if (!self->member_count || strcmp(self->members->name, PANDAS_INDEX) != 0 || !axis ||
        axis->kind != PICKLE_INTEGER || axis->integer || pickle_item(found.value, 1))
        return FAIL(err, STATUS_DATA, "pandas' panels and transposed tables are not supported");
    TRY(attribute_read(&found, self->file, self->group, "info", "", err));
    for (size_t i = 0; i < self->member_count; i++)
        TRY(open_table_member(self, &self->members[i], found.value, err));
    TRY(table_apply_notes(self, self->parts->id, err));
    /* The levels of a MultiIndex are columns, and the index beside them only counts. */
    TRY(attribute_read(&found, self->file, self->group, "levels", "", err));
    if (pickle_item(found.value, 0))
        self->index = INDEX_DROPPED;
    RELEASED_BY(ordering_release) ordering order = {self, self->members->count};
    TRY(ordering_start(&order, err));
    TRY(attribute_read(&found, self->file, self->group, "non_index_axes", "", err));
    const pickle_value *names = pickle_item(pickle_item(found.value, 0), 1);
    for (size_t i = 0; pickle_item(names, i); i++) {
        TRY(pandas_spell_label(self->file->job, names->items[i], &name, err));
        ordering_take_named(&order, buffer_text(&name));
        name.size = 0;
    }
    return ordering_finish(&order, err);
}

static status agree_on_rows(table *self, size_t earlier_columns, uint64_t earlier_rows,
                            error *err) {
    return !earlier_columns || self->row_count == earlier_rows
               ? STATUS_OK
               : refuse_damaged("the number of rows", err);
}

static status add_pickled_array(table *self, const pickle_value *root, error *err) {
    pickle_array array;
    if (!pickle_as_array(root, &array) || array.bytes || !array.axis_count || array.axis_count > 2)
        return FAIL(err, STATUS_DATA,
                    "a pickled block that is no NumPy array of objects is not supported");
    size_t width = array.axis_count == 2 ? array.shape[1] : 1;
    self->row_count = array.shape[0];
    for (size_t i = 0; i < width; i++) {
        labels *held = NULL;
        const pickle_value *const *first =
            array.count ? (const pickle_value *const *)array.objects + i : NULL;
        status result =
            labels_of_pickles(self->file->job, first, array.shape[0], width, &held, err);
        if (result) {
            labels_free(held);
            return result;
        }
        TRY(table_add_held(self, held, err));
    }
    return STATUS_OK;
}

/* An array without values is stored as one of a single value, or on its side. */
static status add_empty(table *self, size_t width, const char *type_name, error *err) {
    RELEASED_BY(field_release) field type = {0};
    if (!slot_take_numpy_time(&(slot){.size_bytes = 8}, type_name, &type) &&
        type_parse(type_name, &type, &(error){0}))
        type.type = TYPE_STRING;
    for (size_t i = 0; i < width; i++) {
        labels *held = NULL;
        status result = labels_new(&type, &held, err);
        if (result) {
            labels_free(held);
            return result;
        }
        TRY(table_add_held(self, held, err));
    }
    return STATUS_OK;
}

/* Objects, and so also text, are one pickle for the whole block. */
static status add_pickled(table *self, const char *key, size_t width, error *err) {
    RELEASED_BY(dataset_close) dataset stored = {0};
    RELEASED_BY(work_room_release)
    work_room room = {.values.limit_bytes = self->file->job->memory_bytes / 6};
    RELEASED_BY(pickle_release) pickle loaded = {0};
    SCOPED_BUFFER record = {0};
    TRY(dataset_open(&stored, self->file, self->group, key, 1, err));
    if (stored.rank != 1 || !stored.row_count || H5Tget_class(stored.type) != H5T_VLEN ||
        stored.record_bytes != sizeof(hvl_t))
        return refuse_damaged("a block of objects", err);
    status result = dataset_read(&stored, 0, 1, &record, &room, err);
    const hvl_t *bytes = (const hvl_t *)record.data;
    /* A trial needs the labels of the axes, but only the number of other columns. */
    if (!result && self->file->on_trial && self->schema.child_count && !self->is_inner)
        return add_empty(self, width, "", err);
    if (!result)
        result = pickle_load(&loaded, bytes->p ? bytes->p : "", bytes->len, err);
    if (!result)
        result = add_pickled_array(self, loaded.root, err);
    if (result == STATUS_LIMIT)
        error_hint(
            err,
            "pandas' fixed format keeps text as one pickle, which is read whole. Allow more with "
            "--memory, or save the frame with format='table'.");
    return result;
}

static status add_plain(table *self, hid_t stored, const char *key, const char *type_name,
                        error *err) {
    SCOPED_ATTRIBUTE zone = {0};
    SCOPED_ATTRIBUTE frequency = {0};
    TRY(attribute_read(&zone, self->file, stored, "tz", "", err));
    TRY(attribute_read(&frequency, self->file, stored, "freq", "", err));
    size_t block_count = (size_t)attribute_integer(self->group, "nblocks", 0);
    TRY(table_add_dataset(self, self->group, key, false, SMALLER(block_count, LIMIT_COLUMNS) + 1,
                          err));

    return pandas_apply_traits(self, &self->members[self->member_count - 1],
                               &(pandas_traits){type_name, zone.value, frequency.value}, err);
}

/* Adds the columns of an array of the fixed layout. Those of an index get its name. `width` is how
 * many to expect. */
static status add_array(table *self, const char *key, size_t width, error *err) {
    SCOPED_ATTRIBUTE type_name = {0};
    SCOPED_ATTRIBUTE found = {0};
    size_t first = self->schema.child_count;
    uint64_t row_count = self->row_count;
    SCOPED_ID stored = H5Oopen(self->group, key, self->file->access);
    TRY_HDF5(self->file, stored);
    TRY(attribute_read(&type_name, self->file, stored,
                       attribute_exists(stored, "value_type") ? "value_type" : "kind", "", err));
    TRY(attribute_read(&found, self->file, stored, "shape", "", err));
    bool is_empty = pickle_item(found.value, 0) || (first && !row_count);
    if (is_empty && width)
        self->row_count = 0;
    if (is_empty)
        TRY(add_empty(self, width, type_name.text, err));
    else if (attribute_is(self->file, stored, "PSEUDOATOM", "object"))
        TRY(add_pickled(self, key, width, err));
    else
        TRY(add_plain(self, stored, key, type_name.text, err));
    TRY(attribute_read(&found, self->file, stored, "name", "", err));
    for (size_t i = first; i < self->schema.child_count; i++)
        TRY(name_column(self, i, found.value, err));
    return agree_on_rows(self, first, row_count, err);
}

static status add_level(table *self, const char *key, int64_t level, error *err) {
    SCOPED_TABLE inner = inner_table(self);
    char name[2 * KEY_BYTES];
    size_t first = self->schema.child_count;
    size_t member_count = self->member_count;
    if (!inner.null_text)
        return FAIL_MEMORY(err);
    H5Iinc_ref(inner.group = self->group);
    snprintf(name, sizeof name, "%s_level%d", key, (int)level);
    TRY(add_array(&inner, name, 1, err));
    snprintf(name, sizeof name, "%s_label%d", key, (int)level);
    TRY(add_array(self, name, 1, err));
    if (self->schema.child_count != first + 1 || inner.schema.child_count != 1)
        return refuse_damaged("an index", err);
    const char *given = inner.schema.children->name;
    snprintf(name, sizeof name, "level_%d", (int)level);
    TRY(table_rename(self, first, *given ? given : name, strlen(*given ? given : name), err));
    if (self->member_count == member_count)
        return STATUS_OK;
    labels *meanings = NULL;
    status result = table_read_labels(&inner, &meanings, err);
    if (result)
        labels_free(meanings);
    return result ? result : pandas_apply_labels(self, &self->members[member_count], meanings, err);
}

/* Adds a column for each level of an axis. */
static status add_axis(table *self, const char *key, error *err) {
    char name[2 * KEY_BYTES];
    snprintf(name, sizeof name, "%s_nlevels", key);
    int64_t count = attribute_integer(self->group, name, 0);
    if (count > LIMIT_LEVELS)
        return refuse_damaged("an index", err);
    for (int64_t level = 0; level < count; level++)
        TRY(add_level(self, key, level, err));
    return count > 0 ? STATUS_OK : add_array(self, key, 1, err);
}

/* Appends the labels of an axis of columns as text, each ended by a NUL. */
static status read_names(const table *self, const char *key, buffer *names, error *err) {
    SCOPED_TABLE axis = inner_table(self);
    RELEASED_BY(stretch_release) stretch lane = {0};
    if (!axis.null_text)
        return FAIL_MEMORY(err);
    H5Iinc_ref(axis.group = self->group);
    TRY(add_axis(&axis, key, err));
    if (axis.row_count > LIMIT_COLUMNS)
        return FAIL(err, STATUS_LIMIT, "it has more than %d columns", LIMIT_COLUMNS);
    for (size_t i = 0; i < axis.member_count; i++)
        if (axis.members[i].slot.nulls == NULLS_TEXT)
            axis.members[i].slot.nulls = NULLS_NONE;
    names->size = 0;
    for (cursor at = {0}; at.row < axis.row_count;) {
        TRY(stretch_claim(&lane, &axis, &at, err));
        TRY(stretch_decode(&lane, &axis, err));
        for (size_t row = 0; row < lane.count; row++) {
            for (size_t level = 0; level < axis.schema.child_count; level++) {
                buffer_append(names, ".", level > 0);
                TRY(label_spell(&lane.rows.children[level], self->file->job, row, names, err));
            }
            buffer_append_byte(names, 0);
        }
    }
    return buffer_status(names, err);
}

static status add_block(table *self, int64_t block, buffer *names, error *err) {
    char key[KEY_BYTES];
    size_t index = self->schema.child_count;

    snprintf(key, sizeof key, "block%d_items", (int)block);
    TRY(read_names(self, key, names, err));
    size_t width = 0;
    for (size_t i = 0; i < names->size; i++)
        width += !names->data[i];
    snprintf(key, sizeof key, "block%d_values", (int)block);
    TRY(add_array(self, key, width, err));
    size_t at = 0;
    for (; at < names->size && index < self->schema.child_count; at += strlen(names->data + at) + 1)
        TRY(table_rename(self, index++, names->data + at, strlen(names->data + at), err));
    return at < names->size || index < self->schema.child_count
               ? refuse_damaged("a block of columns", err)
               : STATUS_OK;
}

static status open_fixed(table *self, bool is_series, error *err) {
    SCOPED_BUFFER names = {0};
    SCOPED_ATTRIBUTE name = {0};
    self->layout = LAYOUT_PANDAS_FIXED;
    TRY(add_axis(self, is_series ? PANDAS_INDEX : "axis1", err));
    RELEASED_BY(ordering_release) ordering order = {self, self->schema.child_count};
    if (is_series) {
        TRY(add_array(self, SERIES_NAME, 1, err));
        TRY(attribute_read(&name, self->file, self->group, "name", "", err));
        for (size_t i = order.first_value; i < self->schema.child_count; i++)
            TRY(name.value ? name_column(self, i, name.value, err)
                           : table_rename(self, i, SERIES_NAME, strlen(SERIES_NAME), err));
    } else {
        for (int64_t i = 0, count = attribute_integer(self->group, "nblocks", 0); i < count; i++)
            TRY(add_block(self, i, &names, err));
        TRY(read_names(self, "axis0", &names, err));
    }
    TRY(ordering_start(&order, err));
    for (size_t at = 0; at < names.size; at += strlen(names.data + at) + 1)
        ordering_take_named(&order, names.data + at);
    return ordering_finish(&order, err);
}

status pandas_open(table *self, error *err) {
    SCOPED_ATTRIBUTE found = {0};
    TRY(attribute_read(&found, self->file, self->group, "nan_rep", "", err));
    if (!(self->null_text = memory_copy_text(found.value ? found.text : PANDAS_NULL_TEXT)))
        return FAIL_MEMORY(err);
    TRY(attribute_read(&found, self->file, self->group, "encoding", "", err));
    size_t size = strlen(found.text);
    if (!self->encoding && size && !spells(found.text, size, "utf-8") &&
        !spells(found.text, size, "utf8")) {
        /* Python spells this one in a way that iconv does not know. */
        self->stated_encoding =
            memory_copy_text(spells(found.text, size, "latin-1") ? "latin1" : found.text);
        if (!(self->encoding = self->stated_encoding))
            return FAIL_MEMORY(err);
    }
    TRY(attribute_read(&found, self->file, self->group, "pandas_type", "", err));
    if (!strcmp(found.text, "frame_table") || !strcmp(found.text, "series_table"))
        return open_table(self, err);
    if (!strcmp(found.text, "frame") || !strcmp(found.text, "series"))
        return open_fixed(self, *found.text == 's', err);
    return FAIL(err, STATUS_DATA, "pandas' type '%s' is not supported",
                excerpt_of(found.text, strlen(found.text)).text);
}
