#include "graph/unite.h"

#include "graph/stage.h"

typedef struct uniting {
    const field *pins;
    union_report *report;
    buffer path;
} uniting;

/* The digits before the point that an integer or decimal can have. */
static int whole_digits(const field *type) {
    static const int digits[] = {3, 5, 10, 19, 3, 5, 10, 20};
    return type->type == TYPE_DECIMAL ? type->precision - type->scale
                                      : digits[type->type - TYPE_INT8];
}

static field wider_exact(const field *a, const field *b) {
    if (type_is_integer(a->type) && type_is_integer(b->type)) {
        bool mixed = type_is_signed(a->type) != type_is_signed(b->type);
        /* Beside a signed type, an unsigned one needs the next width. */
        size_t width = LARGER(type_width(a->type) << (mixed && !type_is_signed(a->type)),
                              type_width(b->type) << (mixed && !type_is_signed(b->type)));
        type_id narrowest = mixed || type_is_signed(a->type) ? TYPE_INT8 : TYPE_UINT8;
        if (width <= sizeof(int64_t))
            return (field){.type = narrowest + (unsigned)__builtin_ctzll(width)};
    }
    int scale =
        LARGER(a->type == TYPE_DECIMAL ? a->scale : 0, b->type == TYPE_DECIMAL ? b->scale : 0);
    int precision = LARGER(whole_digits(a), whole_digits(b)) + scale;
    return (field){
        .type = TYPE_DECIMAL, .precision = SMALLER(precision, DECIMAL_DIGITS), .scale = scale};
}

/* In these, `a` does not come after `b` among the types. TYPE_NULL says that there is none. */

static field wider_number(const field *a, const field *b) {
    if (!type_is_float(a->type) && !type_is_float(b->type))
        return wider_exact(a, b);
    if (b->type == TYPE_DECIMAL)
        return (field){0};
    return (field){.type = type_width(a->type) <= 2 ? b->type : TYPE_FLOAT64};
}

static field wider_temporal(const field *a, const field *b) {
    if (a->type == TYPE_DATE && b->type == TYPE_TIMESTAMP && !b->zone)
        return (field){.type = TYPE_TIMESTAMP, .unit = b->unit};
    if (a->type != b->type || !a->zone != !b->zone)
        return (field){0};
    return (field){.type = a->type,
                   .unit = LARGER(a->unit, b->unit),
                   .zone = a->zone && strcmp(a->zone, b->zone) != 0 ? "UTC" : a->zone};
}

/* The result borrows its zone. */
static field wider(const field *a, const field *b) {
    if (a->type > b->type)
        return wider(b, a);
    if (type_is_number(a->type) && type_is_number(b->type))
        return wider_number(a, b);
    if (type_is_temporal(a->type) && type_is_temporal(b->type))
        return wider_temporal(a, b);
    if ((a->type == TYPE_JSON || b->type == TYPE_JSON) && a->type != TYPE_BINARY)
        return (field){.type = TYPE_JSON};
    return (field){.type = a->type == TYPE_STRING && b->type <= TYPE_BINARY ? b->type : TYPE_NULL};
}

/* `type` may borrow from `self`. */
static status retype(field *self, const field *type, bool required, error *err) {
    field copy = {0};
    status result = field_set_type(&copy, type, err);
    if (!result)
        result = field_set_type(self, &copy, err);
    self->required = required;
    field_release(&copy);
    return result;
}

static status unite(uniting *self, field *all, const field *more, error *err);

static status unite_member(uniting *self, field *all, const field *more, error *err) {
    const field *pin =
        self->pins ? pin_find(self->pins, buffer_text(&self->path), more->name) : NULL;
    if (pin)
        return retype(all, pin, false, err);
    size_t size = self->path.size;
    if (size)
        buffer_append_byte(&self->path, '.');
    buffer_append_text(&self->path, more->name);
    TRY(unite(self, all, more, err));
    self->path.size = size;
    return STATUS_OK;
}

static status unite_members(uniting *self, field *all, const field *more, error *err) {
    name_index known = {0};
    name_index given = {0};
    status result = field_index(all, &known, err);
    if (!result)
        result = field_index(more, &given, err);
    for (field *each = all->children; !result && each < all->children + all->child_count; each++)
        each->required &= name_index_find(&given, each->name, strlen(each->name)) != NAME_ABSENT;
    for (size_t i = 0; !result && i < more->child_count; i++) {
        const field *member = &more->children[i];
        size_t found = name_index_find(&known, member->name, strlen(member->name));
        if (found == NAME_ABSENT) {
            found = all->child_count;
            if ((result = field_add_copy(all, member->name, member, err)))
                break;
            all->children[found].required = false;
        }
        result = unite_member(self, &all->children[found], member, err);
    }
    name_index_release(&known);
    name_index_release(&given);
    return result;
}

static status unite(uniting *self, field *all, const field *more, error *err) {
    if (more->type == TYPE_NULL) {
        all->required = false;
        return STATUS_OK;
    }
    if (all->type == TYPE_NULL)
        TRY(retype(all, more, false, err));
    all->required &= more->required;
    all->fixed_size = all->fixed_size == more->fixed_size ? all->fixed_size : 0;
    if (all->type == more->type && type_is_nested(all->type))
        return all->type == TYPE_STRUCT ? unite_members(self, all, more, err)
                                        : unite(self, all->children, more->children, err);
    if (field_same_type(all, more))
        return STATUS_OK;
    field both = wider(all, more);
    self->report->widened = true;
    if (both.type)
        return retype(all, &both, all->required, err);
    self->report->had = type_excerpt(all);
    self->report->met = type_excerpt(more);
    error_at_column(err, buffer_text(&self->path));
    return FAIL(err, STATUS_UNFIT, "no type holds both %s and %s", self->report->had.text,
                self->report->met.text);
}

status unite_schemas(field *all, const field *more, const field *pins, union_report *report,
                     error *err) {
    uniting self = {pins, report};
    if (!all->type)
        TRY(field_set_type(all, more, err));
    status result = unite_members(&self, all, more, err);
    if (!result)
        result = buffer_status(&self.path, err);
    buffer_release(&self.path);
    return result;
}
