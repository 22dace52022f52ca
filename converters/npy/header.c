#include "converters/npy/header.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/utf8.h"

#define MAGIC "\x93NUMPY"
#define MAGIC_BYTES 6
#define ALIGNMENT_BYTES 64
#define COUNT_DIGITS 20

typedef struct scanner {
    const char *at; /* in text that ends with a NUL */
    bool is_utf8;   /* else Latin-1 */
    buffer word;    /* the latest string */
    npy_header *header;
} scanner;

static status refuse(const scanner *self, error *err) {
    return FAIL(err, STATUS_DATA, "its header is malformed at '%s'",
                excerpt_of(self->at, strlen(self->at)).text);
}

static bool take(scanner *self, const char *token) {
    self->at += strspn(self->at, " \t\r\n");
    bool found = !strncmp(self->at, token, strlen(token));
    self->at += found ? strlen(token) : 0;
    return found;
}

/* Takes the comma after an item, if there is one, and tells whether `closer` follows. */
static bool take_end(scanner *self, const char *closer) {
    take(self, ",");
    return take(self, closer);
}

/* What follows a backslash; 0 if it is no escape. */
static uint32_t take_escape(scanner *self) {
    static const char pairs[] = "n\nt\tr\r\\\\''\"\"";
    char letter = *self->at;
    self->at += letter != 0;
    for (const char *pair = pairs; *pair; pair += 2)
        if (*pair == letter)
            return (uint32_t)pair[1];
    uint32_t point = 0;
    for (int digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0; digits--;) {
        if (hex_value(*self->at) < 0)
            return 0;
        point = point << 4 | (uint32_t)hex_value(*self->at++);
    }
    return point > 0x10FFFF ? 0 : point;
}

static status take_string(scanner *self, error *err) {
    take(self, "u");
    char quote = *self->at;
    if (quote != '\'' && quote != '"')
        return refuse(self, err);
    self->word.size = 0;
    for (self->at++; *self->at && *self->at != quote;) {
        char bytes[4] = {*self->at++};
        uint32_t point = *bytes == '\\' ? take_escape(self) : (uint8_t)*bytes;
        if (!point)
            return refuse(self, err);
        bool is_verbatim = self->is_utf8 && *bytes != '\\';
        buffer_append(&self->word, bytes,
                      is_verbatim ? 1 : (size_t)(utf8_encode(bytes, point) - bytes));
    }
    const char *word = buffer_text(&self->word);
    TRY(buffer_status(&self->word, err));
    if (!*self->at || utf8_valid_size(word, self->word.size, SIMD_PORTABLE) != self->word.size)
        return refuse(self, err);
    self->at++;
    return STATUS_OK;
}

static status take_shape(scanner *self, npy_shape *out, error *err) {
    bool is_tuple = take(self, "(");
    for (out->count = 0; is_tuple ? !take_end(self, ")") : !out->count; take(self, "L")) {
        if (!is_digit(*self->at) || out->count == NPY_MOST_AXES)
            return refuse(self, err);
        out->axes[out->count++] = strtoull(self->at, (char **)&self->at, 10);
    }
    return STATUS_OK;
}

static status take_dtype(scanner *self, dtype *out, int depth, error *err);

/* Takes `(name, dtype)` or `(name, dtype, shape)`. The name may be `(title, name)`. */
static status take_member(scanner *self, dtype *parent, int depth, error *err) {
    if (!take(self, "("))
        return refuse(self, err);
    bool has_title = take(self, "(");
    TRY(take_string(self, err));
    if (has_title) {
        self->header->has_titles = true;
        TRY(take(self, ",") ? take_string(self, err) : refuse(self, err));
        TRY(take_end(self, ")") ? STATUS_OK : refuse(self, err));
    }
    dtype *member = dtype_add(parent, self->word.data, self->word.size);
    if (!member)
        return FAIL_MEMORY(err);
    TRY(take(self, ",") ? take_dtype(self, member, depth, err) : refuse(self, err));
    npy_shape shape = {0};
    if (!take_end(self, ")")) {
        TRY(take_shape(self, &shape, err));
        TRY(take_end(self, ")") && shape.count <= LIMIT_NESTING / 8 ? STATUS_OK
                                                                    : refuse(self, err));
    }
    while (shape.count)
        TRY(dtype_repeat(member, shape.axes[--shape.count], err));
    TRY(dtype_place_last(parent, err));
    if (!*member->name && member->kind == DTYPE_VOID)
        dtype_release(&parent->children[--parent->child_count]);
    return STATUS_OK;
}

static size_t depth_of(const dtype *self) {
    size_t deepest = 0;
    for (size_t i = 0; i < self->child_count; i++) {
        size_t depth = depth_of(&self->children[i]);
        deepest = LARGER(deepest, depth);
    }
    return deepest + 1;
}

static status take_dtype(scanner *self, dtype *out, int depth, error *err) {
    if (depth > LIMIT_NESTING)
        return refuse(self, err);
    if (take(self, "[")) {
        while (!take_end(self, "]"))
            TRY(take_member(self, out, depth + 1, err));
        return STATUS_OK;
    }
    TRY(take_string(self, err));
    TRY(dtype_parse(self->word.data, out, err));
    self->header->has_objects |= out->kind == DTYPE_OBJECT;
    return STATUS_OK;
}

static status take_dict(scanner *self, dtype *item, error *err) {
    npy_header *header = self->header;
    bool seen[3] = {0};
    if (!take(self, "{"))
        return refuse(self, err);
    while (!take_end(self, "}")) {
        TRY(take_string(self, err));
        const char *key = self->word.data;
        int which = !strcmp(key, "descr")           ? 0
                    : !strcmp(key, "shape")         ? 1
                    : !strcmp(key, "fortran_order") ? 2
                                                    : -1;
        if (which < 0 || seen[which] || !take(self, ":"))
            return refuse(self, err);
        seen[which] = true;
        if (which < 2)
            TRY(which ? take_shape(self, &header->shape, err) : take_dtype(self, item, 0, err));
        else if (take(self, "True"))
            header->fortran_order = true;
        else if (!take(self, "False"))
            return refuse(self, err);
    }
    return seen[0] && seen[1] && seen[2]
               ? STATUS_OK
               : FAIL(err, STATUS_DATA, "its header lacks descr, shape or fortran_order");
}

static status make_row(npy_header *self, uint64_t file_bytes, dtype *row, error *err) {
    npy_shape *shape = &self->shape;
    if (!shape->count)
        *shape = (npy_shape){1, {1}};
    self->fortran_order &= shape->count > 1 && !self->has_objects;
    if (self->fortran_order && shape->count > 2) {
        error_hint(err, "Save numpy.ascontiguousarray() of it instead.");
        return FAIL(err, STATUS_DATA, "Fortran order with more than two axes is not supported");
    }
    self->is_plain = shape->count > 1 || row->kind != DTYPE_STRUCT || row->is_complex;
    if (depth_of(row) + shape->count > LIMIT_NESTING)
        return FAIL(err, STATUS_LIMIT, "its values are nested more than %d deep", LIMIT_NESTING);
    if (self->is_plain)
        TRY(dtype_spread(row, shape->axes + 1, shape->count - 1, err));
    uint128 end = self->size_bytes + (uint128)shape->axes[0] * row->size_bytes;
    if (!self->has_objects && end > file_bytes)
        return FAIL(err, STATUS_DATA,
                    "it is cut short: its header promises %" PRIu64 " rows of %zu bytes",
                    shape->axes[0], row->size_bytes);
    self->end_offset = (uint64_t)end;
    return STATUS_OK;
}

status npy_header_read(npy_header *self, const job *owner, input *from, dtype *row, error *err) {
    char start[12] = {0};
    size_t got;
    TRY(input_read(from, 0, start, sizeof start, &got, err));
    if (got < sizeof start || memcmp(start, MAGIC, MAGIC_BYTES) != 0) {
        if (!memcmp(start, "PK", 2))
            error_hint(err, "It looks like an .npz file, which is a ZIP archive. Unpack it, or "
                            "name it a.zip and read a.zip::x.npy.");
        return FAIL(err, STATUS_DATA, "it does not start as a NumPy file does");
    }
    int version = (uint8_t)start[MAGIC_BYTES];
    if (version < 1 || version > 3)
        return FAIL(err, STATUS_DATA, "version %d of NumPy's format is not supported", version);
    size_t offset = version == 1 ? 10 : 12;
    size_t size = load_32(start + 8) & (version == 1 ? UINT16_MAX : UINT32_MAX);
    self->size_bytes = offset + size;
    if (self->size_bytes > from->size_bytes || size > job_record_limit_bytes(owner))
        return FAIL(err, STATUS_DATA, "it is cut short or damaged: its header would have %zu bytes",
                    size);
    char *text = memory_new(size + 1, 1);
    scanner work = {text, version == 3, .header = self};
    status result = text ? input_read_exactly(from, offset, text, size, err) : FAIL_MEMORY(err);
    result = result ? result : take_dict(&work, row, err);
    memory_free(text);
    buffer_release(&work.word);
    return result ? result : make_row(self, from->size_bytes, row, err);
}

static void write_name(const char *name, buffer *to) {
    buffer_append_text(to, "('");
    for (; *name; name++) {
        if ((uint8_t)*name < ' ' || strchr("\\'\x7F", *name))
            buffer_format(to, "\\x%02x", *name);
        else
            buffer_append_byte(to, *name);
    }
    buffer_append_text(to, "', ");
}

static const dtype *innermost(const dtype *self) {
    return self->kind == DTYPE_ARRAY ? innermost(self->children) : self;
}

static void write_axes(const dtype *self, buffer *to) {
    for (; self->kind == DTYPE_ARRAY; self = self->children)
        buffer_format(to, "%zu,", self->count);
}

static void write_dtype(const dtype *self, buffer *to) {
    bool is_leaf = self->kind != DTYPE_STRUCT || self->is_complex;
    buffer_append_byte(to, is_leaf ? '\'' : '[');
    if (is_leaf)
        dtype_format(self, to);
    for (size_t i = 0, end = 0; !is_leaf && i <= self->child_count; i++) {
        size_t offset = i < self->child_count ? self->children[i].offset_bytes : self->size_bytes;
        if (offset > end)
            buffer_format(to, "('', '|V%zu'), ", offset - end);
        if (i == self->child_count)
            break;
        const dtype *member = &self->children[i];
        write_name(member->name, to);
        write_dtype(innermost(member), to);
        buffer_append_text(to, member->kind == DTYPE_ARRAY ? ", (" : "");
        write_axes(member, to);
        buffer_append_text(to, member->kind == DTYPE_ARRAY ? ")), " : "), ");
        end = offset + member->size_bytes;
    }
    buffer_append_byte(to, is_leaf ? '\'' : ']');
}

void npy_header_write(const npy_header *self, const dtype *row, buffer *to) {
    buffer dict = {0};
    buffer_append_text(&dict, "{'descr': ");
    write_dtype(self->is_plain ? innermost(row->children) : row, &dict);
    buffer_append_text(&dict, ", 'fortran_order': False, 'shape': (");
    size_t before = dict.size;
    buffer_format(&dict, "%" PRIu64, self->shape.axes[0]);
    size_t spare = COUNT_DIGITS - (dict.size - before);
    buffer_append_byte(&dict, ',');
    if (self->shape.count > 1) {
        buffer_format(&dict, "%zu,", row->child_count);
        write_axes(row->children, &dict);
    }
    buffer_append_text(&dict, "), }");
    buffer_append_repeated(&dict, ' ', spare);
    char version = dict.size + ALIGNMENT_BYTES > UINT16_MAX ? 2 : 1;
    for (size_t i = 0; i < dict.size; i++)
        version = (char)(dict.data[i] & 0x80 ? 3 : version);
    size_t length_bytes = version == 1 ? 2 : 4;
    buffer_append_repeated(&dict, ' ',
                           -(MAGIC_BYTES + 2 + length_bytes + dict.size + 1) % ALIGNMENT_BYTES);
    buffer_append_byte(&dict, '\n');
    buffer_append_text(to, MAGIC);
    buffer_append(to, (char[]){version, 0}, 2);
    buffer_append(to, &dict.size, length_bytes);
    buffer_append(to, dict.data, dict.size);
    to->failed |= dict.failed;
    buffer_release(&dict);
}
