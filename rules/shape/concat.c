/* VConcatRule and HConcatRule. Both pull their inputs as they go. */
#include "core/conform.h"
#include "graph/unite.h"
#include "rules/cursor.h"
#include "rules/shape/shape.h"

typedef struct pairing {
    const rule *rule;
    flow *sides[2];
} pairing;

typedef struct concatenation {
    const rule *rule;
    job *job;
    flow_cursor sides[2];
    field schema;
    size_t side;        /* that is being read, of rows below rows */
    batch *rests[2];    /* of columns beside columns: each side's batch, */
    size_t taken[2];    /* how much of it is passed on, */
    uint64_t counts[2]; /* and how many rows it has had */
} concatenation;

typedef struct concat_lane {
    concatenation *owner;
    cursor_lane sides[2];
    size_t side;
    batch out;
} concat_lane;

static status open_sides(concatenation *self, reading *context, error *err) {
    const pairing *given = context->source->handle;
    self->rule = given->rule;
    self->job = context->job;
    context->schema = &self->schema;
    for (size_t i = 0; i < 2; i++)
        TRY(flow_cursor_open(&self->sides[i], given->sides[i], err));
    return field_set_type(&self->schema, self->sides[0].in.schema, err);
}

static status concat_finish(void *state, error *err) {
    concatenation *self = state;
    TRY(flow_cursor_finish(&self->sides[0], err));
    return flow_cursor_finish(&self->sides[1], err);
}

static void concat_release(void *lane) {
    concat_lane *mine = lane;
    for (size_t i = 0; mine->owner && i < 2; i++)
        inflow_release_lane(&mine->owner->sides[i].in, &mine->sides[i].in);
    column_release(&mine->out);
}

static void concat_close(void *state) {
    concatenation *self = state;
    flow_cursor_close(&self->sides[0]);
    flow_cursor_close(&self->sides[1]);
    field_release(&self->schema);
}

static void pairing_free(void *argument) {
    pairing *self = argument;
    flow_release(self->sides[0]);
    flow_release(self->sides[1]);
    memory_free(self);
}

static status take_side(const rule *self, flow *given, bool is_kept, flow **out, error *err) {
    const setting *subset = setting_find(self->settings, "subset_columns");
    setting settings = {SETTING_MAP};
    TRY(is_kept ? flow_keep(given, out, err) : flow_repeatable(given, out, err));
    if (!setting_count(subset))
        return STATUS_OK;
    rule strict = *self;
    strict.strict = true;
    status result = setting_add_copy(&settings, "columns", subset, err);
    if (!result)
        result = rule_apply_part(&strict, "ProjectRule", &settings, out, err);
    setting_release(&settings);
    return result;
}

static status concat_apply(const rule *self, flow *const *inputs, flow **outputs, error *err) {
    pairing *both = memory_new(1, sizeof *both);
    if (!both)
        return FAIL_MEMORY(err);
    both->rule = self;
    bool overlap = flow_lineage(inputs[0]).sources & flow_lineage(inputs[1]).sources;
    for (size_t i = 0; i < 2; i++) {
        status result = take_side(self, inputs[i], i && overlap, &both->sides[i], err);
        if (result) {
            pairing_free(both);
            return result;
        }
    }
    return flow_from_reader(self->scope, self->kind->detail, both, pairing_free, outputs, err);
}

static status refuse_lone(const field *table, const field *other, const char *side, error *err) {
    for (const field *each = table->children; each < table->children + table->child_count; each++) {
        if (field_find(other, each->name))
            continue;
        error_hint(err, "With `strict: false` the other table's rows get nulls there.");
        return FAIL(err, STATUS_UNFIT, "only the %s table has the column '%s'", side,
                    excerpt_of(each->name, strlen(each->name)).text);
    }
    return STATUS_OK;
}

static status below_open(void *state, reading *context, error *err) {
    concatenation *self = state;
    TRY(open_sides(self, context, err));
    const field *left = self->sides[0].in.schema;
    const field *right = self->sides[1].in.schema;
    if (self->rule->strict) {
        TRY(refuse_lone(left, right, "left", err));
        TRY(refuse_lone(right, left, "right", err));
    }
    return unite_schemas(&self->schema, right, NULL, &(union_report){0}, err);
}

static status below_claim(void *state, void *lane, piece *next, error *err) {
    concatenation *self = state;
    concat_lane *mine = lane;
    mine->owner = self;
    for (;; self->side++) {
        mine->side = self->side;
        TRY(flow_cursor_claim(&self->sides[mine->side], &mine->sides[mine->side], next, err));
        if (!next->claim.ended || self->side)
            return STATUS_OK;
    }
}

static status below_decode(void *state, void *lane, piece *next, error *err) {
    concatenation *self = state;
    concat_lane *mine = lane;
    flow_cursor_decode(&self->sides[mine->side], &mine->sides[mine->side], next);
    batch *rows = next->rows;
    if (!rows)
        return STATUS_OK;
    TRY(column_renew(&mine->out, &self->schema, err));
    next->rows = &mine->out;
    return conform_rows(rows, &mine->out, PARSE_EXACT, self->job, err);
}

static status below_absorb(void *state, void *lane, piece *next, error *err) {
    concat_lane *mine = lane;
    (void)next;
    return flow_cursor_absorb(&((concatenation *)state)->sides[mine->side],
                              &mine->sides[mine->side], err);
}

static const reader_ops below_reader = {sizeof(concatenation), sizeof(concat_lane), below_open,
                                        below_claim,           below_decode,        below_absorb,
                                        concat_finish,         concat_release,      concat_close};

const rule_kind vconcat_rule = {"VConcatRule",
                                (const parameter[]){{"subset_columns", PARAMETER_TEXTS}, {0}}, 2,
                                .detail = &below_reader, .apply = concat_apply};

static status beside_open(void *state, reading *context, error *err) {
    concatenation *self = state;
    TRY(open_sides(self, context, err));
    const field *right = self->sides[1].in.schema;
    for (const field *each = right->children; each < right->children + right->child_count; each++) {
        if (field_find(self->sides[0].in.schema, each->name))
            return FAIL(err, STATUS_UNFIT, "both tables have a column '%s'",
                        excerpt_of(each->name, strlen(each->name)).text);
        TRY(field_add_copy(&self->schema, each->name, each, err));
    }
    for (size_t i = 0; i < self->schema.child_count; i++)
        self->schema.children[i].required &= self->rule->strict;
    return STATUS_OK;
}

/* The rows that are left of the side's batch, after taking the next one if need be. */
static status count_rest(concatenation *self, size_t side, size_t *count, error *err) {
    if (!self->rests[side] || self->taken[side] == self->rests[side]->length) {
        TRY(flow_cursor_next(&self->sides[side], &self->rests[side], err));
        self->taken[side] = 0;
        self->counts[side] += self->rests[side] ? self->rests[side]->length : 0;
    }
    *count = self->rests[side] ? self->rests[side]->length - self->taken[side] : 0;
    return STATUS_OK;
}

static status beside_claim(void *state, void *lane, piece *next, error *err) {
    concatenation *self = state;
    batch *out = &((concat_lane *)lane)->out;
    size_t left[2];
    TRY(count_rest(self, 0, &left[0], err));
    TRY(count_rest(self, 1, &left[1], err));
    next->claim.ended = !left[0] && !left[1];
    if (self->rule->strict && !left[0] != !left[1]) {
        error_hint(err, "With `strict: false` the shorter one is filled up with nulls.");
        return FAIL(err, STATUS_DATA, "the %s table has %llu rows, but the other has more",
                    left[0] ? "right" : "left", (unsigned long long)self->counts[left[0] != 0]);
    }
    TRY(column_renew(out, &self->schema, err));
    out->length = left[0] && left[1] ? SMALLER(left[0], left[1]) : left[0] + left[1];
    column *to = out->children;
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < self->sides[side].in.schema->child_count; i++, to++) {
            if (left[side])
                column_append_range(to, &self->rests[side]->children[i], self->taken[side],
                                    out->length);
            else
                column_append_nulls(to, out->length);
        }
        self->taken[side] += out->length;
    }
    return column_status(out, err);
}

static status beside_decode(void *state, void *lane, piece *next, error *err) {
    (void)state;
    (void)err;
    next->rows = &((concat_lane *)lane)->out;
    return STATUS_OK;
}

static const reader_ops beside_reader = {sizeof(concatenation), sizeof(concat_lane), beside_open,
                                         beside_claim,          beside_decode,       NULL,
                                         concat_finish,         concat_release,      concat_close};

const rule_kind hconcat_rule = {"HConcatRule", NULL, 2, .detail = &beside_reader,
                                .apply = concat_apply};
