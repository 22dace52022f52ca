/* Reads Thrift's compact protocol. After a fault every call gives zero or nothing, so a parser need
 * only look at `failed` when it is done. A value of another type than expected is a fault. */
#ifndef INTO_CONVERTERS_PARQUET_THRIFT_READ_H
#define INTO_CONVERTERS_PARQUET_THRIFT_READ_H

#include "converters/parquet/spec.h"
#include "core/base.h"

/* Borrowed bytes; `data` is NULL if the field was left out. */
typedef struct byte_span {
    const char *data;
    size_t size;
} byte_span;

typedef struct thrift_in {
    const char *at;
    const char *end;
    bool failed;
} thrift_in;

typedef struct thrift_member {
    int id;
    thrift_type type;
} thrift_member;

static inline thrift_in thrift_in_of(byte_span bytes) {
    return (thrift_in){bytes.data, bytes.data ? bytes.data + bytes.size : NULL, false};
}

static inline int64_t zigzag_decode(uint64_t value) {
    return (int64_t)(value >> 1 ^ -(value & 1));
}

/* Walks over a struct: `for (thrift_member m = {0}; thrift_read_member(in, &m);)`. The value of
 * each member must then be read or skipped. */
bool thrift_read_member(thrift_in *in, thrift_member *member);
/* Whether a value of this type is a struct, whose members may then be walked. */
bool thrift_expect_struct(thrift_in *in, thrift_type type);

bool thrift_read_bool(thrift_in *in, thrift_type type);
int64_t thrift_read_i64(thrift_in *in, thrift_type type);
int32_t thrift_read_i32(thrift_in *in, thrift_type type);
byte_span thrift_read_binary(thrift_in *in, thrift_type type);
/* Starts a list of structs and gives their number, which is no more than the bytes left. */
size_t thrift_read_struct_list(thrift_in *in, thrift_type type);
void thrift_skip(thrift_in *in, thrift_type type);

#endif
