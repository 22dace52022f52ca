#include "graph/pass.h"

typedef struct pass_lane {
    inflow_lane in;
    void *out;
    /* Where faults are tolerated, a piece that has any is encoded in its turn, without them. */
    bool encoded;
    batch kept;
    batch spare;
} pass_lane;

static status pass_claim(void *context, size_t lane, claim *claimed, error *err) {
    pass *self = context;
    TRY(inflow_claim(&self->in, &self->lanes[lane].in, err));
    *claimed = self->lanes[lane].in.piece.claim;
    return STATUS_OK;
}

static status pass_work(void *context, size_t lane, error *err) {
    pass *self = context;
    pass_lane *mine = &self->lanes[lane];
    const faults *found = &mine->in.faults;
    TRY(inflow_work(&self->in, &mine->in, self->writes, err));
    batch *rows = mine->in.piece.rows;
    mine->encoded = !found->tolerated || (!faults_count(found) && !self->run->checks_in_order);
    if (!self->writes || !rows)
        return STATUS_OK;
    if (found->tolerated)
        TRY(column_copy(&mine->kept, rows, err));
    status result = mine->encoded ? outflow_encode(&self->out, &mine->out, rows, err) : STATUS_OK;
    if (result != STATUS_UNFIT || !err->row || !found->tolerated)
        return result;
    mine->encoded = false;
    *err = (error){0};
    return STATUS_OK;
}

/* Turns a batch's row into the source's line, or else the row of the table or of one of its files.
 */
static void locate_row(const pass *self, const faults *found, error *err) {
    const char *target = self->run->target->label;
    size_t row = faults_source_row(found, err->row - 1);
    err->row = self->run->rows_read + row + 1;
    if (!self->run->rejects_path && !*err->hint && err->code == STATUS_UNFIT)
        error_hint(err, HINT_REJECTS);
    if (target && !strncmp(err->place, target, sizeof err->place - 1))
        return;
    error_at_place(err, self->file ? self->file : self->run->source->label);
    err->row -= self->rows_before_file;
    if (!found->locate)
        return;
    row_origin where = found->locate(found->lane, row);
    err->line = where.line;
    error_show(err, where.raw, where.raw_size);
}

static status write_piece(pass *self, pass_lane *lane, error *err) {
    run *owner = self->run;
    batch *rows = lane->in.piece.rows;
    if (rows && lane->encoded) {
        size_t count = rows->length;
        status result = outflow_write(&self->out, lane->out, rows, err);
        owner->rows_written += result == STATUS_ENOUGH ? rows->length : count;
        TRY(result);
    } else if (rows) {
        TRY(rejects_write_rest(&self->rejects, &lane->in.faults, &lane->kept, &lane->spare,
                               &self->out, &lane->out, err));
    }
    if (!faults_count(&lane->in.faults))
        return STATUS_OK;
    return rejects_add(&self->rejects, &lane->in, self->file ? self->file : owner->source->label,
                       owner->rows_read - self->rows_before_file, err);
}

/* Types that are still a guess need the rest of the source. And a table that is read in part stays
 * locked, which a target in the same database may wait for. */
static bool may_end_early(const pass *self) {
    const node *format = endpoint_format(self->run->source);
    return !self->in.context.provisional &&
           !(format->store_symbol && format == endpoint_format(self->run->target));
}

static status pass_turn(void *context, size_t lane, status outcome, error *err) {
    pass *self = context;
    pass_lane *mine = &self->lanes[lane];
    run *owner = self->run;
    if (mine->in.piece.file != self->file)
        self->rows_before_file = owner->rows_read;
    self->file = mine->in.piece.file;
    outcome = inflow_turn(&self->in, &mine->in, outcome, err);
    if (!outcome && self->writes)
        outcome = write_piece(self, mine, err);
    if (outcome && err->row && !err->row_is_late)
        locate_row(self, &mine->in.faults, err);
    owner->rows_read += mine->in.rows_read;
    if (!outcome && owner->job->progress)
        owner->job->progress(owner->job->progress_context, owner->rows_read,
                             mine->in.piece.progress);
    return !outcome && mine->in.piece.enough && may_end_early(self) ? STATUS_ENOUGH : outcome;
}

status pass_move_rows(pass *self, error *err) {
    static const pipeline_ops ops = {pass_claim, pass_work, pass_turn};
    job *owner = self->run->job;
    size_t lane_count = pipeline_lane_count(owner);
    self->lanes = memory_new(lane_count, sizeof *self->lanes);
    if (!self->lanes)
        return FAIL_MEMORY(err);
    status result = pipeline_run(owner->workers, &ops, self, err);
    for (pass_lane *each = self->lanes; each < self->lanes + lane_count; each++) {
        outflow_release_lane(&self->out, &each->out);
        inflow_release_lane(&self->in, &each->in);
        column_release(&each->kept);
        column_release(&each->spare);
    }
    memory_free(self->lanes);
    if (result != STATUS_ENOUGH)
        return result ? result : inflow_finish(&self->in, err);
    *err = (error){0};
    return STATUS_OK;
}
