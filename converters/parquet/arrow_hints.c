/* The value of `ARROW:schema` is an Arrow IPC message in base64. Only its zones and durations
 * matter here, so a type that Arrow files may not have, or damage, does no harm. */
#include "converters/arrow_schema/flatbuffer.h"
#include "converters/arrow_schema/metadata.h"
#include "converters/parquet/layout.h"
#include "core/parse.h"
#include "core/utf8.h"

static status apply_zone(flat_vector name, field *to, error *err) {
    for (size_t at = 0, step; at < name.count; at += step)
        if (!(step = utf8_printable_size(name.items + at, name.count - at)))
            return STATUS_OK;
    if (!name.count)
        return STATUS_OK;
    memory_free(to->zone);
    to->zone = memory_copy(name.items, name.count);
    return to->zone ? STATUS_OK : FAIL_MEMORY(err);
}

static status apply_fields(flat_vector list, field *parent, error *err) {
    for (size_t i = 0; list.count == parent->child_count && i < list.count; i++) {
        field *child = &parent->children[i];
        flat_table about = flat_item(list, i);
        int64_t code = flat_number(about, FIELD_TYPE_CODE, 1, 0);
        flat_table type = flat_child(about, FIELD_TYPE);
        if (child->child_count) {
            TRY(apply_fields(flat_items(about, FIELD_CHILDREN, FLAT_LINK_BYTES), child, err));
        } else if (code == ARROW_TIMESTAMP && child->zone) {
            TRY(apply_zone(flat_items(type, 1, 1), child, err));
        } else if (code == ARROW_DURATION && child->type == TYPE_INT64) {
            child->type = TYPE_DURATION;
            child->unit = (time_unit)(flat_number(type, 0, 2, UNIT_MILLISECOND) & 3);
        }
    }
    return STATUS_OK;
}

status arrow_schema_apply(byte_span base64, field *schema, error *err) {
    buffer decoded = {0};
    bool is_whole = base64.size && parse_base64(&decoded, base64.data, base64.size);
    status result = buffer_status(&decoded, err);
    if (!result && is_whole && decoded.size > 8) {
        /* The message follows its size and, since Arrow 0.15, a marker before that. */
        size_t start = load_32(decoded.data) == ARROW_CONTINUATION ? 8 : 4;
        flat message = {decoded.data + start, decoded.size - start};
        flat_table header = flat_child(flat_root(&message), MESSAGE_HEADER);
        result = apply_fields(flat_items(header, SCHEMA_FIELDS, FLAT_LINK_BYTES), schema, err);
    }
    buffer_release(&decoded);
    return result;
}
