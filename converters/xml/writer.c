/* A record on each line. A struct's members are its children, and a list's items are repeats. */
#include "converters/markup/draft.h"
#include "converters/xml/names.h"
#include "converters/xml/parser.h"
#include "core/print.h"

#define DECLARATION " xmlns:into=\"" INTO_NAMESPACE "\""

/* How one column or member is written. */
typedef struct tag {
    buffer open;  /* <name, or for an attribute a space and name=" */
    buffer close; /* </name> */
    bool is_attribute;
    struct tag *members; /* of a struct, or of a list's items; for a list of lists, the inner one */
    size_t member_count;
} tag;

typedef struct xml_output {
    draft draft;
    tag record;
    buffer record_name;
    buffer record_space; /* the declaration that records need to be like the existing ones */
    bool has_lists;
} xml_output;

static status find_root_end(xml_output *self, const xml_parser *parser, error *err) {
    draft *page = &self->draft;
    char ending[KIB];
    size_t size = (size_t)SMALLER(parser->root_end, sizeof ending);
    TRY(input_read_exactly(page->context->existing, parser->root_end - size, ending, size, err));
    const char *start = memrchr(ending, '<', size);
    if (!start)
        return FAIL(err, STATUS_UNFIT, "the last tag of its root is too long");
    page->kept_bytes = page->resumed_at = parser->root_end - (uint64_t)(ending + size - start);
    if (start[1] == '/')
        return STATUS_OK;
    /* An empty root in one tag has to become two. */
    page->resumed_at = parser->root_end;
    page->kept_bytes = parser->root_end - 2;
    buffer_append_text(&page->head, ">\n");
    buffer_format(&page->tail, "</%.*s>", (int)strcspn(start + 1, " \t\r\n/"), start + 1);
    return STATUS_OK;
}

static status follow_existing(xml_output *self, xml_parser *parser, error *err) {
    const writing *context = self->draft.context;
    const outline *records = NULL;
    TRY(xml_parser_open(parser, context->job, context->existing, self->draft.recoding.output, err));
    while (!parser->ended)
        TRY(xml_parser_step(parser, false, err));
    if (parser->has_other_encoding) {
        error_hint(err, "Name its encoding with --to-encoding.");
        return FAIL(err, STATUS_UNFIT, "it is not UTF-8");
    }
    if (!context->target->item)
        TRY(outline_choose(&parser->top, &records, err));
    if (records && records->depth != 2) {
        error_hint(err, "To add records at the end of the root, name them, as in FILE::row.");
        return FAIL(err, STATUS_UNFIT, "its records are not the children of its root");
    }
    if (records)
        buffer_append_text(&self->record_name, records->name);
    if (parser->child_space) {
        buffer_append_text(&self->record_space, " xmlns=\"");
        TRY(markup_escape_string(&self->record_space, parser->child_space, ESCAPE_XML_ATTRIBUTE,
                                 err));
        buffer_append_byte(&self->record_space, '"');
    }
    return find_root_end(self, parser, err);
}

static status check_name(const char *name, error *err) {
    if (!xmlValidateNCName(BAD_CAST name, 0))
        return STATUS_OK;
    return FAIL(err, STATUS_USAGE, "'%s' cannot be the name of an element",
                excerpt_of(name, strlen(name)).text);
}

static status xml_open(void *state, writing *context, error *err) {
    xml_output *self = state;
    const char *name = context->target->item ? context->target->item : "row";
    TRY(check_name(name, err));
    TRY(check_name(option_text(&context->target->options, "root-element", "data"), err));
    TRY(draft_open(&self->draft, context, err));
    xml_parser parser = {0};
    status result = context->existing ? follow_existing(self, &parser, err) : STATUS_OK;
    xml_parser_close(&parser);
    if (!self->record_name.size)
        buffer_append_text(&self->record_name, name);
    return result;
}

static status name_tag(tag *self, const char *name, error *err) {
    buffer_format(&self->open, self->is_attribute ? " %s=\"" : "<%s", name);
    buffer_format(&self->close, self->is_attribute ? "\"" : "</%s>", name);
    TRY(buffer_status(&self->open, err));
    return buffer_status(&self->close, err);
}

static bool is_named_attribute(const xml_output *self, const char *name) {
    const options *given = &self->draft.context->target->options;
    for (size_t i = 0; i < given->count; i++)
        if (!strcmp(given->items[i].name, "attribute") && !strcmp(given->items[i].value, name))
            return true;
    return false;
}

static status plan_members(xml_output *self, tag *parent, const field *type, error *err) {
    if (type_is_repeated(type->type)) {
        self->has_lists = true;
        type = type->children;
    }
    if (!(parent->members = memory_new(type->child_count, sizeof(tag))))
        return FAIL_MEMORY(err);
    parent->member_count = type->child_count;
    if (type_is_repeated(type->type)) {
        TRY(name_tag(parent->members, "into:item", err));
        return plan_members(self, parent->members, type, err);
    }
    for (size_t i = 0; i < type->child_count; i++) {
        const field *each = &type->children[i];
        tag *member = &parent->members[i];
        buffer name = {0};
        xml_append_name(&name, each->name);
        member->is_attribute = parent == &self->record && is_named_attribute(self, each->name);
        const char *text = buffer_text(&name);
        status result = name.failed ? FAIL_MEMORY(err) : name_tag(member, text, err);
        buffer_release(&name);
        TRY(result);
        TRY(plan_members(self, member, each, err));
    }
    return STATUS_OK;
}

static status check_attributes(const options *given, const field *schema, error *err) {
    for (const option *each = given->items; each < given->items + given->count; each++) {
        const field *named = field_find(schema, each->value);
        if (!strcmp(each->name, "attribute") && (!named || type_is_nested(named->type)))
            return FAIL(err, STATUS_USAGE, "--attribute names '%s', which is %s",
                        excerpt_of(each->value, strlen(each->value)).text,
                        named ? "nested" : "no column");
    }
    return STATUS_OK;
}

static status xml_start(void *state, const field *schema, error *err) {
    xml_output *self = state;
    draft *page = &self->draft;
    const options *given = &page->context->target->options;
    const char *root = option_text(given, "root-element", "data");
    TRY(check_attributes(given, schema, err));
    TRY(plan_members(self, &self->record, schema, err));
    TRY(name_tag(&self->record, buffer_text(&self->record_name), err));
    TRY(buffer_status(&self->record_name, err));
    TRY(buffer_status(&self->record_space, err));
    const char *declaration = self->has_lists ? DECLARATION : "";
    if (page->context->existing) {
        buffer_format(&self->record.open, "%s%s", buffer_text(&self->record_space), declaration);
    } else {
        buffer_format(&page->head, "<?xml version=\"1.0\" encoding=\"%s\"?>\n<%s%s>\n",
                      draft_encoding(page), root, declaration);
        buffer_format(&page->tail, "</%s>\n", root);
    }
    return buffer_status(&self->record.open, err);
}

static status print_leaves(column *self, job *owner, error *err) {
    if (!type_is_nested(self->field->type))
        return column_print_flat(self, owner, err);
    for (size_t i = 0; i < self->child_count; i++)
        TRY(print_leaves(&self->children[i], owner, err));
    return STATUS_OK;
}

static void put_tag(buffer *to, const buffer *part, const char *mark, const char *ending) {
    buffer_append(to, part->data, part->size);
    buffer_append_text(to, mark);
    buffer_append_text(to, ending);
}

static status put_text(buffer *to, const tag *how, const column *from, size_t row, const char *mark,
                       error *err) {
    cell value = column_cells(from)[row];
    if (value.size == CELL_NULL) {
        if (!how->is_attribute)
            put_tag(to, &how->open, mark, "/>");
        return STATUS_OK;
    }
    const char *text = from->text + value.start;
    /* This tells the empty string from null, and white space from layout. */
    bool is_spaced = !value.size || (unsigned char)*text <= ' ';
    put_tag(to, &how->open, mark,
            how->is_attribute ? ""
            : is_spaced       ? " xml:space=\"preserve\">"
                              : ">");
    size_t start = to->size;
    TRY(markup_escape(to, text, (size_t)value.size,
                      how->is_attribute ? ESCAPE_XML_ATTRIBUTE : ESCAPE_XML_TEXT, err));
    if (from->field->type == TYPE_TIMESTAMP)
        timestamp_set_mark(to->data + start, 'T');
    buffer_append(to, how->close.data, how->close.size);
    return STATUS_OK;
}

static status put_member(buffer *to, const tag *how, const column *from, size_t row, error *err);

/* Writes one element. `mark` goes into its start tag. */
static status put_element(buffer *to, const tag *how, const column *from, size_t row,
                          const char *mark, error *err) {
    if (!type_is_nested(from->field->type))
        return put_text(to, how, from, row, mark, err);
    bool is_list = type_is_repeated(from->field->type);
    bool is_null = !is_list && column_is_null(from, row);
    put_tag(to, &how->open, mark, is_null ? "/>" : ">");
    if (is_null)
        return STATUS_OK;
    for (size_t i = 0; i < how->member_count; i++)
        TRY(put_member(to, &how->members[i], is_list ? from : &from->children[i], row, err));
    buffer_append(to, how->close.data, how->close.size);
    return STATUS_OK;
}

static status put_member(buffer *to, const tag *how, const column *from, size_t row, error *err) {
    if (!type_is_repeated(from->field->type))
        return put_element(to, how, from, row, "", err);
    int32_t start = column_offsets(from)[row];
    int32_t end = column_offsets(from)[row + 1];
    if (start == end)
        put_tag(to, &how->open,
                column_is_null(from, row) ? " into:list=\"null\"" : " into:list=\"empty\"", "/>");
    for (int32_t item = start; item < end; item++)
        TRY(put_element(to, how, from->children, (size_t)item,
                        end - start == 1 ? " into:list=\"single\"" : "", err));
    return STATUS_OK;
}

/* Most values are text that needs no escape. False leaves the value to put_member(). */
static ALWAYS_INLINE bool put_plain(buffer *to, const tag *how, const column *from, size_t row) {
    if (from->child_count || !from->text || how->is_attribute)
        return false;
    cell value = column_cells(from)[row];
    size_t size = (size_t)value.size;
    if (value.size <= 0 || from->text[value.start] == ' ' ||
        !buffer_reserve(to, how->open.size + 1 + size + how->close.size))
        return false;
    char *at = copy_padded(to->data + to->size, how->open.data, how->open.size);
    *at++ = '>';
    if (copy_harmless(at, from->text + value.start, size) < size)
        return false;
    if (from->field->type == TYPE_TIMESTAMP)
        timestamp_set_mark(at, 'T');
    to->size = (size_t)(copy_padded(at + size, how->close.data, how->close.size) - to->data);
    return true;
}

static status put_columns(const tag *record, bool attributes, const batch *rows, size_t row,
                          buffer *to, error *err) {
    for (size_t i = 0; i < record->member_count; i++) {
        const tag *how = &record->members[i];
        const column *from = &rows->children[i];
        if (how->is_attribute == attributes && !put_plain(to, how, from, row) &&
            put_member(to, how, from, row, err)) {
            error_at_cell(err, row, from->field->name);
            return error_failed(err->code);
        }
    }
    return STATUS_OK;
}

static status xml_encode(void *state, void *lane, batch *rows, error *err) {
    const xml_output *self = state;
    const writing *context = self->draft.context;
    bool has_attributes = option_text(&context->target->options, "attribute", NULL);
    buffer_reset(lane);
    TRY(print_leaves(rows, context->job, err));
    for (size_t row = 0; row < rows->length; row++) {
        buffer_append(lane, self->record.open.data, self->record.open.size);
        if (has_attributes)
            TRY(put_columns(&self->record, true, rows, row, lane, err));
        buffer_append_byte(lane, '>');
        TRY(put_columns(&self->record, false, rows, row, lane, err));
        buffer_append(lane, self->record.close.data, self->record.close.size);
        buffer_append_byte(lane, '\n');
    }
    return buffer_status(lane, err);
}

static void tag_release(tag *self) {
    for (size_t i = 0; i < self->member_count; i++)
        tag_release(&self->members[i]);
    memory_free(self->members);
    buffer_release(&self->open);
    buffer_release(&self->close);
}

static void xml_close(void *state) {
    xml_output *self = state;
    tag_release(&self->record);
    buffer_release(&self->record_name);
    buffer_release(&self->record_space);
    draft_close(state);
}

const writer_ops xml_writer = DRAFT_WRITER(xml_output, xml_open, xml_start, xml_encode, xml_close);
