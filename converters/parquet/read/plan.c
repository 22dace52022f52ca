#include "converters/parquet/read/plan.h"

#include "converters/parquet/read/statistics.h"
#include "graph/hints.h"

/* What is needed only while the plan is made. */
typedef struct planner {
    file_plan *plan;
    const reading *context;
    footer footer;
    hints hints;
    bool *ordered; /* for each leaf */
    chunk_metadata *chunks;
} planner;

static status place_chunks(planner *self, group_plan *group, error *err) {
    const layout *stored = &self->plan->layout;
    size_t count = 0;
    for (size_t i = 0; i < stored->leaf_count; i++)
        count += self->hints.wanted[stored->leaves[i].top];
    if (!(group->chunks = memory_new(count, sizeof(chunk_place))))
        return FAIL_MEMORY(err);
    chunk_place *next = group->chunks;
    for (size_t i = 0; i < stored->leaf_count; i++) {
        const chunk_metadata *chunk = &self->chunks[i];
        if (!self->hints.wanted[stored->leaves[i].top])
            continue;
        if (chunk->is_elsewhere)
            return FAIL(err, STATUS_DATA,
                        "its pages lie in other files, as those of a _metadata summary do; read "
                        "those instead");
        if (chunk->physical != stored->leaves[i].stored.physical)
            return FAIL(err, STATUS_DATA,
                        "the Parquet footer is damaged: a column chunk does not have the type of "
                        "its column");
        *next++ = (chunk_place){(uint64_t)chunk->offset, (uint64_t)chunk->level_count,
                                chunk->compression, (uint64_t)chunk->stored_bytes};
    }
    return STATUS_OK;
}

/* A row group belongs to the range in which it starts. */
static bool is_in_share(const planner *self) {
    const source_share *own = self->context->source->share;
    uint64_t offset = (uint64_t)LARGER(self->chunks[0].offset, 0);
    return !own || !own->range || (offset >= own->range->start && offset < own->range->end);
}

static status list_groups(planner *self, error *err) {
    file_plan *plan = self->plan;
    thrift_in in = thrift_in_of(self->footer.row_groups.items);
    group_statistics known = {&plan->layout, self->chunks, self->ordered, self->hints.retyped};
    footer_type_orders(&self->footer, self->ordered);
    if (!(plan->groups = memory_new(self->footer.row_groups.count, sizeof(group_plan))))
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < self->footer.row_groups.count; i++) {
        TRY(footer_next_group(&self->footer, &in, &known.row_count, self->chunks, err));
        if (!known.row_count || !plan->layout.leaf_count)
            continue;
        group_plan *group = &plan->groups[plan->group_count++];
        *group =
            (group_plan){i + 1, (uint64_t)known.row_count,
                         is_in_share(self) && statistics_may_match(&known, &self->hints.condition)};
        plan->row_count += group->row_count;
        if (plan->row_count > INT64_MAX)
            return FAIL(err, STATUS_DATA, "the Parquet footer is damaged: it counts too many rows");
        TRY(place_chunks(self, group, err));
    }
    return STATUS_OK;
}

static status settle_types(file_plan *self, error *err) {
    for (size_t i = 0; i < self->layout.leaf_count; i++) {
        const leaf_layout *leaf = &self->layout.leaves[i];
        const char *name = self->layout.schema.children[leaf->top].name;
        if (leaf->too_wide) {
            error_at_column(err, name);
            error_hint(err, "Leave the column out with --columns.");
            return FAIL(err, STATUS_UNFIT,
                        "decimals of more than %d digits are not supported, and this has %d",
                        DECIMAL_DIGITS, leaf->stored.precision);
        }
        bool fits = true;
        if (leaf->stored.physical == PHYSICAL_INT96)
            TRY(int96_fits_nanoseconds(self, i, &fits, err));
        if (!fits) {
            leaf->field->unit = UNIT_MICROSECOND;
            job_note(
                self->job,
                "column '%s' is read in microseconds: it has dates that nanoseconds do not reach",
                excerpt_of(name, strlen(name)).text);
        }
    }
    return STATUS_OK;
}

static void drop_ruled_out_groups(file_plan *self) {
    size_t kept = 0;
    for (size_t i = 0; i < self->group_count; i++) {
        if (self->groups[i].may_match) {
            self->groups[kept++] = self->groups[i];
            continue;
        }
        self->row_count -= self->groups[i].row_count;
        self->skips_rows = true;
        memory_free(self->groups[i].chunks);
    }
    self->group_count = kept;
}

/* So that a remote file fetches these, and no others. */
static void announce_chunks(const file_plan *self) {
    size_t leaves = self->layout.leaf_count;
    size_t count = self->group_count * leaves;
    byte_range *ranges = memory_new(count, sizeof *ranges);
    for (size_t i = 0; ranges && i < count; i++) {
        const chunk_place *chunk = &self->groups[i / leaves].chunks[i % leaves];
        ranges[i] = (byte_range){chunk->offset, chunk->stored_bytes};
    }
    if (ranges)
        input_expect(self->file, ranges, count, leaves);
    memory_free(ranges);
}

static status choose_chunks(planner *self, error *err) {
    file_plan *plan = self->plan;
    TRY(footer_read(&self->footer, plan->file, err));
    plan->pages_end = self->footer.offset;
    TRY(layout_init(&plan->layout, &self->footer, err));
    const field *schema = &plan->layout.schema;
    self->ordered = memory_new(plan->layout.leaf_count, sizeof(bool));
    self->chunks = memory_new(plan->layout.leaf_count, sizeof(chunk_metadata));
    if (!self->ordered || !self->chunks)
        return FAIL_MEMORY(err);
    TRY(hints_read(&self->hints, self->context, schema, err));
    TRY(list_groups(self, err));
    layout_keep(&plan->layout, self->hints.wanted);
    return STATUS_OK;
}

status plan_init(file_plan *self, const reading *context, error *err) {
    *self = (file_plan){.job = context->job};
    TRY(input_open_random(context->job, context->input, &self->file, err));
    planner work = {self, context};
    status result = choose_chunks(&work, err);
    footer_release(&work.footer);
    hints_release(&work.hints);
    memory_free(work.ordered);
    memory_free(work.chunks);
    TRY(result);
    if (self->layout.renamed_count)
        job_note(self->job, "%zu repeated column name%s got an ending such as _2",
                 self->layout.renamed_count, plural(self->layout.renamed_count));
    /* In this order, so that no type depends on the filter. */
    TRY(settle_types(self, err));
    drop_ruled_out_groups(self);
    announce_chunks(self);
    return STATUS_OK;
}

void plan_release(file_plan *self) {
    for (size_t i = 0; i < self->group_count; i++)
        memory_free(self->groups[i].chunks);
    memory_free(self->groups);
    layout_release(&self->layout);
    input_close(self->file);
    *self = (file_plan){0};
}
