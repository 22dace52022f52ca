#include "rules/whole/fold.h"

#include <math.h>

#include "core/moment.h"
#include "core/powers.h"
#include "rules/expression/expression.h"
#include "rules/spill/key.h"

#define LEAST_TIDY_BYTES (256 * KIB)

typedef int128 loose_int128 __attribute__((aligned(8)));

typedef struct total {
    union {
        loose_int128 exact;
        struct {
            double sum;
            double excess; /* what rounding has added to the sum, as in Kahan's method */
        };
    };
    uint64_t count;
} total;

typedef struct pick {
    uint64_t word;      /* of the best value, where a word tells the order */
    uint32_t held;      /* its row there; the first is a null */
    uint32_t candidate; /* 1 + the row of a better one in the batch at hand, or 0 */
} pick;

static bool is_total(fold_kind kind) {
    return kind == FOLD_SUM || kind == FOLD_MEAN;
}

static size_t state_bytes(fold_kind kind) {
    return is_total(kind) ? sizeof(total) : fold_is_pick(kind) ? sizeof(pick) : sizeof(uint64_t);
}

static status refuse_type(fold_kind kind, const field *values, error *err) {
    static const char *const names[] = {
        [FOLD_SUM] = "sum", [FOLD_MEAN] = "mean", [FOLD_MIN] = "min", [FOLD_MAX] = "max"};
    if (values->type == TYPE_STRING)
        error_hint(err, "Make numbers of it with TypeConversionRule, or join texts with 'csv'.");
    error_at_column(err, values->name);
    return FAIL(err, STATUS_UNFIT, "%s has no %s", type_excerpt(values).text, names[kind]);
}

static status total_type(fold_kind kind, const field *values, field *out, error *err) {
    type_id type = values->type;
    if (type == TYPE_DURATION || (kind == FOLD_MEAN && type_is_temporal(type))) {
        TRY(field_set_type(out, values, err));
        if (type == TYPE_DATE) {
            out->type = TYPE_TIMESTAMP;
            out->unit = UNIT_MICROSECOND;
        }
    } else if (type > TYPE_DECIMAL && type != TYPE_STRING) {
        /* A column of text may be one of nothing but nulls, so only a value of it is refused. */
        return refuse_type(kind, values, err);
    } else if (kind == FOLD_MEAN || type_is_float(type)) {
        out->type = TYPE_FLOAT64;
    } else if (type == TYPE_DECIMAL) {
        out->type = type;
        out->precision = DECIMAL_DIGITS;
        out->scale = values->scale;
    } else {
        out->type = type == TYPE_UINT64 ? type : TYPE_INT64;
    }
    return STATUS_OK;
}

status fold_result_type(fold_kind kind, const field *values, field *out, error *err) {
    if ((kind == FOLD_MIN || kind == FOLD_MAX) && values->type >= TYPE_JSON)
        return refuse_type(kind, values, err);
    out->type = kind >= FOLD_LIST ? TYPE_LIST : TYPE_INT64;
    if (kind >= FOLD_LIST)
        TRY(field_add_copy(out, "item", values, err));
    else if (fold_is_pick(kind))
        TRY(field_set_type(out, values, err));
    else if (is_total(kind))
        TRY(total_type(kind, values, out, err));
    out->required = false;
    return STATUS_OK;
}

status fold_start(fold *self, fold_kind kind, const field *type, error *err) {
    self->kind = kind;
    self->type = type;
    self->states.size = 0;
    self->tidy_bytes = LEAST_TIDY_BYTES;
    if (kind >= FOLD_MIN)
        TRY(column_renew(&self->held, type, err));
    if (fold_is_pick(kind))
        column_append_nulls(&self->held, 1);
    return column_status(&self->held, err);
}

status fold_grow(fold *self, size_t group_count, error *err) {
    buffer_append_repeated(&self->states, 0,
                           group_count * state_bytes(self->kind) - self->states.size);
    return buffer_status(&self->states, err);
}

size_t fold_size_bytes(const fold *self) {
    return self->states.size + column_size_bytes(&self->held);
}

void fold_release(fold *self) {
    buffer_release(&self->states);
    column_release(&self->held);
    buffer_release(&self->present);
    buffer_release(&self->words);
    buffer_release(&self->rows);
}

static ALWAYS_INLINE double float_at(type_id type, const char *values, size_t row) {
    return type == TYPE_FLOAT32 ? ((const float *)values)[row] : ((const double *)values)[row];
}

/* A bit for each value that is not missing; NULL if none is. */
static status find_present(fold *self, const column *values, const char **out, error *err) {
    type_id type = values->field->type;
    size_t length = values->length;
    *out = values->null_count ? values->validity.data : NULL;
    int64_t nan_count = 0;
    for (size_t row = 0; type == TYPE_FLOAT64 && row < length; row++)
        nan_count += isnan(((const double *)values->values.data)[row]) ? 1 : 0;
    if (!nan_count && type != TYPE_FLOAT32 && type != TYPE_NULL)
        return STATUS_OK;
    if (!buffer_resize(&self->present, (length + 7) / 8))
        return FAIL_MEMORY(err);
    memset(self->present.data, 0, self->present.size);
    for (size_t row = 0; type != TYPE_NULL && row < length; row++)
        bit_set(self->present.data, row,
                !column_is_null(values, row) && !isnan(float_at(type, values->values.data, row)));
    *out = self->present.data;
    return STATUS_OK;
}

/* The rows of one call of fold_add(). */
typedef struct intake {
    const column *values;
    const char *present;
    const uint32_t *groups;
    size_t length;
} intake;

/* The states of many groups are not in this core's cache. */
static ALWAYS_INLINE void fetch_ahead(intake in, size_t row, const void *states, size_t size) {
    __builtin_prefetch((const char *)states + in.groups[SMALLER(row + 32, in.length - 1)] * size,
                       1);
}

static ALWAYS_INLINE bool has(intake in, size_t row) {
    return !in.present || bit_get(in.present, row);
}

static ALWAYS_INLINE void add_floats(total *totals, intake in, type_id type) {
    const char *values = in.values->values.data;
    for (size_t row = 0; row < in.length; row++) {
        fetch_ahead(in, row, totals, sizeof *totals);
        if (!has(in, row))
            continue;
        total *mine = &totals[in.groups[row]];
        double term = float_at(type, values, row) - mine->excess;
        double sum = mine->sum + term;
        mine->excess = sum - mine->sum - term;
        mine->sum = sum;
        mine->count++;
        if (UNLIKELY(!isfinite(sum)))
            mine->excess = 0;
    }
}

/* No number of rows can take these past 128 bits. */
static ALWAYS_INLINE void add_integers(total *totals, intake in) {
    const int64_t *values = (const int64_t *)in.values->values.data;
    for (size_t row = 0; row < in.length; row++) {
        fetch_ahead(in, row, totals, sizeof *totals);
        if (!has(in, row))
            continue;
        totals[in.groups[row]].exact += values[row];
        totals[in.groups[row]].count++;
    }
}

static status refuse_sum(const fold *self, const char *type, error *err) {
    error_hint(err, "Convert the column to decimal(38,0) or float64 first.");
    error_at_column(err, self->type->name);
    return FAIL(err, STATUS_UNFIT, "the sum of a group does not fit %s", type);
}

static status add_totals(const fold *self, intake in, error *err) {
    total *totals = (total *)self->states.data;
    type_id type = self->type->type;
    const char *values = in.values->values.data;
    if (type == TYPE_FLOAT64)
        add_floats(totals, in, TYPE_FLOAT64);
    else if (type == TYPE_FLOAT32)
        add_floats(totals, in, TYPE_FLOAT32);
    else if (type == TYPE_INT64)
        add_integers(totals, in);
    else if (type == TYPE_STRING && in.values->null_count < in.length)
        return refuse_type(self->kind, self->type, err);
    for (size_t row = 0; !type_is_float(type) && type != TYPE_INT64 && row < in.length; row++) {
        fetch_ahead(in, row, totals, sizeof *totals);
        if (!has(in, row))
            continue;
        total *mine = &totals[in.groups[row]];
        int128 sum = type == TYPE_BOOL ? bit_get(values, row) : column_integer(in.values, row);
        if (__builtin_add_overflow(sum, (int128)mine->exact, &sum))
            return refuse_sum(self, "38 digits", err);
        mine->exact = sum;
        mine->count++;
    }
    return STATUS_OK;
}

static ALWAYS_INLINE bool is_better(const fold *self, const pick *best, const column *values,
                                    size_t row, const uint64_t *words) {
    if (!(best->held | best->candidate))
        return true;
    if (words)
        return __builtin_bswap64(words[row]) < best->word;
    if (self->kind >= FOLD_FIRST)
        return self->kind == FOLD_LAST;
    int sign = best->candidate ? compare_values(values, row, values, best->candidate - 1)
                               : compare_values(values, row, &self->held, best->held);
    return self->kind == FOLD_MIN ? sign < 0 : sign > 0;
}

/* Lists the groups that have a candidate, and returns their number. */
static ALWAYS_INLINE size_t find_candidates(const fold *self, intake in, const uint64_t *words,
                                            uint32_t *changed) {
    pick *picks = (pick *)self->states.data;
    size_t count = 0;
    for (size_t row = 0; row < in.length; row++) {
        fetch_ahead(in, row, picks, sizeof *picks);
        pick *best = &picks[in.groups[row]];
        if (!has(in, row) || !is_better(self, best, in.values, row, words))
            continue;
        changed[count] = in.groups[row];
        count += !best->candidate;
        best->candidate = (uint32_t)row + 1;
        if (words)
            best->word = __builtin_bswap64(words[row]);
    }
    return count;
}

static status append_picked(fold *self, size_t first, size_t count, column *to, error *err) {
    if (!buffer_resize(&self->rows, count * sizeof(uint32_t)))
        return FAIL_MEMORY(err);
    uint32_t *rows = (uint32_t *)self->rows.data;
    for (size_t i = 0; i < count; i++)
        rows[i] = ((const pick *)self->states.data)[first + i].held;
    /* The null at the start must not give a bitmap to results that need none. */
    size_t null_count = self->held.null_count;
    bool has_null = false;
    for (size_t i = 0; i < count; i++)
        has_null |= !rows[i];
    self->held.null_count = has_null ? null_count : 0;
    column_append_rows(to, &self->held, rows, count);
    self->held.null_count = null_count;
    return column_status(to, err);
}

/* Drops the values that better ones have replaced. */
static status tidy(fold *self, error *err) {
    pick *picks = (pick *)self->states.data;
    size_t count = self->states.size / sizeof *picks;
    column kept;
    status result = column_init(&kept, self->type, err);
    if (!result) {
        column_append_nulls(&kept, 1);
        result = append_picked(self, 0, count, &kept, err);
    }
    if (!result) {
        column_swap(&kept, &self->held);
        for (size_t i = 0; i < count; i++)
            picks[i].held = picks[i].held ? (uint32_t)i + 1 : 0;
    }
    column_release(&kept);
    self->tidy_bytes = 2 * column_size_bytes(&self->held) + LEAST_TIDY_BYTES;
    return result;
}

static status add_picks(fold *self, intake in, error *err) {
    if (column_size_bytes(&self->held) > self->tidy_bytes)
        TRY(tidy(self, err));
    if (!buffer_resize(&self->words, in.length * sizeof(uint64_t)) ||
        !buffer_resize(&self->rows, in.length * sizeof(uint32_t)))
        return FAIL_MEMORY(err);
    uint64_t *words = (uint64_t *)self->words.data;
    uint32_t *rows = (uint32_t *)self->rows.data;
    size_t count =
        self->kind <= FOLD_MAX && key_words(in.values, (key_style){self->kind == FOLD_MAX}, words)
            ? find_candidates(self, in, words, rows)
            : find_candidates(self, in, NULL, rows);
    for (size_t i = 0; i < count; i++) {
        pick *best = (pick *)self->states.data + rows[i];
        rows[i] = best->candidate - 1;
        best->candidate = 0;
        best->held = (uint32_t)(self->held.length + i);
    }
    column_append_rows(&self->held, in.values, rows, count);
    return column_status(&self->held, err);
}

static status add_items(fold *self, intake in, error *err) {
    if (!buffer_resize(&self->rows, in.length * sizeof(uint32_t)))
        return FAIL_MEMORY(err);
    uint32_t *rows = (uint32_t *)self->rows.data;
    size_t count = 0;
    for (size_t row = 0; row < in.length; row++) {
        rows[count] = (uint32_t)row;
        count += has(in, row);
    }
    column_append_rows(&self->held, in.values, rows, count);
    if (!column_status(&self->held, err))
        return STATUS_OK;
    error_at_column(err, self->type->name);
    return FAIL(err, STATUS_LIMIT, "the values of one group do not fit the memory as one list");
}

status fold_add(fold *self, const column *values, const uint32_t *groups, size_t length,
                error *err) {
    intake in = {values, NULL, groups, length};
    if (self->kind != FOLD_COUNT && self->kind != FOLD_ALL)
        TRY(find_present(self, values, &in.present, err));
    if (is_total(self->kind))
        return add_totals(self, in, err);
    if (fold_is_pick(self->kind))
        return add_picks(self, in, err);
    uint64_t *counts = (uint64_t *)self->states.data;
    for (size_t row = 0; row < length; row++)
        counts[groups[row]] += has(in, row);
    return self->kind >= FOLD_LIST ? add_items(self, in, err) : STATUS_OK;
}

static status finish_sums(const fold *self, const total *totals, column *to, error *err) {
    type_id type = to->field->type;
    const int128 decimal_end = power_of_ten_128(DECIMAL_DIGITS);
    int128 least = type == TYPE_DECIMAL ? 1 - decimal_end : type == TYPE_UINT64 ? 0 : INT64_MIN;
    int128 most = type == TYPE_DECIMAL  ? decimal_end - 1
                  : type == TYPE_UINT64 ? (int128)UINT64_MAX
                                        : INT64_MAX;
    for (size_t i = 0; i < to->length; i++) {
        if (type != TYPE_FLOAT64 && (totals[i].exact < least || totals[i].exact > most))
            return refuse_sum(self, type_excerpt(to->field).text, err);
        /* A double, and the lower half of an integer, are where the total starts. */
        if (type == TYPE_DECIMAL)
            ((int128 *)to->values.data)[i] = totals[i].exact;
        else
            ((uint64_t *)to->values.data)[i] = load_64(&totals[i]);
    }
    return STATUS_OK;
}

static status finish_means(const fold *self, const total *totals, column *to, error *err) {
    type_id type = self->type->type;
    long double unit = type == TYPE_DECIMAL ? powl(10, self->type->scale) : 1;
    int128 factor = type == TYPE_DATE ? SECONDS_PER_DAY * unit_per_second(UNIT_MICROSECOND) : 1;
    for (size_t i = 0; i < to->length; i++) {
        total mine = totals[i];
        if (!mine.count) {
            bit_set(to->validity.data, i, false);
            to->null_count++;
        } else if (type_is_temporal(type)) {
            int128 mean = mine.exact * factor / mine.count;
            if (mean != (int64_t)mean)
                return refuse_sum(self, type_excerpt(to->field).text, err);
            ((int64_t *)to->values.data)[i] = (int64_t)mean;
        } else if (type_is_float(type) || (unit == 1 && mine.exact == (int64_t)mine.exact)) {
            double sum = type_is_float(type) ? mine.sum : (double)(int64_t)mine.exact;
            ((double *)to->values.data)[i] = sum / (double)mine.count;
        } else {
            ((double *)to->values.data)[i] =
                (double)((long double)mine.exact / (unit * mine.count));
        }
    }
    return STATUS_OK;
}

status fold_finish(fold *self, column *to, error *err) {
    size_t count = self->states.size / state_bytes(self->kind);
    if (fold_is_pick(self->kind))
        return append_picked(self, 0, count, to, err);
    TRY(column_resize(to, count, err));
    if (is_total(self->kind))
        return (self->kind == FOLD_SUM ? finish_sums : finish_means)(
            self, (const total *)self->states.data, to, err);
    if (self->kind < FOLD_LIST) {
        memcpy(to->values.data, self->states.data, self->states.size);
        return STATUS_OK;
    }
    int32_t *offsets = column_offsets(to);
    for (size_t i = 0; i < count; i++)
        offsets[i + 1] = offsets[i] + (int32_t)((const uint64_t *)self->states.data)[i];
    column_swap(to->children, &self->held);
    return STATUS_OK;
}

status fold_save_rows(fold *self, size_t first, size_t count, column *to, error *err) {
    if (fold_is_pick(self->kind))
        return append_picked(self, first, count, to, err);
    column_append_nulls(to, count - to->length);
    return column_status(to, err);
}

void fold_save(const fold *self, size_t group, buffer *to) {
    size_t size = state_bytes(self->kind);
    if (!fold_is_pick(self->kind))
        buffer_append(to, self->states.data + group * size, size);
}

const char *fold_load(fold *self, size_t group, const char *from) {
    if (fold_is_pick(self->kind))
        return from;
    size_t size = state_bytes(self->kind);
    memcpy(self->states.data + group * size, from, size);
    if (self->kind == FOLD_COUNT)
        ((uint64_t *)self->states.data)[group]--;
    return from + size;
}
