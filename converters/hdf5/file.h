/* An HDF5 file whose bytes libhdf5 reaches only through a driver of ours. So the library opens no
 * path, and a failed write cannot keep it from closing the file. */
#ifndef INTO_CONVERTERS_HDF5_FILE_H
#define INTO_CONVERTERS_HDF5_FILE_H

#include <hdf5.h>

#include "core/input.h"

/* Releases a local variable when its scope ends. */
#define RELEASED_BY(release) __attribute__((cleanup(release)))
#define SCOPED_ID RELEASED_BY(id_release) hid_t
#define SCOPED_BUFFER RELEASED_BY(buffer_release) buffer

/* Gives up if a call of the library says so with a negative result. */
#define TRY_HDF5(file, call)                                                                       \
    do {                                                                                           \
        if (UNLIKELY((call) < 0 || (file)->faulted))                                               \
            return error_failed(file_failure(file, err));                                          \
    } while (0)

/* Must not move while it is open. A zeroed one may be closed. */
typedef struct hdf5_file {
    job *job;
    input *input;   /* with random access, for reading only; else NULL */
    int descriptor; /* for changing it */
    uint64_t size_bytes;
    uint64_t base_address; /* from which the file's addresses count */
    size_t length_bytes;   /* in each length that the file holds */
    struct heap_cache *heaps;
    hid_t id;
    hid_t access; /* for links and datasets: refuses to leave the file */
    bool discards;
    bool on_trial;       /* see trial.h; its values are not wanted */
    atomic_bool faulted; /* the driver, or a link, has left a failure in `fault` */
    error fault;
} hdf5_file;

/* Closes an identifier of any kind, unless it is 0 or negative. */
void id_release(hid_t *id);
/* Keeps the library from printing. Each thread calls it before it uses the library. */
void library_enter(void);

/* If it `changes`, the changes are lost. */
MUST_USE status file_open_input(hdf5_file *self, job *owner, input *bytes, bool changes,
                                error *err);
/* Opens a file for changes, or makes one if it is empty. The descriptor is borrowed. */
MUST_USE status file_open_descriptor(hdf5_file *self, job *owner, int descriptor, error *err);
/* Writes what the library holds back. All other identifiers must be closed. */
MUST_USE status file_finish(hdf5_file *self, error *err);
void file_close(hdf5_file *self);

/* What lies past the end is zeros. */
MUST_USE status file_read(hdf5_file *self, uint64_t offset, char *to, size_t size, error *err);
/* Keeps a failure that cannot pass through the library, for file_failure(). */
void file_fault(hdf5_file *self, const error *fault);
/* The reason why the thread's latest call of the library failed. */
MUST_USE status file_failure(hdf5_file *self, error *err);
/* Opens what a path leads to. `out` gets 0 if there is nothing. */
MUST_USE status file_find(hdf5_file *self, hid_t from, const char *path, hid_t *out, error *err);

#endif
