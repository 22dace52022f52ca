/* What a file says of its variables.
 *
 * Between the file and typed columns, rows are "raw": a number is a float64, which is NaN if it is
 * missing, and text is a binary, which is missing if it is empty, or in SPSS if it is one space.
 * Raw columns have no nulls. */
#ifndef INTO_CONVERTERS_READSTAT_DICTIONARY_H
#define INTO_CONVERTERS_READSTAT_DICTIONARY_H

#include "converters/dtype/charset.h"
#include "converters/readstat/stream.h"
#include "graph/endpoint.h"

/* SPSS stores longer text in segments. ReadStat 1.1.8 can lose the last bytes of such a value, but
 * only if it comes within this margin of the variable's width. */
#define SEGMENT_BYTES 255
#define SEGMENT_MARGIN_BYTES 16

typedef struct variable {
    readstat_type_t type;
    size_t offset_bytes; /* in a record of a dta or xpt file */
    size_t width_bytes;
    char *format;
    char *label;     /* in the file's encoding; may be NULL */
    char *label_set; /* NULL unless some of its values have labels */
} variable;

/* A zeroed one may be released. */
typedef struct dictionary {
    stream stream; /* as each parsing starts */
    const options *asked;
    char encoding[64];
    field raw;
    variable *variables;
    size_t count;
    uint64_t row_count; /* with those that are deleted; may be SIZE_UNKNOWN */
    int64_t version;
    bool big_endian;
    char title[257];
    char table_name[33];
    const char *extras; /* the name of something that a rewritten file would lose; may be NULL */

    bool is_fixed; /* its rows are records that any thread can read */
    uint64_t data_offset;
    size_t record_bytes;

    name_index labels; /* the offset of each in `label_texts`, by its set and its value */
    buffer label_keys;
    buffer label_texts;
    name_index label_sets;
} dictionary;

MUST_USE status dictionary_read(dictionary *self, job *owner, const endpoint *about, input *bytes,
                                error *err);
/* The label, in the file's encoding, of a raw value; or NULL. */
const char *dictionary_label(const dictionary *self, const variable *of, const char *value,
                             size_t size, buffer *scratch);
MUST_USE status dictionary_open_charset(const dictionary *self, charset *out, error *err);
void dictionary_release(dictionary *self);

/* A missing value with a letter, such as `.a`, is a NaN that has the letter as its lowest byte. */
static inline double raw_missing(int letter) {
    double value;
    store_64(&value, 0x7FF8000000000000 | (uint8_t)letter);
    return value;
}

static inline double raw_number(const readstat_value_t *value) {
    if (UNLIKELY(value->is_system_missing || value->is_tagged_missing))
        return raw_missing(value->is_tagged_missing ? value->tag : 0);
    return value->type == READSTAT_TYPE_DOUBLE ? value->v.double_value
                                               : readstat_double_value(*value);
}

static inline bool variable_is_text(const variable *self) {
    return self->type == READSTAT_TYPE_STRING || self->type == READSTAT_TYPE_STRING_REF;
}

#endif
