#include "converters/hdf5/filters.h"

#include <blosc.h>
#include <libdeflate.h>
#include <lzf.h>
#include <zstd.h>

/* As registered with The HDF Group. */
enum {
    FILTER_LZF = 32000,
    FILTER_BLOSC = 32001,
    FILTER_ZSTD = 32015
};
/* The values of a blosc filter. */
enum {
    BLOSC_AT_ELEMENT = 2,
    BLOSC_AT_LEVEL = 4,
    BLOSC_AT_SHUFFLE,
    BLOSC_AT_CODEC
};

#define LZF_AT_CHUNK_BYTES 2
#define LZF_MOST_GROWTH 100
#define DEFAULT_LEVEL 4
#define TILE 64

static unsigned value_at(const filter *self, size_t index, unsigned otherwise) {
    return index < self->value_count ? self->values[index] : otherwise;
}

static void transpose(char *to, const char *from, size_t rows, size_t columns) {
    for (size_t top = 0; top < rows; top += TILE)
        for (size_t across = 0; across < columns; across++)
            for (size_t down = top, end = SMALLER(rows, top + TILE); down < end; down++)
                to[across * rows + down] = from[down * columns + across];
}

static size_t shuffle(const filter *self, bool undoes, const char *from, size_t size, char *to) {
    size_t width = LARGER(value_at(self, 0, 1), 1);
    size_t count = size / width;
    if (count)
        transpose(to, from, undoes ? width : count, undoes ? count : width);
    memcpy(to + count * width, from + count * width, size % width);
    return size;
}

/* Gives the size of the result, or 0 for a failure. */
static size_t undo(const filter *self, const char *from, size_t size, char *to, size_t room) {
    size_t got = 0;
    if (self->id == H5Z_FILTER_SHUFFLE)
        return size <= room ? shuffle(self, true, from, size, to) : 0;
    if (self->id == FILTER_LZF)
        return size ? lzf_decompress(from, (unsigned)size, to, (unsigned)room) : 0;
    if (self->id == FILTER_ZSTD) {
        got = ZSTD_decompress(to, room, from, size);
        return ZSTD_isError(got) ? 0 : got;
    }
    if (self->id == FILTER_BLOSC) {
        int count =
            blosc_cbuffer_validate(from, size, &got) ? 0 : blosc_decompress_ctx(from, to, room, 1);
        return (size_t)LARGER(count, 0);
    }
    struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
    if (!state || libdeflate_zlib_decompress(state, from, size, to, room, &got))
        got = 0;
    libdeflate_free_decompressor(state);
    return got;
}

static size_t applied_bound(size_t size) {
    return libdeflate_zlib_compress_bound(NULL, size) + BLOSC_MAX_OVERHEAD;
}

static size_t apply(const filter *self, const char *from, size_t size, char *to) {
    if (self->id == H5Z_FILTER_SHUFFLE)
        return shuffle(self, false, from, size, to);
    if (self->id == H5Z_FILTER_DEFLATE) {
        struct libdeflate_compressor *state =
            libdeflate_alloc_compressor((int)SMALLER(value_at(self, 0, DEFAULT_LEVEL), 9));
        size_t got =
            state ? libdeflate_zlib_compress(state, from, size, to, applied_bound(size)) : 0;
        libdeflate_free_compressor(state);
        return got;
    }
    const char *codec;
    if (self->id != FILTER_BLOSC ||
        blosc_compcode_to_compname((int)value_at(self, BLOSC_AT_CODEC, 0), &codec) < 0)
        return 0;
    int got = blosc_compress_ctx((int)SMALLER(value_at(self, BLOSC_AT_LEVEL, DEFAULT_LEVEL), 9),
                                 (int)SMALLER(value_at(self, BLOSC_AT_SHUFFLE, 1), 2),
                                 LARGER(value_at(self, BLOSC_AT_ELEMENT, 1), 1), size, from, to,
                                 applied_bound(size), codec, 0, 1);
    return (size_t)LARGER(got, 0);
}

status filters_undo(const filter_chain *self, uint32_t skipped, size_t chunk_bytes, buffer *bytes,
                    buffer *spare, error *err) {
    for (size_t i = self->count; i-- > 0;) {
        if (skipped >> i & 1)
            continue;
        if (!buffer_resize(spare, applied_bound(chunk_bytes)))
            return FAIL_MEMORY(err);
        spare->size = undo(&self->items[i], bytes->data, bytes->size, spare->data, spare->size);
        buffer_swap(bytes, spare);
    }
    return bytes->size == chunk_bytes ? STATUS_OK : FAIL(err, STATUS_DATA, "a chunk is damaged");
}

status filters_apply(const filter_chain *self, buffer *bytes, buffer *spare, error *err) {
    for (size_t i = 0; i < self->count; i++) {
        if (!buffer_resize(spare, applied_bound(bytes->size)))
            return FAIL_MEMORY(err);
        if (!(spare->size = apply(&self->items[i], bytes->data, bytes->size, spare->data)))
            return FAIL(err, STATUS_IO, "a chunk cannot be compressed");
        buffer_swap(bytes, spare);
    }
    return STATUS_OK;
}

static size_t undone_size(const filter *self, const char *from, size_t size) {
    size_t told = 0;
    if (self->id == FILTER_ZSTD)
        return ZSTD_getFrameContentSize(from, size);
    if (self->id == FILTER_BLOSC)
        return blosc_cbuffer_validate(from, size, &told) ? 0 : told;
    told = value_at(self, LZF_AT_CHUNK_BYTES, 0);
    return told ? told : size * LZF_MOST_GROWTH;
}

/* The result passes through a buffer, so that the job's budget bounds it. */
static size_t run_for_library(H5Z_filter_t id, unsigned flags, size_t value_count,
                              const unsigned *values, size_t size, size_t *room, void **bytes) {
    filter self = {id, SMALLER(value_count, COUNT_OF(self.values))};
    for (size_t i = 0; i < self.value_count; i++)
        self.values[i] = values[i];
    bool undoes = flags & H5Z_FLAG_REVERSE;
    size_t bound = undoes ? undone_size(&self, *bytes, size) : applied_bound(size);
    SCOPED_BUFFER made = {0};
    if (bound > INT32_MAX || !buffer_resize(&made, bound))
        return 0;
    size = undoes ? undo(&self, *bytes, size, made.data, bound)
                  : apply(&self, *bytes, size, made.data);
    void *moved = size ? H5resize_memory(*bytes, size) : NULL;
    if (!moved)
        return 0;
    *bytes = memcpy(moved, made.data, size);
    return *room = size;
}

#define LENT_FILTER(name, id)                                                                      \
    static size_t name(unsigned flags, size_t count, const unsigned values[], size_t size,         \
                       size_t *room, void **bytes) {                                               \
        return run_for_library(id, flags, count, values, size, room, bytes);                       \
    }
LENT_FILTER(run_lzf, FILTER_LZF)
LENT_FILTER(run_blosc, FILTER_BLOSC)
LENT_FILTER(run_zstd, FILTER_ZSTD)

void filters_register(void) {
    static const H5Z_class2_t lent[] = {
        {H5Z_CLASS_T_VERS, FILTER_LZF, 1, 1, "lzf", .filter = run_lzf},
        {H5Z_CLASS_T_VERS, FILTER_BLOSC, 1, 1, "blosc", .filter = run_blosc},
        {H5Z_CLASS_T_VERS, FILTER_ZSTD, 1, 1, "zstd", .filter = run_zstd},
    };
    for (size_t i = 0; i < COUNT_OF(lent); i++)
        H5Zregister(&lent[i]);
}

status filters_describe(hdf5_file *file, hid_t properties, filter_chain *out, error *err) {
    int count = H5Pget_nfilters(properties);
    TRY_HDF5(file, count);
    if (count > LIMIT_FILTERS)
        return FAIL(err, STATUS_LIMIT, "a dataset has more than %d filters", LIMIT_FILTERS);
    for (*out = (filter_chain){0}; out->count < (size_t)count; out->count++) {
        filter *each = &out->items[out->count];
        char name[32] = "";
        each->value_count = COUNT_OF(each->values);
        H5Z_filter_t id = each->id =
            H5Pget_filter2(properties, (unsigned)out->count, NULL, &each->value_count, each->values,
                           sizeof name - 1, name, NULL);
        TRY_HDF5(file, id);
        each->value_count = SMALLER(each->value_count, COUNT_OF(each->values));
        bool written = id == H5Z_FILTER_DEFLATE || id == H5Z_FILTER_SHUFFLE || id == FILTER_BLOSC;
        out->needs_library |= !written && id != FILTER_LZF && id != FILTER_ZSTD;
        out->read_only |= !written && id != H5Z_FILTER_FLETCHER32;
        if (H5Zfilter_avail(id) <= 0) {
            error_hint(err, "Write the dataset again with gzip or blosc.");
            return FAIL(err, STATUS_DATA, "the filter '%s' (%d) is not supported",
                        excerpt_of(name, strlen(name)).text, id);
        }
    }
    return STATUS_OK;
}

packing packing_of(const filter_chain *chain) {
    packing found = {.gzip = chain->read_only, .level = DEFAULT_LEVEL};
    for (const filter *each = chain->items; each < chain->items + chain->count; each++) {
        found.shuffle |= each->id == H5Z_FILTER_SHUFFLE;
        found.checksum |= each->id == H5Z_FILTER_FLETCHER32;
        if (each->id == H5Z_FILTER_DEFLATE) {
            found.gzip = true;
            found.level = value_at(each, 0, DEFAULT_LEVEL);
        } else if (each->id == FILTER_BLOSC) {
            found.blosc = true;
            found.level = value_at(each, BLOSC_AT_LEVEL, DEFAULT_LEVEL);
            found.shuffle = value_at(each, BLOSC_AT_SHUFFLE, 1);
            found.blosc_codec = value_at(each, BLOSC_AT_CODEC, 0);
        }
    }
    return found;
}

herr_t packing_set(const packing *self, hid_t properties, size_t element_bytes,
                   size_t chunk_bytes) {
    const unsigned values[] = {2,
                               BLOSC_VERSION_FORMAT,
                               element_bytes > BLOSC_MAX_TYPESIZE ? 1 : (unsigned)element_bytes,
                               (unsigned)chunk_bytes,
                               self->level,
                               self->shuffle,
                               self->blosc_codec};
    herr_t result = 0;
    if (self->blosc)
        result =
            H5Pset_filter(properties, FILTER_BLOSC, H5Z_FLAG_OPTIONAL, COUNT_OF(values), values);
    else if (self->gzip)
        result = self->shuffle && H5Pset_shuffle(properties) < 0
                     ? -1
                     : H5Pset_deflate(properties, self->level);
    return result >= 0 && self->checksum ? H5Pset_fletcher32(properties) : result;
}
