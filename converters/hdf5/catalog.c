#include "converters/hdf5/catalog.h"

#include "converters/hdf5/attribute.h"
#include "converters/hdf5/pandas.h"

#define INDEXES_PREFIX "_i_"
#define SHOWN_BYTES 400

/* A walk over a group, which does not follow links to elsewhere. */
typedef struct walk {
    hdf5_file *file;
    buffer names;
    size_t count;
    buffer passed;      /* a path whose insides are skipped, with its slash */
    bool irregular;     /* they are not plain datasets of one length in one group */
    size_t folder_size; /* of the first name */
    hsize_t row_count;
} walk;

static void walk_release(walk *self) {
    buffer_release(&self->names);
    buffer_release(&self->passed);
}

static bool is_whole_table(hid_t group) {
    return pandas_owns(group) || attribute_exists(group, COLUMNS_ATTRIBUTE);
}

static bool is_column(hid_t object, hsize_t *row_count) {
    hsize_t shape[H5S_MAX_RANK];
    if (H5Iget_type(object) != H5I_DATASET || attribute_exists(object, COLUMNS_ATTRIBUTE))
        return false;
    SCOPED_ID properties = H5Dget_create_plist(object);
    SCOPED_ID type = H5Dget_type(object);
    SCOPED_ID space = H5Pget_layout(properties) == H5D_VIRTUAL ? 0 : H5Dget_space(object);
    if (space <= 0 || H5Tget_class(type) == H5T_COMPOUND ||
        H5Sget_simple_extent_dims(space, shape, NULL) < 1)
        return false;
    *row_count = shape[0];
    return true;
}

static void add_found(walk *self, hid_t object, const char *path, size_t folder_size) {
    hsize_t row_count = 0;
    self->irregular =
        self->irregular || !is_column(object, &row_count) ||
        (self->count &&
         (row_count != self->row_count || folder_size != self->folder_size ||
          (!self->names.failed && strncmp(path, self->names.data, folder_size) != 0)));
    if (!self->count++) {
        self->row_count = row_count;
        self->folder_size = folder_size;
    }
    buffer_append(&self->names, path, strlen(path) + 1);
}

static herr_t visit(hid_t top, const char *path, const H5L_info_t *link, void *context) {
    walk *self = context;
    if (self->passed.size && !strncmp(path, self->passed.data, self->passed.size))
        return 0;
    const char *slash = strrchr(path, '/');
    size_t folder_size = slash ? (size_t)(slash + 1 - path) : 0;
    if (link->type == H5L_TYPE_SOFT)
        return 0;
    /* An external link is listed, so that it is refused by name rather than overlooked. */
    SCOPED_ID object = link->type == H5L_TYPE_HARD ? H5Oopen(top, path, self->file->access) : 0;
    if (object < 0)
        return -1;
    H5I_type_t kind = object ? H5Iget_type(object) : H5I_DATASET;
    bool whole = kind == H5I_GROUP && is_whole_table(object);
    if (kind == H5I_DATASET || whole)
        add_found(self, object, path, folder_size);
    if (whole || (kind == H5I_GROUP &&
                  !strncmp(path + folder_size, INDEXES_PREFIX, strlen(INDEXES_PREFIX)))) {
        self->passed.size = 0;
        buffer_format(&self->passed, "%s/", path);
    }
    return 0;
}

static status walk_group(walk *self, hid_t group, error *err) {
    TRY_HDF5(self->file, H5Lvisit(group, H5_INDEX_NAME, H5_ITER_INC, visit, self));
    TRY(buffer_status(&self->passed, err));
    return buffer_status(&self->names, err);
}

static status refuse_choice(const walk *found, const char *top, const char *problem, status code,
                            error *err) {
    SCOPED_BUFFER list = {0};
    size_t shown = 0;
    for (const char *name = found->names.data; shown < found->count && list.size < SHOWN_BYTES;
         name += strlen(name) + 1)
        buffer_format(&list, "%s%s/%s", shown++ ? ", " : "", top,
                      excerpt_of(name, strlen(name)).text);
    if (found->count)
        error_hint(err, "Name one after the file, as in a.h5::%s/%s.", top,
                   excerpt_of(found->names.data, strlen(found->names.data)).text);
    return FAIL(err, code, "%s; it has %s%s", problem,
                found->count ? buffer_text(&list) : "no table",
                shown < found->count ? " and more" : "");
}

status catalog_place(hdf5_file *file, const char *path, bool creates, item_place *out, error *err) {
    TRY_HDF5(file, out->parent = H5Gopen2(file->id, "/", H5P_DEFAULT));
    for (;;) {
        path += strspn(path, "/");
        size_t size = strcspn(path, "/");
        memory_free(out->name);
        if (!(out->name = size ? memory_copy(path, size) : memory_copy_text(".")))
            return FAIL_MEMORY(err);
        htri_t exists =
            !strcmp(out->name, ".") ? 1 : H5Lexists(out->parent, out->name, file->access);
        TRY_HDF5(file, exists);
        out->exists = exists;
        path += size;
        if (!path[strspn(path, "/")] || (!exists && !creates))
            return STATUS_OK;
        hid_t next =
            exists ? H5Oopen(out->parent, out->name, file->access)
                   : H5Gcreate2(out->parent, out->name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
        TRY_HDF5(file, next);
        id_release(&out->parent);
        out->parent = next;
        if (H5Iget_type(next) != H5I_GROUP)
            return FAIL(err, STATUS_USAGE, "'%s' is not a group", excerpt_of(out->name, size).text);
    }
}

void item_place_release(item_place *self) {
    id_release(&self->parent);
    memory_free(self->name);
    *self = (item_place){0};
}

status catalog_find(hdf5_file *file, const char *path, item_place *out, error *err) {
    RELEASED_BY(walk_release) walk found = {.file = file};
    SCOPED_BUFFER whole = {0};
    TRY(catalog_place(file, path ? path : "", false, out, err));
    if (!out->exists) {
        TRY(walk_group(&found, file->id, err));
        return refuse_choice(&found, "", "the file has no such item", STATUS_MISSING, err);
    }
    SCOPED_ID object = H5Oopen(out->parent, out->name, file->access);
    TRY_HDF5(file, object);
    if (H5Iget_type(object) == H5I_DATASET || is_whole_table(object))
        return STATUS_OK;
    if (H5Iget_type(object) != H5I_GROUP)
        return FAIL(err, STATUS_USAGE, "it is a named type, not a table");
    TRY(walk_group(&found, object, err));
    buffer_append_text(&whole, path ? path : "");
    while (whole.size && whole.data[whole.size - 1] == '/')
        whole.size--;
    if (!found.count || (found.count > 1 && found.irregular))
        return refuse_choice(&found, buffer_text(&whole),
                             path ? "the group is not one table" : "the file is not one table",
                             found.count ? STATUS_USAGE : STATUS_MISSING, err);
    buffer_format(&whole, "/%.*s", (int)(found.count > 1 ? found.folder_size : found.names.size),
                  found.names.data);
    TRY(buffer_status(&whole, err));
    item_place_release(out);
    return catalog_place(file, buffer_text(&whole), false, out, err);
}

static herr_t list_dataset(hid_t group, const char *name, const H5L_info_t *link, void *context) {
    (void)link;
    walk *self = context;
    SCOPED_ID object = H5Oopen(group, name, self->file->access);
    if (object > 0 && H5Iget_type(object) == H5I_DATASET) {
        buffer_append(&self->names, name, strlen(name) + 1);
        self->count++;
    }
    return object < 0 ? -1 : 0;
}

status catalog_list_columns(hdf5_file *file, hid_t group, buffer *names, size_t *count,
                            error *err) {
    RELEASED_BY(walk_release) walk found = {.file = file};
    SCOPED_ID properties = H5Gget_create_plist(group);
    unsigned order = 0;
    TRY_HDF5(file, H5Pget_link_creation_order(properties, &order));
    TRY_HDF5(file, H5Literate(group, order ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME, H5_ITER_INC, NULL,
                              list_dataset, &found));
    buffer_swap(names, &found.names);
    *count = found.count;
    return buffer_status(names, err);
}

status catalog_delete_indexes(hdf5_file *file, hid_t group, const char *name, error *err) {
    SCOPED_BUFFER indexes = {0};
    buffer_format(&indexes, INDEXES_PREFIX "%s", name);
    TRY(buffer_status(&indexes, err));
    if (H5Lexists(group, buffer_text(&indexes), file->access) <= 0)
        return STATUS_OK;
    job_note(file->job, "PyTables' indexes of the table would be out of date, so they are removed");
    TRY_HDF5(file, H5Ldelete(group, indexes.data, file->access));
    return STATUS_OK;
}

status catalog_delete(hdf5_file *file, item_place *place, error *err) {
    if (!strcmp(place->name, "."))
        return FAIL(err, STATUS_USAGE,
                    "the root group cannot be replaced or dropped; leave out ::/ to mean the file");
    TRY_HDF5(file, H5Ldelete(place->parent, place->name, file->access));
    place->exists = false;
    return catalog_delete_indexes(file, place->parent, place->name, err);
}
