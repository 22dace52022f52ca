/* Parsing is serial, so it is done while a piece is claimed. The other cores make the columns. */
#include "converters/xml/parser.h"

/* The records are chosen from this much, if it has repeats. The rest must bear the choice out. */
#define LOOK_AHEAD_BYTES (256 * KIB)

typedef struct xml_input {
    text_reader text;
    xml_parser parser;
    buffer path; /* of the records, if they were found and not named */
} xml_input;

static status restart(xml_input *self, error *err) {
    const reading *context = self->text.context;
    xml_parser_close(&self->parser);
    TRY(xml_parser_open(&self->parser, context->job, context->input, self->text.recoded, err));
    self->parser.gatherer.keeps_prefixes =
        option_is(&context->source->options, "namespaces", "prefix");
    self->parser.wanted = self->path.size ? buffer_text(&self->path) : context->source->item;
    return STATUS_OK;
}

static status find_records(xml_input *self, error *err) {
    xml_parser *parser = &self->parser;
    const outline *records = NULL;
    TRY(restart(self, err));
    for (uint64_t stop = LOOK_AHEAD_BYTES; !records && !parser->ended; stop *= 2) {
        while (!parser->ended && parser->fed_bytes < stop)
            TRY(xml_parser_step(parser, false, err));
        if (!parser->ended)
            TRY(outline_find_repeats(&parser->top, &records, err));
    }
    TRY(outline_choose(&parser->top, &records, err));
    if (!records)
        return STATUS_OK;
    outline_path(records, &self->path);
    TRY(buffer_status(&self->path, err));
    if (records->depth == 1)
        job_note(self->text.context->job, "no element with members repeats, so the document is one "
                                          "record; FILE::ELEMENT names the records");
    else if (records->depth > 2)
        job_note(self->text.context->job, "the records are the elements %s",
                 buffer_text(&self->path));
    return options_add(&self->text.context->dialect, "path", buffer_text(&self->path), err);
}

extern const reader_ops xml_reader;

static status xml_open(void *state, reading *context, error *err) {
    xml_input *self = state;
    TRY(text_start(&self->text, context, SYNTAX_PLAIN, err));
    if (!context->source->item)
        TRY(find_records(self, err));
    return text_open(&self->text, &xml_reader, err);
}

static size_t gathered_bytes(const gatherer *self) {
    return self->lane->text.passage.text.size + self->held.size +
           self->added_count * sizeof(occurrence);
}

static status xml_claim(void *state, void *lane, piece *next, error *err) {
    xml_input *self = state;
    xml_parser *parser = &self->parser;
    gatherer *into = &parser->gatherer;
    if (!self->text.window.started)
        TRY(restart(self, err));
    self->text.window.started = true;
    TRY(markup_start_piece(lane, err));
    into->lane = lane;
    into->added_count = 0;
    size_t limit_bytes = job_record_limit_bytes(parser->job);
    /* The parser cannot be paused, so a piece is brought to a record's end tag by tag. */
    for (bool is_full = false; !parser->ended && (!is_full || into->depth);) {
        size_t rows = branch_size(&into->lane->records);
        size_t most_rows = self->text.window.most_rows;
        TRY(xml_parser_step(parser, is_full || most_rows < KIB, err));
        is_full = gathered_bytes(into) >= self->text.piece_bytes || rows >= most_rows;
        if (gathered_bytes(into) > self->text.piece_bytes + limit_bytes) {
            err->line = xml_parser_line(parser);
            error_hint(err, "If the records lie deeper, name them, as in FILE::ELEMENT. Or raise "
                            "--memory: a record may take an eighth of it.");
            return FAIL(err, STATUS_LIMIT, "a record takes more than %zu MiB", limit_bytes / MIB);
        }
    }
    next->claim.last = parser->ended;
    next->claim.weight_bytes = gathered_bytes(into);
    return buffer_status(&into->lane->text.passage.text, err);
}

static status confirm_records(xml_input *self, error *err) {
    const outline *records = NULL;
    TRY(outline_choose(&self->parser.top, &records, err));
    if (!records || records->is_record)
        return STATUS_OK;
    error_hint(err, "Name one after the file, as in FILE::%s.", records->name);
    return FAIL(err, STATUS_USAGE, "its records could be %s or the elements '%s'",
                buffer_text(&self->path), records->name);
}

static status xml_finish(void *state, error *err) {
    xml_input *self = state;
    const char *named = self->text.context->source->item;
    if (named && !self->parser.record_count)
        return outline_refuse_name(&self->parser.top, named, err);
    if (!named) {
        TRY(confirm_records(self, err));
        outline_note_rest(&self->parser.top, self->text.context->job);
    }
    return markup_finish(state, err);
}

static void xml_close(void *state) {
    xml_input *self = state;
    xml_parser_close(&self->parser);
    buffer_release(&self->path);
    text_close(state);
}

const reader_ops xml_reader = MARKUP_READER(xml_input, xml_open, xml_claim, xml_finish, xml_close);
