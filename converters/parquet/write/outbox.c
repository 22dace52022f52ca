#include "converters/parquet/write/outbox.h"

void outbox_add(outbox *self, page_draft *pages) {
    *(self->first ? &self->last->next : &self->first) = pages;
    for (; pages; pages = pages->next) {
        self->queued_bytes += page_held_bytes(pages);
        self->last = pages;
    }
}

static status send_piece(outbox *self, const buffer *piece, error *err) {
    TRY(buffer_status(piece, err));
    return output_gather(self->output, &self->gathered, piece->data, piece->size, err);
}

status outbox_send(outbox *self, size_t left_bytes, error *err) {
    while (self->queued_bytes > left_bytes) {
        page_draft *page = self->first;
        TRY(send_piece(self, &page->head, err));
        TRY(send_piece(self, &page->contents.values.bytes, err));
        self->queued_bytes -= page_held_bytes(page);
        self->first = page_free(page, self->pool);
    }
    return left_bytes ? STATUS_OK : output_flush(self->output, &self->gathered, err);
}

void outbox_release(outbox *self) {
    while (self->first)
        self->first = page_free(self->first, self->pool);
    buffer_release(&self->gathered);
}
