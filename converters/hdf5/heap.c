#include "converters/hdf5/heap.h"

#define BLOCK_BYTES (64 * KIB)
#define GUARD_TAG "into: a pointer"
#define HEAP_MARK "GCOL\1"
/* The library adds to 16 heaps in turn, and makes a larger one than this only for one value. */
#define KEPT_HEAPS 20
#define KEPT_HEAP_BYTES (128 * KIB)

typedef struct heap {
    uint64_t address;
    buffer bytes;   /* empty if it is large */
    buffer objects; /* a byte_range within the heap for each index */
} heap;

/* The library's lock guards it. */
typedef struct heap_cache {
    heap heaps[KEPT_HEAPS];
    size_t latest;
    size_t loaded_count;
} heap_cache;

/* What one conversion between two types needs to know. */
typedef struct reference_form {
    size_t stored_bytes; /* a count of items, a heap's address and an index */
    size_t item_bytes;
    bool is_text;
} reference_form;

/* The library hands a conversion no context. */
static _Thread_local hdf5_file *entered_file;
static _Thread_local value_room *entered_room;

void *value_room_take(size_t size, void *room) {
    value_room *self = room;
    size = (size + 7) / 8 * 8;
    if ((self->overflowed |= size > self->limit_bytes - self->used_bytes))
        return NULL;
    if (size > self->free_bytes || !self->blocks.size) {
        char *block = buffer_reserve(&self->blocks, sizeof block)
                          ? memory_resize(NULL, LARGER(size, BLOCK_BYTES), 1)
                          : NULL;
        if ((self->overflowed = !block))
            return NULL;
        buffer_append(&self->blocks, &block, sizeof block);
        self->free_bytes = LARGER(size, BLOCK_BYTES);
    }
    self->used_bytes += size;
    self->free_bytes -= size;
    return ((char **)(self->blocks.data + self->blocks.size))[-1] + self->free_bytes;
}

void value_room_release(value_room *self) {
    for (size_t at = 0; at < self->blocks.size; at += sizeof(char *))
        memory_free(*(char **)(self->blocks.data + at));
    buffer_release(&self->blocks);
    *self = (value_room){.limit_bytes = self->limit_bytes};
}

static status refuse_damaged(error *err) {
    return FAIL(err, STATUS_DATA, "a heap of values of varying length is damaged");
}

static uint64_t number_at(const char *at, size_t size) {
    uint64_t number = 0;
    memcpy(&number, at, SMALLER(size, sizeof number));
    return number;
}

static status heap_copy(const heap *self, hdf5_file *file, byte_range part, char *to, error *err) {
    if (!self->bytes.size)
        return file_read(file, file->base_address + self->address + part.offset, to,
                         (size_t)part.size_bytes, err);
    memcpy(to, self->bytes.data + part.offset, part.size_bytes);
    return STATUS_OK;
}

/* The heap's header, and that of each object, is eight bytes and a length. */
static status heap_load(heap *self, hdf5_file *file, error *err) {
    char head[8 + 32];
    size_t head_bytes = 8 + (SMALLER(file->length_bytes, 32) + 7) / 8 * 8;
    uint64_t room_bytes = file->size_bytes - file->base_address;
    self->bytes.size = self->objects.size = 0;
    if (self->address > room_bytes)
        return refuse_damaged(err);
    TRY(heap_copy(self, file, (byte_range){0, head_bytes}, head, err));
    uint64_t size = number_at(head + 8, file->length_bytes);
    if (memcmp(head, HEAP_MARK, strlen(HEAP_MARK)) != 0 || size > room_bytes - self->address)
        return refuse_damaged(err);
    if (size <= KEPT_HEAP_BYTES) {
        if (!buffer_resize(&self->bytes, size))
            return FAIL_MEMORY(err);
        TRY(file_read(file, file->base_address + self->address, self->bytes.data, size, err));
    }
    for (uint64_t at = head_bytes; at + head_bytes <= size;) {
        TRY(heap_copy(self, file, (byte_range){at, head_bytes}, head, err));
        size_t place = number_at(head, 2) * sizeof(byte_range);
        byte_range object = {at + head_bytes, number_at(head + 8, file->length_bytes)};
        if (!place) /* the free space, which comes last */
            break;
        if (object.size_bytes > size - object.offset)
            return refuse_damaged(err);
        if (place >= self->objects.size)
            buffer_append_repeated(&self->objects, 0, place + sizeof object - self->objects.size);
        TRY(buffer_status(&self->objects, err));
        memcpy(self->objects.data + place, &object, sizeof object);
        at = object.offset + (object.size_bytes + 7) / 8 * 8;
    }
    return STATUS_OK;
}

static status heap_find(hdf5_file *file, uint64_t address, const heap **out, error *err) {
    if (!file->heaps && !(file->heaps = memory_new(1, sizeof *file->heaps)))
        return FAIL_MEMORY(err);
    heap_cache *cache = file->heaps;
    for (size_t i = 0; i < KEPT_HEAPS; i++, cache->latest = (cache->latest + 1) % KEPT_HEAPS)
        if ((*out = &cache->heaps[cache->latest])->address == address)
            return STATUS_OK;
    heap *oldest = &cache->heaps[cache->latest = cache->loaded_count++ % KEPT_HEAPS];
    *out = oldest;
    oldest->address = address;
    return heap_load(oldest, file, err);
}

/* The items are followed by a NUL. `out` has no pointer for a value that was never written. */
static status follow(const reference_form *form, const char *stored, hvl_t *out, error *err) {
    uint64_t address = number_at(stored + 4, form->stored_bytes - 8);
    size_t index = load_32(stored + form->stored_bytes - 4);
    *out = (hvl_t){address ? load_32(stored) : 0};
    if (!address)
        return STATUS_OK;
    byte_range object = {0};
    const heap *home;
    TRY(heap_find(entered_file, address, &home, err));
    if (index < home->objects.size / sizeof object)
        object = ((const byte_range *)home->objects.data)[index];
    if (!object.offset || object.size_bytes != out->len * form->item_bytes)
        return refuse_damaged(err);
    if (!(out->p = value_room_take(object.size_bytes + 1, entered_room)))
        return STATUS_OK;
    ((char *)out->p)[object.size_bytes] = 0;
    return heap_copy(home, entered_file, object, out->p, err);
}

static herr_t begin_conversion(hid_t from, hid_t to, H5T_cdata_t *about) {
    char *tag = H5Tget_tag(to);
    bool is_ours = tag && !strcmp(tag, GUARD_TAG);
    H5free_memory(tag);
    SCOPED_ID item = H5Tget_super(from);
    reference_form form = {H5Tget_size(from), H5Tget_size(item), H5Tget_size(to) < sizeof(hvl_t)};
    /* It outlives the job, so it is the library's. */
    if (!is_ours || form.stored_bytes <= 8 ||
        !(about->priv = H5allocate_memory(sizeof form, false)))
        return -1;
    memcpy(about->priv, &form, sizeof form);
    about->need_bkg = H5T_BKG_NO;
    return 0;
}

static herr_t convert(hid_t from, hid_t to, H5T_cdata_t *about, size_t count, size_t stride_bytes,
                      size_t background_stride, void *values, void *background, hid_t transfer) {
    (void)background_stride, (void)background, (void)transfer;
    if (about->command != H5T_CONV_CONV)
        return about->command == H5T_CONV_INIT ? begin_conversion(from, to, about)
                                               : H5free_memory(about->priv);
    const reference_form *form = about->priv;
    size_t made_bytes = form->is_text ? sizeof(char *) : sizeof(hvl_t);
    error err = {0};
    /* Values are converted in place, so those that grow are taken from the end. */
    for (size_t done = 0; done < count; done++) {
        size_t i = made_bytes > form->stored_bytes ? count - 1 - done : done;
        hvl_t made;
        if (follow(form, (char *)values + i * (stride_bytes ? stride_bytes : form->stored_bytes),
                   &made, &err))
            file_fault(entered_file, &err);
        if (entered_file->faulted || entered_room->overflowed)
            return -1;
        memcpy((char *)values + i * (stride_bytes ? stride_bytes : made_bytes),
               form->is_text ? (void *)&made.p : &made, made_bytes);
    }
    return 0;
}

void heap_register(void) {
    SCOPED_ID from = H5Tvlen_create(H5T_NATIVE_UCHAR);
    SCOPED_ID to = heap_guarded_type(from);
    H5Tregister(H5T_PERS_SOFT, "into", from, to, convert);
}

bool type_has_pointers(hid_t type) {
    H5T_class_t kind = H5Tget_class(type);
    if (kind == H5T_ARRAY) {
        SCOPED_ID item = H5Tget_super(type);
        return type_has_pointers(item);
    }
    for (int i = kind == H5T_COMPOUND ? H5Tget_nmembers(type) : 0; i-- > 0;) {
        SCOPED_ID member = H5Tget_member_type(type, (unsigned)i);
        if (type_has_pointers(member))
            return true;
    }
    return kind == H5T_VLEN || (kind == H5T_STRING && H5Tis_variable_str(type) > 0);
}

static hid_t guarded_record(hid_t type) {
    hid_t made = H5Tcreate(H5T_COMPOUND, H5Tget_size(type));
    for (unsigned i = 0, count = (unsigned)H5Tget_nmembers(type); made > 0 && i < count; i++) {
        SCOPED_ID member = H5Tget_member_type(type, i);
        SCOPED_ID guarded = heap_guarded_type(member);
        char *name = H5Tget_member_name(type, i);
        if (H5Tinsert(made, name, H5Tget_member_offset(type, i), guarded) < 0)
            id_release(&made);
        H5free_memory(name);
    }
    return made > 0 ? made : -1;
}

hid_t heap_guarded_type(hid_t type) {
    H5T_class_t kind = H5Tget_class(type);
    SCOPED_ID item = kind == H5T_ARRAY || kind == H5T_VLEN ? H5Tget_super(type) : 0;
    /* Sequences within sequences are rare, and stay with the library. */
    if (!type_has_pointers(type) || (kind == H5T_VLEN && type_has_pointers(item)))
        return H5Tcopy(type);
    if (kind == H5T_COMPOUND)
        return guarded_record(type);
    if (kind == H5T_ARRAY) {
        hsize_t shape[H5S_MAX_RANK];
        int rank = H5Tget_array_dims2(type, shape);
        SCOPED_ID guarded = heap_guarded_type(item);
        return H5Tarray_create2(guarded, (unsigned)rank, shape);
    }
    hid_t made = H5Tcreate(H5T_OPAQUE, kind == H5T_VLEN ? sizeof(hvl_t) : sizeof(char *));
    H5Tset_tag(made, GUARD_TAG);
    return made;
}

void heap_enter(hdf5_file *file, value_room *room) {
    entered_file = file;
    entered_room = room;
}

void heap_forget(hdf5_file *file) {
    for (size_t i = 0; file->heaps && i < KEPT_HEAPS; i++) {
        buffer_release(&file->heaps->heaps[i].bytes);
        buffer_release(&file->heaps->heaps[i].objects);
    }
    memory_free(file->heaps);
    file->heaps = NULL;
}
