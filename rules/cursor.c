#include "rules/cursor.h"

/* The run that pulls knows nothing of this one's edges and rows. So an edge that declines makes it
 * start over, and a row is told as far as this one can. */
static status pass_on(flow_cursor *self, const inflow_lane *lane, status result, error *err) {
    if (result == STATUS_UNIMPLEMENTED && err->declined_by) {
        flow_avoid_edge(self->reading.from, err->declined_by);
        return FAIL(err, STATUS_AGAIN, "an edge has declined");
    }
    if (!result || !err->row)
        return result;
    if (lane && lane->faults.locate) {
        row_origin where =
            lane->faults.locate(lane->faults.lane, faults_source_row(&lane->faults, err->row - 1));
        err->line = where.line;
        error_show(err, where.raw, where.raw_size);
    }
    err->row = 0;
    return result;
}

status flow_cursor_open(flow_cursor *self, flow *rows, error *err) {
    run *plan = &self->reading.run;
    TRY(flow_run_discover(&self->reading, rows, err));
    plan->pass_number = ++plan->job->pass_count;
    plan->rows_read = 0;
    self->ended = plan->without_rows;
    return pass_on(self, NULL, inflow_open(&self->in, plan, plan->source, &plan->route, NULL, err),
                   err);
}

status flow_cursor_claim(flow_cursor *self, cursor_lane *lane, piece *next, error *err) {
    next->claim = (claim){.ended = true};
    if (self->ended)
        return STATUS_OK;
    TRY(pass_on(self, NULL, inflow_claim(&self->in, &lane->in, err), err));
    next->claim = lane->in.piece.claim;
    self->ended = next->claim.ended || next->claim.last;
    next->claim.last = false;
    return STATUS_OK;
}

void flow_cursor_decode(flow_cursor *self, cursor_lane *lane, piece *next) {
    lane->outcome = inflow_work(&self->in, &lane->in, true, &lane->failure);
    next->rows = lane->outcome ? NULL : lane->in.piece.rows;
}

status flow_cursor_absorb(flow_cursor *self, cursor_lane *lane, error *err) {
    if (lane->outcome)
        *err = lane->failure;
    self->reading.run.rows_read += lane->in.rows_read;
    return pass_on(self, &lane->in, inflow_turn(&self->in, &lane->in, lane->outcome, err), err);
}

status flow_cursor_next(flow_cursor *self, batch **rows, error *err) {
    piece next = {0};
    while (!next.rows) {
        TRY(job_check(self->reading.run.job, err));
        TRY(flow_cursor_claim(self, &self->own, &next, err));
        if (next.claim.ended)
            break;
        flow_cursor_decode(self, &self->own, &next);
        TRY(flow_cursor_absorb(self, &self->own, err));
    }
    *rows = next.rows;
    return STATUS_OK;
}

status flow_cursor_finish(flow_cursor *self, error *err) {
    if (self->reading.run.without_rows)
        return STATUS_OK;
    TRY(pass_on(self, NULL, inflow_finish(&self->in, err), err));
    return flow_run_conclude(&self->reading, err);
}

void flow_cursor_close(flow_cursor *self) {
    inflow_release_lane(&self->in, &self->own.in);
    inflow_close(&self->in);
    flow_run_release(&self->reading);
}
