/* Looks into values, and into the objects that NumPy and the libraries of time zones pickle. */
#include "converters/pickle/pickle.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/moment.h"

static bool has_kind(const pickle_value *value, pickle_kind kind) {
    return value && value->kind == kind;
}

static bool is_string(const pickle_value *value) {
    return has_kind(value, PICKLE_TEXT) || has_kind(value, PICKLE_BYTES);
}

bool pickle_is(const pickle_value *value, const char *text) {
    return is_string(value) && value->size == strlen(text) &&
           !memcmp(value->text, text, value->size);
}

const pickle_value *pickle_item(const pickle_value *list, size_t index) {
    return has_kind(list, PICKLE_LIST) && index < list->size ? list->items[index] : NULL;
}

const pickle_value *pickle_find(const pickle_value *dict, const char *key) {
    for (size_t i = 0; has_kind(dict, PICKLE_DICT) && i < dict->size; i += 2)
        if (pickle_is(dict->items[i], key))
            return dict->items[i + 1];
    return NULL;
}

bool pickle_made_by(const pickle_value *object, const char *name) {
    if (!has_kind(object, PICKLE_OBJECT))
        return false;
    const pickle_value *maker = object->items[0];
    size_t size = strlen(name);
    /* Before protocol 4, a method is the result of getattr(class, name). */
    if (maker->kind == PICKLE_OBJECT)
        return pickle_is(pickle_argument(maker, 1), name);
    return maker->kind == PICKLE_NAME && maker->size > size &&
           maker->text[maker->size - size - 1] == '.' &&
           !memcmp(maker->text + maker->size - size, name, size);
}

const pickle_value *pickle_argument(const pickle_value *object, size_t index) {
    return has_kind(object, PICKLE_OBJECT) ? pickle_item(object->items[1], index) : NULL;
}

static bool is_count(const pickle_value *value) {
    return has_kind(value, PICKLE_INTEGER) && value->integer >= 0 && value->integer <= INT32_MAX;
}

bool pickle_as_dtype(const pickle_value *value, char text[32]) {
    const pickle_value *code = pickle_argument(value, 0);
    if (!pickle_made_by(value, "dtype") || !is_string(code) || !code->size || code->size > 12)
        return false;
    const pickle_value *order = pickle_item(value->items[2], 1);
    if (!is_string(order) || order->size != 1)
        return false;
    int size = snprintf(text, 32, "%c%.*s", *order->text, *code->text == 'O' ? 1 : (int)code->size,
                        code->text);
    const pickle_value *period = pickle_item(pickle_item(value->items[2], 8), 1);
    const pickle_value *unit = pickle_item(period, 0);
    const pickle_value *multiple = pickle_item(period, 1);
    if (is_string(unit) && unit->size <= 2 && is_count(multiple))
        snprintf(text + size, 32 - (size_t)size, "[%.0d%.*s]",
                 multiple->integer == 1 ? 0 : (int)multiple->integer, (int)unit->size, unit->text);
    return true;
}

static bool read_shape(const pickle_value *shape, pickle_array *out) {
    if (!has_kind(shape, PICKLE_LIST) || shape->size > PICKLE_LIMIT_AXES)
        return false;
    out->axis_count = shape->size;
    out->count = 1;
    for (size_t i = 0; i < shape->size; i++) {
        if (!is_count(shape->items[i]) || out->count > INT32_MAX)
            return false;
        out->shape[i] = (uint64_t)shape->items[i]->integer;
        out->count *= out->shape[i];
    }
    return true;
}

bool pickle_as_array(const pickle_value *value, pickle_array *out) {
    *out = (pickle_array){0};
    if (pickle_made_by(value, "_frombuffer")) {
        out->bytes = pickle_argument(value, 0);
        out->fortran_order = pickle_is(pickle_argument(value, 3), "F");
        return is_string(out->bytes) && pickle_as_dtype(pickle_argument(value, 1), out->dtype) &&
               out->dtype[1] != 'O' && read_shape(pickle_argument(value, 2), out);
    }
    if (!pickle_made_by(value, "_reconstruct"))
        return false;
    const pickle_value *state = value->items[2];
    const pickle_value *data = pickle_item(state, 4);
    if (!data || !read_shape(state->items[1], out) || !pickle_as_dtype(state->items[2], out->dtype))
        return false;
    if (out->dtype[1] != 'O') {
        out->bytes = data;
        out->fortran_order = has_kind(state->items[3], PICKLE_BOOL) && state->items[3]->integer;
        return is_string(data);
    }
    if (data->kind != PICKLE_LIST || data->size != out->count)
        return false;
    out->objects = data->items;
    return true;
}

static bool append_offset(buffer *name, int minutes) {
    if (minutes)
        buffer_format(name, "%c%02d:%02d", minutes < 0 ? '-' : '+', abs(minutes) / 60,
                      abs(minutes) % 60);
    else
        buffer_append_text(name, "UTC");
    return true;
}

static bool is_within(const pickle_value *value, int bound) {
    return has_kind(value, PICKLE_INTEGER) && value->integer >= -bound && value->integer <= bound;
}

bool pickle_as_zone(const pickle_value *value, buffer *name) {
    const pickle_value *first = pickle_argument(value, 0);
    if (pickle_made_by(value, "_UTC") || pickle_made_by(value, "tzutc"))
        return append_offset(name, 0);
    if (pickle_made_by(value, "FixedOffset") && is_within(first, 24 * 60))
        return append_offset(name, (int)first->integer);
    const pickle_value *days = pickle_argument(first, 0);
    const pickle_value *seconds = pickle_argument(first, 1);
    if (pickle_made_by(value, "timezone") && is_within(days, 1) &&
        is_within(seconds, SECONDS_PER_DAY) && seconds->integer % 60 == 0)
        return append_offset(name, (int)(days->integer * SECONDS_PER_DAY + seconds->integer) / 60);
    bool named = pickle_made_by(value, "_p") || pickle_made_by(value, "_unpickle");
    if (!named || !has_kind(first, PICKLE_TEXT))
        return false;
    buffer_append(name, first->text, first->size);
    return true;
}
