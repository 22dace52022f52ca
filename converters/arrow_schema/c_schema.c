/* A format string and a type's table in a Schema message say the same, so each is made from the
 * other, and what the types mean stands only in schema_read.c and schema_write.c. */
#include "converters/arrow_schema/c_schema.h"

#include <stdio.h>
#include <stdlib.h>

#include "converters/arrow_schema/schema_write.h"

/* A format that ends in a colon goes on with a zone, or with the numbers of its slots. */
static const struct {
    char format[5];
    type_table type;
} spellings[] = {
    {"n", {ARROW_NULL}},
    {"b", {ARROW_BOOL}},
    {"c", {ARROW_INT, 2, {8, 1}}},
    {"C", {ARROW_INT, 2, {8, 0}}},
    {"s", {ARROW_INT, 2, {16, 1}}},
    {"S", {ARROW_INT, 2, {16, 0}}},
    {"i", {ARROW_INT, 2, {32, 1}}},
    {"I", {ARROW_INT, 2, {32, 0}}},
    {"l", {ARROW_INT, 2, {64, 1}}},
    {"L", {ARROW_INT, 2, {64, 0}}},
    {"e", {ARROW_FLOAT, 1, {0}}},
    {"f", {ARROW_FLOAT, 1, {1}}},
    {"g", {ARROW_FLOAT, 1, {2}}},
    {"z", {ARROW_BINARY}},
    {"Z", {ARROW_LARGE_BINARY}},
    {"vz", {ARROW_BINARY_VIEW}},
    {"u", {ARROW_STRING}},
    {"U", {ARROW_LARGE_STRING}},
    {"vu", {ARROW_STRING_VIEW}},
    {"d:", {ARROW_DECIMAL, 3, {0, 0, 128}}},
    {"w:", {ARROW_FIXED_BINARY, 1}},
    {"tdD", {ARROW_DATE, 1, {0}}},
    {"tdm", {ARROW_DATE, 1, {1}}},
    {"tts", {ARROW_TIME, 2, {0, 32}}},
    {"ttm", {ARROW_TIME, 2, {1, 32}}},
    {"ttu", {ARROW_TIME, 2, {2, 64}}},
    {"ttn", {ARROW_TIME, 2, {3, 64}}},
    {"tss:", {ARROW_TIMESTAMP, 2, {0}}},
    {"tsm:", {ARROW_TIMESTAMP, 2, {1}}},
    {"tsu:", {ARROW_TIMESTAMP, 2, {2}}},
    {"tsn:", {ARROW_TIMESTAMP, 2, {3}}},
    {"tDs", {ARROW_DURATION, 1, {0}}},
    {"tDm", {ARROW_DURATION, 1, {1}}},
    {"tDu", {ARROW_DURATION, 1, {2}}},
    {"tDn", {ARROW_DURATION, 1, {3}}},
    {"tiM", {ARROW_INTERVAL}},
    {"tiD", {ARROW_INTERVAL}},
    {"tin", {ARROW_INTERVAL}},
    {"+l", {ARROW_LIST}},
    {"+L", {ARROW_LARGE_LIST}},
    {"+vl", {ARROW_LIST_VIEW}},
    {"+vL", {ARROW_LARGE_LIST_VIEW}},
    {"+w:", {ARROW_FIXED_LIST, 1}},
    {"+s", {ARROW_STRUCT}},
    {"+m", {ARROW_MAP}},
    {"+ud:", {ARROW_UNION}},
    {"+us:", {ARROW_UNION}},
    {"+r", {ARROW_RUN_ENDS}},
};

static bool takes_numbers(size_t spelling) {
    return strchr(spellings[spelling].format, ':') &&
           spellings[spelling].type.code != ARROW_TIMESTAMP;
}

static type_table parse_format(const char *format) {
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        size_t size = strlen(spellings[i].format);
        if (strncmp(format, spellings[i].format, size + !strchr(spellings[i].format, ':')) != 0)
            continue;
        type_table type = spellings[i].type;
        char *at = (char *)format + size - 1;
        for (size_t slot = 0; takes_numbers(i) && slot < type.count && *at; slot++)
            type.slots[slot] = (int32_t)strtol(at + 1, &at, 10);
        return type;
    }
    return (type_table){ARROW_TYPE_COUNT};
}

static size_t add_type(buffer *to, const char *format) {
    type_table type = parse_format(format);
    size_t table = flat_add_table(to, type.slots, type.count);
    if (type.code == ARROW_TIMESTAMP)
        flat_link_slot(to, table, 1, flat_add_text(to, strchr(format, ':') + 1));
    return table;
}

/* A count, and then each key and value after its size. */
static size_t add_metadata(buffer *to, const char *at) {
    size_t count = at ? load_32(at) : 0;
    size_t pairs = flat_add_vector(to, NULL, count, FLAT_LINK_BYTES);
    for (size_t i = 0, size = 0; i < count; i++) {
        size_t pair = flat_add_table(to, (int64_t[]){0, 0}, 2);
        flat_link_item(to, pairs, i, pair);
        for (size_t slot = PAIR_KEY; slot <= PAIR_VALUE; slot++) {
            at += 4 + size;
            size = load_32(at);
            flat_link_slot(to, pair, slot, flat_add_vector(to, at + 4, size, 1));
        }
    }
    return pairs;
}

typedef struct translation {
    buffer bytes;
    int64_t dictionary_count;
} translation;

/* Past the limit of nesting it goes no deeper, and the reader refuses what there is. */
static size_t add_fields(translation *self, struct ArrowSchema *const *fields, size_t count,
                         size_t depth) {
    buffer *to = &self->bytes;
    size_t list = flat_add_vector(to, NULL, count, FLAT_LINK_BYTES);
    for (size_t i = 0; i < count && depth <= LIMIT_NESTING; i++) {
        const struct ArrowSchema *each = fields[i];
        const struct ArrowSchema *values = each->dictionary ? each->dictionary : each;
        int64_t slots[] = {[FIELD_NULLABLE] = (each->flags & ARROW_FLAG_NULLABLE) != 0,
                           [FIELD_TYPE_CODE] = each->dictionary && values->dictionary
                                                   ? ARROW_TYPE_COUNT
                                                   : parse_format(values->format).code,
                           [FIELD_DICTIONARY] = each->dictionary ? 0 : FLAT_ABSENT,
                           [FIELD_METADATA] = 0};
        size_t table = flat_add_table(to, slots, COUNT_OF(slots));
        flat_link_item(to, list, i, table);
        flat_link_slot(to, table, FIELD_NAME, flat_add_text(to, each->name ? each->name : ""));
        flat_link_slot(to, table, FIELD_TYPE, add_type(to, values->format));
        flat_link_slot(to, table, FIELD_METADATA, add_metadata(to, each->metadata));
        flat_link_slot(to, table, FIELD_CHILDREN,
                       add_fields(self, values->children, (size_t)values->n_children, depth + 1));
        if (!each->dictionary)
            continue;
        size_t encoding = flat_add_table(to, (int64_t[]){self->dictionary_count++, 0}, 2);
        flat_link_slot(to, table, FIELD_DICTIONARY, encoding);
        flat_link_slot(to, encoding, ENCODING_INDEX_TYPE, add_type(to, each->format));
    }
    return list;
}

status c_schema_read(const struct ArrowSchema *from, arrow_schema *out, error *err) {
    translation self = {0};
    bool is_table = !strcmp(from->format, "+s");
    buffer_append_repeated(&self.bytes, 0, FLAT_LINK_BYTES);
    size_t table = flat_add_table(&self.bytes, (int64_t[]){0, 0}, 2);
    flat_link(&self.bytes, 0, table);
    flat_link_slot(&self.bytes, table, SCHEMA_FIELDS,
                   is_table ? add_fields(&self, from->children, (size_t)from->n_children, 0)
                            : add_fields(&self, (struct ArrowSchema *const *)&from, 1, 0));
    status result = buffer_status(&self.bytes, err);
    if (!result)
        result = arrow_schema_read(out, flat_root(&(flat){self.bytes.data, self.bytes.size}), err);
    buffer_release(&self.bytes);
    return result;
}

static void release_schema(struct ArrowSchema *self) {
    for (int64_t i = 0; i < self->n_children; i++)
        if (self->children[i]->release)
            self->children[i]->release(self->children[i]);
    free(self->private_data);
    self->release = NULL;
}

static void append_format(buffer *to, const field *about) {
    type_table type = arrow_type_of(about);
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (spellings[i].type.code != type.code ||
            (!takes_numbers(i) &&
             memcmp(spellings[i].type.slots, type.slots, sizeof type.slots) != 0))
            continue;
        buffer_append_text(to, spellings[i].format);
        if (takes_numbers(i))
            buffer_format(to, "%lld", (long long)type.slots[0]);
        if (type.code == ARROW_DECIMAL)
            buffer_format(to, ",%d", about->scale);
        buffer_append_text(to, type.code == ARROW_TIMESTAMP && about->zone ? about->zone : "");
    }
    buffer_append_byte(to, 0);
}

static void append_metadata(buffer *to, const field *about) {
    const char *texts[4];
    uint32_t count = (uint32_t)arrow_metadata_of(about, texts);
    buffer_append(to, &count, sizeof count);
    for (size_t i = 0; i < 2 * count; i++) {
        buffer_append(to, &(uint32_t){(uint32_t)strlen(texts[i])}, 4);
        buffer_append_text(to, texts[i]);
    }
}

/* One block has the pointers to its children, the children, its metadata, its format and its name.
 */
bool c_schema_write(const field *schema, struct ArrowSchema *out) {
    size_t count = schema->child_count;
    size_t start = count * (sizeof(struct ArrowSchema *) + sizeof *out);
    buffer texts = {0};
    append_metadata(&texts, schema);
    size_t format = texts.size;
    append_format(&texts, schema);
    size_t name = texts.size;
    buffer_append(&texts, schema->name ? schema->name : "",
                  1 + (schema->name ? strlen(schema->name) : 0));
    char *block = texts.failed ? NULL : malloc(start + texts.size);
    if (block)
        memcpy(block + start, texts.data, texts.size);
    buffer_release(&texts);
    if (!block)
        return false;
    *out = (struct ArrowSchema){block + start + format,
                                block + start + name,
                                format > 4 ? block + start : NULL,
                                schema->required ? 0 : ARROW_FLAG_NULLABLE,
                                0,
                                (struct ArrowSchema **)block,
                                NULL,
                                release_schema,
                                block};
    for (size_t i = 0; i < count; i++, out->n_children++) {
        out->children[i] = (struct ArrowSchema *)(out->children + count) + i;
        if (!c_schema_write(&schema->children[i], out->children[i])) {
            release_schema(out);
            return false;
        }
    }
    if (schema->type == TYPE_MAP)
        out->children[0]->flags = out->children[0]->children[0]->flags = 0;
    return true;
}
