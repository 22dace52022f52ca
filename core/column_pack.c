#include "core/column.h"

/* What stands before a column's buffers. Its children follow them. */
typedef struct packed_column {
    uint32_t length;
    uint32_t null_count;
    uint32_t sizes[3];
} packed_column;

void column_pack(const column *self, buffer *to) {
    const buffer *parts[] = {&self->validity, &self->offsets, &self->values};
    packed_column head = {(uint32_t)self->length,
                          (uint32_t)self->null_count,
                          {self->null_count ? (uint32_t)self->validity.size : 0,
                           (uint32_t)self->offsets.size, (uint32_t)self->values.size}};
    buffer_append(to, &head, sizeof head);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        buffer_append(to, parts[i]->data, head.sizes[i]);
    for (size_t i = 0; i < self->child_count; i++)
        column_pack(&self->children[i], to);
}

const char *column_unpack(column *self, const char *from) {
    buffer *parts[] = {&self->validity, &self->offsets, &self->values};
    packed_column head;
    memcpy(&head, from, sizeof head);
    from += sizeof head;
    self->length = head.length;
    self->null_count = head.null_count;
    for (size_t i = 0; i < COUNT_OF(parts); from += head.sizes[i++]) {
        parts[i]->size = 0;
        buffer_append(parts[i], from, head.sizes[i]);
    }
    for (size_t i = 0; i < self->child_count; i++)
        from = column_unpack(&self->children[i], from);
    return from;
}
