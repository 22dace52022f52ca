/* A dataset's types are fixed when it is made, but what the rows need, such as the width of text or
 * room for nulls, is known only at their end. So rows go straight into the datasets while they fit.
 * From the first that do not, they wait in a backlog, and the datasets are made once more at the
 * end. All of this happens in a copy of the file. */
#include <blosc.h>
#include <fcntl.h>
#include <unistd.h>

#include "converters/dtype/backlog.h"
#include "converters/hdf5/attribute.h"
#include "converters/hdf5/decode.h"
#include "converters/hdf5/draft.h"
#include "converters/hdf5/store.h"
#include "converters/hdf5/trial.h"
#include "core/conform.h"
#include "core/staging.h"
#include "graph/stage.h"

#define DEFAULT_ITEM "data"
#define DEFAULT_LEVEL 4

typedef struct writer {
    writing *context;
    int descriptor;
    bool in_scratch; /* the output is no plain file, so it gets the bytes at the end */
    hdf5_file file;
    item_place place;
    layout layout;
    packing packing;
    bool appends;
    field schema;
    needs *needs; /* of each column, so far */
    table table;
    record_store store;
    atomic_bool defers;
    backlog waiting;
} writer;

typedef struct writer_lane {
    batch own; /* rows in the table's schema, if they came in another */
    needs *needs;
    bool fits;
    bool encoded;
    records records;
    buffer scratch;
} writer_lane;

static status read_settings(writer *self, error *err) {
    const options *given = &self->context->target->options;
    const char *codec = option_text(given, "compression", "none");
    uint64_t level = option_number(given, "compression-level", DEFAULT_LEVEL);
    if (level < 1 || level > 9)
        return FAIL(err, STATUS_USAGE, "HDF5's compression levels are 1 to 9");
    self->packing = (packing){
        .gzip = !strcmp(codec, "gzip"),
        .blosc = *codec == 'b',
        .blosc_codec = strchr(codec, ':')
                           ? (unsigned)blosc_compname_to_compcode(strchr(codec, ':') + 1)
                           : BLOSC_BLOSCLZ,
        .level = (unsigned)level,
        .shuffle = option_flag(given, "shuffle", true),
    };
    self->layout = !strcmp(endpoint_format(self->context->target)->name, "hdfstore") ? LAYOUT_PANDAS
                   : option_is(given, "layout", "columns") ? LAYOUT_COLUMNS
                   : option_is(given, "layout", "array")   ? LAYOUT_ARRAY
                                                           : LAYOUT_TABLE;
    return STATUS_OK;
}

/* Takes the steps of appending, replacing and dropping. Their refusals are left to the real run. */
static status try_changing(hdf5_file *file, const void *argument, error *err) {
    const writing *context = argument;
    const char *item = context->target->item;
    item_place spot = {0};
    table found = {file};
    if (context->mode == IF_EXISTS_APPEND && !catalog_find(file, item, &spot, err) &&
        !table_open(&found, spot.parent, spot.name, err))
        TRY(table_fetch_first(&found, err));
    for (size_t i = 0; i < found.part_count; i++)
        if (attributes_copy(file, found.parts[i].id, found.parts[i].id, err))
            break;
    table_close(&found);
    if (!catalog_place(file, item ? item : DEFAULT_ITEM, true, &spot, err) &&
        (!spot.exists || !catalog_delete(file, &spot, err)))
        H5Gcreate2(spot.parent, spot.name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    H5Fclose(file->id);
    return STATUS_OK;
}

/* Gives the empty file at `descriptor` the bytes of `existing`, which may be NULL, and opens it. */
static status open_copy(hdf5_file *file, const writing *context, input *existing, int descriptor,
                        error *err) {
    job *owner = context->job;
    input *whole = NULL;
    output *copy = NULL;
    status result = existing ? input_open_random(owner, existing, &whole, err) : STATUS_OK;
    if (!result && whole && whole->size_bytes)
        result = trial_run(owner, whole, true, try_changing, context, err);
    if (!result && whole)
        result = output_open_descriptor(descriptor, false, &copy, err);
    if (!result && whole)
        result = output_copy(owner, copy, existing->random_access ? existing : whole,
                             whole->size_bytes, err);
    output_close(copy);
    input_close(whole);
    return result ? result : file_open_descriptor(file, owner, descriptor, err);
}

static status open_table(writer *self, index_policy index, error *err) {
    self->table = (table){.file = &self->file, .index = index};
    self->place.exists = true;
    TRY(table_open(&self->table, self->place.parent, self->place.name, err));
    return encode_prepare(&self->table, err);
}

static status open_existing(writer *self, error *err) {
    item_place_release(&self->place);
    TRY(catalog_find(&self->file, self->context->target->item, &self->place, err));
    TRY(open_table(self, INDEX_UNLESS_COUNTING, err));
    const table *old = &self->table;
    const char *obstacle = old->layout == LAYOUT_PANDAS_FIXED ? "pandas' fixed format"
                           : old->encoding                    ? "a table whose text is not UTF-8"
                           : !old->schema.child_count         ? "a table without columns"
                                                              : NULL;
    if (obstacle) {
        error_hint(err, "Convert it to a new table first, and append to that.");
        return FAIL(err, STATUS_UNFIT, "rows cannot be added to %s", obstacle);
    }
    self->appends = true;
    self->layout = old->layout;
    self->defers = !table_is_extendible(old);
    TRY(field_set_type(&self->schema, &old->schema, err));
    self->context->existing_schema = &self->schema;
    return STATUS_OK;
}

static status writer_open(void *state, writing *context, error *err) {
    writer *self = state;
    const char *item = context->target->item;
    self->context = context;
    self->waiting.job = context->job;
    TRY(read_settings(self, err));
    if ((self->descriptor = output_descriptor(context->output)) < 0) {
        TRY(scratch_open(&self->descriptor, err));
        self->in_scratch = true;
    }
    TRY(open_copy(&self->file, context, context->existing, self->descriptor, err));
    TRY(catalog_place(&self->file, item ? item : DEFAULT_ITEM, true, &self->place, err));
    if (!strcmp(self->place.name, ".") && !(context->existing && context->mode == IF_EXISTS_APPEND))
        return FAIL(err, STATUS_USAGE, "the table needs a name, as in a.h5::/table");
    if (!self->place.exists && (item || !context->existing))
        return STATUS_OK;
    TRY(writing_meets_existing(context, err));
    return context->mode == IF_EXISTS_APPEND ? open_existing(self, err)
                                             : catalog_delete(&self->file, &self->place, err);
}

static draft draft_of(writer *self) {
    return (draft){&self->file, self->layout,  &self->schema,
                   self->needs, self->packing, self->appends ? &self->table : NULL};
}

static status create_table(writer *self, error *err) {
    draft plan = draft_of(self);
    TRY(draft_create(&plan, &self->place, err));
    return open_table(self, INDEX_DROPPED, err);
}

static status writer_start(void *state, const field *schema, error *err) {
    writer *self = state;
    library_enter();
    TRY(self->appends ? conform_check(schema, &self->schema, err)
                      : field_set_type(&self->schema, schema, err));
    if (!(self->needs = memory_new(self->schema.child_count, sizeof *self->needs)))
        return FAIL_MEMORY(err);
    return self->appends ? STATUS_OK : create_table(self, err);
}

/* Text of a fixed width can make a batch's records far larger than the batch. */
static size_t most_rows_at_once(const writer *self) {
    return self->file.job->memory_bytes / 32 / table_row_bytes(&self->table) + 1;
}

static status survey(const writer *self, writer_lane *lane, batch *rows, error *err) {
    if (!lane->needs && !(lane->needs = memory_new(rows->child_count, sizeof *lane->needs)))
        return FAIL_MEMORY(err);
    lane->fits = true;
    for (size_t i = 0; i < rows->child_count; i++) {
        status result = needs_of(&self->table, i, &rows->children[i], &lane->needs[i], err);
        if (result) {
            error_at_column(err, self->schema.children[i].name);
            return result;
        }
        lane->fits &= needs_are_met(&lane->needs[i], &self->table, i);
    }
    return STATUS_OK;
}

static void merge_needs(writer *self, const writer_lane *lane) {
    for (size_t i = 0; i < self->schema.child_count; i++)
        needs_merge(&self->needs[i], &lane->needs[i]);
}

static status encode_if_small(const writer *self, writer_lane *lane, batch *rows, error *err) {
    lane->encoded = rows->length <= most_rows_at_once(self);
    return lane->encoded ? records_encode(&lane->records, &self->table, rows, 0, rows->length, err)
                         : STATUS_OK;
}

static status store_rows(writer *self, writer_lane *lane, batch *rows, error *err) {
    for (size_t start = 0; start < rows->length; start += lane->records.row_count) {
        TRY(job_check(self->file.job, err));
        if (!lane->encoded)
            TRY(records_encode(&lane->records, &self->table, rows, start,
                               SMALLER(rows->length - start, most_rows_at_once(self)), err));
        TRY(record_store_add(&self->store, &self->table, &lane->records, err));
    }
    return STATUS_OK;
}

static status set_aside(backlog *to, writer_lane *lane, const batch *rows, error *err) {
    column_pack(rows, &lane->scratch);
    TRY(backlog_add(to, &lane->scratch, rows->length, err));
    buffer_reset(&lane->scratch);
    return STATUS_OK;
}

static status writer_encode(void *state, void *lane, batch *rows, error *err) {
    writer *self = state;
    writer_lane *mine = lane;
    if (self->appends) {
        TRY(column_renew(&mine->own, &self->schema, err));
        TRY(conform_rows(rows, &mine->own, PARSE_EXACT, self->file.job, err));
        rows = &mine->own;
    }
    TRY(survey(self, mine, rows, err));
    return mine->fits && !self->defers ? encode_if_small(self, mine, rows, err) : STATUS_OK;
}

static status writer_write(void *state, void *lane, batch *rows, error *err) {
    writer *self = state;
    writer_lane *mine = lane;
    rows = self->appends ? &mine->own : rows;
    merge_needs(self, mine);
    if (!mine->fits)
        self->defers = true;
    return self->defers ? set_aside(&self->waiting, mine, rows, err)
                        : store_rows(self, mine, rows, err);
}

static void writer_release(void *lane) {
    writer_lane *mine = lane;
    column_release(&mine->own);
    memory_free(mine->needs);
    records_release(&mine->records);
    buffer_release(&mine->scratch);
}

/* Moves the rows that the datasets have to a backlog. */
static status take_back(writer *self, backlog *to, error *err) {
    RELEASED_BY(stretch_release) stretch read = {0};
    RELEASED_BY(writer_release) writer_lane lane = {0};
    TRY_HDF5(&self->file, H5Fflush(self->file.id, H5F_SCOPE_LOCAL));
    heap_forget(&self->file);
    for (cursor at = {0}; at.row < self->table.row_count;) {
        TRY(job_check(self->file.job, err));
        TRY(stretch_claim(&read, &self->table, &at, err));
        TRY(stretch_decode(&read, &self->table, err));
        if (self->appends) {
            TRY(survey(self, &lane, &read.rows, err));
            merge_needs(self, &lane);
        }
        TRY(set_aside(to, &lane, &read.rows, err));
    }
    return STATUS_OK;
}

typedef struct refill {
    writer *writer;
    bool in_parallel; /* the records are one run of bytes, which a slice can carry */
    records *rooms;   /* one for each thread, and one for writing */
} refill;

static status refill_encode(void *context, backlog_slice *next, error *err) {
    const refill *self = context;
    records *room = &self->rooms[next->thread];
    TRY(records_encode(room, &self->writer->table, (batch *)next->rows, next->start, next->count,
                       err));
    buffer_swap(room->parts, &next->bytes);
    return STATUS_OK;
}

static status refill_write(void *context, backlog_slice *next, error *err) {
    const refill *self = context;
    writer *owner = self->writer;
    records *room = &self->rooms[owner->file.job->threads];
    if (self->in_parallel)
        return record_store_add(&owner->store, &owner->table,
                                &(records){next->count, 1, &next->bytes}, err);
    TRY(records_encode(room, &owner->table, (batch *)next->rows, next->start, next->count, err));
    return record_store_add(&owner->store, &owner->table, room, err);
}

static status refill_from(writer *self, const backlog *waiting, error *err) {
    size_t room_count = self->file.job->threads + 1;
    refill work = {self, self->table.part_count == 1 && !self->table.parts->has_pointers,
                   memory_new(room_count, sizeof *work.rooms)};
    if (!work.rooms)
        return FAIL_MEMORY(err);
    replay how = {&self->schema, table_row_bytes(&self->table), &work,
                  work.in_parallel ? refill_encode : NULL, refill_write};
    status result = backlog_replay(waiting, &how, err);
    for (size_t i = 0; i < room_count; i++)
        records_release(&work.rooms[i]);
    memory_free(work.rooms);
    return result;
}

static status remake_table(writer *self, error *err) {
    if (!self->appends) {
        table_close(&self->table);
        TRY(catalog_delete(&self->file, &self->place, err));
        return create_table(self, err);
    }
    index_policy index = self->table.bindings->member == 0 ? INDEX_KEPT : INDEX_DROPPED;
    draft plan = draft_of(self);
    job_note(self->file.job,
             "the table could not take the new rows as it was, so it is written anew");
    TRY(draft_widen(&plan, err));
    table_close(&self->table);
    return open_table(self, index, err);
}

static status rewrite(writer *self, error *err) {
    RELEASED_BY(backlog_release) backlog earlier = {self->file.job};
    TRY(take_back(self, &earlier, err));
    record_store_release(&self->store);
    TRY(remake_table(self, err));
    TRY(refill_from(self, &earlier, err));
    TRY(refill_from(self, &self->waiting, err));
    return record_store_flush(&self->store, &self->table, err);
}

static status hand_over(writer *self, error *err) {
    writing *context = self->context;
    if (!self->in_scratch) {
        context->output->written_bytes = self->file.size_bytes;
        return STATUS_OK;
    }
    input *made = NULL;
    if (lseek(self->descriptor, 0, SEEK_SET) != 0)
        return FAIL_SYSTEM(err, "cannot read a scratch file");
    status result = input_open_descriptor(context->job, self->descriptor, &made, err);
    if (!result)
        result = output_copy(context->job, context->output, made, self->file.size_bytes, err);
    input_close(made);
    return result;
}

static status writer_finish(void *state, error *err) {
    writer *self = state;
    library_enter();
    TRY(record_store_flush(&self->store, &self->table, err));
    if (self->appends)
        TRY(catalog_delete_indexes(&self->file, self->table.group, self->table.parts->name, err));
    if (self->waiting.row_count && rewrite(self, err)) {
        err->row = 0; /* it counts within a batch that is long gone */
        return err->code;
    }
    if (attribute_exists(self->table.parts->id, "NROWS"))
        TRY(attribute_write_integer(&self->file, self->table.parts->id, "NROWS",
                                    (int64_t)self->table.row_count, err));
    for (size_t i = 0; i < self->table.part_count; i++)
        TRY_HDF5(&self->file, H5Dflush(self->table.parts[i].id));
    table_close(&self->table);
    item_place_release(&self->place);
    TRY(file_finish(&self->file, err));
    return hand_over(self, err);
}

static void writer_close(void *state) {
    writer *self = state;
    library_enter();
    record_store_release(&self->store);
    table_close(&self->table);
    item_place_release(&self->place);
    file_close(&self->file);
    backlog_release(&self->waiting);
    memory_free(self->needs);
    field_release(&self->schema);
    if (self->in_scratch)
        close(self->descriptor);
}

static status drop_item(hdf5_file *file, const char *item, error *err) {
    RELEASED_BY(item_place_release) item_place found = {0};
    TRY(catalog_place(file, item, false, &found, err));
    return found.exists ? catalog_delete(file, &found, err)
                        : FAIL(err, STATUS_MISSING, "the file has no such item");
}

static status writer_drop(writing *context, error *err) {
    const endpoint *target = context->target;
    RELEASED_BY(staging_close) staging copy = {0};
    RELEASED_BY(file_close) hdf5_file file = {0};
    input *existing = NULL;
    if (target->stack.count > 1)
        return FAIL(err, STATUS_USAGE, "an item can be dropped only from a plain file");
    TRY(staging_open(context->job, target->location, &copy, err));
    if (faccessat(copy.target.folder, copy.target.name, W_OK, AT_EACCESS) != 0)
        return FAIL_SYSTEM(err, "cannot change it");
    TRY(input_open_path(context->job, target->location, &existing, err));
    status result = open_copy(&file, context, existing, copy.descriptor, err);
    input_close(existing);
    TRY(result);
    TRY(drop_item(&file, target->item, err));
    TRY(file_finish(&file, err));
    return staging_commit(&copy, err);
}

const writer_ops hdf5_writer = {
    .state_size = sizeof(writer),
    .lane_size = sizeof(writer_lane),
    .holds_back = true,
    .open = writer_open,
    .start = writer_start,
    .encode = writer_encode,
    .write = writer_write,
    .finish = writer_finish,
    .drop = writer_drop,
    .release = writer_release,
    .close = writer_close,
};
