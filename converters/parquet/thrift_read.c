#include "converters/parquet/thrift_read.h"

enum {
    LIMIT_DEPTH = 32
};

static bool expect(thrift_in *in, bool holds) {
    if (UNLIKELY(!holds)) {
        in->failed = true;
        in->at = in->end;
    }
    return !in->failed;
}

static bool has_bytes(thrift_in *in, uint64_t size) {
    return expect(in, size <= (uint64_t)(in->end - in->at));
}

static uint8_t read_byte(thrift_in *in) {
    return has_bytes(in, 1) ? (uint8_t)*in->at++ : 0;
}

static void skip_bytes(thrift_in *in, uint64_t size) {
    if (has_bytes(in, size))
        in->at += size;
}

static uint64_t thrift_read_varint(thrift_in *in) {
    uint64_t value = 0;
    for (int shift = 0; expect(in, shift < 64); shift += 7) {
        uint8_t byte = read_byte(in);
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            break;
    }
    return in->failed ? 0 : value;
}

bool thrift_read_member(thrift_in *in, thrift_member *member) {
    uint8_t head = read_byte(in);
    member->type = head & 15;
    if (member->type == THRIFT_STOP)
        return false;
    member->id =
        (int16_t)(head >> 4 ? member->id + (head >> 4) : zigzag_decode(thrift_read_varint(in)));
    return !in->failed;
}

bool thrift_expect_struct(thrift_in *in, thrift_type type) {
    return expect(in, type == THRIFT_STRUCT);
}

bool thrift_read_bool(thrift_in *in, thrift_type type) {
    return expect(in, type == THRIFT_TRUE || type == THRIFT_FALSE) && type == THRIFT_TRUE;
}

int64_t thrift_read_i64(thrift_in *in, thrift_type type) {
    if (type == THRIFT_BYTE)
        return (int8_t)read_byte(in);
    return expect(in, type >= THRIFT_I16 && type <= THRIFT_I64)
               ? zigzag_decode(thrift_read_varint(in))
               : 0;
}

int32_t thrift_read_i32(thrift_in *in, thrift_type type) {
    int64_t value = thrift_read_i64(in, type);
    return expect(in, value == (int32_t)value) ? (int32_t)value : 0;
}

byte_span thrift_read_binary(thrift_in *in, thrift_type type) {
    uint64_t size = expect(in, type == THRIFT_BINARY) ? thrift_read_varint(in) : 0;
    byte_span bytes = {in->at, (size_t)size};
    skip_bytes(in, size);
    return in->failed ? (byte_span){0} : bytes;
}

static size_t read_list_head(thrift_in *in, thrift_type *item) {
    uint8_t head = read_byte(in);
    *item = head & 15;
    uint64_t count = head >> 4 == 15 ? thrift_read_varint(in) : (uint64_t)(head >> 4);
    return has_bytes(in, count) ? (size_t)count : 0;
}

size_t thrift_read_struct_list(thrift_in *in, thrift_type type) {
    thrift_type item = THRIFT_STOP;
    size_t count = expect(in, type == THRIFT_LIST) ? read_list_head(in, &item) : 0;
    return count && thrift_expect_struct(in, item) ? count : 0;
}

static void skip_value(thrift_in *in, thrift_type type, int depth);

/* Unlike a member, an item that is a boolean has a byte of its own. */
static void skip_item(thrift_in *in, thrift_type type, int depth) {
    skip_value(in, type == THRIFT_TRUE || type == THRIFT_FALSE ? THRIFT_BYTE : type, depth);
}

static void skip_container(thrift_in *in, thrift_type type, int depth) {
    if (type == THRIFT_STRUCT) {
        for (thrift_member member = {0}; thrift_read_member(in, &member);)
            skip_value(in, member.type, depth);
    } else if (type == THRIFT_MAP) {
        uint64_t count = thrift_read_varint(in);
        uint8_t types = count ? read_byte(in) : 0;
        for (; count && !in->failed; count--) {
            skip_item(in, types >> 4, depth);
            skip_item(in, types & 15, depth);
        }
    } else {
        thrift_type item;
        for (size_t count = read_list_head(in, &item); count && !in->failed; count--)
            skip_item(in, item, depth);
    }
}

static void skip_value(thrift_in *in, thrift_type type, int depth) {
    switch (type) {
    case THRIFT_TRUE:
    case THRIFT_FALSE:
        break;
    case THRIFT_BYTE:
    case THRIFT_I16:
    case THRIFT_I32:
    case THRIFT_I64:
        thrift_read_i64(in, type);
        break;
    case THRIFT_DOUBLE:
    case THRIFT_UUID:
        skip_bytes(in, type == THRIFT_UUID ? 16 : 8);
        break;
    case THRIFT_BINARY:
        thrift_read_binary(in, type);
        break;
    default:
        if (expect(in, type >= THRIFT_LIST && type <= THRIFT_STRUCT && depth < LIMIT_DEPTH))
            skip_container(in, type, depth + 1);
    }
}

void thrift_skip(thrift_in *in, thrift_type type) {
    skip_value(in, type, 0);
}
