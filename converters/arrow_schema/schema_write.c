#include "converters/arrow_schema/schema_write.h"

#define PREFIX_BYTES 8

static type_table describe_bytes(const field *type) {
    if (type->annotation == ANNOTATION_UUID)
        return (type_table){ARROW_FIXED_BINARY, 1, {16}};
    if (type->type != TYPE_BINARY)
        return (type_table){ARROW_STRING};
    return type->fixed_size ? (type_table){ARROW_FIXED_BINARY, 1, {type->fixed_size}}
                            : (type_table){ARROW_BINARY};
}

type_table arrow_type_of(const field *type) {
    if (type_is_integer(type->type))
        return (type_table){
            ARROW_INT, 2, {8 * (int64_t)type_width(type->type), type_is_signed(type->type)}};
    if (type_is_bytes(type->type))
        return describe_bytes(type);
    switch (type->type) {
    case TYPE_BOOL:
        return (type_table){ARROW_BOOL};
    case TYPE_FLOAT32:
        return (type_table){ARROW_FLOAT, 1, {1}};
    case TYPE_FLOAT64:
        return (type_table){ARROW_FLOAT, 1, {2}};
    case TYPE_DECIMAL:
        return (type_table){ARROW_DECIMAL, 3, {type->precision, type->scale, 128}};
    case TYPE_DATE:
        return (type_table){ARROW_DATE, 1, {0}};
    case TYPE_TIME:
        return (type_table){ARROW_TIME, 2, {type->unit, type->unit < UNIT_MICROSECOND ? 32 : 64}};
    case TYPE_TIMESTAMP:
        return (type_table){ARROW_TIMESTAMP, type->zone ? 2 : 1, {type->unit}};
    case TYPE_DURATION:
        return (type_table){ARROW_DURATION, 1, {type->unit}};
    case TYPE_LIST:
        return type->fixed_size ? (type_table){ARROW_FIXED_LIST, 1, {type->fixed_size}}
                                : (type_table){ARROW_LIST};
    case TYPE_MAP:
        return (type_table){ARROW_MAP};
    case TYPE_STRUCT:
        return (type_table){ARROW_STRUCT};
    default:
        return (type_table){ARROW_NULL};
    }
}

static size_t add_pair(buffer *to, const char *key, const char *value) {
    size_t pair = flat_add_table(to, (int64_t[]){0, 0}, 2);
    flat_link_slot(to, pair, PAIR_KEY, flat_add_text(to, key));
    flat_link_slot(to, pair, PAIR_VALUE, flat_add_text(to, value));
    return pair;
}

size_t arrow_metadata_of(const field *type, const char *texts[4]) {
    bool is_extension = type->annotation != ANNOTATION_OBJECT_ID;
    texts[0] = is_extension ? KEY_EXTENSION : KEY_ANNOTATION;
    texts[1] = !is_extension ? "object-id" : type->annotation ? "arrow.uuid" : "arrow.json";
    texts[2] = KEY_EXTENSION_DETAILS;
    texts[3] = "";
    return type->annotation || type->type == TYPE_JSON ? 1 + is_extension : 0;
}

static size_t add_metadata(buffer *to, const field *type) {
    const char *texts[4];
    size_t count = arrow_metadata_of(type, texts);
    size_t pairs = flat_add_vector(to, NULL, count, FLAT_LINK_BYTES);
    for (size_t i = 0; i < count; i++)
        flat_link_item(to, pairs, i, add_pair(to, texts[2 * i], texts[2 * i + 1]));
    return pairs;
}

/* `map_levels` counts down from a map to its key: the first child on that way may not be null. */
static size_t add_children(buffer *to, const field *parent, int map_levels) {
    size_t children = flat_add_vector(to, NULL, parent->child_count, FLAT_LINK_BYTES);
    for (size_t i = 0; i < parent->child_count; i++) {
        const field *child = &parent->children[i];
        type_table type = arrow_type_of(child);
        bool of_map = map_levels > 0 && i == 0;
        bool has_metadata = child->annotation || child->type == TYPE_JSON;
        int64_t slots[] = {[FIELD_NULLABLE] = !child->required && !of_map,
                           [FIELD_TYPE_CODE] = type.code,
                           [FIELD_DICTIONARY] = FLAT_ABSENT,
                           [FIELD_METADATA] = 0};
        size_t table = flat_add_table(to, slots, COUNT_OF(slots) - !has_metadata);
        flat_link_item(to, children, i, table);
        flat_link_slot(to, table, FIELD_NAME, flat_add_text(to, child->name));
        size_t details = flat_add_table(to, type.slots, type.count);
        flat_link_slot(to, table, FIELD_TYPE, details);
        if (child->type == TYPE_TIMESTAMP && child->zone)
            flat_link_slot(to, details, 1, flat_add_text(to, child->zone));
        flat_link_slot(to, table, FIELD_CHILDREN,
                       add_children(to, child, child->type == TYPE_MAP ? 2 : map_levels - 1));
        if (has_metadata)
            flat_link_slot(to, table, FIELD_METADATA, add_metadata(to, child));
    }
    return children;
}

size_t arrow_message_start(buffer *to, message_kind kind, uint64_t body_bytes) {
    buffer_append(to, (uint32_t[]){ARROW_CONTINUATION, 0, 0}, PREFIX_BYTES + FLAT_LINK_BYTES);
    size_t table = flat_add_table(to, (int64_t[]){VERSION_5, kind, 0, (int64_t)body_bytes}, 4);
    flat_link(to, PREFIX_BYTES, table);
    return table;
}

status arrow_message_end(buffer *to, size_t padding_bytes, error *err) {
    buffer_append_repeated(to, 0, padding_bytes);
    TRY(buffer_status(to, err));
    memcpy(to->data + 4, &(uint32_t){(uint32_t)(to->size - PREFIX_BYTES)}, 4);
    return STATUS_OK;
}

status arrow_schema_message(const field *schema, buffer *to, error *err) {
    size_t message = arrow_message_start(to, MESSAGE_SCHEMA, 0);
    size_t table = flat_add_table(to, (int64_t[]){0, 0}, 2);
    flat_link_slot(to, message, MESSAGE_HEADER, table);
    flat_link_slot(to, table, SCHEMA_FIELDS, add_children(to, schema, 0));
    return arrow_message_end(to, -to->size % 8, err);
}

/* A table's shape has a letter for each slot: the size of a number, `s` for a string, `t` for the
 * type whose code is in the slot before, `f` for fields, `m` for metadata, `-` to leave it out. */
static size_t copy_table(buffer *to, flat_table from, const char *shape);

static size_t copy_tables(buffer *to, flat_vector from, const char *shape) {
    size_t tables = flat_add_vector(to, NULL, from.count, FLAT_LINK_BYTES);
    for (size_t i = 0; i < from.count && !to->failed; i++)
        flat_link_item(to, tables, i, copy_table(to, flat_item(from, i), shape));
    return tables;
}

void arrow_metadata_copy(buffer *to, size_t table, size_t slot, flat_table from) {
    flat_link_slot(to, table, slot, copy_tables(to, flat_items(from, slot, FLAT_LINK_BYTES), "ss"));
}

static size_t copy_table(buffer *to, flat_table from, const char *shape) {
    static const char type_shapes[ARROW_TYPE_COUNT][4] = {
        [ARROW_INT] = "41",         [ARROW_FLOAT] = "2",      [ARROW_DECIMAL] = "444",
        [ARROW_DATE] = "2",         [ARROW_TIME] = "24",      [ARROW_TIMESTAMP] = "2s",
        [ARROW_FIXED_BINARY] = "4", [ARROW_FIXED_LIST] = "4", [ARROW_MAP] = "1",
        [ARROW_DURATION] = "2",
    };
    int64_t slots[8] = {0};
    size_t count = strlen(shape);
    for (size_t i = 0; i < count; i++) {
        if (shape[i] == '-' || !flat_has(from, i))
            slots[i] = FLAT_ABSENT;
        else if (is_digit(shape[i]))
            slots[i] = flat_number(from, i, (size_t)(shape[i] - '0'), 0);
    }
    size_t table = flat_add_table(to, slots, count);
    for (size_t i = 0; i < count; i++) {
        if (slots[i] == FLAT_ABSENT)
            continue;
        if (shape[i] == 's') {
            flat_vector text = flat_items(from, i, 1);
            flat_link_slot(to, table, i, flat_add_vector(to, text.items, text.count, 1));
        } else if (shape[i] == 't') {
            flat_link_slot(
                to, table, i,
                copy_table(to, flat_child(from, i), type_shapes[slots[FIELD_TYPE_CODE]]));
        } else if (shape[i] == 'f') {
            flat_link_slot(to, table, i,
                           copy_tables(to, flat_items(from, i, FLAT_LINK_BYTES), "s11t-fm"));
        } else if (shape[i] == 'm') {
            arrow_metadata_copy(to, table, i, from);
        }
    }
    return table;
}

size_t arrow_schema_copy(buffer *to, flat_table schema) {
    return copy_table(to, schema, "2fm");
}
