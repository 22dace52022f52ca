/* The attributes of pandas' `table` layout. Lists and dicts are pickles of protocol 0, which have
 * no NUL and so fit an attribute of text. */
#include "converters/hdf5/draft.h"
#include "converters/hdf5/pandas.h"
#include "core/utf8.h"

#define PICKLED_UTC "cdatetime\ntimezone\n(cdatetime\ntimedelta\n(I0\nI0\nI0\ntRtR"

static void pickle_text(buffer *to, const char *text) {
    buffer_append_byte(to, 'V');
    for (size_t left = strlen(text), size; left; left -= size, text += size) {
        size = LARGER(utf8_character_size(text, left), 1);
        uint32_t code = (uint8_t)*text & (size > 1 ? 0x7F >> size : 0xFF);
        for (size_t i = 1; i < size; i++)
            code = code << 6 | (text[i] & 0x3F);
        if (code >= ' ' && code <= '~' && code != '\\')
            buffer_append_byte(to, *text);
        else
            buffer_format(to, "\\U%08x", code);
    }
    buffer_append_byte(to, '\n');
}

/* The list of a member's columns, or of all for NO_MEMBER. */
static void pickle_columns(const draft *self, size_t member_index, buffer *to) {
    buffer_append_byte(to, '(');
    for (size_t i = 0; i < self->schema->child_count; i++)
        if (member_index == NO_MEMBER || self->bindings[i].member == member_index)
            pickle_text(to, self->schema->children[i].name);
    buffer_append_byte(to, 'l');
}

static void pickle_info(const draft *self, buffer *to) {
    buffer_append_text(to, "(I1\n(Vnames\n(NlVtype\nVIndex\nd");
    for (size_t i = 0; i < self->member_count; i++) {
        const char *zone = i ? self->members[i].type->zone : NULL;
        pickle_text(to, self->members[i].name);
        buffer_append_text(to, zone ? "(Vtz\n" : "(");
        if (zone && !strcmp(zone, "UTC"))
            buffer_append_text(to, PICKLED_UTC);
        else if (zone)
            pickle_text(to, zone);
        buffer_append_byte(to, 'd');
    }
    buffer_append_byte(to, 'd');
}

static status describe_group(const draft *self, hid_t group, error *err) {
    static const char *const texts[][2] = {
        {"CLASS", "GROUP"},
        {"VERSION", "1.0"},
        {"TITLE", ""},
        {"pandas_type", "frame_table"},
        {"table_type", "appendable_frame"},
        {"pandas_version", "0.15.2"},
        {"encoding", "UTF-8"},
        {"errors", "strict"},
    };
    SCOPED_BUFFER made = {0};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        TRY(attribute_write_text(self->file, group, texts[i][0], "", texts[i][1], err));
    buffer_append_text(&made, "((I0\nV" PANDAS_INDEX "\ntl");
    TRY(attribute_write_pickle(self->file, group, "index_cols", "", &made, err));
    buffer_append_text(&made, "(l");
    TRY(attribute_write_pickle(self->file, group, "data_columns", "", &made, err));
    buffer_append_text(&made, "((I1\n");
    pickle_columns(self, NO_MEMBER, &made);
    buffer_append_text(&made, "tl");
    TRY(attribute_write_pickle(self->file, group, "non_index_axes", "", &made, err));
    buffer_append_byte(&made, '(');
    for (size_t i = 1; i < self->member_count; i++)
        pickle_text(&made, self->members[i].name);
    buffer_append_byte(&made, 'l');
    TRY(attribute_write_pickle(self->file, group, "values_cols", "", &made, err));
    pickle_info(self, &made);
    TRY(attribute_write_pickle(self->file, group, "info", "", &made, err));
    return attribute_write_integer(self->file, group, "levels", 1, err);
}

status pandas_describe(const draft *self, hid_t group, hid_t stored, error *err) {
    SCOPED_BUFFER made = {0};
    const storage *index = &self->members->storage;
    if (!self->old)
        TRY(describe_group(self, group, err));
    if (!self->old || *index->dtype)
        TRY(attribute_write_text(self->file, stored, PANDAS_INDEX, "_kind",
                                 !self->old                   ? "integer"
                                 : index->nulls == NULLS_TEXT ? "string"
                                                              : "float",
                                 err));
    for (size_t i = 1; i < self->member_count; i++) {
        const draft_member *each = &self->members[i];
        if (*each->storage.dtype)
            TRY(attribute_write_text(self->file, stored, each->name, "_dtype", each->storage.dtype,
                                     err));
        if (self->old)
            continue;
        pickle_columns(self, i, &made);
        TRY(attribute_write_pickle(self->file, stored, each->name, "_kind", &made, err));
    }
    return attribute_write_text(self->file, group, "nan_rep", "", self->null_text, err);
}
