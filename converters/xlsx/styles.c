#include "converters/xlsx/styles.h"

#include <stdlib.h>

/* Lower numbers are Excel's own formats. */
#define LAST_BUILT_IN_ID 163

const char *const own_formats[STYLE_COUNT] = {"General",
                                              "@",
                                              "0",
                                              "yyyy-mm-dd",
                                              "yyyy-mm-dd hh:mm:ss",
                                              "yyyy-mm-dd hh:mm:ss.000",
                                              "hh:mm:ss",
                                              "hh:mm:ss.000",
                                              "[h]:mm:ss",
                                              "[h]:mm:ss.000"};

typedef struct number_format {
    uint32_t id;
    shown_as shown;
    own_style own;
} number_format;

/* 27 to 36 and 50 to 58 are East Asian, and 71 to 81 Thai. */
static number_format built_in(uint32_t id) {
    static const struct {
        uint32_t first;
        uint32_t last;
        shown_as shown;
    } ranges[] = {{1, 13, SHOWN_NUMBER},     {14, 17, SHOWN_DATE},     {18, 21, SHOWN_TIME},
                  {22, 22, SHOWN_TIMESTAMP}, {32, 35, SHOWN_TIME},     {27, 36, SHOWN_DATE},
                  {46, 46, SHOWN_DURATION},  {45, 47, SHOWN_TIME},     {37, 48, SHOWN_NUMBER},
                  {49, 49, SHOWN_TEXT},      {50, 58, SHOWN_DATE},     {71, 74, SHOWN_DATE},
                  {77, 77, SHOWN_TIMESTAMP}, {79, 79, SHOWN_DURATION}, {75, 80, SHOWN_TIME},
                  {81, 81, SHOWN_DATE}};
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (id >= ranges[i].first && id <= ranges[i].last)
            return (number_format){id, ranges[i].shown,
                                   id == 1    ? STYLE_INTEGER
                                   : id == 49 ? STYLE_HEADER
                                              : STYLE_GENERAL};
    return (number_format){id};
}

/* Goes by the first section, without what is quoted, escaped or in brackets. */
static shown_as classify(const char *code) {
    bool seen[128] = {0};
    for (const char *at = code; *at && *at != ';'; at++) {
        if (*at == '[' && at[1] && at[1 + strspn(at + 1, "hHmMsS")] == ']' && at[1] != ']')
            return SHOWN_DURATION;
        if (*at == '"' || *at == '[') {
            const char *end = strchr(at + 1, *at == '[' ? ']' : '"');
            at = end ? end : at + strlen(at) - 1;
        } else if (strchr("\\_*", *at)) {
            at += at[1] != '\0';
        } else if (*at > 0) {
            seen[(size_t)ascii_lower(*at)] = true;
        }
    }
    /* Some programs leave a unit unquoted, as in `0.0 m`. */
    bool has_digits = seen['#'] || seen['?'] ||
                      (seen['0'] && !seen[':'] && strncmp(code, "s", 1) != 0 && !seen['y']);
    bool has_clock = seen['h'] || seen['s'];
    bool has_day = seen['y'] || seen['d'] || (seen['m'] && !has_clock);
    if (has_digits)
        return SHOWN_NUMBER;
    if (has_day || has_clock)
        return !has_day ? SHOWN_TIME : has_clock ? SHOWN_TIMESTAMP : SHOWN_DATE;
    return seen['@'] ? SHOWN_TEXT : SHOWN_GENERAL;
}

static int compare_formats(const void *a, const void *b) {
    uint32_t first = ((const number_format *)a)->id;
    uint32_t second = ((const number_format *)b)->id;
    return (first > second) - (first < second);
}

static void read_formats(styles *self, xml_stream *xml, buffer *formats) {
    buffer code = {0};
    while (xml_child_named(xml, 2, "numFmt")) {
        code.size = 0;
        xml_decode(xml, xml_attribute(xml, "formatCode"), &code);
        number_format added = {span_number(xml_attribute(xml, "numFmtId"), 0),
                               classify(buffer_text(&code))};
        for (own_style each = 0; each < STYLE_COUNT; each++)
            added.own = strcmp(buffer_text(&code), own_formats[each]) ? added.own : each;
        buffer_append(formats, &added, sizeof added);
        self->format_count++;
        self->last_format_id = LARGER(self->last_format_id, added.id);
    }
    formats->failed |= code.failed;
    buffer_release(&code);
    if (formats->size)
        qsort(formats->data, formats->size / sizeof(number_format), sizeof(number_format),
              compare_formats);
}

static void read_cell_styles(styles *self, xml_stream *xml, const buffer *formats) {
    while (xml_child_named(xml, 2, "xf")) {
        number_format usual = built_in(span_number(xml_attribute(xml, "numFmtId"), 0));
        const number_format *found =
            formats->size ? bsearch(&usual, formats->data, formats->size / sizeof usual,
                                    sizeof usual, compare_formats)
                          : NULL;
        found = found ? found : &usual;
        if (found->own && !span_number(xml_attribute(xml, "fontId"), 0) &&
            !span_number(xml_attribute(xml, "fillId"), 0) &&
            !span_number(xml_attribute(xml, "borderId"), 0))
            self->plain[found->own] = (uint32_t)self->shown.size;
        buffer_append_byte(&self->shown, (char)found->shown);
    }
}

status styles_read(styles *self, const workbook *book, error *err) {
    const zip_member *part = workbook_part_of_type(book, "styles");
    self->last_format_id = LAST_BUILT_IN_ID;
    if (!part && !(part = workbook_part(book, "xl/styles.xml")))
        return STATUS_OK;
    xml_stream xml;
    buffer formats = {0};
    status result = xml_open(&xml, book->owner, &book->archive, part, err);
    while (!result && xml_child(&xml, 1)) {
        if (xml_is(&xml, "numFmts"))
            read_formats(self, &xml, &formats);
        else if (xml_is(&xml, "cellXfs"))
            read_cell_styles(self, &xml, &formats);
    }
    result = result ? result : xml_finish(&xml);
    self->shown.failed |= formats.failed;
    xml_release(&xml);
    buffer_release(&formats);
    return result ? result : buffer_status(&self->shown, err);
}
