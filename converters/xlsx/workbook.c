#include "converters/xlsx/workbook.h"

#include <stdio.h>
#include <utf8proc.h>

static const relation *relations_start(const workbook *self) {
    return (const relation *)self->relations.data;
}

static size_t relation_count(const workbook *self) {
    return self->relations.size / sizeof(relation);
}

/* Excel keeps both its old format and its encrypted files in a compound file. The names of the
 * first streams in that tell them apart. */
static status refuse_compound_file(input *from, const char *header, error *err) {
    char names[4096];
    size_t got = 0;
    TRY(input_read(from, ((uint64_t)load_32(header + 48) + 1) << (header[30] == 12 ? 12 : 9), names,
                   sizeof names, &got, err));
    if (memmem(names, got, "E\0n\0c\0r\0y\0p\0t\0", 14)) {
        error_hint(err, "Save a copy without the password.");
        return FAIL(err, STATUS_DATA, "encrypted workbooks are not supported");
    }
    error_hint(err, "Save it as .xlsx, without a password.");
    return FAIL(err, STATUS_DATA, "workbooks in the old .xls format are not supported");
}

static status check_start(input *from, error *err) {
    char header[64] = {0};
    size_t got;
    TRY(input_read(from, 0, header, sizeof header, &got, err));
    if (!memcmp(header, "PK", 2))
        return STATUS_OK;
    if (!memcmp(header, "\xD0\xCF\x11\xE0", 4))
        return refuse_compound_file(from, header, err);
    if (got)
        error_hint(err, "If it is text under another name, add --from %s.",
                   memchr(header, '<', 8) ? "html or --from xml" : "csv");
    return FAIL(err, STATUS_DATA, "it is no workbook: %s",
                got ? "it is no zip archive" : "it is empty");
}

const zip_member *workbook_part(const workbook *self, const char *path) {
    size_t size = strlen(path);
    for (size_t i = 0; i < self->archive.count; i++) {
        const zip_member *each = &self->archive.members[i];
        size_t at = 0;
        while (each->name_bytes == size && at < size &&
               (each->name[at] == '\\' ? '/' : ascii_lower(each->name[at])) ==
                   ascii_lower(path[at]))
            at++;
        if (size && at == size)
            return each;
    }
    return NULL;
}

static size_t folder_size(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash + 1 - path) : 0;
}

const zip_member *workbook_relations_of(const workbook *self, const char *path) {
    char name[1024];
    snprintf(name, sizeof name, "%.*s_rels/%s.rels", (int)folder_size(path), path,
             path + folder_size(path));
    return workbook_part(self, name);
}

static char *copy_attribute(xml_stream *xml, const char *name) {
    buffer text = {0};
    xml_decode(xml, xml_attribute(xml, name), &text);
    cell_text_unescape(&text, 0);
    char *copy = text.failed ? NULL : memory_copy_text(buffer_text(&text));
    buffer_release(&text);
    return copy;
}

/* A target is a URI, from the top of the package or from the folder of the part `base`. */
static char *resolve_target(xml_stream *xml, const char *base) {
    char *target = copy_attribute(xml, "Target");
    if (!target)
        return NULL;
    buffer path = {0};
    buffer_append(&path, base, *target == '/' ? 0 : folder_size(base));
    for (const char *at = target, *end = at + strlen(at); at < end;) {
        bool at_name = !path.size || path.data[path.size - 1] == '/';
        if (at_name && !strncmp(at, "../", 3)) {
            path.size -= path.size > 0;
            path.size = folder_size(buffer_text(&path));
            at += 3;
        } else if (at_name && (*at == '/' || !strncmp(at, "./", 2))) {
            at++;
        } else {
            buffer_append_byte(&path, percent_take(&at, end));
        }
    }
    char *copy = path.failed ? NULL : memory_copy_text(buffer_text(&path));
    buffer_release(&path);
    memory_free(target);
    return copy;
}

static void forget_relations(workbook *self) {
    for (size_t i = 0; i < relation_count(self); i++) {
        memory_free(relations_start(self)[i].id);
        memory_free(relations_start(self)[i].type);
        memory_free(relations_start(self)[i].path);
    }
    buffer_release(&self->relations);
}

static status add_relation(workbook *self, xml_stream *xml, const char *base, error *err) {
    if (!buffer_reserve(&self->relations, sizeof(relation)))
        return FAIL_MEMORY(err);
    relation added = {copy_attribute(xml, "Id"), copy_attribute(xml, "Type"),
                      resolve_target(xml, base), xml_offset_of(xml, xml->tag.text)};
    xml_leave(xml, 2);
    added.end = xml_offset(xml);
    buffer_append(&self->relations, &added, sizeof added);
    return added.id && added.type && added.path ? STATUS_OK : FAIL_MEMORY(err);
}

/* Those of the part `base`, or of the package if that is empty. */
static status read_relations(workbook *self, const char *base, error *err) {
    forget_relations(self);
    if (!(self->relations_part = workbook_relations_of(self, base)))
        return STATUS_OK;
    xml_stream xml;
    status result = xml_open(&xml, self->owner, &self->archive, self->relations_part, err);
    while (!result && xml_child_named(&xml, 1, "Relationship"))
        result = add_relation(self, &xml, base, err);
    result = result ? result : xml_finish(&xml);
    xml_release(&xml);
    return result;
}

static status read_sheets(workbook *self, xml_stream *xml, error *err) {
    while (xml_child(xml, 1)) {
        self->from_1904 |= xml_is(xml, "workbookPr") && xml_flag(xml, "date1904");
        for (bool listed = xml_is(xml, "sheets"); listed && xml_child_named(xml, 2, "sheet");) {
            xml_span state = xml_attribute(xml, "state");
            if (!buffer_reserve(&self->sheets, sizeof(sheet_entry)))
                return FAIL_MEMORY(err);
            sheet_entry added = {copy_attribute(xml, "name"), copy_attribute(xml, "id"),
                                 span_number(xml_attribute(xml, "sheetId"), 0),
                                 state.size && !span_is(state, "visible")};
            buffer_append(&self->sheets, &added, sizeof added);
            if (!added.name || !added.relation_id)
                return FAIL_MEMORY(err);
        }
    }
    TRY(xml_finish(xml));
    return self->sheets.size ? STATUS_OK
                             : FAIL(err, STATUS_DATA, "it is no workbook: it has no sheets");
}

status workbook_read(workbook *self, job *owner, input *from, error *err) {
    self->owner = owner;
    TRY(check_start(from, err));
    TRY(zip_directory_read(&self->archive, owner, from, err));
    TRY(read_relations(self, "", err));
    const relation *main = workbook_relation_of_type(self, "officeDocument");
    if (!(self->path = memory_copy_text(main ? main->path : "xl/workbook.xml")))
        return FAIL_MEMORY(err);
    const char *other = workbook_part(self, "xl/workbook.bin") ? "binary .xlsb"
                        : workbook_part(self, "content.xml")   ? "OpenDocument"
                                                               : NULL;
    self->main = workbook_part(self, self->path);
    if (other) {
        error_hint(err, "Save it as .xlsx.");
        return FAIL(err, STATUS_DATA, "%s workbooks are not supported", other);
    }
    if (!self->main)
        return FAIL(err, STATUS_DATA, "it is a zip archive, but no workbook");
    TRY(read_relations(self, self->path, err));
    xml_stream xml;
    status result = xml_open(&xml, owner, &self->archive, self->main, err);
    result = result ? result : read_sheets(self, &xml, err);
    xml_release(&xml);
    return result;
}

void workbook_release(workbook *self) {
    forget_relations(self);
    for (size_t i = 0; i < workbook_sheet_count(self); i++) {
        memory_free(workbook_sheet_at(self, i)->name);
        memory_free(workbook_sheet_at(self, i)->relation_id);
    }
    buffer_release(&self->sheets);
    zip_directory_release(&self->archive);
    memory_free(self->path);
    *self = (workbook){0};
}

/* Excel takes two sheets whose names differ only in letter case for damage. */
static bool is_same_name(const char *a, const char *b) {
    while (*a && *b) {
        utf8proc_int32_t first;
        utf8proc_int32_t second;
        utf8proc_ssize_t first_size = utf8proc_iterate((const utf8proc_uint8_t *)a, -1, &first);
        utf8proc_ssize_t second_size = utf8proc_iterate((const utf8proc_uint8_t *)b, -1, &second);
        if (first_size < 0 || second_size < 0 ||
            utf8proc_toupper(first) != utf8proc_toupper(second))
            return false;
        a += first_size;
        b += second_size;
    }
    return *a == *b;
}

const sheet_entry *workbook_sheet_named(const workbook *self, const char *name) {
    for (size_t i = 0; i < workbook_sheet_count(self); i++)
        if (is_same_name(name, workbook_sheet_at(self, i)->name))
            return workbook_sheet_at(self, i);
    return NULL;
}

const relation *workbook_relation_with_id(const workbook *self, const char *id) {
    for (size_t i = 0; i < relation_count(self); i++)
        if (!strcmp(relations_start(self)[i].id, id))
            return &relations_start(self)[i];
    return NULL;
}

static bool has_type(const relation *self, const char *type) {
    return !strcmp(self->type + folder_size(self->type), type);
}

const relation *workbook_relation_of_type(const workbook *self, const char *type) {
    for (size_t i = 0; i < relation_count(self); i++)
        if (has_type(&relations_start(self)[i], type))
            return &relations_start(self)[i];
    return NULL;
}

const zip_member *workbook_part_of_type(const workbook *self, const char *type) {
    const relation *found = workbook_relation_of_type(self, type);
    return found ? workbook_part(self, found->path) : NULL;
}

bool workbook_has_cells(const workbook *self, const sheet_entry *sheet) {
    const relation *found = workbook_relation_with_id(self, sheet->relation_id);
    return *sheet->relation_id && (!found || has_type(found, "worksheet"));
}

status workbook_sheet_part(const workbook *self, const sheet_entry *sheet, const zip_member **out,
                           error *err) {
    const relation *found = workbook_relation_with_id(self, sheet->relation_id);
    excerpt name = excerpt_of(sheet->name, strlen(sheet->name));
    if (!workbook_has_cells(self, sheet))
        return FAIL(err, STATUS_USAGE, "'%s' is a chart, a dialog or macros, not a sheet of cells",
                    name.text);
    *out = found ? workbook_part(self, found->path) : NULL;
    return *out ? STATUS_OK
                : FAIL(err, STATUS_DATA, "it is damaged: the sheet '%s' has no part", name.text);
}

sheet_list workbook_list_sheets(const workbook *self, const sheet_entry *except) {
    sheet_list out = {""};
    size_t size = 0;
    size_t unlisted = 0;
    for (size_t i = 0; i < workbook_sheet_count(self); i++) {
        const sheet_entry *each = workbook_sheet_at(self, i);
        if (each == except)
            continue;
        if (size > sizeof out.text / 2)
            unlisted++;
        else
            size += (size_t)snprintf(out.text + size, sizeof out.text - size, "%s'%s'%s",
                                     size ? ", " : "",
                                     excerpt_of(each->name, SMALLER(strlen(each->name), 48)).text,
                                     each->hidden ? " (hidden)" : "");
    }
    if (unlisted && size < sizeof out.text)
        snprintf(out.text + size, sizeof out.text - size, " and %zu more", unlisted);
    return out;
}

/* Leaves alone what the text does not give. */
static bool take_place(const char **at, const char *end, cell_place *out) {
    uint32_t letters = 0;
    uint32_t digits = 0;
    for (; *at < end && ascii_lower(**at) >= 'a' && ascii_lower(**at) <= 'z' &&
           letters <= LIMIT_SHEET_COLUMNS;
         ++*at)
        letters = letters * 26 + (uint32_t)(ascii_lower(**at) - 'a' + 1);
    for (; *at < end && is_digit(**at) && (digits || **at != '0') && digits < 100000000; ++*at)
        digits = digits * 10 + (uint32_t)(**at - '0');
    *out = (cell_place){digits ? digits - 1 : out->row, letters ? letters - 1 : out->column};
    return (letters || digits) && letters <= LIMIT_SHEET_COLUMNS;
}

bool range_parse(xml_span text, cell_range *out) {
    *out = (cell_range){.last = {UINT32_MAX - 1, LIMIT_SHEET_COLUMNS - 1}};
    if (!text.size)
        return false;
    const char *at = text.text;
    const char *end = at + text.size;
    if (!take_place(&at, end, &out->first) ||
        (at < end && (*at++ != ':' || !take_place(&at, end, &out->last))))
        return false;
    return at == end && out->first.row <= out->last.row && out->first.column <= out->last.column;
}

cell_name column_letters(uint32_t index) {
    cell_name out = {""};
    size_t size = 1 + (index >= 26) + (index >= 26 * 27);
    for (index++; size--; index = (index - 1) / 26)
        out.text[size] = (char)('A' + (index - 1) % 26);
    return out;
}

cell_name place_name(cell_place where) {
    cell_name out = column_letters(where.column);
    snprintf(out.text + strlen(out.text), sizeof out.text - 3, "%u", where.row + 1);
    return out;
}
