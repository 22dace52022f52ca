#include "converters/sqlite/declared.h"

#include "core/memory.h"

/* Within quotes, this stands before a letter that means only itself. */
#define ESCAPE '~'

/* The first row for a type is how we write it. A name that is not here goes by its affinity. */
static const struct spelling {
    const char *words;
    type_id type;
    annotation annotation;
    bool zoned;
} spellings[] = {
    {"INTEGER", TYPE_INT64},
    {"REAL", TYPE_FLOAT64},
    {"TEXT", TYPE_STRING},
    {"BLOB", TYPE_BINARY},
    {"BOOLEAN", TYPE_BOOL},
    {"TINYINT", TYPE_INT8},
    {"SMALLINT", TYPE_INT16},
    {"INT32", TYPE_INT32},
    {"UINT8", TYPE_UINT8},
    {"UINT16", TYPE_UINT16},
    {"UINT32", TYPE_UINT32},
    {"FLOAT32", TYPE_FLOAT32},
    {"DECIMAL", TYPE_DECIMAL},
    /* The word BLOB keeps a column from rounding the digits that no SQLite number holds. */
    {"DECIMAL BLOB", TYPE_DECIMAL},
    {"UNSIGNED BLOB", TYPE_UINT64},
    {"DATE", TYPE_DATE},
    {"TIME", TYPE_TIME},
    {"TIMESTAMP", TYPE_TIMESTAMP},
    {"TIMESTAMPTZ", TYPE_TIMESTAMP, .zoned = true},
    {"DURATION", TYPE_DURATION},
    {"UUID TEXT", TYPE_STRING, ANNOTATION_UUID},
    {"OBJECTID TEXT", TYPE_STRING, ANNOTATION_OBJECT_ID},
    {"JSON TEXT", TYPE_JSON},
    {"VOID", TYPE_NULL},

    {"BOOL", TYPE_BOOL},
    {"NUMERIC", TYPE_DECIMAL},
    {"DATETIME", TYPE_TIMESTAMP},
    {"TIMESTAMP WITHOUT TIME ZONE", TYPE_TIMESTAMP},
    {"TIMESTAMP WITH TIME ZONE", TYPE_TIMESTAMP, .zoned = true},
    {"JSON", TYPE_JSON},
    {"JSONB", TYPE_JSON},
    {"STRING", TYPE_STRING},
};

static bool has_part(const char *text, const char *word) {
    for (; *text; text++)
        if (spells(text, strnlen(text, strlen(word)), word))
            return true;
    return false;
}

affinity affinity_of(const char *text) {
    if (has_part(text, "INT"))
        return AFFINITY_INTEGER;
    if (has_part(text, "CHAR") || has_part(text, "CLOB") || has_part(text, "TEXT"))
        return AFFINITY_TEXT;
    if (!*text || has_part(text, "BLOB"))
        return AFFINITY_NONE;
    return has_part(text, "REAL") || has_part(text, "FLOA") || has_part(text, "DOUB")
               ? AFFINITY_REAL
               : AFFINITY_NUMERIC;
}

/* "INT" anywhere in a declared type, even within quotes, would make it one of integers. */
static void write_quoted(const char *text, buffer *sql) {
    buffer_append_text(sql, " '");
    for (size_t i = 0; text[i]; i++) {
        if (text[i] == ESCAPE || (i >= 2 && spells(text + i - 2, 3, "INT")))
            buffer_append_byte(sql, ESCAPE);
        buffer_append_repeated(sql, text[i], text[i] == '\'' ? 2 : 1);
    }
    buffer_append_byte(sql, '\'');
}

/* From the opening quote; returns what follows the closing one. */
static const char *read_quoted(const char *at, buffer *text) {
    for (at++; *at && (*at != '\'' || *++at == '\''); at++) {
        at += *at == ESCAPE && at[1];
        buffer_append_byte(text, *at);
    }
    return at;
}

void declared_write(const field *type, buffer *sql) {
    type_id written = type_is_nested(type->type) ? TYPE_JSON : type->type;
    const struct spelling *row = spellings;
    while (row->type != written || row->annotation != type->annotation ||
           row->zoned != (type->zone != NULL))
        row++;
    row += written == TYPE_DECIMAL && type->precision > DOUBLE_DIGITS;
    buffer_append_text(sql, row->words);
    if (type_is_nested(type->type)) {
        buffer text = {0};
        type_format(type, &text);
        write_quoted(buffer_text(&text), sql);
        sql->failed |= text.failed;
        buffer_release(&text);
    }
    if (type->zone && strcmp(type->zone, "UTC") != 0)
        write_quoted(type->zone, sql);
    if (written == TYPE_DECIMAL)
        buffer_format(sql, "(%d,%d)", type->precision, type->scale);
    else if (type_is_temporal(written) && written != TYPE_DATE)
        buffer_format(sql, "(%d)", 3 * (int)type->unit);
}

/* Reads `(P)` or `(P,S)`. What is absent is -1. */
static void read_sizes(const char *at, int sizes[2]) {
    sizes[0] = sizes[1] = -1;
    for (int i = 0; i < 2 && *at == "(,"[i]; i++) {
        for (at += 1 + strspn(at + 1, " "); is_digit(*at) && sizes[i] < 1000; at++)
            sizes[i] = LARGER(sizes[i], 0) * 10 + (*at - '0');
        at += strspn(at, " ");
    }
}

/* Completes the type by what follows its words. False if that makes no type of ours. */
static bool read_details(const struct spelling *row, const char *quoted, const int sizes[2],
                         declared *out) {
    field *type = &out->type;
    if (row->type == TYPE_JSON && *quoted) {
        if (!type_parse(quoted, type, &(error){0}) && type_is_nested(type->type))
            return true;
        field_release(type);
    }
    *type = (field){.type = row->type, .annotation = row->annotation};
    if (row->type == TYPE_DECIMAL) {
        type->precision = sizes[0];
        type->scale = LARGER(sizes[1], 0);
        return sizes[0] >= 1 && sizes[0] <= DECIMAL_DIGITS && type->scale <= sizes[0];
    }
    out->loose = row->type == TYPE_JSON
                     ? out->affinity != AFFINITY_TEXT
                     : (row->type == TYPE_TIME || row->type == TYPE_TIMESTAMP) && sizes[0] < 0;
    if (type_is_temporal(row->type))
        type->unit = sizes[0] < 0 ? UNIT_MICROSECOND
                                  : (time_unit)SMALLER((sizes[0] + 2) / 3, UNIT_NANOSECOND);
    return !row->zoned || (type->zone = memory_copy_text(*quoted ? quoted : "UTC"));
}

void declared_read(const char *text, declared *out) {
    text = text ? text : "";
    *out = (declared){.affinity = affinity_of(text)};
    size_t size = strcspn(text, "('");
    const char *rest = text + size;
    while (size && text[size - 1] == ' ')
        size--;
    buffer quoted = {0};
    int sizes[2];
    read_sizes(*rest == '\'' ? read_quoted(rest, &quoted) : rest, sizes);
    for (size_t i = 0; i < COUNT_OF(spellings) && !out->known; i++)
        if (spells(text, size, spellings[i].words))
            out->known = read_details(&spellings[i], buffer_text(&quoted), sizes, out);
    buffer_release(&quoted);
    if (out->known)
        return;
    static const type_id by_affinity[] = {[AFFINITY_TEXT] = TYPE_STRING,
                                          [AFFINITY_INTEGER] = TYPE_INT64,
                                          [AFFINITY_REAL] = TYPE_FLOAT64};
    out->type = (field){.type = by_affinity[out->affinity]};
    out->known = out->type.type != TYPE_NULL;
}
