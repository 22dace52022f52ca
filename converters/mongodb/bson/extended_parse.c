/* JSON to BSON. An object is first written as a plain document, inner values before outer ones. If
 * it turns out to have a keyword, the value that it stands for then takes its place. */
#include <math.h>

#include "converters/mongodb/bson/decimal128.h"
#include "converters/mongodb/bson/extended.h"
#include "core/json_text.h"
#include "core/moment.h"
#include "core/number.h"
#include "core/number_print.h"
#include "core/parse.h"

typedef struct parser {
    buffer *to;
    const char *at;
    const char *end;
    bool extended;
    buffer scratch;
} parser;

/* Appends what the keyword's `value` stands for, and returns its kind; 0 if it is not well formed.
 */
typedef element_kind unwrap_function(buffer *to, const element *value, const char *wrapper);

/* The member of that name and kind. Without one, `value` is NULL. */
static element member_of(const char *document, const char *name, element_kind kind) {
    element each;
    for (const char *at = document + 4, *end = document_end(document);
         at < end && (at = element_read(at, end, &each));)
        if (each.kind == kind && !strcmp(each.name, name))
            return each;
    return (element){0};
}

static const char *text_of(const element *string) {
    return string->value + 4;
}
static size_t size_of(const element *string) {
    return string->size - 5;
}

static element_kind unwrap_number(buffer *to, const element *value, const char *wrapper) {
    (void)wrapper;
    bool real = !strcmp(value->name, "$numberDouble");
    bool narrow = !strcmp(value->name, "$numberInt");
    field type = {.type = real ? TYPE_FLOAT64 : narrow ? TYPE_INT32 : TYPE_INT64};
    char slot[sizeof(int128)];
    if (!value_parse(&type, text_of(value), size_of(value), PARSE_ASKED, slot))
        return 0;
    buffer_append(to, slot, type_width(type.type));
    return real ? KIND_DOUBLE : narrow ? KIND_INT32 : KIND_INT64;
}

static element_kind unwrap_decimal(buffer *to, const element *value, const char *wrapper) {
    (void)wrapper;
    decimal128 parsed;
    return decimal128_parse(text_of(value), size_of(value), &parsed) &&
                   decimal128_append(to, parsed)
               ? KIND_DECIMAL
               : 0;
}

static element_kind unwrap_id(buffer *to, const element *value, const char *wrapper) {
    (void)wrapper;
    bool is_uuid = !strcmp(value->name, "$uuid");
    if (!annotated_parse(to, is_uuid ? ANNOTATION_UUID : ANNOTATION_OBJECT_ID, text_of(value),
                         size_of(value)))
        return 0;
    return is_uuid ? KIND_BINARY : KIND_OBJECT_ID;
}

static bool integer_of(const element *value, int64_t *out) {
    if (value->kind != KIND_INT32 && value->kind != KIND_INT64)
        return false;
    *out =
        value->kind == KIND_INT32 ? (int32_t)load_32(value->value) : (int64_t)load_64(value->value);
    return true;
}

static element_kind unwrap_date(buffer *to, const element *value, const char *wrapper) {
    (void)wrapper;
    int64_t milliseconds;
    moment when;
    bool is_date = value->kind == KIND_STRING
                       ? moment_parse(text_of(value), size_of(value), &when) &&
                             when.kind == MOMENT_ZONED &&
                             moment_in_unit(&when, UNIT_MILLISECOND, &milliseconds)
                       : integer_of(value, &milliseconds);
    if (is_date)
        buffer_append(to, &milliseconds, sizeof milliseconds);
    return is_date ? KIND_DATE : 0;
}

static element_kind unwrap_binary(buffer *to, const element *value, const char *wrapper) {
    (void)wrapper;
    element data = member_of(value->value, "base64", KIND_STRING);
    element subtype = member_of(value->value, "subType", KIND_STRING);
    if (!data.value || !subtype.value || size_of(&subtype) - 1 > 1)
        return 0;
    const char *digits = text_of(&subtype);
    char byte;
    if (!parse_hexadecimal(&byte, 1, size_of(&subtype) == 2 ? digits : (char[]){'0', *digits}, 2))
        return 0;
    size_t start = length_open(to);
    buffer_append_byte(to, byte);
    bool is_old = byte == SUBTYPE_OLD_BINARY;
    if (is_old)
        length_open(to);
    if (!parse_base64(to, text_of(&data), size_of(&data)))
        return 0;
    if (is_old)
        length_set(to, start + 5, to->size - start - 9);
    length_set(to, start, to->size - start - 5);
    return KIND_BINARY;
}

static element_kind unwrap_regex(buffer *to, const element *value, const char *wrapper) {
    (void)wrapper;
    static const char *const parts[] = {"pattern", "options"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        element part = member_of(value->value, parts[i], KIND_STRING);
        if (!part.value || strlen(text_of(&part)) != size_of(&part))
            return 0;
        buffer_append(to, text_of(&part), size_of(&part) + 1);
    }
    return KIND_REGEX;
}

static element_kind unwrap_timestamp(buffer *to, const element *value, const char *wrapper) {
    (void)wrapper;
    static const char *const parts[] = {"i", "t"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        element narrow = member_of(value->value, parts[i], KIND_INT32);
        element part = narrow.value ? narrow : member_of(value->value, parts[i], KIND_INT64);
        int64_t count;
        if (!integer_of(&part, &count) || count < 0 || count > UINT32_MAX)
            return 0;
        buffer_append(to, &count, sizeof(uint32_t));
    }
    return KIND_TIMESTAMP;
}

static element_kind unwrap_pointer(buffer *to, const element *value, const char *wrapper) {
    (void)wrapper;
    element collection = member_of(value->value, "$ref", KIND_STRING);
    element id = member_of(value->value, "$id", KIND_OBJECT_ID);
    if (!collection.value || !id.value)
        return 0;
    buffer_append(to, collection.value, collection.size);
    buffer_append(to, id.value, id.size);
    return KIND_POINTER;
}

static element_kind unwrap_code(buffer *to, const element *value, const char *wrapper) {
    element scope = member_of(wrapper, "$scope", KIND_DOCUMENT);
    if (scope.value)
        buffer_append(to, &(uint32_t){(uint32_t)(4 + value->size + scope.size)}, 4);
    buffer_append(to, value->value, value->size);
    if (scope.value)
        buffer_append(to, scope.value, scope.size);
    return scope.value ? KIND_SCOPED_CODE : !strcmp(value->name, "$code") ? KIND_CODE : KIND_SYMBOL;
}

static element_kind unwrap_constant(buffer *to, const element *value, const char *wrapper) {
    (void)to;
    (void)wrapper;
    if (value->kind == KIND_BOOL)
        return *value->value ? KIND_UNDEFINED : 0;
    return load_32(value->value) != 1        ? 0
           : !strcmp(value->name, "$minKey") ? KIND_MIN_KEY
                                             : KIND_MAX_KEY;
}

typedef struct keyword {
    const char *name;
    element_kind takes;      /* 0 for several kinds */
    unwrap_function *unwrap; /* NULL if it only goes along with another */
} keyword;

static const keyword *keyword_find(const char *name) {
    static const keyword keywords[] = {
        {"$oid", KIND_STRING, unwrap_id},
        {"$date", 0, unwrap_date},
        {"$numberInt", KIND_STRING, unwrap_number},
        {"$numberLong", KIND_STRING, unwrap_number},
        {"$numberDouble", KIND_STRING, unwrap_number},
        {"$numberDecimal", KIND_STRING, unwrap_decimal},
        {"$binary", KIND_DOCUMENT, unwrap_binary},
        {"$uuid", KIND_STRING, unwrap_id},
        {"$regularExpression", KIND_DOCUMENT, unwrap_regex},
        {"$timestamp", KIND_DOCUMENT, unwrap_timestamp},
        {"$dbPointer", KIND_DOCUMENT, unwrap_pointer},
        {"$code", KIND_STRING, unwrap_code},
        {"$scope", KIND_DOCUMENT, NULL},
        {"$symbol", KIND_STRING, unwrap_code},
        {"$minKey", KIND_INT32, unwrap_constant},
        {"$maxKey", KIND_INT32, unwrap_constant},
        {"$undefined", KIND_BOOL, unwrap_constant},
    };
    for (size_t i = 0; *name == '$' && i < COUNT_OF(keywords); i++)
        if (!strcmp(keywords[i].name, name))
            return &keywords[i];
    return NULL;
}

bool extended_is_keyword(const char *name) {
    return keyword_find(name) != NULL;
}

/* Puts the value that the document at `start` stands for in its place. Null members count for
 * nothing, since uniting the fields of many objects adds them. */
static status unwrap(parser *self, size_t start, const char *text, element_kind *kind, error *err) {
    buffer *to = self->to;
    const char *wrapper = to->data + start;
    size_t member_count = 0;
    element each;
    *kind = 0;
    self->scratch.size = 0;
    for (const char *at = wrapper + 4, *end = document_end(wrapper);
         at < end && (at = element_read(at, end, &each));) {
        const keyword *word = keyword_find(each.name);
        member_count += each.kind != KIND_NULL;
        if (word && word->unwrap && (!word->takes || word->takes == each.kind))
            *kind = word->unwrap(&self->scratch, &each, wrapper);
    }
    TRY(buffer_status(&self->scratch, err));
    if (!*kind || member_count != (*kind == KIND_SCOPED_CODE ? 2 : 1))
        return FAIL(err, STATUS_UNFIT, "%s is not valid Extended JSON",
                    excerpt_of(text, (size_t)(self->at - text)).text);
    to->size = start;
    buffer_append(to, self->scratch.data, self->scratch.size);
    return STATUS_OK;
}

static status refuse_json(error *err) {
    return FAIL(err, STATUS_DATA, "a json value is not JSON");
}

/* Appends the text of the string at hand, without quotes and escapes. */
static status take_text(parser *self, error *err) {
    json_fault fault;
    const char *next = *self->at == '"'
                           ? json_read_string(self->at + 1, self->end, &(char *){NULL}, &fault)
                           : NULL;
    if (!next)
        return refuse_json(err);
    if (!buffer_reserve(self->to, (size_t)(next - self->at)))
        return FAIL_MEMORY(err);
    char *end = self->to->data + self->to->size;
    json_read_string(self->at + 1, self->end, &end, &fault);
    self->to->size = (size_t)(end - self->to->data);
    self->at = next;
    return STATUS_OK;
}

static status take_key(parser *self, error *err) {
    size_t start = self->to->size;
    TRY(take_text(self, err));
    self->at++;
    return memchr(self->to->data + start, 0, self->to->size - start)
               ? FAIL(err, STATUS_UNFIT, "a key holds a NUL, which BSON cannot")
               : STATUS_OK;
}

/* Takes the narrowest kind that loses nothing. */
static status append_number(buffer *to, const char *text, size_t size, element_kind *kind,
                            error *err) {
    number spelt;
    double real;
    bool faithful = true;
    int128 whole;
    if (!number_scan(text, size, &spelt)) {
        if (!non_finite_parse(text, size, &real))
            return refuse_json(err);
    } else if (spelt.has_point || spelt.has_exponent || (spelt.negative && !spelt.digits)) {
        real = number_to_double(&spelt, &faithful);
        faithful = faithful && isfinite(real);
    } else if (number_to_scaled(&spelt, 0, &whole) && whole == (int64_t)whole) {
        *kind = whole == (int32_t)whole ? KIND_INT32 : KIND_INT64;
        buffer_append(to, &whole, *kind == KIND_INT32 ? 4 : 8);
        return STATUS_OK;
    } else {
        faithful = false;
    }
    decimal128 exact;
    *kind = faithful ? KIND_DOUBLE : KIND_DECIMAL;
    if (faithful)
        buffer_append(to, &real, sizeof real);
    else if (!decimal128_parse(text, size, &exact) || !decimal128_append(to, exact))
        return FAIL(err, STATUS_UNFIT, "no BSON number holds %s exactly",
                    excerpt_of(text, size).text);
    return STATUS_OK;
}

static status take_scalar(parser *self, element_kind *kind, error *err) {
    const char *text = self->at;
    if (!(self->at = json_skip_scalar(text, self->end, &(json_fault){0})))
        return refuse_json(err);
    if (*text != 'n' && *text != 't' && *text != 'f')
        return append_number(self->to, text, (size_t)(self->at - text), kind, err);
    *kind = *text == 'n' ? KIND_NULL : KIND_BOOL;
    if (*kind == KIND_BOOL)
        buffer_append_byte(self->to, (char)(*text == 't'));
    return STATUS_OK;
}

static status take_value(parser *self, int depth, element_kind *kind, error *err);

static status take_container(parser *self, int depth, element_kind *kind, error *err) {
    buffer *to = self->to;
    const char *text = self->at++;
    size_t start = length_open(to);
    bool wraps = false;
    *kind = *text == '[' ? KIND_ARRAY : KIND_DOCUMENT;
    for (size_t index = 0; self->at < self->end && *self->at != ']' && *self->at != '}'; index++) {
        size_t head = to->size;
        char digits[PRINTED_BYTES];
        element_kind inner = KIND_NULL;
        buffer_append_byte(to, 0);
        if (*kind == KIND_ARRAY)
            buffer_append(to, digits, (size_t)(print_unsigned(digits, index) - digits));
        else
            TRY(take_key(self, err));
        buffer_append_byte(to, 0);
        TRY(take_value(self, depth + 1, &inner, err));
        TRY(buffer_status(to, err));
        to->data[head] = (char)inner;
        bool is_keyword = self->extended && keyword_find(to->data + head + 1);
        if (is_keyword && inner == KIND_NULL)
            to->size = head;
        wraps |= is_keyword && inner != KIND_NULL;
        self->at += *self->at == ',';
    }
    self->at++;
    document_close(to, start);
    TRY(buffer_status(to, err));
    return wraps ? unwrap(self, start, text, kind, err) : STATUS_OK;
}

static status take_value(parser *self, int depth, element_kind *kind, error *err) {
    if (self->at >= self->end)
        return refuse_json(err);
    if (depth > LIMIT_DOCUMENT_DEPTH)
        return FAIL(err, STATUS_UNFIT, "it is nested more than %d levels deep",
                    LIMIT_DOCUMENT_DEPTH);
    if (*self->at == '{' || *self->at == '[')
        return take_container(self, depth, kind, err);
    if (*self->at != '"')
        return take_scalar(self, kind, err);
    size_t start = length_open(self->to);
    TRY(take_text(self, err));
    string_close(self->to, start);
    *kind = KIND_STRING;
    return STATUS_OK;
}

status extended_parse(buffer *to, const char *text, size_t size, bool extended, element_kind *kind,
                      error *err) {
    parser self = {to, text, text + size, extended, {0}};
    status result = take_value(&self, 1, kind, err);
    buffer_release(&self.scratch);
    return result;
}
