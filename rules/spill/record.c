/* The values of a record are: a bit for each column that is null, and then one for each boolean;
 * the numbers and times; and the other values, each after its size. */
#include "rules/spill/record.h"

typedef struct key_column {
    size_t position;
    key_style style;
} key_column;

typedef enum source_kind {
    SOURCE_WORDS,
    SOURCE_TEXT,
    SOURCE_READY /* bytes that were made beforehand, for the rarer types */
} source_kind;

/* A column as the loop over rows sees it. */
typedef struct source {
    source_kind kind;
    key_style style;
    const char *validity; /* NULL without nulls */
    const char *bytes;
    const int32_t *offsets;
    size_t width;
    size_t prepared_at; /* where its words or offsets are, until that buffer stops moving */
} source;

typedef struct plan {
    source *keys, *fixed, *sized;
    size_t key_count, fixed_count, sized_count;
    size_t flag_bytes;
    size_t most_bytes;
} plan;

void record_format_add_key(record_format *self, size_t position, key_style style) {
    buffer_append(&self->keys, &(key_column){position, style}, sizeof(key_column));
}

void record_format_add_value(record_format *self, size_t position) {
    buffer_append(&self->values, &position, sizeof position);
}

void record_format_release(record_format *self) {
    buffer_release(&self->keys);
    buffer_release(&self->values);
    self->tag_bytes = 0;
}

void records_release(records *self) {
    buffer_release(&self->bytes);
    buffer_release(&self->starts);
    buffer_release(&self->plan);
    buffer_release(&self->prepared);
    self->count = 0;
}

static bool is_sized(type_id type) {
    return type >= TYPE_STRING;
}

static void append_size(buffer *to, size_t size) {
    buffer_append(to, &(uint32_t){(uint32_t)size}, sizeof(uint32_t));
}

static void pack_value(buffer *to, const column *from, size_t row) {
    type_id type = from->field->type;
    bool is_null = type == TYPE_NULL || column_is_null(from, row);
    buffer_append_byte(to, (char)(is_null             ? 0
                                  : type == TYPE_BOOL ? 1 + bit_get(from->values.data, row)
                                                      : 1));
    if (is_null || type == TYPE_BOOL)
        return;
    if (type == TYPE_STRUCT) {
        for (size_t i = 0; i < from->child_count; i++)
            pack_value(to, &from->children[i], row);
    } else if (is_sized(type)) {
        const int32_t *span = column_offsets(from) + row;
        append_size(to, (size_t)(span[1] - span[0]));
        if (type_is_bytes(type))
            buffer_append(to, from->values.data + span[0], (size_t)(span[1] - span[0]));
        for (int32_t i = span[0]; type_is_repeated(type) && i < span[1]; i++)
            pack_value(to, from->children, (size_t)i);
    } else {
        buffer_append(to, from->values.data + row * type_width(type), type_width(type));
    }
}

static const char *unpack_value(const char *from, column *to) {
    type_id type = to->field->type;
    char mark = *from++;
    if (!mark) {
        column_append_nulls(to, 1);
    } else if (type == TYPE_BOOL) {
        column_append_bool(to, mark == 2);
    } else if (type_is_bytes(type)) {
        column_append_bytes(to, from + sizeof(uint32_t), load_32(from));
        from += sizeof(uint32_t) + load_32(from);
    } else if (type_is_nested(type)) {
        size_t count = type == TYPE_STRUCT ? to->child_count : load_32(from);
        from += type == TYPE_STRUCT ? 0 : sizeof(uint32_t);
        for (size_t i = 0; i < count; i++)
            from = unpack_value(from, &to->children[type == TYPE_STRUCT ? i : 0]);
        column_append_nested(to);
    } else {
        column_append_fixed(to, from);
        from += type_width(type);
    }
    return from;
}

/* Room for `size` bytes that stay aligned. */
static bool prepare_room(buffer *prepared, source *mine, size_t size) {
    mine->prepared_at = (prepared->size + 7) / 8 * 8;
    return buffer_resize(prepared, mine->prepared_at + size);
}

/* Makes the key, or else the value, of each row. Returns their bytes. */
static size_t prepare_ready(buffer *prepared, source *mine, const column *from, bool as_key) {
    mine->kind = SOURCE_READY;
    mine->validity = NULL;
    if (!prepare_room(prepared, mine, (from->length + 1) * sizeof(int32_t)))
        return 0;
    size_t start = prepared->size;
    for (size_t row = 0; row <= from->length; row++) {
        ((int32_t *)(prepared->data + mine->prepared_at))[row] = (int32_t)prepared->size;
        if (row < from->length && as_key)
            key_append(prepared, from, row, mine->style);
        else if (row < from->length)
            pack_value(prepared, from, row);
    }
    return prepared->size - start;
}

static source text_source(const column *from) {
    return (source){SOURCE_TEXT, .bytes = from->values.data, .offsets = column_offsets(from)};
}

static size_t plan_key(buffer *prepared, source *mine, const column *from, key_style style) {
    size_t length = from->length;
    bool is_text = key_is_plain_text(from);
    *mine = is_text ? text_source(from) : (source){SOURCE_WORDS};
    mine->style = style;
    mine->validity = from->null_count ? from->validity.data : NULL;
    if (is_text)
        return 2 * length + (size_t)mine->offsets[length];
    if (prepare_room(prepared, mine, length * sizeof(uint64_t)) &&
        key_words(from, style, (uint64_t *)(prepared->data + mine->prepared_at)))
        return (2 + sizeof(uint64_t)) * length;
    return prepare_ready(prepared, mine, from, true);
}

static size_t plan_value(buffer *prepared, plan *to, const column *from) {
    type_id type = from->field->type;
    size_t length = from->length;
    if (type_width(type))
        to->fixed[to->fixed_count++] =
            (source){.bytes = from->values.data, .width = type_width(type)};
    if (!is_sized(type))
        return type_width(type) * length;
    source *mine = &to->sized[to->sized_count++];
    *mine = text_source(from);
    return sizeof(uint32_t) * length + (type_is_bytes(type)
                                            ? (size_t)mine->offsets[length]
                                            : prepare_ready(prepared, mine, from, false));
}

static void settle(source *sources, size_t count, const char *prepared) {
    for (source *each = sources; each < sources + count; each++) {
        if (each->kind == SOURCE_TEXT)
            continue;
        each->bytes = prepared + (each->kind == SOURCE_WORDS ? each->prepared_at : 0);
        each->offsets = (const int32_t *)(prepared + each->prepared_at);
    }
}

static status make_plan(records *self, const record_format *format, const batch *rows, plan *out,
                        error *err) {
    const key_column *keys = (const key_column *)format->keys.data;
    const size_t *values = (const size_t *)format->values.data;
    size_t key_count = format->keys.size / sizeof *keys;
    size_t count = format->values.size / sizeof *values;
    buffer_reset(&self->prepared);
    if (format->keys.failed || format->values.failed ||
        !buffer_resize(&self->plan, (key_count + 2 * count) * sizeof(source)))
        return FAIL_MEMORY(err);
    source *sources = (source *)self->plan.data;
    *out = (plan){sources, sources + key_count, sources + key_count + count, key_count};
    for (size_t i = 0; i < key_count; i++)
        out->most_bytes += plan_key(&self->prepared, &out->keys[i],
                                    &rows->children[keys[i].position], keys[i].style);
    size_t flag_count = count;
    for (size_t i = 0; i < count; i++) {
        out->most_bytes += plan_value(&self->prepared, out, &rows->children[values[i]]);
        flag_count += rows->children[values[i]].field->type == TYPE_BOOL;
    }
    TRY(buffer_status(&self->prepared, err));
    out->flag_bytes = (flag_count + 7) / 8;
    out->most_bytes += rows->length * (RECORD_HEAD_BYTES + out->flag_bytes + format->tag_bytes);
    if (LARGER(out->most_bytes, self->prepared.size) > LIMIT_COLUMN_BYTES / 2)
        return FAIL(err, STATUS_LIMIT, "one batch of rows passes 1 GiB");
    settle(out->keys, out->key_count, self->prepared.data);
    settle(out->sized, out->sized_count, self->prepared.data);
    return STATUS_OK;
}

static ALWAYS_INLINE char *put_key(char *to, const source *from, size_t row) {
    if (from->validity && !bit_get(from->validity, row)) {
        *to = from->style.nulls_first ? KEY_NULL_FIRST : KEY_NULL_LAST;
        return to + 1;
    }
    *to = KEY_VALUE;
    if (from->kind == SOURCE_WORDS) {
        store_64(to + 1, load_64(from->bytes + row * sizeof(uint64_t)));
        to[1 + sizeof(uint64_t)] = (char)KEY_EXACT;
        return to + 1 + sizeof(uint64_t) + from->style.by_value;
    }
    const char *bytes = from->bytes + from->offsets[row];
    size_t size = (size_t)(from->offsets[row + 1] - from->offsets[row]);
    if (from->kind == SOURCE_READY)
        return copy_padded(to, bytes, size);
    char *end = copy_padded(to + 1, bytes, size);
    *end++ = 0;
    for (size_t at = 1; UNLIKELY(from->style.descending) && to + at < end; at += 16) {
        bytes16 inverted = ~bytes16_load(to + at);
        memcpy(to + at, &inverted, sizeof inverted);
    }
    return end;
}

static ALWAYS_INLINE char *put_zeros(char *to, size_t size) {
    store_64(to, 0);
    if (UNLIKELY(size > sizeof(uint64_t)))
        memset(to, 0, size);
    return to + size;
}

/* Each store may run on into what the next one overwrites. */
static ALWAYS_INLINE char *put_values(char *to, const plan *with, size_t row) {
    to = put_zeros(to, with->flag_bytes);
    for (const source *each = with->fixed; each < with->fixed + with->fixed_count; each++) {
        size_t width = each->width;
        memcpy(to, each->bytes + row * width, sizeof(int128));
        to += width;
    }
    for (const source *each = with->sized; each < with->sized + with->sized_count; each++) {
        uint32_t size = (uint32_t)(each->offsets[row + 1] - each->offsets[row]);
        const char *bytes = each->bytes + each->offsets[row];
        memcpy(to, &size, sizeof size);
        to = copy_padded(to + sizeof size, bytes, size);
    }
    return to;
}

/* Sets a flag in the records whose bit is `wanted`. With no bits, in all. */
static void put_flags(const records *self, const char *bits, bool wanted, size_t flag) {
    for (size_t first = 0; first < self->count; first += 64) {
        uint64_t word = !bits ? UINT64_MAX : load_64(bits + first / 8) ^ (wanted ? 0 : UINT64_MAX);
        for (word &= low_bits(self->count - first); word; word &= word - 1) {
            char *record = records_at(self, first + (size_t)__builtin_ctzll(word));
            bit_set(record + RECORD_HEAD_BYTES + record_key_size(record), flag, true);
        }
    }
}

/* Returns the end of the records. A lone key is passed by value, so that it stays in registers. */
static ALWAYS_INLINE char *put_rows(const records *self, const plan with, size_t tag_bytes,
                                    bool has_one_key, const source key) {
    uint32_t *starts = (uint32_t *)self->starts.data;
    char *base = self->bytes.data;
    char *to = base;
    for (size_t row = 0, length = self->count; row < length; row++) {
        char *record = to;
        starts[row] = (uint32_t)(record - base);
        to += RECORD_HEAD_BYTES;
        for (size_t i = 0; i < (has_one_key ? 1 : with.key_count); i++)
            to = put_key(to, has_one_key ? &key : &with.keys[i], row);
        size_t key_size = (size_t)(to - record) - RECORD_HEAD_BYTES;
        if (with.flag_bytes)
            to = put_values(to, &with, row);
        if (tag_bytes)
            to = put_zeros(to, tag_bytes);
        record_set_sizes(record, (size_t)(to - record), key_size);
    }
    return to;
}

status records_encode(records *self, const record_format *format, const batch *rows, error *err) {
    plan with;
    TRY(make_plan(self, format, rows, &with, err));
    buffer_reset(&self->bytes);
    if (!buffer_reserve(&self->bytes, with.most_bytes) ||
        !buffer_resize(&self->starts, rows->length * sizeof(uint32_t)))
        return FAIL_MEMORY(err);
    self->count = rows->length;
    const char *end = with.key_count != 1
                          ? put_rows(self, with, format->tag_bytes, false, (source){0})
                      : with.flag_bytes || format->tag_bytes
                          ? put_rows(self, with, format->tag_bytes, true, *with.keys)
                          : put_rows(self, (plan){0}, 0, true, *with.keys);
    self->bytes.size = (size_t)(end - self->bytes.data);

    const size_t *values = (const size_t *)format->values.data;
    size_t count = format->values.size / sizeof *values;
    for (size_t i = 0, next_flag = count; i < count; i++) {
        const column *from = &rows->children[values[i]];
        if (from->field->type == TYPE_NULL)
            put_flags(self, NULL, true, i);
        else if (from->null_count)
            put_flags(self, from->validity.data, false, i);
        if (from->field->type == TYPE_BOOL)
            put_flags(self, from->values.data, true, next_flag++);
    }
    return STATUS_OK;
}

void records_append_nulls(buffer *to, const field *types, size_t count) {
    size_t flag_count = count;
    for (size_t i = 0; i < count; i++)
        flag_count += types[i].type == TYPE_BOOL;
    buffer_append_repeated(to, (char)0xFF, (flag_count + 7) / 8);
    for (size_t i = 0; i < count; i++)
        buffer_append_repeated(
            to, 0, is_sized(types[i].type) ? sizeof(uint32_t) : type_width(types[i].type));
}

/* Makes a bitmap of one flag, and returns how many are set. */
static size_t take_flags(const char *const *cursors, size_t length, size_t flag, uint64_t flip,
                         char *bits) {
    size_t set = 0;
    for (size_t first = 0; first < length; first += 64) {
        uint64_t word = 0;
        for (size_t i = SMALLER(length - first, 64); i-- > 0;)
            word = word << 1 | bit_get(cursors[first + i], flag);
        set += (size_t)__builtin_popcountll(word);
        store_64(bits + first / 8, word ^ flip);
    }
    return set;
}

static ALWAYS_INLINE void take_fixed(const char *const *cursors, size_t length, size_t at,
                                     size_t width, char *to) {
    for (size_t row = 0; row < length; row++)
        memcpy(to + row * width, cursors[row] + at, width);
}

static void take_numbers(const char *const *cursors, size_t at, column *to) {
    size_t width = type_width(to->field->type);
    if (width == 8)
        take_fixed(cursors, to->length, at, 8, to->values.data);
    else if (width == 4)
        take_fixed(cursors, to->length, at, 4, to->values.data);
    else if (width)
        take_fixed(cursors, to->length, at, width, to->values.data);
}

static status take_sized(const char **cursors, size_t length, size_t at, column *to, error *err) {
    if (type_is_nested(to->field->type)) {
        for (size_t row = 0; row < length; row++) {
            const char *value = cursors[row] + at + sizeof(uint32_t);
            size_t size = load_32(cursors[row] + at);
            unpack_value(size ? value : "", to);
            cursors[row] = value + size;
        }
        return column_status(to, err);
    }
    size_t total = 0;
    for (size_t row = 0; row < length; row++)
        total += load_32(cursors[row] + at);
    if (total > LIMIT_COLUMN_BYTES || !buffer_resize(&to->values, total))
        return FAIL_MEMORY(err);
    int32_t *offsets = column_offsets(to);
    char *values = to->values.data;
    size_t end = 0;
    for (size_t row = 0; row < length; row++) {
        const char *value = cursors[row] + at + sizeof(uint32_t);
        size_t size = load_32(cursors[row] + at);
        copy_padded(values + end, value, size);
        cursors[row] = value + size;
        offsets[row + 1] = (int32_t)(end += size);
    }
    return STATUS_OK;
}

status records_decode(const char **cursors, size_t length, column *columns, size_t count,
                      error *err) {
    size_t next_flag = count;
    uint64_t nulls_seen = 0;
    for (size_t i = 0; i < count; i++) {
        column *to = &columns[i];
        for (size_t row = 0; i % 64 == 0 && row < length; row++)
            nulls_seen = (row ? nulls_seen : 0) | load_64(cursors[row] + i / 8);
        if (type_is_nested(to->field->type))
            continue;
        TRY(column_resize(to, length, err));
        if (nulls_seen >> i % 64 & 1)
            to->null_count = take_flags(cursors, length, i, UINT64_MAX, to->validity.data);
        if (to->field->type == TYPE_BOOL)
            take_flags(cursors, length, next_flag++, 0, to->values.data);
    }
    size_t at = (next_flag + 7) / 8;
    for (size_t i = 0; i < count; at += type_width(columns[i++].field->type))
        take_numbers(cursors, at, &columns[i]);
    for (size_t i = 0; i < count; i++) {
        if (!is_sized(columns[i].field->type))
            continue;
        TRY(take_sized(cursors, length, at, &columns[i], err));
        at = 0;
    }
    for (size_t row = 0; at && row < length; row++)
        cursors[row] += at;
    return STATUS_OK;
}
