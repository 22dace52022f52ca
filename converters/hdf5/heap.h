/* Values of varying length lie in the file's global heaps. libhdf5 trusts a heap's sizes and
 * indexes, and so runs off the end of a damaged one. Here it only finds the references, and these
 * are followed by us, which is also several times as fast. */
#ifndef INTO_CONVERTERS_HDF5_HEAP_H
#define INTO_CONVERTERS_HDF5_HEAP_H

#include "converters/hdf5/file.h"

/* The memory that records point into. Zeroed is ready. */
typedef struct value_room {
    buffer blocks; /* pointers */
    size_t free_bytes;
    size_t used_bytes;
    size_t limit_bytes; /* on `used_bytes`; the caller sets it */
    bool overflowed;
} value_room;

#define SCOPED_VALUE_ROOM RELEASED_BY(value_room_release) value_room

/* Memory that lasts until the room is released, or NULL. */
void *value_room_take(size_t size, void *room);
/* Leaves it ready for more, with the same limit. */
void value_room_release(value_room *self);

void heap_register(void);
bool type_has_pointers(hid_t type);
/* A type to read with in the place of `type`, which has the same layout. The caller closes it. */
hid_t heap_guarded_type(hid_t type);
/* The thread's next reads with such a type put their values in this room. */
void heap_enter(hdf5_file *file, value_room *room);
/* Forgets the heaps that were read, which the library may have changed since. */
void heap_forget(hdf5_file *file);

#endif
