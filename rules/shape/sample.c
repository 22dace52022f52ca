/* SampleRule and TrainTestSplitRule. A row's luck depends only on the seed and its number, so a
 * sample is the same whatever the format and the threads. Rows keep their order. */
#include <math.h>

#include "rules/shape/groups.h"
#include "rules/shape/shape.h"
#include "rules/steps.h"

typedef struct sample {
    size_t references;
    uint64_t seed;
    double fraction;
    bool is_counted; /* so many rows of each stratum, rather than each row by itself */
    strata strata;
} sample;

/* Of one stratum, what is still to come. */
typedef struct quota {
    uint64_t rows;
    uint64_t wanted;
} quota;

typedef struct sampling {
    const sample *asked;
    bool gives_rest;
    uint64_t row;
    column_list columns;
    quota *quotas;
    buffer key;
} sampling;

/* The finishing steps of SplitMix64. */
static uint64_t scramble(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* From 0 to just below 1. */
static double luck_of(uint64_t seed, uint64_t row) {
    return (double)(scramble(scramble(seed) + (row + 1) * 0x9e3779b97f4a7c15) >> 11) * 0x1p-53;
}

static status sample_open(void *state, stepping *context, error *err) {
    sampling *self = state;
    self->asked = context->argument;
    const strata *known = &self->asked->strata;
    TRY(column_list_find(&self->columns, context->input, known->names, err));
    if (!(self->quotas = memory_new(known->index.count + 1, sizeof *self->quotas)))
        return FAIL_MEMORY(err);
    /* Rounding the running total keeps the whole as near to its share as each stratum is. */
    for (uint64_t i = 0, rows = 0, taken = 0; i < known->index.count; i++) {
        quota *each = &self->quotas[i];
        rows += each->rows = ((const stratum *)known->list.data)[i].row_count;
        taken += each->wanted = (uint64_t)llround((double)rows * self->asked->fraction) - taken;
    }
    return STATUS_OK;
}

static status rest_open(void *state, stepping *context, error *err) {
    ((sampling *)state)->gives_rest = true;
    return sample_open(state, context, err);
}

/* Taking each row with the chance `wanted` in `rows` makes every choice equally likely. */
static status is_drawn(sampling *self, const batch *rows, size_t row, bool *out, error *err) {
    const sample *asked = self->asked;
    double luck = luck_of(asked->seed, self->row++);
    *out = luck < asked->fraction;
    if (!asked->is_counted)
        return STATUS_OK;
    size_t found = 0;
    if (self->columns.count) {
        TRY(column_list_key(&self->columns, rows, row, &self->key, err));
        found = name_index_find(&asked->strata.index, self->key.data, self->key.size);
    }
    if (found == NAME_ABSENT || !self->quotas[found].rows)
        return FAIL(err, STATUS_IO, "the source changed while it was being read");
    quota *left = &self->quotas[found];
    *out = left->wanted == left->rows || luck * (double)left->rows < (double)left->wanted;
    left->wanted -= *out;
    left->rows--;
    return STATUS_OK;
}

static status sample_apply(void *state, void *lane, piece *next, error *err) {
    sampling *self = state;
    size_t count = 0;
    uint32_t *rows = row_choice_room(lane, next->rows->length);
    if (!rows)
        return FAIL_MEMORY(err);
    for (size_t row = 0; row < next->rows->length; row++) {
        bool drawn;
        TRY(is_drawn(self, next->rows, row, &drawn, err));
        rows[count] = (uint32_t)row;
        count += drawn != self->gives_rest;
    }
    return row_choice_keep(lane, count, next, err);
}

static void sample_close(void *state) {
    sampling *self = state;
    column_list_release(&self->columns);
    memory_free(self->quotas);
    buffer_release(&self->key);
}

static void sample_free(void *argument) {
    sample *self = argument;
    if (--self->references)
        return;
    strata_release(&self->strata);
    memory_free(self);
}

static status add_step(flow *rows, sample *asked, bool gives_rest, flow **out, error *err) {
    static const step_ops ops[] = {
        {sizeof(sampling), sizeof(row_choice), sample_open, sample_apply, row_choice_release,
         sample_close, .in_order = true, .keeps_columns = true},
        {sizeof(sampling), sizeof(row_choice), rest_open, sample_apply, row_choice_release,
         sample_close, .in_order = true, .keeps_columns = true}};
    asked->references++;
    return flow_add_step(rows, &ops[gives_rest], asked, sample_free, out, err);
}

static status add_steps(const rule *self, sample *asked, flow *rows, flow **outputs, error *err) {
    bool splits = self->kind == &split_rule;
    if (asked->is_counted)
        TRY(strata_count(&asked->strata, rows, setting_find(self->settings, "stratify"), err));
    if (setting_find(self->settings, "n"))
        asked->fraction = fmin(1, setting_number(self->settings, "n", 0) /
                                      (double)LARGER(asked->strata.row_count, 1));
    TRY(add_step(rows, asked, splits, &outputs[0], err));
    return setting_find(self->settings, "named_output_test")
               ? add_step(rows, asked, false, &outputs[1], err)
               : STATUS_OK;
}

static double fraction_of(const rule *self) {
    return setting_number(self->settings, self->kind == &split_rule ? "test_size" : "fraction",
                          0.25);
}

static status apply(const rule *self, flow *const *inputs, flow **outputs, error *err) {
    sample *asked = memory_new(1, sizeof *asked);
    if (!asked)
        return FAIL_MEMORY(err);
    *asked = (sample){1, (uint64_t)setting_integer(self->settings, "seed", 0), fraction_of(self),
                      !setting_find(self->settings, "fraction") ||
                          setting_find(self->settings, "stratify")};
    flow *rows = asked->is_counted ? NULL : flow_retain(inputs[0]);
    status result = rows ? STATUS_OK : flow_repeatable(inputs[0], &rows, err);
    if (!result)
        result = add_steps(self, asked, rows, outputs, err);
    flow_release(rows);
    sample_free(asked);
    return result;
}

static status check(const rule *self, error *err) {
    if (self->kind == &sample_rule &&
        !setting_find(self->settings, "n") == !setting_find(self->settings, "fraction"))
        return FAIL(err, STATUS_USAGE, "it needs either 'n' or 'fraction'");
    if (setting_integer(self->settings, "n", 0) < 0)
        return FAIL(err, STATUS_USAGE, "'n' is below 0");
    return fraction_of(self) >= 0 && fraction_of(self) <= 1
               ? STATUS_OK
               : FAIL(err, STATUS_USAGE, "the share must be from 0 to 1");
}

#define RANDOM_PARAMETERS                                                                          \
    {"seed", PARAMETER_INTEGER}, {                                                                 \
        "stratify", PARAMETER_TEXTS, .names_columns = true                                         \
    }

const rule_kind sample_rule = {
    "SampleRule",
    (const parameter[]){
        {"n", PARAMETER_INTEGER}, {"fraction", PARAMETER_NUMBER}, RANDOM_PARAMETERS, {0}},
    1,
    .use = COLUMNS_PASSED,
    .check = check,
    .apply = apply};

const rule_kind split_rule = {
    "TrainTestSplitRule",
    (const parameter[]){{"test_size", PARAMETER_NUMBER}, RANDOM_PARAMETERS, {0}},
    1,
    .second_output = "named_output_test",
    .use = COLUMNS_PASSED,
    .check = check,
    .apply = apply};
