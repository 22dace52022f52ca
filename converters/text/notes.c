#include "converters/text/notes.h"

enum {
    NAMED_COLUMNS = 3
};

/* A note is for all the columns that it applies to, so that there are few. */
typedef struct column_list {
    buffer names;
    size_t count;
} column_list;

static void list_add(column_list *self, const profile *member) {
    if (self->count++ < NAMED_COLUMNS)
        buffer_format(&self->names, "%s'%s'", self->count > 1 ? ", " : "",
                      excerpt_of(member->name, member->name_size).text);
}

static void list_note(column_list *self, job *owner, const char *before, const char *after) {
    if (self->count > NAMED_COLUMNS)
        buffer_format(&self->names, " and %zu more", self->count - NAMED_COLUMNS);
    if (self->count)
        job_note(owner, "%s column%s %s%s", before, plural(self->count), buffer_text(&self->names),
                 after);
    buffer_release(&self->names);
}

void note_evidence(job *owner, const profile *root, const field *schema) {
    static const char *const reasons[] = {
        [DOUBT_NONE] =
            ", since the years have two digits; read them with --date-format, as in %d/%m/%y",
        [DOUBT_DECIMAL] = ", since a mark before three digits may be decimal or for thousands; say "
                          "which with --decimal point or comma",
        [DOUBT_ORDER] = ", since the day or the month may come first; say which with --date-order "
                        "dmy or mdy, or --date-format",
        [DOUBT_MIXED_NUMBERS] = ", since some numbers have a decimal point and some a comma",
        [DOUBT_MIXED_DATES] =
            ", since the dates are written in several ways; --date-format names one",
    };
    column_list doubtful[COUNT_OF(reasons)] = {0};
    column_list with_nulls = {0};
    column_list rounded = {0};
    uint32_t met = 0;
    for (size_t i = 0; i < root->member_count; i++) {
        const evidence *known = &root->members[i]->evidence;
        bool pinned = known->seen & SEEN_PINNED && i < schema->child_count;
        bool is_text = type_is_bytes(pinned ? schema->children[i].type
                                            : evidence_type(known, SYNTAX_PLAIN).type);
        if (is_text && !pinned && (evidence_doubt(known) || known->spelt & SPELT_SHORT_YEAR))
            list_add(&doubtful[evidence_doubt(known)], root->members[i]);
        if (pinned && type_is_float(schema->children[i].type) && known->seen & SEEN_PAST_DOUBLE)
            list_add(&rounded, root->members[i]);
        if (is_text || !known->null_words)
            continue;
        list_add(&with_nulls, root->members[i]);
        met |= known->null_words;
    }
    buffer words = {0};
    for (; met; met &= met - 1)
        buffer_format(&words, "%s%s", words.size ? " or " : "", null_word_at(__builtin_ctz(met)));
    buffer_append_text(&words, " is read as null in");
    list_note(&with_nulls, owner, buffer_text(&words), "; --type COLUMN=string keeps it as text");
    buffer_release(&words);
    list_note(&rounded, owner, "numbers are rounded to fit the type of",
              "; a decimal type keeps all their digits");
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        list_note(&doubtful[i], owner, "kept as text:", reasons[i]);
}

void note_mixed_columns(job *owner, const profile *root) {
    column_list mixed = {0};
    column_list spelt_out = {0};
    column_list amounts = {0};
    for (size_t i = 0; i < root->member_count; i++) {
        evidence known = root->members[i]->evidence;
        if (known.seen & SEEN_PINNED || evidence_doubt(&known) ||
            evidence_type(&known, SYNTAX_PLAIN).type != TYPE_STRING)
            continue;
        bool all_text_cells =
            (known.spelt & (SPELT_TEXT_CELLS | SPELT_TYPED_CELLS)) == SPELT_TEXT_CELLS;
        known.spelt &= ~SPELT_TEXT_CELLS;
        known.seen &= all_text_cells ? UINT32_MAX : ~(uint32_t)SEEN_TEXT;
        bool has_values = !(known.spelt & SPELT_MOSTLY_TEXT) &&
                          evidence_type(&known, SYNTAX_PLAIN).type != TYPE_STRING;
        if (has_values ||
            (known.spelt & SPELT_TYPED_CELLS && known.seen & ~(uint32_t)SEEN_NULL_WORD))
            list_add(all_text_cells ? &spelt_out : &mixed, root->members[i]);
        else if (known.spelt & SPELT_AMOUNT)
            list_add(&amounts, root->members[i]);
    }
    list_note(&amounts, owner, "kept as text:", ", since numbers there have a currency or a unit");
    list_note(
        &mixed, owner, "kept as text:",
        ", since the cells are of several kinds; --null, or --type with --rejects, gives a type");
    list_note(&spelt_out, owner, "kept as text:",
              ", since all the cells are stored as text; --text-cells infer reads what they spell");
}

static status add_for_column(options *out, const char *name, const profile *member,
                             const char *value, error *err) {
    char *text = memory_format("%s=%s", member->name, value);
    status result = text ? options_add(out, name, text, err) : FAIL_MEMORY(err);
    memory_free(text);
    return result;
}

status describe_spellings(const profile *root, const field *schema, options *out, error *err) {
    for (size_t i = 0; i < root->member_count; i++) {
        const profile *member = root->members[i];
        spelling found = evidence_spelling(&member->evidence);
        type_id type = schema->children[i].type;
        if (type_is_number(type) &&
            (found.decimal == ',' ||
             (found.decimal && member->evidence.spelt & SPELT_EITHER_COMMA)))
            TRY(add_for_column(out, "decimal", member, found.decimal == ',' ? "comma" : "point",
                               err));
        if (type_is_temporal(type) && found.order)
            TRY(add_for_column(out, "date-order", member, found.order == 'd' ? "dmy" : "mdy", err));
    }
    return STATUS_OK;
}
