#include "rules/whole/join_columns.h"

#include "core/conform.h"

static const setting *key_names(const rule *asked, side which) {
    const setting *right = setting_find(asked->settings, "key_columns_right");
    return which == SIDE_RIGHT && setting_count(right)
               ? right
               : setting_find(asked->settings, "key_columns_left");
}

static const char *suffix_of(const rule *asked, side which) {
    const setting *given = setting_find(asked->settings, "suffixes");
    const char *suffix = given ? given->items[which].text : which == SIDE_RIGHT ? "_r" : NULL;
    return suffix ? suffix : "";
}

status join_check(const rule *asked, error *err) {
    size_t count = setting_count(key_names(asked, SIDE_LEFT));
    if (!count)
        return FAIL(err, STATUS_USAGE, "'key_columns_left' names no column");
    if (setting_count(key_names(asked, SIDE_RIGHT)) != count)
        return FAIL(err, STATUS_USAGE,
                    "'key_columns_right' must name as many columns as 'key_columns_left'");
    const setting *given = setting_find(asked->settings, "suffixes");
    if (given && (given->kind != SETTING_LIST || given->count != 2 ||
                  given->items[0].kind >= SETTING_LIST || given->items[1].kind >= SETTING_LIST))
        return FAIL(err, STATUS_USAGE, "'suffixes' takes a list of two, each a text or null");
    return STATUS_OK;
}

/* A name with a suffix comes from the name without it, and only if both sides have that. */
status join_need(const rule *asked, column_need *need, error *err) {
    for (size_t i = 0, count = need->names.count; i < count; i++) {
        for (side which = SIDE_LEFT; which <= SIDE_RIGHT; which++) {
            const char *name = need->names.names[i];
            const char *suffix = suffix_of(asked, which);
            for (const char *at = name; *suffix && (at = strstr(at, suffix)); at++) {
                char *stem = memory_copy(name, (size_t)(at - name));
                status result = stem ? column_need_add(need, stem, err) : FAIL_MEMORY(err);
                memory_free(stem);
                TRY(result);
            }
        }
    }
    return STATUS_OK;
}

/* Whether the column is a key that has the same name on the other side. */
static bool is_twin(const join_side *self, const rule *asked, size_t position) {
    for (size_t i = 0; i < self->key_count; i++)
        if (self->keys[i] == position && !strcmp(setting_at(key_names(asked, SIDE_LEFT), i)->text,
                                                 setting_at(key_names(asked, SIDE_RIGHT), i)->text))
            return true;
    return false;
}

status join_side_start(join_side *self, const rule *asked, side which, const field *schema,
                       bool has_rows, error *err) {
    const setting *names = key_names(asked, which);
    join_side_release(self);
    self->key_count = setting_count(names);
    self->keys = memory_new(self->key_count, sizeof *self->keys);
    self->has_values = memory_new(self->key_count, sizeof *self->has_values);
    if (!self->keys || !self->has_values)
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < self->key_count; i++) {
        const char *name = setting_at(names, i)->text;
        if (rule_find_column(schema, name, &self->keys[i], err))
            return FAIL(err, STATUS_MISSING, "its %s input has no column '%s'",
                        which == SIDE_LEFT ? "left" : "right", excerpt_of(name, strlen(name)).text);
        record_format_add_key(&self->format, self->keys[i], (key_style){.by_value = true});
    }
    bool is_held = which != join_kind_of(asked)->probing;
    self->stored.type = TYPE_STRUCT;
    for (size_t i = 0; has_rows && i < schema->child_count; i++) {
        if (is_held && !join_kind_of(asked)->keeps_held && is_twin(self, asked, i))
            continue;
        record_format_add_value(&self->format, i);
        TRY(field_add_copy(&self->stored, schema->children[i].name, &schema->children[i], err));
    }
    if (has_rows)
        self->format.tag_bytes = is_held ? sizeof(uint32_t) : sizeof(uint64_t);
    return field_set_type(&self->schema, schema, err);
}

void join_side_release(join_side *self) {
    field_release(&self->schema);
    field_release(&self->stored);
    memory_free(self->keys);
    memory_free(self->has_values);
    record_format_release(&self->format);
    *self = (join_side){0};
}

static const field *key_field(const join_side *of, size_t index) {
    return &of->schema.children[of->keys[index]];
}

static status refuse_keys(const join_columns *self, size_t index, error *err) {
    const field *left = key_field(self->sides[SIDE_LEFT], index);
    error_at_column(err, left->name);
    error_hint(err, "Give the two keys one type with TypeConversionRule.");
    return FAIL(err, STATUS_UNFIT, "the key is %s on the left, and cannot meet %s on the right",
                type_excerpt(left).text,
                type_excerpt(key_field(self->sides[SIDE_RIGHT], index)).text);
}

/* Sources of text call a column of nothing but nulls a string, so strings are judged by their rows.
 */
status join_columns_check(const join_columns *self, const batch *probing_rows, error *err) {
    const join_side *probing = self->sides[join_kind_of(self->asked)->probing];
    const join_side *held = self->sides[!join_kind_of(self->asked)->probing];
    for (size_t i = 0; i < held->key_count; i++) {
        const column *keys = probing_rows ? &probing_rows->children[probing->keys[i]] : NULL;
        bool is_void = (key_field(held, i)->type == TYPE_STRING && !held->has_values[i]) ||
                       (key_field(probing, i)->type == TYPE_STRING &&
                        (!keys || keys->null_count == keys->length));
        if (!is_void && !key_types_match(key_field(probing, i), key_field(held, i)))
            return refuse_keys(self, i, err);
    }
    return STATUS_OK;
}

static bool is_signed_or_narrow(type_id type) {
    return type_is_integer(type) && type != TYPE_UINT64;
}

/* Widens the type of a key so that it holds the values of `other` too. */
static status unite_types(field *self, const field *other, error *err) {
    type_id mine = self->type;
    self->is_blank &= other->is_blank;
    if (other->type == TYPE_NULL || field_same_type(self, other))
        return STATUS_OK;
    if (!key_types_match(self, other))
        return mine == TYPE_STRING ? field_set_type(self, other, err) : STATUS_OK;
    self->annotation = ANNOTATION_NONE;
    self->fixed_size = 0;
    if (mine == TYPE_NULL || mine == TYPE_DATE)
        return field_set_type(self, other, err);
    if (type_is_temporal(mine) && other->type != TYPE_DATE) {
        self->unit = LARGER(self->unit, other->unit);
    } else if (type_is_float(mine) || type_is_float(other->type)) {
        self->type = TYPE_FLOAT64;
    } else if (is_signed_or_narrow(mine) && is_signed_or_narrow(other->type)) {
        self->type = TYPE_INT64;
    } else if (type_is_number(mine)) {
        self->scale = LARGER(mine == TYPE_DECIMAL ? self->scale : 0,
                             other->type == TYPE_DECIMAL ? other->scale : 0);
        self->type = TYPE_DECIMAL;
        self->precision = DECIMAL_DIGITS;
    }
    for (size_t i = 0; i < self->child_count; i++) {
        TRY(unite_types(&self->children[i], &other->children[i], err));
        self->children[i].required &= other->children[i].required;
    }
    return STATUS_OK;
}

static status add_column(const join_columns *self, side which, size_t position,
                         const name_index *others, field *result, error *err) {
    const join_kind *kind = join_kind_of(self->asked);
    const field *from = &self->sides[which]->schema.children[position];
    size_t twin = which == SIDE_LEFT ? self->twins[position] : NAME_ABSENT;
    const field *right =
        twin == NAME_ABSENT ? NULL : &self->sides[SIDE_RIGHT]->schema.children[twin];
    bool clashes = !right && name_index_find(others, from->name, strlen(from->name)) != NAME_ABSENT;
    char *name = memory_format("%s%s", from->name, clashes ? suffix_of(self->asked, which) : "");
    status added = name ? field_add_copy(result, name,
                                         right && kind->probing == SIDE_RIGHT ? right : from, err)
                        : FAIL_MEMORY(err);
    memory_free(name);
    TRY(added);
    field *made = &result->children[result->child_count - 1];
    if (right && kind->keeps_held)
        TRY(unite_types(made, right, err));
    if (kind->keeps_held || (kind->keeps_probing && !right && which != kind->probing))
        made->required = false;
    return STATUS_OK;
}

static status add_side(const join_columns *self, side which, field *result, error *err) {
    name_index others = {0};
    status made = field_index(&self->sides[!which]->schema, &others, err);
    for (size_t i = 0; !made && i < self->sides[which]->schema.child_count; i++)
        if (which == SIDE_LEFT || !self->is_twin[i])
            made = add_column(self, which, i, &others, result, err);
    name_index_release(&others);
    return made;
}

status join_columns_start(join_columns *self, const rule *asked, const join_side *probing,
                          const join_side *held, field *result, error *err) {
    join_columns_release(self);
    self->asked = asked;
    self->sides[join_kind_of(asked)->probing] = probing;
    self->sides[!join_kind_of(asked)->probing] = held;
    TRY(join_columns_check(self, NULL, err));
    const join_side *left = self->sides[SIDE_LEFT];
    const join_side *right = self->sides[SIDE_RIGHT];
    self->twins = memory_new(left->schema.child_count, sizeof *self->twins);
    self->is_twin = memory_new(right->schema.child_count, sizeof *self->is_twin);
    if (!self->twins || !self->is_twin)
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < left->schema.child_count; i++)
        self->twins[i] = NAME_ABSENT;
    for (size_t i = 0; i < left->key_count; i++) {
        if (strcmp(key_field(left, i)->name, key_field(right, i)->name) != 0)
            continue;
        self->twins[left->keys[i]] = right->keys[i];
        self->is_twin[right->keys[i]] = true;
    }
    field_release(result);
    result->type = TYPE_STRUCT;
    TRY(add_side(self, SIDE_LEFT, result, err));
    TRY(add_side(self, SIDE_RIGHT, result, err));
    error_hint(err, "Choose other 'suffixes', or rename the column first.");
    TRY(rule_refuse_twins(result, err));
    *err->hint = '\0';
    return STATUS_OK;
}

/* Where the left key is null, the row is the right side's, or both keys are null. */
static status unite_keys(const job *owner, column *left, column *right, column *to, error *err) {
    column both[2] = {0};
    status result = STATUS_OK;
    for (size_t i = 0; !result && i < 2; i++)
        if (!(result = column_init(&both[i], to->field, err)))
            result = conform_rows(i ? right : left, &both[i], PARSE_EXACT, owner, err);
    for (size_t row = 0, end = 0; !result && row < both->length; row = end) {
        bool is_null = column_is_null(both, row);
        while (end < both->length && column_is_null(both, end) == is_null)
            end++;
        column_append_range(to, &both[is_null], row, end - row);
    }
    column_release(&both[0]);
    column_release(&both[1]);
    if (result == STATUS_UNFIT) {
        error_at_column(err, to->field->name);
        error_hint(err, "Give the two keys one type with TypeConversionRule.");
    }
    return result ? result : column_status(to, err);
}

status join_columns_fill(const join_columns *self, batch *probing, batch *held, const field *result,
                         batch *to, error *err) {
    const join_kind *kind = join_kind_of(self->asked);
    batch *left = kind->probing == SIDE_LEFT ? probing : held;
    batch *right = kind->probing == SIDE_LEFT ? held : probing;
    TRY(column_renew(to, result, err));
    to->length = left->length;
    column *next = to->children;
    column *from = left->children;
    for (size_t i = 0; i < self->sides[SIDE_LEFT]->schema.child_count; i++) {
        size_t twin = self->twins[i];
        if (twin != NAME_ABSENT && kind->keeps_held)
            TRY(unite_keys(self->asked->scope->job, from++, &right->children[twin], next++, err));
        else if (twin != NAME_ABSENT && kind->probing == SIDE_RIGHT)
            column_swap(&right->children[twin], next++);
        else
            column_swap(from++, next++);
    }
    from = right->children;
    for (size_t i = 0; i < self->sides[SIDE_RIGHT]->schema.child_count; i++) {
        if (!self->is_twin[i])
            column_swap(from++, next++);
        else if (kind->keeps_held || kind->probing == SIDE_RIGHT)
            from++;
    }
    return STATUS_OK;
}

void join_columns_release(join_columns *self) {
    memory_free(self->twins);
    memory_free(self->is_twin);
    *self = (join_columns){0};
}
