#include "converters/xlsx/amend.h"

#include <stdio.h>

#include "converters/xlsx/copy_rows.h"
#include "converters/xlsx/package.h"

typedef struct amending {
    amendment wanted;
    package package;
    row_copy rows;
    styles styles;
    xml_stream xml;
    changed_part *part; /* that the stream is on */
    char prefix[64];    /* of its root */
    char sheet_prefix[64];
    buffer namespace; /* of the base's main part */
    char *sheet_path; /* these are set for parts that are added */
    char *styles_path;
    char sheet_relation[32];
    const relation *chain; /* of calculations, if it is dropped */
} amending;

static status open_part(amending *self, xml_span name, const workbook *from,
                        const zip_member *source, error *err) {
    if (!source)
        return FAIL(err, STATUS_DATA, "it is damaged: a part that every workbook has is missing");
    xml_release(&self->xml);
    TRY(xml_open(&self->xml, from->owner, &from->archive, source, err));
    self->part = package_change(&self->package, name.text ? name : member_name(source),
                                &from->archive, source);
    xml_span prefix = xml_prefix(&self->xml);
    if (prefix.size >= sizeof self->prefix)
        xml_refuse(&self->xml, "a prefix is too long");
    snprintf(self->prefix, sizeof self->prefix, "%.*s", (int)prefix.size, prefix.text);
    return self->xml.result;
}

static status open_own_part(amending *self, const zip_member *source, error *err) {
    return open_part(self, (xml_span){0}, self->wanted.base, source, err);
}

/* These change the element that was just entered. */
static void set_attribute(amending *self, const char *name, const char *value) {
    const xml_stream *xml = &self->xml;
    xml_span old = xml_attribute(xml, name);
    uint64_t start = xml_offset_of(xml, old.text ? old.text : xml->name.text + xml->name.size);
    part_splice(self->part, start, start + old.size);
    if (old.text)
        buffer_append_text(&self->part->texts, value);
    else
        buffer_format(&self->part->texts, " %s=\"%s\"", name, value);
}

static void remove_element(amending *self) {
    uint64_t start = xml_offset_of(&self->xml, self->xml.tag.text);
    xml_leave(&self->xml, self->xml.depth);
    part_splice(self->part, start, xml_offset(&self->xml));
}

/* Adds to the end of the open element, which has this depth and name. */
static void add_children(amending *self, size_t depth, const char *name, buffer *children) {
    xml_stream *xml = &self->xml;
    bool is_empty = xml->is_empty && xml->depth == depth;
    xml_leave(xml, depth);
    if (xml->result)
        return;
    part_splice(self->part, is_empty ? xml_offset(xml) - 2 : xml_offset_of(xml, xml->tag.text),
                xml_offset(xml));
    buffer_format(&self->part->texts, "%s%s</%s%s>", is_empty ? ">" : "", buffer_text(children),
                  self->prefix, name);
    self->part->texts.failed |= children->failed;
    buffer_reset(children);
}

static void set_count(amending *self, size_t count) {
    char digits[24];
    snprintf(digits, sizeof digits, "%zu", count);
    set_attribute(self, "count", digits);
}

static status splice_styles(amending *self, size_t added, buffer *formats, buffer *cells,
                            error *err) {
    xml_stream *xml = &self->xml;
    uint64_t first_child = xml_offset(xml);
    while (xml_child(xml, 1)) {
        if (xml_is(xml, "numFmts") && formats->size) {
            set_count(self, self->styles.format_count + added);
            add_children(self, 2, "numFmts", formats);
        } else if (xml_is(xml, "cellXfs") && cells->size) {
            set_count(self, self->styles.shown.size + added);
            add_children(self, 2, "cellXfs", cells);
        }
    }
    if (formats->size) {
        part_splice(self->part, first_child, first_child);
        buffer_format(&self->part->texts, "<%snumFmts count=\"%zu\">%s</%snumFmts>", self->prefix,
                      added, buffer_text(formats), self->prefix);
    }
    TRY(xml_finish(xml));
    TRY(buffer_status(formats, err));
    return buffer_status(cells, err);
}

static status add_styles(amending *self, const zip_member *part, error *err) {
    TRY(open_own_part(self, part, err));
    buffer formats = {0};
    buffer cells = {0};
    uint32_t added = 0;
    for (own_style each = STYLE_GENERAL + 1; each < STYLE_COUNT; each++) {
        if ((self->rows.styles[each] = self->styles.plain[each]))
            continue;
        self->rows.styles[each] = (uint32_t)self->styles.shown.size + added++;
        uint32_t id = self->styles.last_format_id + added;
        buffer_format(&formats, "<%snumFmt numFmtId=\"%u\" formatCode=\"%s\"/>", self->prefix, id,
                      own_formats[each]);
        buffer_format(&cells,
                      "<%sxf numFmtId=\"%u\" fontId=\"0\" fillId=\"0\" borderId=\"0\" "
                      "applyNumberFormat=\"1\"/>",
                      self->prefix, id);
    }
    status result = splice_styles(self, added, &formats, &cells, err);
    buffer_release(&formats);
    buffer_release(&cells);
    return result;
}

/* A path beside the base's main part that is not in use. A serial number of 0 is left out. */
static char *free_path(const workbook *base, const char *stem, size_t serial) {
    const char *slash = strrchr(base->path, '/');
    for (;; serial++) {
        char *path = memory_format("%.*s%s%.0zu.xml", slash ? (int)(slash + 1 - base->path) : 0,
                                   base->path, stem, serial);
        if (!path || (!workbook_part(base, path) && !workbook_relations_of(base, path)))
            return path;
        memory_free(path);
    }
}

/* The draft's parts take the base's namespace, which may be the strict one. */
static status open_draft_part(amending *self, xml_span name, const zip_member *source, error *err) {
    TRY(open_part(self, name, &self->wanted.draft->made, source, err));
    if (self->namespace.size)
        set_attribute(self, "xmlns", buffer_text(&self->namespace));
    return STATUS_OK;
}

/* A workbook without styles for its cells gets those of the draft. */
static status change_styles(amending *self, error *err) {
    const workbook *base = self->wanted.base;
    const zip_member *part = workbook_part_of_type(base, "styles");
    const zip_member *drafted = workbook_part_of_type(&self->wanted.draft->made, "styles");
    TRY(styles_read(&self->styles, base, err));
    if (part)
        return self->styles.shown.size ? add_styles(self, part, err)
                                       : open_draft_part(self, member_name(part), drafted, err);
    if (!(self->styles_path = free_path(base, "styles", 0)))
        return FAIL_MEMORY(err);
    return open_draft_part(self, (xml_span){self->styles_path, strlen(self->styles_path)}, drafted,
                           err);
}

/* The sheet's stated size goes, as readers would trust it and miss the new rows. */
static status append_rows(amending *self, const zip_member *part, error *err) {
    xml_stream *xml = &self->xml;
    TRY(open_own_part(self, part, err));
    bool found;
    while ((found = xml_child(xml, 1)) && !xml_is(xml, "sheetData"))
        if (xml_is(xml, "dimension"))
            remove_element(self);
    if (!found) {
        xml_refuse(xml, "the sheet has no place for rows");
        return xml->result;
    }
    memcpy(self->sheet_prefix, self->prefix, sizeof self->prefix);
    uint64_t start = self->wanted.cut_start;
    part_splice(self->part, start ? start : xml_offset_of(xml, xml->tag.text),
                self->wanted.cut_end);
    if (!start)
        buffer_format(&self->part->texts, "<%ssheetData>", self->prefix);
    part_splice_rows(self->part);
    buffer_format(&self->part->texts, "</%ssheetData>", self->prefix);
    return STATUS_OK;
}

/* Two selected sheets would be a group, in which typing changes both. */
static status take_draft_sheet(amending *self, xml_span name, error *err) {
    const workbook *made = &self->wanted.draft->made;
    xml_stream *xml = &self->xml;
    const zip_member *part;
    TRY(workbook_sheet_part(made, workbook_sheet_at(made, 0), &part, err));
    TRY(open_draft_part(self, name, part, err));
    while (xml_child(xml, 1) && !xml_is(xml, "sheetData"))
        if (made != self->wanted.base && xml_is(xml, "sheetViews") && xml_child(xml, 2))
            set_attribute(self, "tabSelected", "0");
    TRY(xml->result);
    remove_element(self);
    buffer_append_text(&self->part->texts, "<sheetData>");
    part_splice_rows(self->part);
    buffer_append_text(&self->part->texts, "</sheetData>");
    return xml->result;
}

static void drop_part(amending *self, const zip_member *part) {
    if (part)
        package_change(&self->package, member_name(part), NULL, NULL);
}

/* Excel takes a chain of calculations that names cells without formulas for damage, and makes a
 * missing one anew. */
static status change_sheet(amending *self, error *err) {
    const workbook *base = self->wanted.base;
    const sheet_entry *sheet = self->wanted.sheet;
    const zip_member *part;
    if (!sheet) {
        self->sheet_path = free_path(base, "worksheets/sheet", workbook_sheet_count(base) + 1);
        return self->sheet_path
                   ? take_draft_sheet(self, (xml_span){self->sheet_path, strlen(self->sheet_path)},
                                      err)
                   : FAIL_MEMORY(err);
    }
    TRY(workbook_sheet_part(base, sheet, &part, err));
    if (self->wanted.appends)
        return append_rows(self, part, err);
    self->chain = workbook_relation_of_type(base, "calcChain");
    drop_part(self, workbook_part_of_type(base, "calcChain"));
    drop_part(self, workbook_relations_of(
                        base, workbook_relation_with_id(base, sheet->relation_id)->path));
    return take_draft_sheet(self, member_name(part), err);
}

/* The namespace of relations, which is also how the names of their types start. */
static const char *relations_namespace(amending *self) {
    return strstr(buffer_text(&self->namespace), "purl.oclc.org")
               ? "http://purl.oclc.org/ooxml/officeDocument/relationships"
               : "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
}

static void list_sheet(amending *self) {
    const workbook *base = self->wanted.base;
    uint32_t id = 0;
    for (size_t i = 0; i < workbook_sheet_count(base); i++)
        id = LARGER(id, workbook_sheet_at(base, i)->id);
    for (uint32_t serial = id + 1;
         !*self->sheet_relation || workbook_relation_with_id(base, self->sheet_relation); serial++)
        snprintf(self->sheet_relation, sizeof self->sheet_relation, "rId%u", serial);
    buffer entry = {0};
    buffer_format(&entry, "<%ssheet xmlns:r=\"%s\" sheetId=\"%u\" r:id=\"%s\" name=\"",
                  self->prefix, relations_namespace(self), id + 1, self->sheet_relation);
    xml_append_escaped(&entry, self->wanted.name, strlen(self->wanted.name));
    buffer_append_text(&entry, "\"/>");
    add_children(self, 2, "sheets", &entry);
    buffer_release(&entry);
}

/* Formulas elsewhere may depend on the changed sheet, so they are to be computed anew. */
static status change_main_part(amending *self, error *err) {
    xml_stream *xml = &self->xml;
    TRY(open_own_part(self, self->wanted.base->main, err));
    xml_span namespace = xml_namespace(xml);
    buffer_append(&self->namespace, namespace.text, namespace.size);
    while (xml_child(xml, 1)) {
        if (xml_is(xml, "sheets") && !self->wanted.sheet)
            list_sheet(self);
        else if (xml_is(xml, "calcPr") && self->wanted.sheet)
            set_attribute(self, "fullCalcOnLoad", "1");
    }
    TRY(buffer_status(&self->namespace, err));
    return xml_finish(xml);
}

static status change_relations(amending *self, buffer *added, error *err) {
    const char *slash = strrchr(self->wanted.base->path, '/');
    size_t folder_size = slash ? (size_t)(slash + 1 - self->wanted.base->path) : 0;
    TRY(open_own_part(self, self->wanted.base->relations_part, err));
    if (self->chain)
        part_splice(self->part, self->chain->start, self->chain->end);
    const char *const parts[][3] = {{self->sheet_path, self->sheet_relation, "worksheet"},
                                    {self->styles_path, "rIdAddedStyles", "styles"}};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i][0])
            buffer_format(added, "<%sRelationship Id=\"%s\" Type=\"%s/%s\" Target=\"%s\"/>",
                          self->prefix, parts[i][1], relations_namespace(self), parts[i][2],
                          parts[i][0] + folder_size);
    add_children(self, 1, "Relationships", added);
    return xml_finish(&self->xml);
}

static status change_content_types(amending *self, buffer *added, error *err) {
    xml_stream *xml = &self->xml;
    TRY(open_own_part(self, workbook_part(self->wanted.base, "[Content_Types].xml"), err));
    const char *const parts[][2] = {{self->sheet_path, "worksheet"}, {self->styles_path, "styles"}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (!parts[i][0])
            continue;
        buffer_format(added, "<%sOverride PartName=\"/", self->prefix);
        xml_append_escaped(added, parts[i][0], strlen(parts[i][0]));
        buffer_format(
            added,
            "\" "
            "ContentType=\"application/vnd.openxmlformats-officedocument.spreadsheetml.%s+xml\"/>",
            parts[i][1]);
    }
    while (self->chain && xml_child(xml, 1)) {
        xml_span name = xml_attribute(xml, "PartName");
        if (name.size && spells(name.text + 1, name.size - 1, self->chain->path))
            remove_element(self);
    }
    add_children(self, 1, "Types", added);
    return xml_finish(xml);
}

static status plan_changes(amending *self, buffer *added, error *err) {
    if (self->wanted.base == &self->wanted.draft->made)
        return change_sheet(self, err);
    TRY(change_main_part(self, err));
    TRY(change_styles(self, err));
    TRY(change_sheet(self, err));
    TRY(change_relations(self, added, err));
    return change_content_types(self, added, err);
}

status amendment_write(const amendment *self, const writing *context, error *err) {
    amending work = {*self,
                     {.write_rows = copy_rows, .context = &work.rows},
                     {self->draft, .prefix = work.sheet_prefix}};
    buffer added = {0};
    for (own_style each = 0; each < STYLE_COUNT; each++)
        work.rows.styles[each] = each;
    status result = plan_changes(&work, &added, err);
    xml_release(&work.xml);
    result = result ? result : package_write(&work.package, self->base, context, err);
    package_release(&work.package);
    styles_release(&work.styles);
    buffer_release(&work.namespace);
    buffer_release(&added);
    memory_free(work.sheet_path);
    memory_free(work.styles_path);
    return result;
}
