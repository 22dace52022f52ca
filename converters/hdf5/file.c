#include "converters/hdf5/file.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "converters/hdf5/filters.h"
#include "converters/hdf5/heap.h"

/* The library wants a name, but never resolves it. */
#define FILE_NAME "/"
#define METADATA_CACHE_BYTES (2 * MIB)

typedef struct opened {
    H5FD_t base;
    hdf5_file *file;
    haddr_t allocated_bytes;
} opened;

void id_release(hid_t *id) {
    if (*id > 0)
        H5Idec_ref(*id);
    *id = 0;
}

void file_fault(hdf5_file *self, const error *fault) {
    if (!self->faulted)
        self->fault = *fault;
    self->faulted = true;
}

static void record_system_fault(hdf5_file *self, const char *what) {
    error fault = {0};
    error_set_system(&fault, "%s", what);
    file_fault(self, &fault);
    self->discards = true;
}

static H5FD_t *driver_open(const char *name, unsigned flags, hid_t access, haddr_t limit) {
    (void)flags, (void)limit;
    hdf5_file *const *file = H5Pget_driver_info(access);
    opened *self = file && !strcmp(name, FILE_NAME) ? memory_new(1, sizeof *self) : NULL;
    if (self)
        self->file = *file;
    return (H5FD_t *)self;
}

static herr_t driver_close(H5FD_t *base) {
    memory_free(base);
    return 0;
}

static herr_t driver_query(const H5FD_t *base, unsigned long *features) {
    (void)base;
    *features = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_AGGREGATE_SMALLDATA | H5FD_FEAT_DATA_SIEVE;
    return 0;
}

static haddr_t driver_get_allocated(const H5FD_t *base, H5FD_mem_t kind) {
    (void)kind;
    return ((const opened *)base)->allocated_bytes;
}

static herr_t driver_set_allocated(H5FD_t *base, H5FD_mem_t kind, haddr_t size) {
    (void)kind;
    ((opened *)base)->allocated_bytes = size;
    return 0;
}

static haddr_t driver_get_size(const H5FD_t *base, H5FD_mem_t kind) {
    (void)kind;
    return ((const opened *)base)->file->size_bytes;
}

status file_read(hdf5_file *self, uint64_t offset, char *to, size_t size, error *err) {
    size_t got = 0;
    if (self->input && offset < self->input->size_bytes)
        TRY(input_read(self->input, offset, to,
                       (size_t)SMALLER(size, self->input->size_bytes - offset), &got, err));
    for (ssize_t count = 1; !self->input && count && got < size; got += (size_t)count)
        if ((count = pread(self->descriptor, to + got, size - got, (off_t)(offset + got))) < 0)
            return FAIL_SYSTEM(err, "cannot read it");
    memset(to + got, 0, size - got);
    return STATUS_OK;
}

static herr_t driver_read(H5FD_t *base, H5FD_mem_t kind, hid_t transfer, haddr_t at, size_t size,
                          void *to) {
    (void)kind, (void)transfer;
    hdf5_file *file = ((opened *)base)->file;
    error fault = {0};
    if (!file_read(file, at, to, size, &fault))
        return 0;
    file_fault(file, &fault);
    file->discards = true;
    return -1;
}

/* A failure is kept from the library, which could not close the file after one. */
static herr_t driver_write(H5FD_t *base, H5FD_mem_t kind, hid_t transfer, haddr_t at, size_t size,
                           const void *data) {
    (void)kind, (void)transfer;
    hdf5_file *file = ((opened *)base)->file;
    for (size_t done = 0; done < size && !file->discards;) {
        ssize_t count =
            pwrite(file->descriptor, (const char *)data + done, size - done, (off_t)(at + done));
        if (count < 0 && errno != EINTR)
            record_system_fault(file, "cannot write it");
        done += (size_t)LARGER(count, 0);
    }
    file->size_bytes = LARGER(file->size_bytes, at + size);
    return 0;
}

static herr_t driver_truncate(H5FD_t *base, hid_t transfer, hbool_t closing) {
    (void)transfer, (void)closing;
    opened *self = (opened *)base;
    self->file->size_bytes = self->allocated_bytes;
    if (!self->file->discards &&
        ftruncate(self->file->descriptor, (off_t)self->allocated_bytes) != 0)
        record_system_fault(self->file, "cannot write it");
    return 0;
}

static const H5FD_class_t driver = {
    .name = "into",
    .maxaddr = INT64_MAX,
    .fc_degree = H5F_CLOSE_STRONG,
    .fapl_size = sizeof(hdf5_file *),
    .open = driver_open,
    .close = driver_close,
    .query = driver_query,
    .get_eoa = driver_get_allocated,
    .set_eoa = driver_set_allocated,
    .get_eof = driver_get_size,
    .read = driver_read,
    .write = driver_write,
    .truncate = driver_truncate,
    .fl_map = H5FD_FLMAP_DICHOTOMY,
};

/* The library's own state is the process's, so it is set when the module is loaded. */
__attribute__((constructor)) static void prepare_library(void) {
    H5dont_atexit();
    H5PLset_loading_state(0);
    filters_register();
    heap_register();
}

void library_enter(void) {
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

static herr_t refuse_link(const char *parent, const char *group, const char *name,
                          const char *object, unsigned *flags, hid_t access, void *file) {
    (void)parent, (void)group, (void)object, (void)flags, (void)access;
    error fault = {0};
    error_set(&fault, STATUS_DENIED, "an external link to '%s' is not followed",
              excerpt_of(name, strlen(name)).text);
    error_hint(&fault, "Name that file itself.");
    file_fault(file, &fault);
    return -1;
}

static herr_t note_innermost(unsigned depth, const H5E_error2_t *entry, void *text) {
    if (!depth && entry->desc)
        *(excerpt *)text = excerpt_of(entry->desc, strlen(entry->desc));
    return 0;
}

status file_failure(hdf5_file *self, error *err) {
    excerpt why = {"no reason is given"};
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note_innermost, &why);
    H5Eclear2(H5E_DEFAULT);
    if (self->faulted) {
        *err = self->fault;
        return err->code;
    }
    if (strstr(why.text, "signature not found"))
        return FAIL(err, STATUS_DATA, "it is not an HDF5 file");
    if (strstr(why.text, "truncated file"))
        return FAIL(err, STATUS_DATA, "the HDF5 file is cut short");
    return FAIL(err, STATUS_DATA, "the HDF5 file is damaged, or libhdf5 cannot handle it: %s",
                why.text);
}

/* Left to itself the cache grows to 32 MiB of stored bytes, which take many times that. */
static herr_t limit_cache(hid_t access, bool keeps_all) {
    H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    if (H5Pget_mdc_config(access, &cache) < 0)
        return -1;
    cache.max_size = cache.min_size = cache.initial_size = METADATA_CACHE_BYTES;
    cache.evictions_enabled = !keeps_all;
    cache.incr_mode = H5C_incr__off;
    cache.flash_incr_mode = H5C_flash_incr__off;
    cache.decr_mode = H5C_decr__off;
    return H5Pset_mdc_config(access, &cache);
}

static status open_file(hdf5_file *self, bool changes, error *err) {
    library_enter();
    SCOPED_ID registered = H5FDregister(&driver);
    SCOPED_ID access = H5Pcreate(H5P_FILE_ACCESS);
    TRY_HDF5(self, H5Pset_driver(access, registered, &self));
    /* Changes that are not written must not be read back. */
    TRY_HDF5(self, limit_cache(access, changes && self->input));
    /* Before the format of 1.8, no attribute could pass 64 KiB. */
    TRY_HDF5(self, H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_LATEST));
    self->access = H5Pcreate(H5P_DATASET_ACCESS);
    TRY_HDF5(self, H5Pset_elink_cb(self->access, refuse_link, self));
    self->id = self->input || self->size_bytes
                   ? H5Fopen(FILE_NAME, changes ? H5F_ACC_RDWR : H5F_ACC_RDONLY, access)
                   : H5Fcreate(FILE_NAME, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    TRY_HDF5(self, self->id);
    SCOPED_ID made_with = H5Fget_create_plist(self->id);
    hsize_t base_address = 0;
    TRY_HDF5(self, H5Pget_sizes(made_with, NULL, &self->length_bytes));
    TRY_HDF5(self, H5Pget_userblock(made_with, &base_address));
    self->base_address = base_address;
    return STATUS_OK;
}

status file_open_input(hdf5_file *self, job *owner, input *bytes, bool changes, error *err) {
    *self = (hdf5_file){
        .job = owner, .input = bytes, .size_bytes = bytes->size_bytes, .discards = true};
    return open_file(self, changes, err);
}

status file_open_descriptor(hdf5_file *self, job *owner, int descriptor, error *err) {
    struct stat found;
    if (fstat(descriptor, &found) != 0)
        return FAIL_SYSTEM(err, "cannot write it");
    *self =
        (hdf5_file){.job = owner, .descriptor = descriptor, .size_bytes = (uint64_t)found.st_size};
    return open_file(self, true, err);
}

status file_finish(hdf5_file *self, error *err) {
    hid_t id = self->id;
    self->id = 0;
    TRY_HDF5(self, H5Fclose(id));
    return STATUS_OK;
}

void file_close(hdf5_file *self) {
    if (!self->job)
        return;
    self->discards = true;
    id_release(&self->id);
    id_release(&self->access);
    heap_forget(self);
    H5Eclear2(H5E_DEFAULT);
}

status file_find(hdf5_file *self, hid_t from, const char *path, hid_t *out, error *err) {
    SCOPED_ID at = H5Oopen(from, ".", self->access);
    SCOPED_BUFFER name = {0};
    TRY_HDF5(self, at);
    *out = 0;
    for (size_t size; *(path += strspn(path, "/")); path += size) {
        name.size = 0;
        buffer_append(&name, path, size = strcspn(path, "/"));
        if (!strcmp(buffer_text(&name), "."))
            continue;
        TRY(buffer_status(&name, err));
        htri_t exists = H5Iget_type(at) == H5I_GROUP ? H5Lexists(at, name.data, self->access) : 0;
        TRY_HDF5(self, exists);
        if (!exists)
            return STATUS_OK;
        hid_t next = H5Oopen(at, name.data, self->access);
        TRY_HDF5(self, next);
        id_release(&at);
        at = next;
    }
    H5Iinc_ref(*out = at);
    return STATUS_OK;
}
