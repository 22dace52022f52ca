#include "converters/hdf5/attribute.h"

#include "converters/hdf5/heap.h"

void attributes_check(hdf5_file *file, hid_t object) {
    if (H5Aexists(object, "a name that is sought among all of them") < 0)
        job_note(file->job, "some attributes are damaged or too new, so the names, types and nulls "
                            "that they may give are not applied");
}

bool attribute_exists(hid_t object, const char *name) {
    return H5Aexists(object, name) > 0;
}

static hid_t open_single(hid_t object, const char *name) {
    hid_t id = attribute_exists(object, name) ? H5Aopen(object, name, H5P_DEFAULT) : 0;
    SCOPED_ID space = id > 0 ? H5Aget_space(id) : 0;
    if (space <= 0 || H5Sget_simple_extent_npoints(space) != 1)
        id_release(&id);
    return id;
}

static status read_values(hdf5_file *file, hid_t id, hid_t guarded, void *to, value_room *room,
                          error *err) {
    room->limit_bytes = SIZE_MAX;
    heap_enter(file, room);
    if (H5Aread(id, guarded, to) >= 0)
        return STATUS_OK;
    return room->overflowed ? FAIL_MEMORY(err) : error_failed(file_failure(file, err));
}

static status read_text(hdf5_file *file, hid_t id, hid_t type, buffer *to, error *err) {
    if (H5Tis_variable_str(type) > 0) {
        SCOPED_VALUE_ROOM room = {0};
        char *text = NULL;
        SCOPED_ID guarded = heap_guarded_type(type);
        TRY(read_values(file, id, guarded, &text, &room, err));
        buffer_append_text(to, text ? text : "");
        return STATUS_OK;
    }
    if (!buffer_resize(to, H5Tget_size(type)))
        return FAIL_MEMORY(err);
    TRY_HDF5(file, H5Aread(id, type, to->data));
    while (to->size && !to->data[to->size - 1])
        to->size--;
    return STATUS_OK;
}

status attribute_read(attribute *self, hdf5_file *file, hid_t object, const char *name,
                      const char *ending, error *err) {
    buffer *bytes = &self->bytes;
    self->text = "";
    self->value = NULL;
    bytes->size = 0;
    buffer_format(bytes, "%s%s", name, ending);
    TRY(buffer_status(bytes, err));
    SCOPED_ID id = open_single(object, buffer_text(bytes));
    SCOPED_ID type = id ? H5Aget_type(id) : 0;
    if (type <= 0 || H5Tget_class(type) != H5T_STRING)
        return STATUS_OK;
    bytes->size = 0;
    TRY(read_text(file, id, type, bytes, err));
    const char *text = buffer_text(bytes);
    TRY(buffer_status(bytes, err));
    /* As PyTables tells them: ASCII that ends in a full stop, and loads. */
    if (H5Tget_cset(type) == H5T_CSET_ASCII && bytes->size && text[bytes->size - 1] == '.') {
        status loaded = pickle_load(&self->pickled, text, bytes->size, &(error){0});
        if (loaded == STATUS_LIMIT)
            return FAIL_MEMORY(err);
        if (!loaded) {
            self->value = self->pickled.root->kind == PICKLE_NONE ? NULL : self->pickled.root;
            return STATUS_OK;
        }
    }
    self->plain = (pickle_value){PICKLE_TEXT, (uint32_t)bytes->size, .text = text};
    self->text = text;
    self->value = &self->plain;
    return STATUS_OK;
}

void attribute_release(attribute *self) {
    buffer_release(&self->bytes);
    pickle_release(&self->pickled);
}

bool attribute_is(hdf5_file *file, hid_t object, const char *name, const char *text) {
    SCOPED_ATTRIBUTE found = {0};
    return !attribute_read(&found, file, object, name, "", &(error){0}) &&
           !strcmp(found.text, text);
}

int64_t attribute_integer(hid_t object, const char *name, int64_t otherwise) {
    SCOPED_ID id = open_single(object, name);
    int64_t value;
    return id && H5Aread(id, H5T_NATIVE_INT64, &value) >= 0 ? value : otherwise;
}

static status write_attribute(hdf5_file *file, hid_t object, const char *name, hid_t type,
                              hid_t space, const void *data, error *err) {
    if (attribute_exists(object, name))
        TRY_HDF5(file, H5Adelete(object, name));
    SCOPED_ID id = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    TRY_HDF5(file, id);
    TRY_HDF5(file, H5Awrite(id, type, data));
    return STATUS_OK;
}

static status write_string(hdf5_file *file, hid_t object, const char *name, const char *ending,
                           const char *text, H5T_cset_t characters, error *err) {
    SCOPED_BUFFER whole = {0};
    buffer_format(&whole, "%s%s", name, ending);
    TRY(buffer_status(&whole, err));
    SCOPED_ID type = H5Tcopy(H5T_C_S1);
    SCOPED_ID space = H5Screate(*text ? H5S_SCALAR : H5S_NULL);
    TRY_HDF5(file, H5Tset_size(type, LARGER(strlen(text), 1)));
    TRY_HDF5(file, H5Tset_cset(type, characters));
    return write_attribute(file, object, buffer_text(&whole), type, space, text, err);
}

status attribute_write_text(hdf5_file *file, hid_t object, const char *name, const char *ending,
                            const char *text, error *err) {
    return write_string(file, object, name, ending, text, H5T_CSET_UTF8, err);
}

status attribute_write_pickle(hdf5_file *file, hid_t object, const char *name, const char *ending,
                              buffer *bytes, error *err) {
    buffer_append_byte(bytes, '.');
    const char *text = buffer_text(bytes);
    TRY(buffer_status(bytes, err));
    bytes->size = 0;
    return write_string(file, object, name, ending, text, H5T_CSET_ASCII, err);
}

status attribute_write_integer(hdf5_file *file, hid_t object, const char *name, int64_t value,
                               error *err) {
    SCOPED_ID space = H5Screate(H5S_SCALAR);
    return write_attribute(file, object, name, H5T_NATIVE_INT64, space, &value, err);
}

static status copy_attribute(hdf5_file *file, hid_t from, const char *name, hid_t to, error *err) {
    SCOPED_ID id = H5Aopen(from, name, H5P_DEFAULT);
    TRY_HDF5(file, id);
    SCOPED_ID type = H5Aget_type(id);
    SCOPED_ID space = H5Aget_space(id);
    hssize_t count = H5Sget_simple_extent_npoints(space);
    TRY_HDF5(file, count);
    void *data = memory_new((size_t)count + 1, H5Tget_size(type));
    if (!data)
        return FAIL_MEMORY(err);
    SCOPED_VALUE_ROOM room = {0};
    SCOPED_ID guarded = heap_guarded_type(type);
    status result = read_values(file, id, guarded, data, &room, err);
    result = result ? result : write_attribute(file, to, name, type, space, data, err);
    H5Dvlen_reclaim(guarded, space, H5P_DEFAULT, data);
    memory_free(data);
    return result;
}

static herr_t list_name(hid_t object, const char *name, const H5A_info_t *about, void *names) {
    (void)object, (void)about;
    if (strncmp(name, "FIELD_", strlen("FIELD_")) != 0)
        buffer_append(names, name, strlen(name) + 1);
    return 0;
}

status attributes_copy(hdf5_file *file, hid_t from, hid_t to, error *err) {
    SCOPED_BUFFER names = {0};
    TRY_HDF5(file, H5Aiterate2(from, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, list_name, &names));
    TRY(buffer_status(&names, err));
    for (size_t at = 0; at < names.size; at += strlen(names.data + at) + 1)
        TRY(copy_attribute(file, from, names.data + at, to, err));
    return STATUS_OK;
}
