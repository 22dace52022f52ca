/* Reads a table, view or query. The first rows improve on the declared types, and every later
 * value is checked against them. */
#include "converters/sqlite/connection.h"
#include "converters/sqlite/cursor.h"
#include "converters/sqlite/narrow.h"
#include "converters/sqlite/ranges.h"
#include "graph/run.h"

enum {
    LEAST_PARALLEL_BYTES = 2 * MIB,
    LEAST_BATCH_ROWS = 64 /* of numbers, so that a wide table does not go a few rows at a time */
};

/* What a whole pass has found. */
typedef struct lesson {
    bool in_ranges; /* the table was read in ranges, and none of them was too large */
    size_t column_count;
    uint32_t traits[];
} lesson;

typedef struct reader {
    reading *context;
    connection *connection;
    sql_statement query;
    char *table;
    buffer columns; /* as SQL; empty unless the hints can be followed */
    buffer condition;
    typing types;
    cursor cursor;
    ranges ranges;
    size_t batch_bytes;

    atomic_bool learning; /* a batch was spoilt, so no more are passed on */
    bool overflowed;
    uint64_t rows_withheld;
} reader;

typedef struct reader_lane {
    intake intake;
    range range;
    bool overflowed;
    bool withheld;
} reader_lane;

static bool is_also_target(const reader *self, const struct stat *source) {
    const reading *context = self->context;
    const endpoint *target = context->run->target;
    if (!target || !target->location || endpoint_format(target) != endpoint_format(context->source))
        return false;
    place at;
    struct stat found;
    error ignored = {0};
    bool same = !place_find(context->job, target->location, &at, &ignored) &&
                !database_look(&at, &found, &ignored) && found.st_dev == source->st_dev &&
                found.st_ino == source->st_ino;
    place_release(&at);
    return same;
}

static status open_table(reader *self, bool in_ranges, error *err) {
    const endpoint *source = self->context->source;
    database *from = &self->connection->database;
    table_entry entry;
    if (in_ranges)
        TRY(ranges_begin(&self->ranges, from, source, self->connection->place.path, err));
    else if (!source->session)
        TRY(database_run(from, err, "BEGIN"));
    if (!source->item)
        TRY(connection_only_table(self->connection, source, &self->table, err));
    else if (!(self->table = memory_copy_text(source->item)))
        return FAIL_MEMORY(err);
    TRY(connection_need_table(self->connection, source, self->table, &entry, err));
    /* Elsewhere, an index might give the rows in its own order. */
    if (entry.kind == TABLE_WITH_ROWID)
        TRY(narrow_columns(from, self->table, self->context, &self->columns, err));
    TRY(cursor_open_table(&self->cursor, from, self->table, entry.kind,
                          self->columns.size ? buffer_text(&self->columns) : "*", &self->types,
                          err));
    if (entry.kind != TABLE_WITH_ROWID || self->cursor.ended)
        ranges_close(&self->ranges);
    return STATUS_OK;
}

static status open_query(reader *self, error *err) {
    reading *context = self->context;
    database *from = &self->connection->database;
    if (context->source->session)
        return cursor_open_statement(&self->cursor, from, &self->query, &self->types, err);
    if (context->source->item)
        job_note(context->job, "the query says what is read, so the table after :: is not used");
    /* The cache is also the room for sorting. */
    TRY(database_run(from, err, "PRAGMA cache_size = -%lld",
                     (long long)(context->job->memory_bytes / 32 / KIB)));
    return cursor_open_query(&self->cursor, from, &self->query, &self->types, err);
}

static status guess_types(reader *self, const lesson *learnt, error *err) {
    typing *types = &self->types;
    job *owner = self->context->job;
    size_t renamed;
    TRY(field_make_names_unique(&types->schema, &renamed, err));
    if (renamed)
        job_note(owner, "%zu repeated column name%s got an ending such as _2", renamed,
                 plural(renamed));
    for (size_t i = 0; learnt && i < SMALLER(learnt->column_count, types->schema.child_count); i++)
        types->columns[i].traits = learnt->traits[i];
    TRY(typing_decide(types, err));
    intake sample = {0};
    status result = intake_start(&sample, owner, types, err);
    if (!result) {
        cursor_sample(&self->cursor, &sample);
        intake_add_traits(&sample, types);
        result = intake_finish(&sample, err);
    }
    if (!result && sample.fault.code) {
        *err = sample.fault;
        result = err->code;
    }
    intake_release(&sample);
    TRY(result);
    TRY(typing_decide(types, err));
    typing_note(types, owner);
    return STATUS_OK;
}

static status look_at_file(reader *self, uint64_t *file_bytes, bool *in_the_way, bool *in_ranges,
                           error *err) {
    const endpoint *source = self->context->source;
    const lesson *learnt = source->learnt;
    const place *at = &self->connection->place;
    struct stat file;
    TRY(database_look(at, &file, err));
    *file_bytes = (uint64_t)file.st_size + database_log_bytes(at->path);
    *in_the_way = !source->session && is_also_target(self, &file);
    *in_ranges = self->context->job->threads > 1 && *file_bytes >= LEAST_PARALLEL_BYTES &&
                 !*in_the_way && (!learnt || learnt->in_ranges);
    if (!*in_ranges || !source->session)
        return STATUS_OK;
    /* A session's lock holds writers off, so that more connections see the same; unless there is a
     * write-ahead log. */
    char *mode;
    TRY(database_ask(&self->connection->database, &mode, err, "PRAGMA journal_mode"));
    *in_ranges = mode && strcmp(mode, "wal") != 0;
    memory_free(mode);
    return STATUS_OK;
}

static status reader_open(void *state, reading *context, error *err) {
    reader *self = state;
    const endpoint *source = context->source;
    const lesson *learnt = source->learnt;
    const cursor *rows = &self->cursor;
    bool in_ranges = false;
    bool in_the_way = false;
    uint64_t file_bytes = 0;
    self->context = context;
    TRY(sql_query_read(&sqlite_dialect, source, &self->query, err));
    TRY(connection_open(context->job, source, SESSION_READ, &self->connection, err));
    if (self->connection->base.session.use == SESSION_READ)
        TRY(look_at_file(self, &file_bytes, &in_the_way, &in_ranges, err));
    TRY(self->query.text ? open_query(self, err) : open_table(self, in_ranges, err));
    self->batch_bytes =
        LARGER(BATCH_BYTES, rows->column_count * sizeof(int64_t) * LEAST_BATCH_ROWS);
    TRY(guess_types(self, learnt, err));
    if (self->columns.size && !rows->ended)
        TRY(narrow_rows(context, &self->types.schema, &self->condition, err));
    if (self->ranges.count)
        TRY(ranges_plan(&self->ranges, self->table, &self->types.schema,
                        buffer_text(&self->condition), rows->ahead_bytes / rows->ahead_rows,
                        self->batch_bytes, file_bytes, err));
    if (self->condition.size && !self->ranges.count)
        TRY(cursor_restart(&self->cursor, self->table, buffer_text(&self->columns),
                           buffer_text(&self->condition), err));
    context->schema = &self->types.schema;
    context->provisional = !learnt && !rows->ended;
    if (rows->ended)
        context->row_count = rows->ahead_rows;
    if (!in_the_way)
        return STATUS_OK;
    /* The writer cannot go on while we hold a lock on its database. */
    TRY(cursor_spool(&self->cursor, source, err));
    database_close(&self->connection->database);
    return STATUS_OK;
}

static status reader_claim(void *state, void *lane, piece *next, error *err) {
    reader *self = state;
    reader_lane *mine = lane;
    if (self->ranges.count) {
        TRY(ranges_claim(&self->ranges, &mine->range, &next->progress, err));
        next->claim = (claim){.last = self->ranges.ended, .weight_bytes = self->batch_bytes};
        return STATUS_OK;
    }
    TRY(intake_start(&mine->intake, self->context->job, &self->types, err));
    TRY(cursor_read(&self->cursor, &mine->intake, self->batch_bytes, err));
    next->claim =
        (claim){.last = cursor_is_done(&self->cursor), .weight_bytes = mine->intake.size_bytes};
    return STATUS_OK;
}

static status reader_decode(void *state, void *lane, piece *next, error *err) {
    reader *self = state;
    reader_lane *mine = lane;
    const job *owner = self->context->job;
    if (self->ranges.count) {
        size_t limit_bytes = owner->memory_bytes / 6 / pipeline_lane_count(owner);
        TRY(intake_start(&mine->intake, owner, &self->types, err));
        TRY(ranges_read(&self->ranges, mine->range, &mine->intake, limit_bytes, &mine->overflowed,
                        err));
    }
    TRY(intake_finish(&mine->intake, err));
    mine->withheld = mine->intake.spoilt || self->learning;
    next->rows = mine->withheld ? NULL : &mine->intake.rows;
    return STATUS_OK;
}

static status reader_absorb(void *state, void *lane, piece *next, error *err) {
    reader *self = state;
    const reader_lane *mine = lane;
    if (mine->intake.fault.code) {
        *err = mine->intake.fault;
        err->row += self->rows_withheld;
        return err->code;
    }
    intake_add_traits(&mine->intake, &self->types);
    self->overflowed |= mine->overflowed;
    if (mine->intake.spoilt)
        self->learning = true;
    /* The run has counted the rows that `decode` passed on. */
    if (mine->withheld)
        self->rows_withheld += mine->intake.row_count;
    if (self->learning)
        next->rows = NULL;
    return STATUS_OK;
}

static status reader_finish(void *state, error *err) {
    reader *self = state;
    endpoint *source = self->context->source;
    size_t count = self->types.schema.child_count;
    lesson *learnt = memory_new(1, sizeof *learnt + count * sizeof *learnt->traits);
    if (!learnt)
        return FAIL_MEMORY(err);
    learnt->in_ranges = self->ranges.count && !self->overflowed;
    learnt->column_count = count;
    for (size_t i = 0; i < count; i++)
        learnt->traits[i] = self->types.columns[i].traits;
    endpoint_forget(source);
    source->learnt = learnt;
    source->learnt_free = memory_free;
    return self->learning ? STATUS_AGAIN : STATUS_OK;
}

static void reader_release(void *lane) {
    intake_release(&((reader_lane *)lane)->intake);
}

static void reader_close(void *state) {
    reader *self = state;
    ranges_close(&self->ranges);
    cursor_close(&self->cursor);
    connection_close(self->connection, self->context->source);
    typing_release(&self->types);
    memory_free(self->table);
    buffer_release(&self->columns);
    buffer_release(&self->condition);
    sql_statement_release(&self->query);
}

const reader_ops sqlite_reader = {
    .state_size = sizeof(reader),
    .lane_size = sizeof(reader_lane),
    .open = reader_open,
    .claim = reader_claim,
    .decode = reader_decode,
    .absorb = reader_absorb,
    .finish = reader_finish,
    .release = reader_release,
    .close = reader_close,
};
