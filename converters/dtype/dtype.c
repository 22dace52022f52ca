#include "converters/dtype/dtype.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/memory.h"

/* The letter of each kind. */
static const char letters[] = "  biufMMmSUSVO";

static const struct step {
    const char *name;
    int64_t size;
    time_unit unit;
    bool is_day;
} steps[] = {
    {"s", 1, UNIT_SECOND},        {"ms", 1, UNIT_MILLISECOND}, {"us", 1, UNIT_MICROSECOND},
    {"ns", 1, UNIT_NANOSECOND},   {"m", 60, UNIT_SECOND},      {"h", 3600, UNIT_SECOND},
    {"D", 1, UNIT_SECOND, true},  {"W", 7, UNIT_SECOND, true}, {"M", 1, UNIT_SECOND, true},
    {"Y", 12, UNIT_SECOND, true},
};

static status refuse_text(const char *text, error *err) {
    return FAIL(err, STATUS_DATA, "the dtype '%s' is not supported",
                excerpt_of(text, strlen(text)).text);
}

static status refuse_width(error *err) {
    return FAIL(err, STATUS_LIMIT, "a record would be wider than 2 GiB");
}

/* Reads `[10ms]`. NumPy's times without a unit hold nothing but NaT. */
static bool parse_step(const char *text, dtype *self) {
    self->step = 1;
    if (*text != '[')
        return !*text && self->kind == DTYPE_TIMESTAMP;
    char *name = (char *)text + 1;
    long long multiple = is_digit(*name) ? strtoll(name, &name, 10) : 1;
    for (const struct step *each = steps; each < steps + COUNT_OF(steps); each++) {
        size_t size = strlen(each->name);
        if (strncmp(name, each->name, size) != 0 || strcmp(name + size, "]") != 0 || multiple < 1 ||
            multiple > INT32_MAX)
            continue;
        self->step = multiple * each->size;
        self->unit = each->unit;
        self->in_months = *name == 'M' || *name == 'Y';
        if (each->is_day && self->kind == DTYPE_TIMESTAMP)
            self->kind = DTYPE_DATE;
        else if (each->is_day)
            self->step *= 86400;
        return !self->in_months || self->kind == DTYPE_DATE;
    }
    return false;
}

static status make_complex(dtype *self, size_t part_bytes, error *err) {
    *self = (dtype){self->name, DTYPE_STRUCT, .big_endian = self->big_endian, .is_complex = true};
    for (int i = 0; i < 2; i++) {
        dtype *part = dtype_add(self, i ? "imag" : "real", 4);
        if (!part)
            return FAIL_MEMORY(err);
        *part = (dtype){part->name, DTYPE_FLOAT, 0, part_bytes, self->big_endian};
        TRY(dtype_place_last(self, err));
    }
    return STATUS_OK;
}

/* Takes a letter and a count of bytes or characters, or a word and a count of bits. */
static char take_code(const char **text, uint64_t *size) {
    static const char *const words[] = {"bbool",    "iint",      "uuint",      "ffloat",
                                        "ccomplex", "Mdatetime", "mtimedelta", "Oobject"};
    char letter = **text;
    size_t length = letter != 0;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (!strncmp(*text, words[i] + 1, strlen(words[i] + 1))) {
            letter = *words[i];
            length = strlen(words[i] + 1);
        }
    }
    *text += length;
    *size = letter == 'b';
    if (is_digit(**text))
        *size = strtoull(*text, (char **)text, 10) / (length > 1 ? 8 : 1);
    return letter;
}

status dtype_parse(const char *text, dtype *self, error *err) {
    const char *rest = text + (*text && strchr("<>|=", *text));
    uint64_t size;
    char letter = take_code(&rest, &size);
    const char *found = letter > ' ' ? strchr(letters, letter) : NULL;
    self->big_endian = *text == '>';
    if ((letter == 'f' && size > 8) || (letter == 'c' && size > 16)) {
        error_hint(err, "Convert it in NumPy first, with astype().");
        return FAIL(err, STATUS_DATA,
                    "floats of extended precision (long double) are not supported");
    }
    if (letter == 'c' && !*rest && (size == 8 || size == 16))
        return make_complex(self, size / 2, err);
    if (!found)
        return refuse_text(text, err);
    if (size > LIMIT_DTYPE_BYTES / 4)
        return refuse_width(err);
    self->kind = letter == 'M' ? DTYPE_TIMESTAMP : (dtype_kind)(found - letters);
    self->size_bytes = letter == 'U' ? size * 4 : letter == 'O' ? 8 : size;
    bool is_power = size && size <= 8 && !(size & (size - 1));
    bool known = strchr("Mm", letter) ? size == 8 && parse_step(rest, self)
                 : letter == 'b'      ? !*rest && size == 1
                 : letter == 'f'      ? !*rest && is_power && size > 1
                                      : !*rest && (is_power || self->kind >= DTYPE_BYTES);
    return known ? STATUS_OK : refuse_text(text, err);
}

void dtype_format(const dtype *self, buffer *text) {
    bool has_order =
        self->kind == DTYPE_UNICODE || (self->size_bytes > 1 && self->kind < DTYPE_BYTES);
    buffer_format(text, "%c%c%zu",
                  !has_order         ? '|'
                  : self->big_endian ? '>'
                                     : '<',
                  self->is_complex ? 'c' : letters[self->kind],
                  self->size_bytes / (self->kind == DTYPE_UNICODE ? 4 : 1));
    if (self->kind < DTYPE_DATE || self->kind > DTYPE_DURATION)
        return;
    const char *unit = self->in_months            ? "M"
                       : self->kind == DTYPE_DATE ? "D"
                                                  : steps[self->unit].name;
    if (self->step == 1)
        buffer_format(text, "[%s]", unit);
    else
        buffer_format(text, "[%" PRId64 "%s]", self->step, unit);
}

dtype *dtype_add(dtype *parent, const char *name, size_t name_size) {
    size_t count = parent->child_count;
    if (!(count & (count - 1))) {
        dtype *grown = memory_resize(parent->children, LARGER(count * 2, 1), sizeof(dtype));
        if (!grown)
            return NULL;
        parent->children = grown;
    }
    dtype *added = &parent->children[count];
    *added = (dtype){.name = memory_copy(name, name_size)};
    parent->child_count += added->name != NULL;
    return added->name ? added : NULL;
}

status dtype_rename(dtype *member, const char *name, size_t size, error *err) {
    char *copy = memory_copy(name, size);
    if (!copy)
        return FAIL_MEMORY(err);
    memory_free(member->name);
    member->name = copy;
    return STATUS_OK;
}

status dtype_place_last(dtype *parent, error *err) {
    dtype *last = &parent->children[parent->child_count - 1];
    last->offset_bytes = parent->size_bytes;
    parent->size_bytes += last->size_bytes;
    if (parent->child_count > LIMIT_COLUMNS)
        return FAIL(err, STATUS_LIMIT, "there are more than %d columns", LIMIT_COLUMNS);
    return parent->size_bytes > LIMIT_DTYPE_BYTES ? refuse_width(err) : STATUS_OK;
}

status dtype_repeat(dtype *self, uint64_t count, error *err) {
    if (count > LIMIT_DTYPE_BYTES / LARGER(self->size_bytes, 1))
        return refuse_width(err);
    if (count && !self->size_bytes)
        return FAIL(err, STATUS_DATA, "it has an array of values without a size");
    dtype array = {self->name, DTYPE_ARRAY, self->offset_bytes, self->size_bytes * count,
                   .count = count};
    dtype *item = dtype_add(&array, "item", 4);
    if (!item) {
        memory_free(array.children);
        return FAIL_MEMORY(err);
    }
    self->name = item->name;
    self->offset_bytes = 0;
    *item = *self;
    *self = array;
    return STATUS_OK;
}

status dtype_spread(dtype *self, const uint64_t *axes, size_t axis_count, error *err) {
    for (size_t i = axis_count; i-- > 1;)
        TRY(dtype_repeat(self, axes[i], err));
    dtype item = *self;
    *self = (dtype){0};
    status result = STATUS_OK;
    for (uint64_t i = 0; !result && i < (axis_count ? axes[0] : 1); i++) {
        dtype *member = dtype_add(self, "", 0);
        result = member ? dtype_copy(member, &item, err) : FAIL_MEMORY(err);
        result = result ? result : dtype_place_last(self, err);
    }
    dtype_release(&item);
    return result;
}

status dtype_copy(dtype *to, const dtype *from, error *err) {
    char *name = to->name;
    *to = *from;
    to->name = name;
    to->children = NULL;
    to->child_count = 0;
    for (size_t i = 0; i < from->child_count; i++) {
        const dtype *each = &from->children[i];
        dtype *child = dtype_add(to, each->name, strlen(each->name));
        TRY(child ? dtype_copy(child, each, err) : FAIL_MEMORY(err));
    }
    return STATUS_OK;
}

void dtype_release(dtype *self) {
    for (size_t i = 0; i < self->child_count; i++)
        dtype_release(&self->children[i]);
    memory_free(self->children);
    memory_free(self->name);
    *self = (dtype){0};
}

status dtype_to_field(const dtype *self, field *to, error *err) {
    static const type_id types[] = {TYPE_STRUCT,   TYPE_LIST,    TYPE_BOOL,   TYPE_INT8,
                                    TYPE_UINT8,    TYPE_FLOAT32, TYPE_DATE,   TYPE_TIMESTAMP,
                                    TYPE_DURATION, TYPE_STRING,  TYPE_STRING, TYPE_STRING,
                                    TYPE_BINARY,   TYPE_JSON};
    to->type = types[self->kind];
    to->unit = self->unit;
    if (self->kind == DTYPE_INT || self->kind == DTYPE_UINT)
        to->type += __builtin_ctzll(self->size_bytes);
    if (self->kind == DTYPE_FLOAT && self->size_bytes == 8)
        to->type = TYPE_FLOAT64;
    to->fixed_size = (uint32_t)(self->kind == DTYPE_VOID ? self->size_bytes : self->count);
    for (const dtype *each = self->children; each < self->children + self->child_count; each++) {
        field *child = field_add(to, each->name, strlen(each->name), TYPE_NULL);
        TRY(child ? dtype_to_field(each, child, err) : FAIL_MEMORY(err));
    }
    size_t renamed = 0;
    return self->kind == DTYPE_STRUCT ? field_make_names_unique(to, &renamed, err) : STATUS_OK;
}

static dtype_kind kind_of_field(const field *from) {
    switch (from->type) {
    case TYPE_BOOL:
        return DTYPE_BOOL;
    case TYPE_DATE:
        return DTYPE_DATE;
    case TYPE_TIMESTAMP:
        return DTYPE_TIMESTAMP;
    case TYPE_DURATION:
        return DTYPE_DURATION;
    case TYPE_BINARY:
        return from->fixed_size ? DTYPE_VOID : DTYPE_BYTES;
    default:
        if (type_is_integer(from->type))
            return type_is_signed(from->type) ? DTYPE_INT : DTYPE_UINT;
        return type_is_float(from->type) ? DTYPE_FLOAT : DTYPE_UNICODE;
    }
}

status dtype_of_field(const field *from, dtype *self, error *err) {
    if (from->type == TYPE_LIST && from->fixed_size) {
        TRY(dtype_of_field(from->children, self, err));
        return dtype_repeat(self, from->fixed_size, err);
    }
    if (from->type == TYPE_STRUCT) {
        for (const field *each = from->children; each < from->children + from->child_count;
             each++) {
            dtype *member = dtype_add(self, each->name, strlen(each->name));
            TRY(member ? dtype_of_field(each, member, err) : FAIL_MEMORY(err));
            TRY(dtype_place_last(self, err));
        }
        return STATUS_OK;
    }
    self->kind = kind_of_field(from);
    self->step = 1;
    self->unit = from->unit;
    self->grows = self->kind == DTYPE_BYTES || self->kind == DTYPE_UNICODE;
    self->size_bytes = self->kind == DTYPE_UNICODE ? 4
                       : self->kind == DTYPE_DATE  ? 8
                       : self->kind == DTYPE_VOID  ? from->fixed_size
                                                   : LARGER(type_width(from->type), 1);
    return STATUS_OK;
}

status dtype_suit(const dtype *self, const field *wanted, field *to, error *err) {
    if (!wanted)
        return STATUS_OK;
    if (wanted->type == TYPE_BINARY && (self->kind == DTYPE_BYTES || self->kind == DTYPE_PASCAL))
        to->type = TYPE_BINARY;
    if (wanted->zone && self->kind == DTYPE_TIMESTAMP && !to->zone &&
        !(to->zone = memory_copy_text(wanted->zone)))
        return FAIL_MEMORY(err);
    if (self->kind == DTYPE_ARRAY && wanted->type == TYPE_LIST)
        return dtype_suit(self->children, wanted->children, to->children, err);
    if (self->kind != DTYPE_STRUCT)
        return STATUS_OK;
    name_index names = {0};
    status result = field_index(wanted, &names, err);
    for (size_t i = 0; !result && i < self->child_count; i++) {
        field *member = &to->children[i];
        size_t found = name_index_find(&names, member->name, strlen(member->name));
        if (found != NAME_ABSENT)
            result = dtype_suit(&self->children[i], &wanted->children[found], member, err);
    }
    name_index_release(&names);
    return result;
}
