/* Lists: literals, comprehensions, and the functions that aggregations are made of. Those that
 * reduce a list leave out its nulls. */
#include <math.h>

#include "rules/expression/function.h"
#include "rules/spill/order.h"

static status term_new_list(binder *self, term_evaluator *evaluate, const field *item,
                            term *const *arguments, size_t count, term **out) {
    TRY(term_new(self, evaluate, PLAIN_TYPE(TYPE_LIST), arguments, count, out));
    return field_add_copy(&(*out)->type, "item", item, self->err);
}

static status evaluate_list(const term *self, const frame *rows, term_slot *slot) {
    TRY(column_renew(&slot->values, &self->type, rows->err));
    for (size_t row = 0; row < rows->length; row++) {
        for (size_t i = 0; i < self->count; i++) {
            const column *item;
            TRY(term_evaluate(self->arguments[i], rows, &item));
            column_append_range(slot->values.children, item, row, 1);
        }
        column_append_nested(&slot->values);
    }
    return STATUS_OK;
}

status bind_list(binder *self, term **items, size_t count, term **out) {
    TRY(terms_unify(self, items, count));
    return term_new_list(self, evaluate_list, count ? &items[0]->type : PLAIN_TYPE(TYPE_NULL),
                         items, count, out);
}

static bool has_active_item(const frame *items, size_t row) {
    const int32_t *offsets = column_offsets(items->list);
    size_t item = (size_t)offsets[row];
    while (item < (size_t)offsets[row + 1] && items->active && !bit_get(items->active, item))
        item++;
    return item < (size_t)offsets[row + 1];
}

static status evaluate_spread(const term *self, const frame *rows, term_slot *slot) {
    const int32_t *offsets = column_offsets(rows->list);
    size_t outer_length = rows->outer->length;
    size_t mask_bytes = 8 * word_count(outer_length);
    if (!buffer_resize(&slot->scratch, mask_bytes + rows->length * sizeof(uint32_t)))
        return FAIL_MEMORY(rows->err);
    uint32_t *owners = (uint32_t *)(slot->scratch.data + mask_bytes);
    for (size_t row = 0; row < outer_length; row++) {
        bit_set(slot->scratch.data, row, has_active_item(rows, row));
        for (int32_t item = offsets[row]; item < offsets[row + 1]; item++)
            owners[item] = (uint32_t)row;
    }
    const column *outer;
    TRY(term_evaluate_where(self->arguments[0], rows->outer, slot->scratch.data, &outer));
    TRY(column_renew(&slot->values, &self->type, rows->err));
    column_append_rows(&slot->values, outer, owners, rows->length);
    return STATUS_OK;
}

status term_deepen(binder *self, int depth, term **subject) {
    while ((*subject)->depth < depth) {
        const phrase *literal = (*subject)->literal;
        TRY(term_new(self, evaluate_spread, &(*subject)->type, subject, 1, subject));
        (*subject)->depth++;
        (*subject)->literal = literal;
    }
    return STATUS_OK;
}

static status evaluate_item(const term *self, const frame *rows, term_slot *slot) {
    (void)self;
    slot->view = *rows->list->children;
    slot->view.length = rows->length;
    slot->result = &slot->view;
    return STATUS_OK;
}

/* Makes the lists of the values that `kept` has a bit for. */
static void collect_items(column *out, const column *list, const column *values, const char *kept,
                          uint32_t *picks) {
    const int32_t *offsets = column_offsets(list);
    size_t count = 0;
    for (size_t row = 0; row < out->length; row++) {
        for (int32_t item = offsets[row]; item < offsets[row + 1]; item++) {
            picks[count] = (uint32_t)item;
            count += bit_get(kept, (size_t)item);
        }
        column_offsets(out)[row + 1] = (int32_t)count;
    }
    column_append_rows(out->children, values, picks, count);
    for (size_t i = 0; i < word_count(out->length); i++)
        words_of(&out->validity)[i] = valid_word(list, i);
    column_count_nulls(out);
}

/* Its arguments are the list, and then in the frame of its items the value and any condition. */
static status evaluate_each(const term *self, const frame *rows, term_slot *slot) {
    frame items = *rows;
    TRY(term_evaluate(self->arguments[0], rows, &items.list));
    const int32_t *offsets = column_offsets(items.list);
    items.outer = rows;
    items.length = (size_t)offsets[rows->length];
    size_t words = word_count(items.length);
    if (!buffer_resize(&slot->scratch, 8 * words + items.length * sizeof(uint32_t)))
        return FAIL_MEMORY(rows->err);
    char *kept = memset(slot->scratch.data, 0xFF, 8 * words);
    items.active = kept;
    for (size_t row = 0; rows->active && row < rows->length; row++)
        for (int32_t item = offsets[row]; !bit_get(rows->active, row) && item < offsets[row + 1];
             item++)
            bit_set(kept, (size_t)item, false);
    const column *values;
    if (self->count > 2) {
        TRY(term_evaluate(self->arguments[2], &items, &values));
        for (size_t i = 0; i < words; i++)
            words_of(&slot->scratch)[i] &= true_word(values, i);
    }
    TRY(term_evaluate(self->arguments[1], &items, &values));
    TRY(slot_resize(self, rows, slot));
    collect_items(&slot->values, items.list, values, kept, (uint32_t *)(kept + 8 * words));
    return STATUS_OK;
}

status bind_each(binder *self, const phrase *from, term **out) {
    term *parts[3];
    TRY(bind_phrase(self, from->parts[0], &parts[0]));
    TRY(bind_call(self, "list", NULL, parts, 1, &parts[0]));
    TRY(term_deepen(self, self->depth, &parts[0]));
    const term *list = parts[0];
    variable item = {from->text, .outer = self->variables};
    TRY(term_new(self, evaluate_item, list->type.children, NULL, 0, &item.value));
    item.value->column_name = list->column_name;
    item.value->depth = ++self->depth;
    self->variables = &item;
    status result = STATUS_OK;
    for (size_t i = 1; !result && i < from->count; i++)
        if (!(result = bind_phrase(self, from->parts[i], &parts[i])))
            result = term_deepen(self, self->depth, &parts[i]);
    self->variables = item.outer;
    self->depth--;
    TRY(result);
    TRY(term_new_list(self, evaluate_each, &parts[1]->type,
                      (term *[]){parts[0], parts[0], parts[0]}, from->count, out));
    for (size_t i = 1; i < from->count; i++) {
        (*out)->arguments[i] = parts[i];
        (*out)->height = LARGER((*out)->height, parts[i]->height + 1);
    }
    return STATUS_OK;
}

typedef struct item_range {
    const column *items;
    size_t first;
    size_t end;
} item_range;

static item_range items_of(const call *self, size_t row) {
    const int32_t *offsets = column_offsets(self->in[0]);
    return (item_range){self->in[0]->children, (size_t)offsets[row], (size_t)offsets[row + 1]};
}

/* The variant tells whether nulls are left out. */
static status count_items(const call *self, size_t row) {
    item_range list = items_of(self, row);
    size_t count = list.end - list.first;
    for (size_t item = list.first; self->term->variant && item < list.end; item++)
        count -= column_is_null(list.items, item);
    return put_integer(self, row, (int64_t)count);
}

static status sum_items(const call *self, size_t row) {
    item_range list = items_of(self, row);
    type_id type = list.items->field->type;
    double total = 0;
    bool are_finite = true;
    int128 exact = 0;
    for (size_t item = list.first; item < list.end; item++) {
        if (column_is_null(list.items, item))
            continue;
        if (type_is_float(type)) {
            double value = float_at(list.items, item);
            are_finite &= isfinite(value) != 0;
            total += value;
        } else if (__builtin_add_overflow(exact, exact_at(list.items, item), &exact)) {
            return refuse_overflow(self);
        }
    }
    if (!type_is_float(type))
        return put_exact(self, row, exact);
    floats_of(self->out)[row] = total;
    return are_finite && !isfinite(total) ? refuse_overflow(self) : STATUS_OK;
}

static status type_sum(binder *self, term *made) {
    const field *item = made->arguments[0]->type.children;
    if (item->type == TYPE_DURATION)
        made->type = (field){.type = TYPE_DURATION, .unit = item->unit};
    else if (item->type == TYPE_DECIMAL || item->type == TYPE_UINT64)
        made->type =
            (field){.type = TYPE_DECIMAL, .precision = DECIMAL_DIGITS, .scale = item->scale};
    else if (item->type > TYPE_DECIMAL)
        return REFUSE(self, "a list of %s has no sum", type_excerpt(item).text);
    else
        made->type.type = type_is_float(item->type) ? TYPE_FLOAT64 : TYPE_INT64;
    return STATUS_OK;
}

static status build_sum(binder *self, const function *called, term **arguments, size_t count,
                        term **out) {
    if (arguments[0]->type.children->is_blank)
        TRY(bind_call(self, "_integers", NULL, arguments, count, &arguments[0]));
    return term_call(self, called, arguments, count, out);
}

static status check_order(binder *self, term *made) {
    const field *item = made->arguments[0]->type.children;
    return type_is_nested(item->type)
               ? REFUSE(self, "values of %s have no order", type_excerpt(item).text)
               : STATUS_OK;
}

/* The variant is -1 for the least, and 1 for the greatest. NaN is the answer only if all are. */
static status pick_extreme(const call *self, size_t row) {
    item_range list = items_of(self, row);
    bool are_floats = type_is_float(list.items->field->type);
    size_t best = SIZE_MAX;
    for (size_t item = list.first; item < list.end; item++) {
        if (column_is_null(list.items, item))
            continue;
        if (best == SIZE_MAX || (are_floats && isnan(float_at(list.items, best))) ||
            (compare_values(list.items, item, list.items, best) * self->term->variant > 0 &&
             !(are_floats && isnan(float_at(list.items, item)))))
            best = item;
    }
    return best == SIZE_MAX ? put_null(self, row) : put_pick(self, best);
}

static status pick_item(const call *self, size_t row) {
    item_range list = items_of(self, row);
    int64_t index = integers_of(self->in[1])[row];
    size_t item = (index < 0 ? list.end : list.first) + (size_t)index;
    return item >= list.first && item < list.end ? put_pick(self, item) : put_null(self, row);
}

static status pick_slice(const call *self, size_t row) {
    item_range list = items_of(self, row);
    size_t end = slice_bound(integers_of(self->in[2])[row], list.end - list.first);
    for (size_t at = slice_bound(integers_of(self->in[1])[row], list.end - list.first); at < end;
         at++)
        put_pick(self, list.first + at);
    return STATUS_OK;
}

static status pick_reversed(const call *self, size_t row) {
    item_range list = items_of(self, row);
    while (list.end > list.first)
        put_pick(self, --list.end);
    return STATUS_OK;
}

/* The helper of a term that sorts. */
typedef struct ordering {
    const column *items;
    bool descends;
    bool has_words;
    buffer words, room;
    order order;
} ordering;

static void free_ordering(void *helper) {
    ordering *self = helper;
    buffer_release(&self->words);
    buffer_release(&self->room);
    order_release(&self->order);
    memory_free(self);
}

static status evaluate_sorted(const term *self, const frame *rows, term_slot *slot) {
    const column *list;
    TRY(term_evaluate(self->arguments[0], rows, &list));
    if (!slot->helper && !(slot->helper = memory_new(1, sizeof(ordering))))
        return FAIL_MEMORY(rows->err);
    slot->free_helper = free_ordering;
    ordering *by = slot->helper;
    by->items = list->children;
    by->descends = !self->variant && term_flag(self, 1);
    /* The sort by words is several times faster, but takes as many times the memory. */
    by->has_words =
        by->items->length * ORDER_BYTES <= rows->whole->job->memory_bytes / 8 &&
        buffer_resize(&by->words, by->items->length * sizeof(uint64_t)) &&
        key_words(by->items, (key_style){by->descends, by->descends}, words_of(&by->words));
    status result = evaluate_call(self, rows, slot);
    buffer_reset(&by->room);
    return result;
}

/* Without an ordering, and among equals, the earlier comes first. */
static int compare_picks(const void *left, const void *right, void *context) {
    const ordering *by = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    int sign =
        !by ? 0 : compare_values(by->items, by->descends ? b : a, by->items, by->descends ? a : b);
    return sign ? sign : (a > b) - (a < b);
}

static status sort_picks(ordering *by, bool by_value, uint32_t *picks, size_t count, error *err) {
    if (by->has_words)
        return order_indexes(&by->order, &by->room, by_value ? words_of(&by->words) : NULL, picks,
                             count, err);
    qsort_r(picks, count, sizeof *picks, compare_picks, by_value ? by : NULL);
    return STATUS_OK;
}

/* Nulls come last. The variant asks instead for the first of each value, in their order of
 * appearance. */
static status pick_sorted(const call *self, size_t row) {
    item_range list = items_of(self, row);
    ordering *by = self->slot->helper;
    buffer *scratch = &self->slot->scratch;
    size_t start = scratch->size;
    if (!buffer_reserve(scratch, (list.end - list.first) * sizeof(uint32_t)))
        return FAIL_MEMORY(self->err);
    uint32_t *picks = (uint32_t *)(scratch->data + start);
    size_t count = 0;
    for (size_t item = list.first; item < list.end; item++)
        if (!column_is_null(list.items, item))
            picks[count++] = (uint32_t)item;
    size_t value_count = count;
    for (size_t item = list.first; count < list.end - list.first; item++)
        if (column_is_null(list.items, item))
            picks[count++] = (uint32_t)item;
    TRY(sort_picks(by, true, picks, value_count, self->err));
    if (self->term->variant) {
        size_t all = SMALLER(count, value_count + 1);
        count = 0;
        for (size_t i = 0; i < all; i++)
            if (!i || i == value_count ||
                compare_values(list.items, picks[count - 1], list.items, picks[i]))
                picks[count++] = picks[i];
        TRY(sort_picks(by, false, picks, count, self->err));
    }
    scratch->size = start + count * sizeof *picks;
    return STATUS_OK;
}

const function list_functions[] = {
    DEFINED("list|tuple|tolist|to_list", "l", "x", "x"),
    {"len|size", "l", 'i', count_items},
    {"count", "l", 'i', count_items, true},
    DEFINED("count", "l*", "x, value", "sum(v == value for v in x)"),
    {"sum", "l", '?', sum_items, .prepare = type_sum, .build = build_sum},
    DEFINED("_integers", "l", "x", "[int(v) for v in x]"),
    {"min", "l", 'e', pick_extreme, -1, .prepare = check_order},
    {"max", "l", 'e', pick_extreme, 1, .prepare = check_order},
    DEFINED("mean", "l", "x", "sum(x) / count(x) if count(x) else None"),
    DEFINED("median", "l", "x", "_middle(sorted(dropna(x)))"),
    DEFINED("_middle", "l", "x", "(float(x[(len(x) - 1) // 2]) + float(x[len(x) // 2])) / 2"),
    DEFINED("var", "l", "x",
            "sum((float(v) - mean(x)) ** 2 for v in x) / (count(x) - 1) if count(x) > 1 else None"),
    DEFINED("std", "l", "x", "sqrt(var(x))"),
    DEFINED("any", "l", "x", "sum(bool(v) for v in x) > 0"),
    DEFINED("all", "l", "x", "sum(not v for v in x) == 0"),
    DEFINED("in", "*l", "value, x", "None if value is None else any(v == value for v in x)"),
    DEFINED("isin", "*l", "value, x", "any(v == value for v in x)"),
    DEFINED("dropna", "l", "x", "[v for v in x if not isnull(v)]"),
    {"[]|get", "li", 'e', pick_item},
    {"_slice", "lii", 'p', pick_slice},
    DEFINED("[:]|slice", "*ii", "x, start=None, stop=None",
            "_slice(x, coalesce(start, 0), coalesce(stop, 9223372036854775807))"),
    {"reversed", "l", 'p', pick_reversed},
    {"sorted", "lB", 'p', pick_sorted, .prepare = check_order, .parameters = "x, reverse=False",
     .evaluate = evaluate_sorted},
    {"set|unique", "l", 'p', pick_sorted, true, .prepare = check_order,
     .evaluate = evaluate_sorted},
    DEFINED("nunique", "l", "x", "count(set(x))"),
    {NULL},
};
