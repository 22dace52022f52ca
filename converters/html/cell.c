#include "converters/html/cell.h"

#include "core/utf8.h"

#define SPACES " \t\n\r\f"
#define NO_BREAK_SPACE "\xC2\xA0"
#define REPLACEMENT "\xEF\xBF\xBD"

/* Whether the element's own style gives the property a value that starts so. */
static bool has_style(const GumboNode *node, const char *property, const char *value) {
    for (const char *at = html_attribute(node, "style"); at && *at; at += strcspn(at, ";")) {
        at += strspn(at, ";" SPACES);
        size_t size = strcspn(at, ":;" SPACES);
        const char *given = at + size + strspn(at + size, ":" SPACES);
        if (spells(at, size, property) && spells(given, strnlen(given, strlen(value)), value))
            return true;
    }
    return false;
}

bool html_is_shown(visibility *self, const GumboNode *node) {
    if (node->type != GUMBO_NODE_ELEMENT)
        return true;
    if (node->v.element.tag == GUMBO_TAG_SCRIPT || node->v.element.tag == GUMBO_TAG_STYLE)
        return false;
    bool is_hidden = !self->reads_hidden &&
                     (html_attribute(node, "hidden") || has_style(node, "display", "none"));
    self->met_hidden |= is_hidden;
    return !is_hidden;
}

typedef struct showing {
    buffer *text;
    char gap;        /* the space or line feed that is due if more text follows; or 0 */
    size_t keeping;  /* open elements that keep their white space */
    size_t kept_end; /* of the text that must not be trimmed */
    bool has_kept;
} showing;

/* What separates the element's text from that around it. */
static char gap_around(const GumboNode *node) {
    static const GumboTag blocks[] = {
        GUMBO_TAG_P,  GUMBO_TAG_DIV, GUMBO_TAG_LI,  GUMBO_TAG_DT,      GUMBO_TAG_DD,
        GUMBO_TAG_TR, GUMBO_TAG_HR,  GUMBO_TAG_PRE, GUMBO_TAG_CAPTION, GUMBO_TAG_BLOCKQUOTE,
        GUMBO_TAG_H1, GUMBO_TAG_H2,  GUMBO_TAG_H3,  GUMBO_TAG_H4,      GUMBO_TAG_H5,
        GUMBO_TAG_H6, GUMBO_TAG_UL,  GUMBO_TAG_OL,  GUMBO_TAG_OPTION,  GUMBO_TAG_CENTER};
    if (html_is(node, GUMBO_TAG_TD) || html_is(node, GUMBO_TAG_TH))
        return ' ';
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        if (html_is(node, blocks[i]))
            return '\n';
    return 0;
}

static void add_gap(showing *self, char gap) {
    if (gap && self->gap != '\n')
        self->gap = gap;
}

static void add_shown(showing *self, const char *text, size_t size) {
    buffer *to = self->text;
    if (self->gap && to->size && to->data[to->size - 1] != '\n')
        buffer_append_byte(to, self->gap);
    self->gap = 0;
    buffer_append(to, text, size);
    if (self->keeping)
        self->kept_end = to->size;
}

/* The size of a control character or noncharacter at `text`, or of U+FFFD itself; else 0. */
static size_t replaced_size(const char *text, size_t left) {
    const unsigned char *at = (const unsigned char *)text;
    size_t size = utf8_character_size(text, left);
    if (size <= 1)
        return (*at < ' ' && !strchr(SPACES, *at)) || *at == 0x7F;
    bool ends_plane = size > 2 && (at[size - 3] & 15) == 15 && at[size - 2] == 0xBF &&
                      at[size - 1] >= (size == 3 ? 0xBD : 0xBE);
    bool is_reserved = size == 3 && *at == 0xEF && at[1] == 0xB7 && at[2] >= 0x90 && at[2] < 0xB0;
    return (*at == 0xC2 && at[1] < 0xA0) || ends_plane || is_reserved ? size : 0;
}

/* Browsers keep those characters, but gumbo puts U+FFFD for each. They are found again in `source`,
 * which moves on. */
static void add_restored(showing *self, const char *text, size_t size, GumboStringPiece *source) {
    for (const char *lost; source->length && (lost = memmem(text, size, REPLACEMENT, 3));) {
        size_t found = 0;
        for (; source->length && !(found = replaced_size(source->data, source->length));
             source->length--)
            source->data++;
        add_shown(self, text, (size_t)(lost - text));
        add_shown(self, found ? source->data : REPLACEMENT, found ? found : 3);
        *source = (GumboStringPiece){source->data + found, source->length - found};
        size -= (size_t)(lost + 3 - text);
        text = lost + 3;
    }
    add_shown(self, text, size);
}

/* Of the words at `text` that have single spaces between them. */
static size_t words_size(const char *text) {
    const unsigned char *at = (const unsigned char *)text;
    while (*at > ' ' ||
           (*at == ' ' ? at > (const unsigned char *)text && at[1] > ' ' : !strchr(SPACES, *at)))
        at++;
    return (size_t)((const char *)at - text);
}

static void add_text(showing *self, const GumboText *node) {
    GumboStringPiece source = node->original_text;
    if (self->keeping) {
        add_restored(self, node->text, strlen(node->text), &source);
        return;
    }
    for (const char *at = node->text; *at;) {
        bool is_padding = !self->text->size && !strncmp(at, NO_BREAK_SPACE, 2);
        size_t size = is_padding ? 2 : words_size(at);
        if (size && !is_padding)
            add_restored(self, at, size, &source);
        else
            add_gap(self, ' ');
        at += LARGER(size, 1);
    }
}

static bool keeps_space(const GumboNode *node) {
    return html_is(node, GUMBO_TAG_PRE) ||
           (has_style(node, "white-space", "pre") && !has_style(node, "white-space", "pre-line"));
}

static void enter(showing *self, const GumboNode *node) {
    if (node->type == GUMBO_NODE_TEXT || node->type == GUMBO_NODE_WHITESPACE ||
        node->type == GUMBO_NODE_CDATA)
        add_text(self, &node->v.text);
    if (html_is(node, GUMBO_TAG_BR) && (self->text->size || self->keeping)) {
        self->gap = 0;
        add_shown(self, "\n", 1);
    }
    if (node->type != GUMBO_NODE_ELEMENT)
        return;
    add_gap(self, gap_around(node));
    self->keeping += keeps_space(node);
    self->has_kept |= self->keeping > 0;
}

static void leave(showing *self, const GumboNode *node) {
    if (node->type != GUMBO_NODE_ELEMENT)
        return;
    add_gap(self, gap_around(node));
    self->keeping -= keeps_space(node);
}

bool html_cell_text(visibility *shown, const GumboNode *top, buffer *to) {
    showing self = {to};
    to->size = 0;
    for (const GumboNode *node = top; node;) {
        bool is_shown = html_is_shown(shown, node);
        const GumboNode *next = html_next(node, top, is_shown);
        if (is_shown)
            enter(&self, node);
        for (const GumboNode *done = is_shown ? node : node->parent; next && done != next->parent;
             done = done->parent)
            leave(&self, done);
        node = next;
    }
    while (to->size > self.kept_end) {
        const char *end = to->data + to->size;
        if (end[-1] == ' ' || end[-1] == '\n')
            to->size--;
        else if (to->size > 1 && !memcmp(end - 2, NO_BREAK_SPACE, 2))
            to->size -= 2;
        else
            break;
    }
    return to->size || self.has_kept;
}
