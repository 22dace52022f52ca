#include "converters/hdf5/spool.h"

#include <unistd.h>

#include "core/output.h"
#include "core/place.h"

typedef struct column_head {
    size_t length;
    size_t null_count;
    size_t sizes[3];
} column_head;

static void pack(const column *values, buffer *to) {
    const buffer *parts[] = {&values->validity, &values->offsets, &values->values};
    column_head head = {
        values->length, values->null_count, {parts[0]->size, parts[1]->size, parts[2]->size}};
    buffer_append(to, &head, sizeof head);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        buffer_append(to, parts[i]->data, parts[i]->size);
    for (size_t i = 0; i < values->child_count; i++)
        pack(&values->children[i], to);
}

static const char *unpack(const char *from, column *values) {
    buffer *parts[] = {&values->validity, &values->offsets, &values->values};
    column_head head;
    memcpy(&head, from, sizeof head);
    from += sizeof head;
    values->length = head.length;
    values->null_count = head.null_count;
    for (size_t i = 0; i < COUNT_OF(parts); from += head.sizes[i++]) {
        parts[i]->size = 0;
        buffer_append(parts[i], from, head.sizes[i]);
    }
    for (size_t i = 0; i < values->child_count; i++)
        from = unpack(from, &values->children[i]);
    return from;
}

status batch_spool_add(batch_spool *self, const batch *rows, error *err) {
    if (!buffer_reserve(&self->ends, 2 * sizeof(uint64_t)))
        return FAIL_MEMORY(err);
    if (!self->ends.size) {
        TRY(scratch_open(&self->descriptor, err));
        buffer_append(&self->ends, &(uint64_t){0}, sizeof(uint64_t));
    }
    buffer_reset(&self->bytes);
    pack(rows, &self->bytes);
    TRY(buffer_status(&self->bytes, err));
    if (!write_fully(self->descriptor, self->bytes.data, self->bytes.size))
        return FAIL_SYSTEM(err, "cannot write a scratch file in $TMPDIR");
    uint64_t end = load_64(self->ends.data + self->ends.size - sizeof end) + self->bytes.size;
    buffer_append(&self->ends, &end, sizeof end);
    return STATUS_OK;
}

status batch_spool_load(const batch_spool *self, size_t index, batch *rows, buffer *scratch,
                        error *err) {
    if (!buffer_resize(scratch, batch_spool_size_bytes(self, index)))
        return FAIL_MEMORY(err);
    if (pread(self->descriptor, scratch->data, scratch->size,
              ((const off_t *)self->ends.data)[index]) != (ssize_t)scratch->size)
        return FAIL_SYSTEM(err, "cannot read a scratch file in $TMPDIR");
    unpack(scratch->data, rows);
    buffer_reset(scratch);
    return column_status(rows, err);
}

void batch_spool_release(batch_spool *self) {
    if (self->ends.size)
        close(self->descriptor);
    buffer_release(&self->ends);
    buffer_release(&self->bytes);
}
