/* Ranges of a database's integer key. Each is read in a snapshot of its own, so it is read twice:
 * if every range is the same before and after the merge, together they are the table at the merge.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "converters/rows/rows.h"
#include "core/print.h"
#include "lib/split/task.h"
#include "rules/filter.h"
#include "rules/flow_ends.h"
#include "rules/rule.h"

#define MOST_SAMPLES (256 * KIB)

/* Every `stride`th key. */
typedef struct key_sample {
    const char *name;
    size_t position;
    buffer keys; /* of int64_t */
    uint64_t stride;
    uint64_t count;
} key_sample;

static status sample_open(void *state, writing *context, error *err) {
    key_sample *self = *(key_sample **)state = context->target->handle;
    (void)err;
    self->keys.size = self->count = 0;
    self->stride = 1;
    return STATUS_OK;
}

static status sample_start(void *state, const field *schema, error *err) {
    key_sample *self = *(key_sample **)state;
    TRY(rule_find_column(schema, self->name, &self->position, err));
    const field *key = &schema->children[self->position];
    if (type_is_integer(key->type))
        return STATUS_OK;
    error_at_column(err, self->name);
    return FAIL(err, STATUS_UNFIT, "--split-by needs integers, not %s", type_excerpt(key).text);
}

static status sample_encode(void *state, void *lane, batch *rows, error *err) {
    (void)state;
    (void)lane;
    return column_status(rows, err);
}

static status sample_write(void *state, void *lane, batch *rows, error *err) {
    key_sample *self = *(key_sample **)state;
    const column *keys = &rows->children[self->position];
    (void)lane;
    for (size_t row = 0; row < rows->length; row++) {
        if (column_is_null(keys, row) || self->count++ % self->stride)
            continue;
        buffer_append(&self->keys,
                      &(int64_t){(int64_t)SMALLER(column_integer(keys, row), INT64_MAX)},
                      sizeof(int64_t));
        if (self->keys.size < MOST_SAMPLES * sizeof(int64_t))
            continue;
        for (size_t i = 0; i < MOST_SAMPLES / 2; i++)
            ((int64_t *)self->keys.data)[i] = ((int64_t *)self->keys.data)[2 * i];
        self->keys.size /= 2;
        self->stride *= 2;
    }
    return buffer_status(&self->keys, err);
}

static status sample_finish(void *state, error *err) {
    return buffer_status(&(*(key_sample **)state)->keys, err);
}

static status take_sample(request *own, key_sample *sample, error *err) {
    static const writer_ops sink = {sizeof(key_sample *),    1,
                                    .open = sample_open,     .start = sample_start,
                                    .encode = sample_encode, .write = sample_write,
                                    .finish = sample_finish};
    flow_scope scope = {own->run.job, &own->graph, own->source.label};
    flow *rows = NULL;
    own->run.step_count = 0;
    endpoint_forget(&own->source);
    TRY(options_add(&own->source.options, "columns", sample->name, err));
    TRY(flow_from_source(&scope, &own->run, &rows, err));
    status result = flow_drain(rows, &sink, sample, err);
    flow_release(rows);
    flow_scope_release(&scope);
    return result;
}

/* Where values decide the types, as in SQLite, the whole table must decide them. */
static status find_pins(request *own, const char *key, cJSON *pins, error *err) {
    endpoint rows = {.stack = {{&batches_node}, 1}};
    own->run.step_count = 0;
    own->run.target = &rows;
    status result = run_discover(&own->run, err);
    own->run.target = &own->target;
    TRY(result);
    bool is_declared = !strcmp(endpoint_format(&own->source)->name, "postgresql");
    const field *schema = &own->run.schema;
    for (size_t i = 0; !is_declared && !result && i < schema->child_count; i++) {
        const field *each = &schema->children[i];
        buffer pin = {0};
        buffer_format(&pin, "%s=", each->name);
        type_format(each, &pin);
        /* A store does not test a column whose type is given. */
        if (strcmp(each->name, key) != 0 && !pin_find(own->run.pins, "", each->name))
            cJSON_AddStringToObject(pins, "type", buffer_text(&pin));
        result = buffer_status(&pin, err);
        buffer_release(&pin);
    }
    return result;
}

static int compare_keys(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* Either bound may be NULL. The first range has the rows without a key too. */
static void append_range(const char *key, const int64_t *from, const int64_t *before,
                         buffer *lines) {
    cJSON *line = cJSON_CreateObject();
    buffer name = {0};
    buffer text = {0};
    buffer_append_quoted(&name, key, strlen(key), '"');
    if (from)
        buffer_format(&text, "%s >= %" PRId64 "%s", buffer_text(&name), *from,
                      before ? " and " : "");
    else
        buffer_format(&text, "%s is null or ", buffer_text(&name));
    if (before)
        buffer_format(&text, "%s < %" PRId64, buffer_text(&name), *before);
    if (from || before)
        cJSON_AddStringToObject(line, "where", buffer_text(&text));
    json_append_line(lines, line);
    lines->failed |= name.failed || text.failed;
    buffer_release(&name);
    buffer_release(&text);
}

static size_t append_ranges(key_sample *sample, uint64_t rows, buffer *lines) {
    int64_t *keys = (int64_t *)sample->keys.data;
    size_t size = sample->keys.size / sizeof *keys;
    size_t wanted = (size_t)SMALLER(sample->count ? (sample->count - 1) / rows + 1 : 0, size);
    size_t count = 1;
    const int64_t *from = NULL;
    if (size)
        qsort(keys, size, sizeof *keys, compare_keys);
    for (size_t i = 1; i < wanted; i++) {
        const int64_t *before = &keys[i * size / wanted];
        if (*before == (from ? *from : *keys))
            continue;
        append_range(sample->name, from, before, lines);
        from = before;
        count++;
    }
    append_range(sample->name, from, NULL, lines);
    return count;
}

status keys_split(manifest *from, const cJSON *document, const char *key, uint64_t rows,
                  cJSON *pins, buffer *lines, size_t *count, error *err) {
    key_sample sample = {key};
    task *scan = NULL;
    status result = task_new_for(from, document, &scan, err);
    if (!result)
        result = find_pins(&scan->request, key, pins, err);
    if (!result)
        result = take_sample(&scan->request, &sample, err);
    if (!result)
        *count = append_ranges(&sample, rows, lines);
    task_free(scan);
    buffer_release(&sample.keys);
    return result;
}

typedef struct sum_lane {
    column printed;
    buffer hashes;
} sum_lane;

static status sum_open(void *state, stepping *context, error *err) {
    (void)err;
    *(stepping **)state = context;
    ((key_checksum *)context->argument)->sum = 0;
    return STATUS_OK;
}

static status sum_apply(void *state, void *lane, piece *next, error *err) {
    const stepping *context = *(stepping **)state;
    key_checksum *total = (key_checksum *)context->argument;
    sum_lane *mine = lane;
    size_t count = next->rows->length;
    if (!buffer_resize(&mine->hashes, count * sizeof(uint64_t)))
        return FAIL_MEMORY(err);
    uint64_t *hashes = memset(mine->hashes.data, 0, mine->hashes.size);
    TRY(column_copy(&mine->printed, next->rows, err));
    for (size_t i = 0; i < mine->printed.child_count; i++) {
        column *each = &mine->printed.children[i];
        TRY(column_print_leniently(each, context->job, err));
        for (size_t row = 0; row < count; row++) {
            cell value = column_cells(each)[row];
            hashes[row] = hashes[row] * 1000003 + (uint32_t)value.size +
                          name_hash(each->text + value.start, (size_t)LARGER(value.size, 0), NULL);
        }
    }
    uint64_t sum = count;
    for (size_t row = 0; row < count; row++)
        sum += name_hash((const char *)&hashes[row], sizeof *hashes, NULL);
    total->sum += sum;
    next->rows = total->drops_rows ? NULL : next->rows;
    return STATUS_OK;
}

static void sum_release(void *lane) {
    column_release(&((sum_lane *)lane)->printed);
    buffer_release(&((sum_lane *)lane)->hashes);
}

status keys_narrow(task *self, const char *condition, error *err) {
    static const step_ops sum_step = {
        sizeof(stepping *),  sizeof(sum_lane),     sum_open, sum_apply, sum_release,
        .takes_cells = true, .keeps_columns = true};
    run *plan = &self->request.run;
    options *hints = &plan->source->options;
    const char *own = option_text(hints, "filter", NULL);
    memmove(plan->steps + 2, plan->steps, plan->step_count * sizeof *plan->steps);
    plan->steps[0] = (step){&filter_step, condition, "--split-by"};
    plan->steps[1] = (step){&sum_step, &self->checksum};
    plan->step_count += 2;
    char *both = own ? memory_format("(%s) and (%s)", own, condition) : memory_copy_text(condition);
    status result = both ? options_add(hints, "filter", both, err) : FAIL_MEMORY(err);
    memory_free(both);
    return result;
}

excerpt keys_checksum(const task *self) {
    excerpt text;
    snprintf(text.text, sizeof text.text, "%016" PRIx64, (uint64_t)self->checksum.sum);
    return text;
}
