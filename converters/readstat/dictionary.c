#include "converters/readstat/dictionary.h"

#define FIRST_UNICODE_DTA 118

typedef struct survey {
    dictionary *out;
    stream stream;
    charset names;
    size_t promised_count;
    buffer scratch;
} survey;

status dictionary_open_charset(const dictionary *self, charset *out, error *err) {
    TRY(charset_open(out, self->stream.job, self->encoding, err));
    out->mends_cuts = true;
    return STATUS_OK;
}

static int on_metadata(readstat_metadata_t *about, void *context) {
    survey *self = context;
    dictionary *out = self->out;
    const char *encoding =
        out->stream.encoding ? out->stream.encoding
        : out->stream.kind == FILE_DTA
            ? (about->file_format_version < FIRST_UNICODE_DTA ? "WINDOWS-1252" : NULL)
            : about->file_encoding;
    snprintf(out->encoding, sizeof out->encoding, "%s", encoding ? encoding : "UTF-8");
    snprintf(out->title, sizeof out->title, "%s", about->file_label ? about->file_label : "");
    snprintf(out->table_name, sizeof out->table_name, "%s",
             about->table_name ? about->table_name : "");
    out->row_count = about->row_count < 0 ? SIZE_UNKNOWN : (uint64_t)about->row_count;
    out->version = about->file_format_version;
    out->big_endian = about->endianness == READSTAT_ENDIAN_BIG;
    self->promised_count = (size_t)about->var_count;
    return stream_answer(&self->stream, self->promised_count > LIMIT_COLUMNS
                                            ? FAIL(self->stream.err, STATUS_LIMIT,
                                                   "it has more than %d columns", LIMIT_COLUMNS)
                                            : STATUS_OK);
}

static status add_variable(survey *self, const readstat_variable_t *from, const char *label_set,
                           error *err) {
    dictionary *out = self->out;
    if (!(out->count & (out->count - 1))) {
        variable *grown =
            memory_resize(out->variables, LARGER(2 * out->count, 1), sizeof(variable));
        if (!grown)
            return FAIL_MEMORY(err);
        out->variables = grown;
    }
    if ((size_t)from->index != out->count)
        return FAIL(err, STATUS_DATA, "its variables are out of order");
    variable *added = &out->variables[out->count++];
    /* For a dta file, ReadStat adds a byte to the width of text. */
    bool is_stata_text = out->stream.kind == FILE_DTA && from->type == READSTAT_TYPE_STRING;
    *added = (variable){from->type,
                        out->record_bytes,
                        from->storage_width - (is_stata_text && from->storage_width),
                        memory_copy_text(from->format),
                        memory_copy_text(from->label),
                        memory_copy_text(label_set ? label_set : "")};
    if (is_stata_text && !added->width_bytes) {
        added->type = READSTAT_TYPE_STRING_REF;
        added->width_bytes = 8;
    }
    out->record_bytes += added->width_bytes;
    out->is_fixed &= added->type != READSTAT_TYPE_STRING_REF;
    if (from->missingness.missing_ranges_count)
        out->extras = "declared missing values";
    if (!added->format || !added->label || !added->label_set ||
        !field_add(&out->raw, from->name, strlen(from->name),
                   variable_is_text(added) ? TYPE_BINARY : TYPE_FLOAT64))
        return FAIL_MEMORY(err);
    out->data_offset = self->stream.offset;
    return out->stream.kind <= FILE_XPT && out->count == self->promised_count ? STATUS_ENOUGH
                                                                              : STATUS_OK;
}

static int on_variable(int index, readstat_variable_t *from, const char *label_set, void *context) {
    (void)index;
    survey *self = context;
    return stream_answer(&self->stream, add_variable(self, from, label_set, self->stream.err));
}

/* Only to learn where the first record of a dta file lies. */
static int on_value(int row, readstat_variable_t *from, readstat_value_t value, void *context) {
    (void)row;
    (void)from;
    (void)value;
    survey *self = context;
    self->out->data_offset = self->stream.offset - self->stream.latest_bytes;
    return stream_answer(&self->stream, self->stream.latest_bytes == self->out->record_bytes
                                            ? STATUS_ENOUGH
                                            : FAIL(self->stream.err, STATUS_DATA,
                                                   "its variables do not add up to a row"));
}

static void make_key(const char *set, const char *value, size_t size, buffer *key) {
    key->size = 0;
    buffer_append(key, set, strlen(set) + 1);
    buffer_append(key, value, size);
}

static status add_label(survey *self, const char *set, readstat_value_t value, const char *label,
                        error *err) {
    dictionary *out = self->out;
    buffer *key = &self->scratch;
    const char *text = value.type == READSTAT_TYPE_STRING
                           ? (value.v.string_value ? value.v.string_value : "")
                           : NULL;
    out->extras = "value labels";
    make_key(set, text ? text : (const char *)&(double){raw_number(&value)},
             text ? strlen(text) : sizeof(double), key);
    TRY(buffer_status(key, err));
    if (name_index_find(&out->labels, key->data, key->size) != NAME_ABSENT)
        return STATUS_OK;
    char *kept =
        buffer_reserve(&out->label_keys, sizeof kept) ? memory_copy(key->data, key->size) : NULL;
    if (!kept)
        return FAIL_MEMORY(err);
    buffer_append(&out->label_keys, (const void *)&kept, sizeof kept);
    if (!name_index_add(&out->labels, kept, key->size, out->label_texts.size) ||
        (name_index_find(&out->label_sets, kept, strlen(kept)) == NAME_ABSENT &&
         !name_index_add(&out->label_sets, kept, strlen(kept), 0)))
        return FAIL_MEMORY(err);
    buffer_append(&out->label_texts, label, strlen(label) + 1);
    return buffer_status(&out->label_texts, err);
}

static int on_label(const char *set, readstat_value_t value, const char *label, void *context) {
    survey *self = context;
    return stream_answer(&self->stream,
                         add_label(self, set, value, label ? label : "", self->stream.err));
}

static int on_note(int index, const char *note, void *context) {
    (void)index;
    (void)note;
    ((survey *)context)->out->extras = "notes";
    return READSTAT_HANDLER_OK;
}

static int on_weight(readstat_variable_t *from, void *context) {
    (void)from;
    ((survey *)context)->out->extras = "a weight";
    return READSTAT_HANDLER_OK;
}

const char *dictionary_label(const dictionary *self, const variable *of, const char *value,
                             size_t size, buffer *scratch) {
    make_key(of->label_set, value, size, scratch);
    size_t found = name_index_find(&self->labels, scratch->data, scratch->size);
    return found == NAME_ABSENT ? NULL : self->label_texts.data + found;
}

/* A portable file names its variables before it tells their encoding, and a dta file has its labels
 * last. */
static status settle_names(survey *self, error *err) {
    dictionary *out = self->out;
    TRY(dictionary_open_charset(out, &self->names, err));
    for (size_t i = 0; i < out->count; i++) {
        char **name = &out->raw.children[i].name;
        char **set = &out->variables[i].label_set;
        self->scratch.size = 0;
        TRY(charset_append(&self->names, *name, strlen(*name), &self->scratch, err));
        char *converted = memory_copy(self->scratch.data, self->scratch.size);
        if (!converted)
            return FAIL_MEMORY(err);
        memory_free(*name);
        *name = converted;
        if (name_index_find(&out->label_sets, *set, strlen(*set)) == NAME_ABSENT) {
            memory_free(*set);
            *set = NULL;
        }
    }
    size_t renamed = 0;
    TRY(field_make_names_unique(&out->raw, &renamed, err));
    if (renamed)
        job_note(out->stream.job, "%zu repeated name%s got an ending such as _2", renamed,
                 plural(renamed));
    return STATUS_OK;
}

status dictionary_read(dictionary *self, job *owner, const endpoint *about, input *bytes,
                       error *err) {
    file_kind kind = file_kind_of(endpoint_format(about)->name);
    self->asked = &about->options;
    self->stream = (stream){owner, NULL, kind, option_text(self->asked, "encoding", NULL)};
    self->raw.type = TYPE_STRUCT;
    self->is_fixed = kind == FILE_DTA || kind == FILE_XPT;
    TRY(input_open_random(owner, bytes, &self->stream.input, err));
    survey work = {self, self->stream};
    work.stream.most_bytes = kind == FILE_DTA ? owner->memory_bytes / 4 : 0;
    status result = stream_parse(
        &work.stream,
        &(readstat_callbacks_t){on_metadata, on_note, on_variable, on_weight, NULL, on_label},
        &work, err);
    if (!result && kind == FILE_DTA && self->is_fixed) {
        work.stream = self->stream;
        result = stream_parse(&work.stream, &(readstat_callbacks_t){.value = on_value}, &work, err);
    }
    result = result ? result : settle_names(&work, err);
    charset_close(&work.names);
    buffer_release(&work.scratch);
    return result;
}

void dictionary_release(dictionary *self) {
    for (size_t i = 0; i < self->count; i++) {
        memory_free(self->variables[i].format);
        memory_free(self->variables[i].label);
        memory_free(self->variables[i].label_set);
    }
    for (size_t i = 0; i < self->label_keys.size / sizeof(char *); i++)
        memory_free(((char **)self->label_keys.data)[i]);
    memory_free(self->variables);
    field_release(&self->raw);
    name_index_release(&self->labels);
    name_index_release(&self->label_sets);
    buffer_release(&self->label_keys);
    buffer_release(&self->label_texts);
    input_close(self->stream.input);
}
