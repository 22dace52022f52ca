#include "converters/xlsx/sheet.h"

#include "core/simd.h"

/* worksheet, sheetData, row, c. */
enum {
    DEPTH_DATA = 2,
    DEPTH_ROW,
    DEPTH_CELL
};

/* By the attribute `t`. */
typedef enum stored_as {
    STORED_NUMBER,
    STORED_SHARED,
    STORED_INLINE,
    STORED_RESULT,
    STORED_BOOL,
    STORED_ERROR,
    STORED_ISO,
    STORED_UNKNOWN
} stored_as;

/* A cell whose content is at the end of the row's text, as it is stored. */
typedef struct raw_cell {
    uint32_t column;
    uint32_t style;
    stored_as stored;
    size_t start;
    bool has_content;
    bool has_formula;
} raw_cell;

static ALWAYS_INLINE stored_as stored_by(xml_span type) {
    return !type.size || span_is(type, "n") ? STORED_NUMBER
           : span_is(type, "s")             ? STORED_SHARED
           : span_is(type, "inlineStr")     ? STORED_INLINE
           : span_is(type, "str")           ? STORED_RESULT
           : span_is(type, "b")             ? STORED_BOOL
           : span_is(type, "e")             ? STORED_ERROR
           : span_is(type, "d")             ? STORED_ISO
                                            : STORED_UNKNOWN;
}

static status refuse_cell(const sheet *self, const raw_cell *raw, const char *what, error *err) {
    return FAIL(err, STATUS_DATA, "it is damaged: cell %s has '%s', which is %s",
                place_name((cell_place){self->row, raw->column}).text,
                excerpt_of(self->text.data + raw->start, self->text.size - raw->start).text, what);
}

static cell_kind kind_of_text(shown_as shown) {
    return shown == SHOWN_GENERAL    ? CELL_TEXT
           : shown == SHOWN_TEXT     ? CELL_LITERAL
           : shown == SHOWN_DURATION ? CELL_SPELT_DURATION
                                     : CELL_SPELT;
}

/* Strict workbooks may give a time a date, or a date a time, that their format does not show. */
static void respell_iso(buffer *text, size_t start, shown_as shown) {
    const char *at = text->data + start;
    size_t size = text->size - start;
    text->size -= at[size - 1] == 'Z';
    if (shown == SHOWN_DATE && size > 10 &&
        strspn(buffer_text(text) + start + 10, "T0:.") + start + 10 == text->size)
        text->size = start + 10;
}

static status interpret(sheet *self, const raw_cell *raw, cell_kind *kind, error *err) {
    buffer *text = &self->text;
    shown_as shown = styles_shown(&self->styles, raw->style);
    xml_span content = {text->data + raw->start, text->size - raw->start};
    *kind = kind_of_text(shown);
    switch (raw->stored) {
    case STORED_NUMBER:
        if (shown < SHOWN_DATE && raw->column < self->asked.size)
            shown = (shown_as)self->asked.data[raw->column];
        return value_respell(text, raw->start, shown, self->book.from_1904, kind)
                   ? STATUS_OK
                   : refuse_cell(self, raw, "no number", err);
    case STORED_SHARED: {
        uint32_t index = span_number(content, UINT32_MAX);
        if (index >= self->strings.count)
            return refuse_cell(self, raw, "not in the table of strings", err);
        text->size = raw->start;
        return shared_strings_append(&self->strings, index, text, err);
    }
    case STORED_BOOL: {
        bool truth = span_is(content, "1") || spells(content.text, content.size, "true");
        if (!truth && !span_is(content, "0") && !spells(content.text, content.size, "false"))
            return refuse_cell(self, raw, "no boolean", err);
        text->size = raw->start;
        buffer_append_text(text, truth ? "true" : "false");
        *kind = CELL_VALUE;
        return STATUS_OK;
    }
    case STORED_ERROR:
        *kind = CELL_ERROR;
        return STATUS_OK;
    case STORED_ISO:
        *kind = *content.text == 'P' ? CELL_DURATION : CELL_VALUE;
        respell_iso(text, raw->start, shown);
        return STATUS_OK;
    case STORED_UNKNOWN:
        return refuse_cell(self, raw, "of an unknown type", err);
    default:
        return STATUS_OK;
    }
}

static status add_cell(sheet *self, const raw_cell *raw, error *err) {
    buffer *text = &self->text;
    cell_place where = {self->row, raw->column};
    if (raw->column >= LIMIT_SHEET_COLUMNS)
        return FAIL(err, STATUS_DATA, "it is damaged: row %u has a cell that lies in no column",
                    self->row + 1);
    bool is_wanted = raw->column >= self->range.first.column &&
                     raw->column <= self->range.last.column && self->row >= self->range.first.row;
    bool has_value =
        text->size > raw->start ||
        (raw->has_content && (raw->stored == STORED_INLINE || raw->stored == STORED_RESULT));
    self->has_cells |= is_wanted;
    if (is_wanted && !has_value && raw->has_formula)
        sighting_add(&self->uncomputed, where, 1);
    if (is_wanted && has_value && raw->stored == STORED_ERROR) {
        sighting_add(&self->errors, where, 1);
        has_value = !self->drops_errors;
    }
    if (!is_wanted || !has_value) {
        text->size = raw->start;
        return STATUS_OK;
    }
    cell_kind kind;
    TRY(interpret(self, raw, &kind, err));
    sheet_cell added = {{(uint32_t)raw->start, (int32_t)(text->size - raw->start)},
                        0,
                        (uint16_t)raw->column,
                        (uint8_t)kind};
    buffer_append(&self->cells, &added, sizeof added);
    buffer_append_byte(text, '\t');
    if (text->size <= job_record_limit_bytes(self->book.owner))
        return STATUS_OK;
    error_hint(err, "Raise --memory: a row may take an eighth of it.");
    return FAIL(err, STATUS_LIMIT, "row %u has more than %zu MiB of text", self->row + 1,
                text->size / MIB);
}

/* Any cell, just after its start tag. `raw` has the column that follows the last cell's. */
static void take_cell(sheet *self, raw_cell *raw) {
    xml_stream *xml = &self->xml;
    xml_span name = xml_attribute(xml, "r");
    cell_range named;
    if (name.size)
        raw->column = range_parse(name, &named) ? named.first.column : LIMIT_SHEET_COLUMNS;
    raw->style = span_number(xml_attribute(xml, "s"), 0);
    raw->stored = stored_by(xml_attribute(xml, "t"));
    while (xml_child(xml, DEPTH_CELL)) {
        raw->has_formula |= xml_is(xml, "f");
        if (xml_is(xml, "is")) {
            self->text.size = raw->start;
            rich_text_append(xml, &self->text);
            raw->stored = STORED_INLINE;
            raw->has_content = true;
        } else if (xml_is(xml, "v") && !raw->has_content) {
            xml_text(xml, &self->text);
            cell_text_unescape(&self->text, raw->start);
            raw->has_content = true;
        }
    }
}

/* Steps over the word if it is there. The NUL after the window matches none. */
static ALWAYS_INLINE bool skip(const char **at, const char *word) {
    bool found = !memcmp(*at, word, strlen(word));
    *at += found ? strlen(word) : 0;
    return found;
}

/* The next `<` or NUL. `*is_plain` is cleared by anything before it that needs decoding. */
static ALWAYS_INLINE const char *find_text_end(const char *at, bool *is_plain) {
    for (;; at += 16) {
        bytes16 bytes = bytes16_load(at);
        uint32_t ends = bytes16_mask((bytes16)((bytes == '<') | (bytes == 0)));
        uint32_t marks = bytes16_mask((bytes16)((bytes == '&') | (bytes == '\r') | (bytes == '_')));
        *is_plain &= !(marks & (ends - 1) & ~ends);
        if (ends)
            return at + __builtin_ctz(ends);
    }
}

/* Reads `<c r="B2" s="1" t="s"`, in which the last two are optional. NULL if it is otherwise. */
static ALWAYS_INLINE const char *take_usual_tag(const char *at, raw_cell *raw) {
    uint32_t letters = 0;
    if (!skip(&at, "<c r=\""))
        return NULL;
    for (int i = 0; i < 3 && *at >= 'A' && *at <= 'Z'; i++)
        letters = letters * 26 + (uint32_t)(*at++ - 'A' + 1);
    while (is_digit(*at))
        at++;
    raw->column = letters - 1;
    if (skip(&at, "\" s=\""))
        for (int i = 0; i < 9 && is_digit(*at); i++)
            raw->style = raw->style * 10 + (uint32_t)(*at++ - '0');
    raw->stored = !skip(&at, "\" t=\"")    ? STORED_NUMBER
                  : skip(&at, "inlineStr") ? STORED_INLINE
                  : skip(&at, "s")         ? STORED_SHARED
                  : skip(&at, "n")         ? STORED_NUMBER
                                           : STORED_UNKNOWN;
    return letters && raw->stored != STORED_UNKNOWN && *at == '"' ? at + 1 : NULL;
}

/* Nearly all cells are spelt in one way. This takes such a cell as take_cell() would, if all of it
 * is in the window, and else changes nothing. */
static ALWAYS_INLINE bool take_usual_cell(sheet *self, raw_cell *out) {
    xml_stream *xml = &self->xml;
    raw_cell raw = *out;
    const char *at = take_usual_tag(xml->window.data + xml->at, &raw);
    if (!at)
        return false;
    if (!skip(&at, "/>")) {
        bool is_inline = raw.stored == STORED_INLINE;
        if (!(is_inline ? skip(&at, "><is><t>") : skip(&at, "><v>")))
            return false;
        bool is_plain = true;
        const char *start = at;
        at = find_text_end(at, &is_plain);
        size_t size = (size_t)(at - start);
        if (!(is_inline ? skip(&at, "</t></is></c>") : skip(&at, "</v></c>")) ||
            !buffer_reserve(&self->text, size))
            return false;
        if (is_plain) {
            copy_padded(self->text.data + raw.start, start, size);
            self->text.size += size;
        } else {
            xml_decode(xml, (xml_span){start, size}, &self->text);
            cell_text_unescape(&self->text, raw.start);
        }
        raw.has_content = true;
    }
    xml->at = (size_t)(at - xml->window.data);
    *out = raw;
    return true;
}

static status take_cells(sheet *self, error *err) {
    xml_stream *xml = &self->xml;
    for (raw_cell raw = {0};; raw = (raw_cell){raw.column + 1, .start = self->text.size}) {
        if (xml->is_empty || !take_usual_cell(self, &raw)) {
            if (!xml_child_named(xml, DEPTH_ROW, "c"))
                return xml->result;
            take_cell(self, &raw);
        }
        TRY(xml->result);
        TRY(add_cell(self, &raw, err));
    }
}

status sheet_next_row(sheet *self, error *err) {
    xml_stream *xml = &self->xml;
    xml->err = err;
    self->text.size = self->cells.size = 0;
    self->has_cells = false;
    if (self->ended || (self->ended = !xml_child_named(xml, DEPTH_DATA, "row")))
        return xml->result;
    self->row = span_number(xml_attribute(xml, "r"), self->next_row + 1) - 1;
    if (self->row < self->next_row || self->row == UINT32_MAX)
        return FAIL(err, STATUS_DATA, "it is damaged: row %u follows row %u", self->row + 1,
                    self->next_row);
    if (self->row >= LIMIT_SHEET_ROWS && self->row > self->next_row)
        return FAIL(err, STATUS_DATA, "it is damaged: row %u lies far beyond the end of a sheet",
                    self->row + 1);
    self->next_row = self->row + 1;
    self->is_hidden = xml->tag.size > 20 && xml_flag(xml, "hidden");
    if ((self->ended = self->row > self->range.last.row))
        return STATUS_OK;
    if (!buffer_reserve(&self->text, 0))
        return FAIL_MEMORY(err);
    TRY(take_cells(self, err));
    TRY(buffer_status(&self->cells, err));
    return buffer_status(&self->text, err);
}

status sheet_prepare(sheet *self, error *err) {
    TRY(styles_read(&self->styles, &self->book, err));
    return shared_strings_read(&self->strings, &self->book, err);
}

status sheet_start(sheet *self, const sheet_entry *entry, error *err) {
    const zip_member *part;
    xml_release(&self->xml);
    self->entry = entry;
    self->next_row = 0;
    self->errors = self->uncomputed = (sighting){0};
    TRY(workbook_sheet_part(&self->book, entry, &part, err));
    TRY(xml_open(&self->xml, self->book.owner, &self->book.archive, part, err));
    self->ended = !xml_child_named(&self->xml, 1, "sheetData");
    return self->xml.result;
}

status sheet_finish(sheet *self, buffer *merged, error *err) {
    xml_stream *xml = &self->xml;
    xml->err = err;
    cell_range each;
    for (bool listed = xml_child_named(xml, 1, "mergeCells"); listed && xml_child(xml, 2);) {
        xml_span text = xml_attribute(xml, "ref");
        if (range_parse(text, &each) && memchr(text.text, ':', text.size))
            buffer_append(merged, &each, sizeof each);
    }
    TRY(xml_finish(xml));
    return buffer_status(merged, err);
}

void sheet_copy_row(const sheet *self, uint32_t row, buffer *text, buffer *cells) {
    size_t first = sheet_cell_count(cells);
    buffer_append(cells, self->cells.data, self->cells.size);
    for (size_t i = first; i < sheet_cell_count(cells); i++) {
        sheet_cell_at(cells, i)->text.start += (uint32_t)text->size;
        sheet_cell_at(cells, i)->row = row;
    }
    buffer_append(text, self->text.data, self->text.size);
}

void sheet_release(sheet *self) {
    xml_release(&self->xml);
    buffer_release(&self->text);
    buffer_release(&self->cells);
    buffer_release(&self->asked);
    shared_strings_release(&self->strings);
    styles_release(&self->styles);
    workbook_release(&self->book);
}
