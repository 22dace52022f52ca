#include "rules/whole/summary.h"

#include <math.h>

#include "core/json_text.h"
#include "core/print.h"

static bool is_measured(type_id type) {
    return type_is_number(type) || type_is_temporal(type);
}

/* Decimals and times count in their own units. */
static ALWAYS_INLINE long double number_at(const column *values, size_t row) {
    type_id type = values->field->type;
    const char *data = values->values.data;
    if (type_is_float(type))
        return type == TYPE_FLOAT32 ? ((const float *)data)[row] : ((const double *)data)[row];
    if (type == TYPE_INT64 || type >= TYPE_TIME)
        return ((const int64_t *)data)[row];
    return (long double)column_integer(values, row);
}

census census_take(const column *values) {
    type_id type = values->field->type;
    census made = {.null_count = type == TYPE_NULL ? values->length : values->null_count,
                   .least = INFINITY,
                   .most = -INFINITY};
    for (size_t row = 0; is_measured(type) && row < values->length; row++) {
        if (column_is_null(values, row))
            continue;
        long double value = number_at(values, row);
        made.nan_count += isnan(value) != 0;
        if (value < made.least && isfinite(value))
            made.least = value;
        if (value > made.most && isfinite(value))
            made.most = value;
    }
    made.count = values->length - made.null_count - made.nan_count;
    made.has_range = made.least <= made.most;
    return made;
}

void census_add(census *self, const census *other) {
    self->count += other->count;
    self->null_count += other->null_count;
    self->nan_count += other->nan_count;
    if (!other->has_range)
        return;
    self->least = self->has_range ? SMALLER(self->least, other->least) : other->least;
    self->most = self->has_range ? LARGER(self->most, other->most) : other->most;
    self->has_range = true;
}

static long double unit_of(const field *type) {
    return type->type == TYPE_DECIMAL ? powl(10, type->scale) : 1;
}

/* Whole numbers and times get whole edges, and no more bins than there are values between. */
static bool has_whole_edges(const field *type) {
    return type_is_integer(type->type) || type_is_temporal(type->type);
}

static long double edge_at(const summary *self, size_t index) {
    long double least = self->census.least;
    long double span = self->census.most - least;
    if (index >= self->bin_count)
        return self->census.most;
    if (has_whole_edges(self->type))
        return least + ceill((span + 1) * index / self->bin_count);
    long double edge = least + span * index / self->bin_count;
    return self->type->type == TYPE_DECIMAL ? ceill(edge) : (double)edge;
}

void summary_start(summary *self, const summary_request *request, const field *type,
                   const census *whole) {
    summary_release(self);
    *self = (summary){request, type, *whole, .deviation = NAN};
    for (size_t i = 0; whole->count && i < request->share_count; i++) {
        double place = request->shares[i] * (double)(whole->count - 1);
        self->quantiles[i].rank = (uint64_t)place;
        self->quantiles[i].beyond = place - floor(place);
    }
    long double span = whole->most - whole->least;
    if (!whole->has_range || !request->bin_count)
        return;
    self->bin_count = span < request->bin_count && (span == 0 || has_whole_edges(type))
                          ? (size_t)span + 1
                          : request->bin_count;
    self->next_edge = edge_at(self, 1);
}

static status append_printed(const job *owner, column *one, buffer *to, error *err) {
    type_id type = one->field->type;
    TRY(column_status(one, err));
    TRY(column_print_leniently(one, owner, err));
    cell where = column_cells(one)[0];
    const char *text = one->text + where.start;
    bool is_bare = type == TYPE_BOOL || type >= TYPE_JSON ||
                   (type_is_number(type) && isfinite(number_at(one, 0)));
    size_t start = to->size;
    if (is_bare)
        buffer_append(to, text, (size_t)where.size);
    else
        json_append_string(to, text, (size_t)where.size);
    TRY(buffer_status(to, err));
    if (type == TYPE_TIMESTAMP)
        timestamp_set_mark(to->data + start + 1, 'T');
    return STATUS_OK;
}

static status set_value(const summary *self, const column *values, size_t row, buffer *to,
                        error *err) {
    column one;
    status result = column_init(&one, self->type, err);
    buffer_reset(to);
    if (!result) {
        /* Which of the two zeros is at hand would depend on the batches. */
        if (type_is_float(self->type->type) && number_at(values, row) == 0)
            column_append_fixed(&one, &(double){0});
        else
            column_append_range(&one, values, row, 1);
        result = append_printed(self->request->job, &one, to, err);
    }
    column_release(&one);
    return result;
}

/* Appends a number in the column's units: as one of its values if `is_whole`, else as a double. */
static status append_number(const summary *self, long double value, bool is_whole, buffer *to,
                            error *err) {
    static const field doubles = {.type = TYPE_FLOAT64};
    /* A double would lose places of such a decimal, which a long double still has. */
    if (self->type->type == TYPE_DECIMAL && fabsl(value) >= 1e15L && fabsl(value) < 1e18L) {
        is_whole = true;
        value = roundl(value);
    }
    int128 whole = is_whole ? (int128)floorl(value) : 0;
    double near = (double)(value / unit_of(self->type));
    column one;
    status result = column_init(&one, is_whole ? self->type : &doubles, err);
    if (!result) {
        column_append_fixed(&one, is_whole ? (void *)&whole : &near);
        result = append_printed(self->request->job, &one, to, err);
    }
    column_release(&one);
    return result;
}

/* Adds the latest value, now that its weight is known. The squares grow as in Welford's method. */
static ALWAYS_INLINE void close_value(summary *self) {
    if (!self->weight)
        return;
    long double weight = self->weight;
    long double before = self->seen - self->weight;
    long double rise = self->latest - self->census.least;
    long double gap = rise * before - self->rises;
    self->rises += rise * weight;
    if (before > 0)
        self->squares += gap * gap * weight / (before * self->seen);
    long double term = self->latest * weight;
    long double sum = self->sum + term;
    if (isfinite(sum))
        self->lost +=
            fabsl(self->sum) > fabsl(term) ? self->sum - sum + term : term - sum + self->sum;
    self->sum = sum;
    if (!self->bin_count || !isfinite(self->latest))
        return;
    while (self->bin + 1 < self->bin_count && self->latest >= self->next_edge)
        self->next_edge = edge_at(self, ++self->bin + 1);
    self->bins[self->bin] += self->weight;
}

/* The latest value is the first to have passed the rank of the next quantile that is open. */
static status reach_quantiles(summary *self, const column *values, size_t row, error *err) {
    for (size_t i = self->next_quantile;
         i < self->request->share_count && self->quantiles[i].rank < self->seen; i++) {
        quantile *each = &self->quantiles[i];
        if (!each->text.size) {
            each->low = self->latest;
            TRY(set_value(self, values, row, &each->text, err));
        }
        if (each->beyond > 0 && each->rank + 1 >= self->seen)
            continue;
        self->next_quantile = i + 1;
        if (each->low == self->latest || isinf(each->low))
            continue;
        each->text.size = 0;
        TRY(append_number(self, each->low + (self->latest - each->low) * each->beyond,
                          type_is_temporal(self->type->type), &each->text, err));
    }
    return STATUS_OK;
}

status summary_add(summary *self, const column *values, const uint32_t *weights,
                   const bool *repeats, error *err) {
    bool measured = is_measured(self->type->type);
    size_t top_row = SIZE_MAX;
    if (!self->seen)
        TRY(set_value(self, values, 0, &self->min, err));
    for (size_t row = 0; row < values->length; row++) {
        if (!repeats[row] && measured) {
            close_value(self);
            self->latest = number_at(values, row);
        }
        self->distinct += !repeats[row];
        self->weight = (repeats[row] ? self->weight : 0) + weights[row];
        self->seen += weights[row];
        if (self->weight > self->top_count) {
            self->top_count = self->weight;
            top_row = row;
        }
        if (measured && self->next_quantile < self->request->share_count &&
            self->quantiles[self->next_quantile].rank < self->seen)
            TRY(reach_quantiles(self, values, row, err));
    }
    if (top_row != SIZE_MAX)
        TRY(set_value(self, values, top_row, &self->top, err));
    if (self->seen < self->census.count)
        return STATUS_OK;
    return set_value(self, values, values->length - 1, &self->max, err);
}

status summary_finish(summary *self, error *err) {
    type_id type = self->type->type;
    if (!self->seen || !is_measured(type))
        return STATUS_OK;
    close_value(self);
    TRY(append_number(self, (self->sum + self->lost) / self->seen, type_is_temporal(type),
                      &self->mean, err));
    if (self->seen > 1 && type_is_number(type) && isfinite(self->sum))
        self->deviation = (double)(sqrtl(self->squares / (self->seen - 1)) / unit_of(self->type));
    for (size_t i = 0; self->bin_count && i <= self->bin_count; i++) {
        buffer_append_byte(&self->edges, i ? ',' : '[');
        TRY(append_number(self, edge_at(self, i), has_whole_edges(self->type), &self->edges, err));
    }
    if (self->bin_count)
        buffer_append_byte(&self->edges, ']');
    return buffer_status(&self->edges, err);
}

void summary_release(summary *self) {
    buffer_release(&self->min);
    buffer_release(&self->max);
    buffer_release(&self->top);
    buffer_release(&self->mean);
    buffer_release(&self->edges);
    for (size_t i = 0; i < LIMIT_QUANTILES; i++)
        buffer_release(&self->quantiles[i].text);
}
