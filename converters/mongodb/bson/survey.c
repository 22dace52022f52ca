#include "converters/mongodb/bson/survey.h"

#include "converters/mongodb/bson/decimal128.h"
#include "core/utf8.h"

/* Evidence that text does not have. SEEN_INTEGER stands for an int32, SEEN_FRACTION for a double.
 */
enum {
    SEEN_INT64 = SEEN_PINNED << 1,
    SEEN_DECIMAL = SEEN_PINNED << 2,
    SEEN_OBJECT_ID = SEEN_PINNED << 3,
    SEEN_BINARY = SEEN_PINNED << 4,
    SEEN_UUID = SEEN_PINNED << 5,
    SEEN_WHOLE = SEEN_INTEGER | SEEN_INT64 | SEEN_PAST_DOUBLE,
    SEEN_DOUBLE = SEEN_FRACTION | SEEN_NON_FINITE,
    INT64_DIGITS = 19,
};

typedef struct surveyor {
    bool grew;
    error *err;
} surveyor;

status document_refuse(error *err) {
    return FAIL(err, STATUS_DATA,
                "it is not well-formed BSON, or is nested more than %d levels deep",
                LIMIT_DOCUMENT_DEPTH);
}

static ALWAYS_INLINE void see(surveyor *self, profile *known, uint32_t seen) {
    if (UNLIKELY(seen & ~known->evidence.seen)) {
        known->evidence.seen |= seen;
        self->grew = true;
    }
}

static uint32_t classify_decimal(surveyor *self, evidence *known, const char *value) {
    decimal128 parts = decimal128_load(value);
    if (parts.kind)
        return SEEN_IRREGULAR;
    evidence more = {.whole_digits = decimal128_digit_count(&parts) + parts.exponent,
                     .scale = -parts.exponent};
    self->grew |= more.whole_digits > known->whole_digits || more.scale > known->scale;
    evidence_merge(known, &more);
    return SEEN_DECIMAL;
}

static ALWAYS_INLINE uint32_t classify(surveyor *self, evidence *known, const element *given) {
    const uint64_t exact = (uint64_t)1 << 53;
    const char *value = given->value;
    switch (given->kind) {
    case KIND_NULL:
        return 0;
    case KIND_STRING:
        return SEEN_TEXT;
    case KIND_BOOL:
        return SEEN_BOOL;
    case KIND_INT32:
        return SEEN_INTEGER;
    case KIND_INT64:
        return load_64(value) + exact > 2 * exact ? SEEN_INT64 | SEEN_PAST_DOUBLE : SEEN_INT64;
    case KIND_DOUBLE:
        return (load_64(value) >> 52 & 0x7FF) == 0x7FF ? SEEN_NON_FINITE : SEEN_FRACTION;
    case KIND_DECIMAL:
        return classify_decimal(self, known, value);
    case KIND_DATE:
        return SEEN_ZONED;
    case KIND_OBJECT_ID:
        return SEEN_OBJECT_ID;
    case KIND_DOCUMENT:
        return SEEN_OBJECT;
    case KIND_ARRAY:
        return SEEN_ARRAY;
    case KIND_BINARY:
        if (value[4] == SUBTYPE_UUID && load_32(value) == UUID_BYTES)
            return SEEN_UUID;
        return value[4] == SUBTYPE_PLAIN ? SEEN_BINARY : SEEN_IRREGULAR;
    default:
        return SEEN_IRREGULAR;
    }
}

static status survey_container(surveyor *self, profile *known, const element *given, int depth);

static ALWAYS_INLINE status survey_value(surveyor *self, profile *known, const element *given,
                                         int depth) {
    see(self, known, classify(self, &known->evidence, given));
    if (given->kind == KIND_DOCUMENT || given->kind == KIND_ARRAY)
        return survey_container(self, known, given, depth + 1);
    if (UNLIKELY(given->kind == KIND_SCOPED_CODE) &&
        !document_is_sound(given->value + 8 + load_32(given->value + 4), depth + 1))
        return document_refuse(self->err);
    return STATUS_OK;
}

static status add_member(surveyor *self, profile *known, const element *given) {
    if (utf8_valid_size(given->name, given->name_size, SIMD_PORTABLE) < given->name_size)
        return FAIL(self->err, STATUS_DATA, "a field's name is not UTF-8");
    if (known->member_count >= LIMIT_COLUMNS)
        return FAIL(self->err, STATUS_LIMIT, "it has more than %d columns", LIMIT_COLUMNS);
    self->grew = true;
    return profile_member(known, given->name, given->name_size) ? STATUS_OK
                                                                : FAIL_MEMORY(self->err);
}

/* Stops early, with SEEN_IRREGULAR, if no struct can hold the document. */
static status survey_members(surveyor *self, profile *known, const char *document, int depth) {
    size_t position = SIZE_MAX;
    element each;
    for (const char *at = document + 4, *end = document_end(document); at < end;) {
        if (UNLIKELY(!(at = element_read(at, end, &each))))
            return document_refuse(self->err);
        position = member_position(known, &each, position + 1);
        if (UNLIKELY(position == NAME_ABSENT)) {
            position = known->member_count;
            TRY(add_member(self, known, &each));
        }
        profile *member = known->members[position];
        /* A member's stamp is that of the document in which it came last. */
        bool repeated = member->stamp >> 32 == (known->stamp & UINT32_MAX);
        if (UNLIKELY(repeated && !depth))
            return FAIL(self->err, STATUS_DATA,
                        "the field '%s' comes twice, and a row can hold only one of its values",
                        excerpt_of(each.name, each.name_size).text);
        if (UNLIKELY(repeated || (depth && position >= LIMIT_MEMBERS))) {
            see(self, known, SEEN_IRREGULAR);
            break;
        }
        member->stamp = known->stamp << 32 | (member->stamp & UINT32_MAX);
        TRY(survey_value(self, member, &each, depth));
    }
    return STATUS_OK;
}

static status survey_items(surveyor *self, profile *known, const char *array, int depth) {
    profile *item = known->item ? known->item : profile_item(known);
    if (!item)
        return FAIL_MEMORY(self->err);
    element each;
    for (const char *at = array + 4, *end = document_end(array); at < end;) {
        if (UNLIKELY(!(at = element_read(at, end, &each))))
            return document_refuse(self->err);
        TRY(survey_value(self, item, &each, depth));
    }
    return STATUS_OK;
}

static void forget_stamps(profile *known) {
    for (size_t i = 0; i < known->member_count; i++)
        known->members[i]->stamp &= UINT32_MAX;
}

/* The low half of a stamp counts the node's own documents, from 1. */
static ALWAYS_INLINE void count_document(profile *known) {
    if (UNLIKELY((known->stamp & UINT32_MAX) == UINT32_MAX)) {
        known->stamp -= UINT32_MAX;
        forget_stamps(known);
    }
    known->stamp++;
}

static status survey_container(surveyor *self, profile *known, const element *given, int depth) {
    if (UNLIKELY(depth >= LIMIT_NESTING - 1))
        see(self, known, SEEN_IRREGULAR);
    if (known->evidence.seen == SEEN_ARRAY)
        return survey_items(self, known, given->value, depth);
    if (known->evidence.seen == SEEN_OBJECT) {
        count_document(known);
        TRY(survey_members(self, known, given->value, depth));
    }
    /* Anything else stays JSON whatever is in it. */
    return known->evidence.seen == SEEN_OBJECT || document_is_sound(given->value, depth)
               ? STATUS_OK
               : document_refuse(self->err);
}

status document_survey(profile *root, const char *document, bool *grew, error *err) {
    surveyor self = {false, err};
    count_document(root);
    TRY(survey_members(&self, root, document, 0));
    *grew |= self.grew;
    return STATUS_OK;
}

/* A type that JSON has too, or json. */
static type_id plain_type(uint32_t seen, extended_mode mode) {
    if (!seen || seen == SEEN_TEXT)
        return TYPE_STRING;
    if (seen == SEEN_BOOL)
        return TYPE_BOOL;
    if (mode == EXTENDED_CANONICAL)
        return TYPE_JSON;
    if (!(seen & ~SEEN_WHOLE))
        return seen == SEEN_INTEGER ? TYPE_INT32 : TYPE_INT64;
    uint32_t doubles = mode ? SEEN_FRACTION : SEEN_DOUBLE | SEEN_INTEGER | SEEN_INT64;
    return seen & ~doubles ? TYPE_JSON : TYPE_FLOAT64;
}

/* It borrows its zone. */
static field leaf_type(const evidence *known, extended_mode mode) {
    uint32_t seen = known->seen;
    if (mode || !seen)
        return (field){.type = plain_type(seen, mode), .is_blank = !seen};
    if (seen == SEEN_ZONED)
        return (field){.type = TYPE_TIMESTAMP, .unit = UNIT_MILLISECOND, .zone = "UTC"};
    if (seen == SEEN_OBJECT_ID || seen == SEEN_UUID)
        return (field){.type = TYPE_STRING,
                       .annotation = seen == SEEN_UUID ? ANNOTATION_UUID : ANNOTATION_OBJECT_ID};
    if (seen == SEEN_BINARY)
        return (field){.type = TYPE_BINARY};
    int whole_digits = LARGER(known->whole_digits, seen & SEEN_WHOLE ? INT64_DIGITS : 0);
    if ((seen & ~SEEN_WHOLE) == SEEN_DECIMAL && whole_digits + known->scale <= DECIMAL_DIGITS)
        return (field){.type = TYPE_DECIMAL, .precision = DECIMAL_DIGITS, .scale = known->scale};
    return (field){.type = plain_type(seen, mode)};
}

static status decide_child(const profile *known, const char *name, extended_mode mode,
                           field *parent, error *err) {
    static const profile nothing = {0};
    field *out = field_add(parent, name, strlen(name), TYPE_LIST);
    if (!out)
        return FAIL_MEMORY(err);
    if (known->evidence.seen == SEEN_ARRAY)
        return decide_child(known->item ? known->item : &nothing, "item", mode, out, err);
    if (known->evidence.seen == SEEN_OBJECT && known->member_count)
        return document_decide(known, mode, out, err);
    field leaf = leaf_type(&known->evidence, mode);
    return field_set_type(out, &leaf, err);
}

status document_decide(const profile *root, extended_mode mode, field *schema, error *err) {
    schema->type = TYPE_STRUCT;
    for (size_t i = 0; i < root->member_count; i++)
        TRY(decide_child(root->members[i], root->members[i]->name, mode, schema, err));
    return STATUS_OK;
}
