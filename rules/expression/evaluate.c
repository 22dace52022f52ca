/* Evaluates terms, and runs the kernels of functions over the rows. */
#include "core/powers.h"
#include "graph/faults.h"
#include "rules/expression/function.h"

status term_evaluate(const term *self, const frame *rows, const column **out) {
    expression_lane *lane = rows->lane;
    term_slot **place = &lane->slots[self->slot];
    if (!*place && !(*place = memory_new(1, sizeof **place)))
        return FAIL_MEMORY(rows->err);
    term_slot *slot = *place;
    if (slot->pass != lane->pass) {
        slot->result = &slot->values;
        TRY(self->evaluate(self, rows, slot));
        TRY(column_status(slot->result, rows->err));
        slot->pass = lane->pass;
    }
    *out = slot->result;
    return STATUS_OK;
}

status term_evaluate_where(const term *self, const frame *rows, const char *active,
                           const column **out) {
    frame some = *rows;
    some.active = active;
    return term_evaluate(self, &some, out);
}

status slot_resize(const term *self, const frame *rows, term_slot *slot) {
    TRY(column_renew(&slot->values, &self->type, rows->err));
    return column_resize(&slot->values, rows->length, rows->err);
}

void column_count_nulls(column *self) {
    const uint64_t *words = words_of(&self->validity);
    size_t count = 0;
    for (size_t at = 0; at < self->length; at += 64) {
        uint64_t nulls = ~words[at / 64] << (64 - SMALLER(self->length - at, 64));
        count += nulls ? (size_t)__builtin_popcountll(nulls) : 0;
    }
    self->null_count = count;
}

status refuse_overflow(const call *self) {
    return FAIL(self->err, STATUS_UNFIT, "the result overflows %s",
                type_excerpt(&self->term->type).text);
}

status put_exact(const call *self, size_t row, int128 value) {
    const field *type = &self->term->type;
    size_t width = type_width(type->type);
    if (LIKELY(width == 8 && type->type != TYPE_UINT64))
        return value == (int64_t)value ? put_integer(self, row, (int64_t)value)
                                       : refuse_overflow(self);
    bool is_signed = type_is_signed(type->type) || type->type >= TYPE_DECIMAL;
    int128 above = type->type == TYPE_DECIMAL ? power_of_ten_128(type->precision)
                   : width                    ? (int128)1 << (8 * width - is_signed)
                                              : 2;
    if (value >= above || value < (is_signed ? (type->type == TYPE_DECIMAL) - above : 0))
        return refuse_overflow(self);
    if (!width)
        return put_bool(self, row, value);
    memcpy(self->out->values.data + row * width, &value, width);
    return STATUS_OK;
}

/* Gives back the failure of a row, unless it may become a null. */
static status fail_row(const term *self, const frame *rows, size_t row) {
    const expression *whole = rows->whole;
    error *err = rows->err;
    if (err->code == STATUS_UNFIT && self->is_lenient) {
        *err = (error){0};
        return STATUS_OK;
    }
    for (; rows->list; rows = rows->outer)
        row = column_row_of_item(rows->list, row);
    const char *name = whole->source.column_name ? whole->source.column_name : self->column_name;
    error_at_cell(err, row, name ? name : "");
    if (self->position)
        syntax_blame(&whole->syntax, self->position, err);
    return rows->tolerant ? faults_add_value(rows->tolerant, FAULT_RANGE, err)
                          : error_failed(err->code);
}

/* What the offset after a row counts. */
static size_t produced(const call *self) {
    return self->term->function->gives == 'p' ? self->slot->scratch.size / sizeof(uint32_t)
           : self->out->child_count           ? self->out->children->length
                                              : self->out->values.size;
}

static status run_rows(const call *self, const frame *rows) {
    row_kernel *kernel = self->term->function->row;
    column *out = self->out;
    int32_t *offsets = out->offsets.size ? column_offsets(out) : NULL;
    for (size_t i = 0; i < word_count(rows->length); i++)
        words_of(&out->validity)[i] &= active_word(rows, i);
    for (size_t row = 0; row < rows->length; row++) {
        status result = bit_get(out->validity.data, row) ? kernel(self, row) : STATUS_OK;
        if (UNLIKELY(result)) {
            TRY(fail_row(self->term, rows, row));
            put_null(self, row);
            if (offsets && !out->child_count)
                out->values.size = (size_t)offsets[row];
        }
        if (offsets)
            offsets[row + 1] = (int32_t)produced(self);
    }
    return STATUS_OK;
}

/* Fills `to` with the picks, which are those of the rows that `found` has as valid. */
static void gather_picks(column *to, const column *items, const uint32_t *picks,
                         const column *found) {
    for (size_t row = 0, run; row < found->length; row += run) {
        bool is_null = column_is_null(found, row);
        for (run = 1; row + run < found->length && column_is_null(found, row + run) == is_null;)
            run++;
        if (is_null)
            column_append_nulls(to, run);
        else
            column_append_rows(to, items, picks, run);
        picks += is_null ? 0 : run;
    }
}

status evaluate_call(const term *self, const frame *rows, term_slot *slot) {
    static const field presence = {.type = TYPE_NULL};
    const function *called = self->function;
    bool picks_one = called->gives == 'e';
    call work = {self,         slot,     {0}, picks_one ? &slot->spare : &slot->values,
                 rows->length, rows->err};
    for (size_t i = 0; i < self->operand_count; i++)
        TRY(term_evaluate(self->arguments[i], rows, &work.in[i]));
    TRY(column_renew(work.out, picks_one ? &presence : &self->type, rows->err));
    TRY(column_resize(work.out, rows->length, rows->err));
    for (size_t i = 0; i < self->operand_count; i++)
        for (size_t at = 0; work.in[i]->null_count && at < word_count(rows->length); at++)
            words_of(&work.out->validity)[at] &= valid_word(work.in[i], at);
    slot->scratch.size = 0;
    if (!buffer_reserve(&slot->scratch, 0))
        return FAIL_MEMORY(rows->err);
    if (!called->whole || !called->whole(&work))
        TRY(run_rows(&work, rows));
    column_count_nulls(work.out);
    TRY(buffer_status(&slot->scratch, rows->err));
    const uint32_t *picks = (const uint32_t *)slot->scratch.data;
    const column *list = work.in[0];
    if (list && called->gives == 'p')
        column_append_rows(work.out->children, list->children, picks, produced(&work));
    if (list && picks_one) {
        TRY(column_renew(&slot->values, &self->type, rows->err));
        gather_picks(&slot->values, list->children, picks, work.out);
    }
    return STATUS_OK;
}

status expression_evaluate(const expression *self, expression_lane *lane, batch *rows,
                           faults *tolerant, const column **out, error *err) {
    if (!lane->slots) {
        lane->slots = memory_new(self->term_count, sizeof(term_slot *));
        if (!lane->slots)
            return FAIL_MEMORY(err);
        lane->slot_count = self->term_count;
    }
    lane->pass++;
    frame all = {rows->length, .whole = self,        .lane = lane,
                 .rows = rows, .tolerant = tolerant, .err = err};
    return term_evaluate(self->root, &all, out);
}

status expression_fill(const expression *self, expression_lane *lane, batch *rows, faults *tolerant,
                       column *to, error *err) {
    const column *result;
    TRY(expression_evaluate(self, lane, rows, tolerant, &result, err));
    column *own = &lane->slots[self->root->slot]->values;
    if (result == own) {
        column_swap(own, to);
        return STATUS_OK;
    }
    column_reset(to);
    column_append_range(to, result, 0, rows->length);
    return column_status(to, err);
}

void expression_lane_release(expression_lane *self) {
    for (size_t i = 0; i < self->slot_count; i++) {
        term_slot *slot = self->slots[i];
        if (!slot)
            continue;
        column_release(&slot->values);
        column_release(&slot->spare);
        buffer_release(&slot->scratch);
        if (slot->free_helper)
            slot->free_helper(slot->helper);
        memory_free(slot);
    }
    memory_free(self->slots);
    *self = (expression_lane){0};
}
