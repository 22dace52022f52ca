/* Rows gather into record batches. While one fills, the one before it is written bit by bit, so
 * that no turn is long enough to hold up the other threads. */
#include "converters/arrow/container.h"
#include "converters/arrow/export.h"
#include "converters/arrow_schema/schema_write.h"
#include "converters/codec/codec.h"
#include "core/conform.h"
#include "graph/stage.h"

#define RECORD_BATCH_ROWS 65536
/* Two batches stay in cache and keep their buffers, unless the table has many columns. */
#define RECORD_BATCH_BYTES (2 * MIB)
#define ARRAY_BYTES (16 * KIB)
#define ALIGNMENT_BYTES 64

_Static_assert(ALIGNMENT_BYTES <= BUFFER_PADDING, "buffers are padded in place");

typedef struct arrow_writer {
    writing *context;
    bool is_file;
    codec codec;
    int level;
    codec_state *codecs; /* for each thread */

    container existing;
    buffer schema_message; /* of a new file */
    flat schema_bytes;
    flat_table schema_table;
    arrow_schema parsed; /* that message, read back for its layouts */
    const layout *root;
    bool begun;
    buffer blocks; /* for the footer */

    size_t limit_rows;
    size_t limit_bytes;
    batch filling;
    batch sealed;
    listing listing; /* of `sealed` */
    buffer *packed;  /* for each of its parts, if they are compressed */
    size_t part_count;
    size_t parts_written;
    buffer metadata;
    buffer gathered;
} arrow_writer;

static buffer **parts_of(const arrow_writer *self) {
    return (buffer **)self->listing.parts.data;
}

static status adopt_existing(arrow_writer *self, error *err) {
    container *old = &self->existing;
    TRY(container_open(old, self->context->job, self->context->existing, err));
    TRY(export_check(&old->schema.root, &old->schema.table, err));
    message next;
    do
        TRY(container_next(old, &next, err));
    while (next.kind != MESSAGE_END);
    self->is_file = old->is_file;
    self->schema_table = old->schema_table;
    self->root = &old->schema.root;
    self->context->existing_schema = &old->schema.table;
    if (old->is_file)
        buffer_append(&self->blocks, old->record_blocks.items,
                      old->record_blocks.count * sizeof(arrow_block));
    return STATUS_OK;
}

static status writer_open(void *state, writing *context, error *err) {
    arrow_writer *self = state;
    const options *asked = &context->target->options;
    self->context = context;
    self->is_file = !strcmp(endpoint_format(context->target)->name, "arrow");
    self->codec = option_is(asked, "compression", "lz4")    ? CODEC_LZ4_FRAME
                  : option_is(asked, "compression", "zstd") ? CODEC_ZSTD
                                                            : CODEC_NONE;
    /* Around an uncompressed file, the level is a layer's. */
    if (self->codec || context->target->stack.count == 1) {
        uint64_t level = option_number(asked, "compression-level", 0);
        TRY(codec_check_level(self->codec, level, err));
        self->level = (int)level;
    }
    if (!(self->codecs = memory_new(context->job->threads, sizeof(codec_state))))
        return FAIL_MEMORY(err);
    return context->existing ? adopt_existing(self, err) : STATUS_OK;
}

static status make_schema(arrow_writer *self, const field *schema, error *err) {
    TRY(arrow_schema_message(schema, &self->schema_message, err));
    self->schema_bytes = (flat){self->schema_message.data + 8, self->schema_message.size - 8};
    self->schema_table = flat_child(flat_root(&self->schema_bytes), MESSAGE_HEADER);
    self->root = &self->parsed.root;
    return arrow_schema_read(&self->parsed, self->schema_table, err);
}

static status writer_start(void *state, const field *schema, error *err) {
    arrow_writer *self = state;
    const field *existing = self->context->existing_schema;
    TRY(existing ? conform_check(schema, existing, err) : make_schema(self, schema, err));
    self->limit_bytes = SMALLER(LARGER(RECORD_BATCH_BYTES, field_leaf_count(schema) * ARRAY_BYTES),
                                self->context->job->memory_bytes / 16);
    size_t fitting_rows = self->limit_bytes / export_row_bytes(self->root);
    self->limit_rows = LARGER(SMALLER(fitting_rows, RECORD_BATCH_ROWS), 1);
    TRY(column_init(&self->filling, existing ? existing : schema, err));
    return column_init(&self->sealed, self->filling.field, err);
}

static status writer_encode(void *state, void *lane, batch *rows, error *err) {
    const arrow_writer *self = state;
    if (!self->context->existing_schema)
        return STATUS_OK;
    TRY(column_renew(lane, self->context->existing_schema, err));
    return conform_rows(rows, lane, PARSE_EXACT, self->context->job, err);
}

static status begin(arrow_writer *self, error *err) {
    output *to = self->context->output;
    if (self->begun)
        return STATUS_OK;
    self->begun = true;
    if (self->existing.end_offset)
        return output_copy(self->context->job, to, self->existing.input, self->existing.end_offset,
                           err);
    /* An existing file without batches has nothing to keep but the schema of its footer. */
    if (self->context->existing) {
        buffer *bytes = &self->schema_message;
        size_t start = arrow_message_start(bytes, MESSAGE_SCHEMA, 0);
        flat_link_slot(bytes, start, MESSAGE_HEADER, arrow_schema_copy(bytes, self->schema_table));
        TRY(arrow_message_end(bytes, -bytes->size % 8, err));
    }
    TRY(output_write(to, ARROW_MAGIC "\0", self->is_file ? 8 : 0, err));
    return output_write_buffer(to, &self->schema_message, err);
}

static size_t aligned(size_t size) {
    return size + -size % ALIGNMENT_BYTES;
}

/* Writes whole parts of the sealed batch, until at least `wanted_bytes` are out or none is left. */
static status drain(arrow_writer *self, size_t wanted_bytes, error *err) {
    for (size_t done = 0; done < wanted_bytes && self->parts_written < self->part_count;) {
        buffer *part = parts_of(self)[self->parts_written++];
        if (!part->size)
            continue;
        memset(part->data + part->size, 0, ALIGNMENT_BYTES);
        TRY(output_gather(self->context->output, &self->gathered, part->data, aligned(part->size),
                          err));
        done += part->size;
    }
    return output_flush(self->context->output, &self->gathered, err);
}

static status export_task(void *context, size_t index, size_t thread, error *err) {
    (void)thread;
    arrow_writer *self = context;
    return export_column(&self->root->children[index], &self->sealed.children[index], err);
}

static status compress_task(void *context, size_t index, size_t thread, error *err) {
    arrow_writer *self = context;
    const buffer *part = parts_of(self)[index];
    buffer *packed = &self->packed[index];
    parts_of(self)[index] = packed;
    buffer_reset(packed);
    if (!part->size)
        return STATUS_OK;
    buffer_append(packed, &(uint64_t){part->size}, 8);
    TRY(codec_compress(&self->codecs[thread], self->codec, self->level, part->data, part->size,
                       packed, err));
    return buffer_status(packed, err);
}

static status list_sealed(arrow_writer *self, error *err) {
    workers *threads = self->context->job->workers;
    listing *all = &self->listing;
    TRY(workers_each(threads, self->sealed.child_count, export_task, self, err));
    all->nodes.size = all->parts.size = all->variadic_counts.size = 0;
    for (size_t i = 0; i < self->sealed.child_count; i++)
        export_list(&self->root->children[i], &self->sealed.children[i], all);
    if (all->nodes.failed || all->parts.failed || all->variadic_counts.failed)
        return FAIL_MEMORY(err);
    self->part_count = all->parts.size / sizeof(buffer *);
    self->parts_written = 0;
    if (!self->codec)
        return STATUS_OK;
    if (!self->packed && !(self->packed = memory_new(self->part_count, sizeof(buffer))))
        return FAIL_MEMORY(err);
    return workers_each(threads, self->part_count, compress_task, self, err);
}

static status write_metadata(arrow_writer *self, error *err) {
    buffer *to = &self->metadata;
    const listing *all = &self->listing;
    arrow_block block = {self->context->output->written_bytes};
    for (size_t i = 0; i < self->part_count; i++)
        block.body_bytes += aligned(parts_of(self)[i]->size);
    buffer_reset(to);
    size_t start = arrow_message_start(to, MESSAGE_RECORDS, block.body_bytes);
    int64_t slots[] = {[RECORDS_LENGTH] = (int64_t)self->sealed.length,
                       [RECORDS_COMPRESSION] = self->codec ? 0 : FLAT_ABSENT,
                       [RECORDS_VARIADIC_COUNTS] = all->variadic_counts.size ? 0 : FLAT_ABSENT};
    size_t records = flat_add_table(to, slots, COUNT_OF(slots));
    flat_link_slot(to, start, MESSAGE_HEADER, records);
    flat_link_slot(to, records, RECORDS_NODES,
                   flat_add_vector(to, all->nodes.data, all->nodes.size / sizeof(arrow_node),
                                   sizeof(arrow_node)));
    size_t places = flat_add_vector(to, NULL, self->part_count, sizeof(arrow_buffer));
    flat_link_slot(to, records, RECORDS_BUFFERS, places);
    for (size_t i = 0, offset = 0; i < self->part_count && !to->failed; i++) {
        arrow_buffer place = {offset, parts_of(self)[i]->size};
        memcpy(to->data + places + 4 + i * sizeof place, &place, sizeof place);
        offset += aligned(place.size);
    }
    if (self->codec)
        flat_link_slot(
            to, records, RECORDS_COMPRESSION,
            flat_add_table(to, &(int64_t){self->codec == CODEC_ZSTD ? BODY_ZSTD : BODY_LZ4}, 1));
    if (all->variadic_counts.size)
        flat_link_slot(
            to, records, RECORDS_VARIADIC_COUNTS,
            flat_add_vector(to, all->variadic_counts.data, all->variadic_counts.size / 8, 8));
    TRY(arrow_message_end(to, -(block.offset + to->size) % ALIGNMENT_BYTES, err));
    block.metadata_bytes = (uint32_t)to->size;
    if (self->is_file)
        buffer_append(&self->blocks, &block, sizeof block);
    return output_write_buffer(self->context->output, to, err);
}

static status seal(arrow_writer *self, error *err) {
    TRY(begin(self, err));
    TRY(drain(self, SIZE_MAX, err));
    if (!self->filling.length)
        return STATUS_OK;
    column_swap(&self->filling, &self->sealed);
    TRY(column_renew(&self->filling, self->sealed.field, err));
    TRY(list_sealed(self, err));
    return write_metadata(self, err);
}

static status writer_write(void *state, void *lane, batch *rows, error *err) {
    arrow_writer *self = state;
    const batch *from = self->context->existing_schema ? lane : rows;
    size_t size_bytes = column_size_bytes(from);
    TRY(drain(self, self->codec ? size_bytes / 2 : size_bytes, err));
    for (size_t start = 0, count; start < from->length; start += count) {
        count = SMALLER(from->length - start, self->limit_rows - self->filling.length);
        column_append_range(&self->filling, from, start, count);
        TRY(column_status(&self->filling, err));
        if (self->filling.length == self->limit_rows ||
            column_size_bytes(&self->filling) >= self->limit_bytes)
            TRY(seal(self, err));
    }
    return STATUS_OK;
}

static status write_footer(arrow_writer *self, error *err) {
    buffer *to = &self->metadata;
    bool has_metadata = flat_has(self->existing.footer, FOOTER_METADATA);
    TRY(buffer_status(&self->blocks, err));
    buffer_reset(to);
    buffer_append_repeated(to, 0, FLAT_LINK_BYTES);
    size_t footer =
        flat_add_table(to, (int64_t[]){VERSION_5, 0, 0, 0, 0}, FOOTER_METADATA + has_metadata);
    flat_link(to, 0, footer);
    flat_link_slot(to, footer, FOOTER_SCHEMA, arrow_schema_copy(to, self->schema_table));
    flat_link_slot(to, footer, FOOTER_DICTIONARIES,
                   flat_add_vector(to, NULL, 0, sizeof(arrow_block)));
    flat_link_slot(to, footer, FOOTER_RECORDS,
                   flat_add_vector(to, self->blocks.data, self->blocks.size / sizeof(arrow_block),
                                   sizeof(arrow_block)));
    if (has_metadata)
        arrow_metadata_copy(to, footer, FOOTER_METADATA, self->existing.footer);
    if (self->existing.opening.damaged)
        return FAIL_DAMAGED(err, "its footer is malformed");
    buffer_append_repeated(to, 0, -to->size % 8);
    buffer_append(to, &(uint32_t){(uint32_t)to->size}, 4);
    buffer_append_text(to, ARROW_MAGIC);
    return output_write_buffer(self->context->output, to, err);
}

static status writer_finish(void *state, error *err) {
    arrow_writer *self = state;
    TRY(seal(self, err));
    TRY(drain(self, SIZE_MAX, err));
    TRY(output_write(self->context->output, (uint32_t[]){ARROW_CONTINUATION, 0}, 8, err));
    return self->is_file ? write_footer(self, err) : STATUS_OK;
}

static void writer_release(void *lane) {
    column_release(lane);
}

static void writer_close(void *state) {
    arrow_writer *self = state;
    for (size_t i = 0; self->codecs && i < self->context->job->threads; i++)
        codec_state_release(&self->codecs[i]);
    for (size_t i = 0; self->packed && i < self->part_count; i++)
        buffer_release(&self->packed[i]);
    memory_free(self->codecs);
    memory_free(self->packed);
    column_release(&self->filling);
    column_release(&self->sealed);
    buffer_release(&self->listing.nodes);
    buffer_release(&self->listing.parts);
    buffer_release(&self->listing.variadic_counts);
    buffer_release(&self->metadata);
    buffer_release(&self->gathered);
    buffer_release(&self->blocks);
    buffer_release(&self->schema_message);
    arrow_schema_release(&self->parsed);
    container_close(&self->existing);
}

const writer_ops arrow_writer_ops = {
    .state_size = sizeof(arrow_writer),
    .lane_size = sizeof(batch),
    .open = writer_open,
    .start = writer_start,
    .encode = writer_encode,
    .write = writer_write,
    .finish = writer_finish,
    .release = writer_release,
    .close = writer_close,
};
