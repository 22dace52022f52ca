#include "converters/html/plain.h"

#define SPACES " \t\n\r\f"

/* Each level holds only the next, but for text and its marks, which also hold each other. */
typedef enum level {
    LEVEL_PAGE,
    LEVEL_TABLE,
    LEVEL_SECTION,
    LEVEL_ROW,
    LEVEL_CELL,
    LEVEL_TEXT,
    LEVEL_OTHER
} level;

typedef struct parser {
    const GumboOptions *memory;
    const char *at;
    GumboNode *open;
} parser;

static level level_of(GumboTag tag) {
    switch (tag) {
    case GUMBO_TAG_HTML:
        return LEVEL_PAGE;
    case GUMBO_TAG_TABLE:
        return LEVEL_TABLE;
    case GUMBO_TAG_THEAD:
    case GUMBO_TAG_TBODY:
    case GUMBO_TAG_TFOOT:
        return LEVEL_SECTION;
    case GUMBO_TAG_TR:
        return LEVEL_ROW;
    case GUMBO_TAG_TD:
    case GUMBO_TAG_TH:
        return LEVEL_CELL;
    case GUMBO_TAG_A:
    case GUMBO_TAG_B:
    case GUMBO_TAG_BR:
    case GUMBO_TAG_CODE:
    case GUMBO_TAG_DIV:
    case GUMBO_TAG_EM:
    case GUMBO_TAG_I:
    case GUMBO_TAG_IMG:
    case GUMBO_TAG_SPAN:
    case GUMBO_TAG_STRONG:
    case GUMBO_TAG_SUP:
        return LEVEL_TEXT;
    default:
        return LEVEL_OTHER;
    }
}

static level open_level(const parser *self) {
    return level_of(self->open->v.element.tag);
}

static void *allocate(const parser *self, size_t size) {
    return self->memory->allocator(self->memory->userdata, size);
}

static void vector_add(const parser *self, GumboVector *to, void *item) {
    if (to->length == to->capacity) {
        to->capacity = 2 * to->capacity + 1;
        void **larger = allocate(self, to->capacity * sizeof *larger);
        to->data = to->length ? memcpy(larger, to->data, to->length * sizeof *larger) : larger;
    }
    to->data[to->length++] = item;
}

static GumboNode *add_node(const parser *self, GumboNodeType type) {
    GumboVector *children = &self->open->v.element.children;
    GumboNode *added = allocate(self, sizeof *added);
    *added = (GumboNode){type, self->open, children->length};
    vector_add(self, children, added);
    return added;
}

/* What the line end or the reference at `*at` stands for. NULL unless it is a usual one. */
static const char *resolve(const char **at) {
    static const char *const usual[][2] = {
        {"&amp;", "&"}, {"&lt;", "<"},   {"&gt;", ">"},   {"&quot;", "\""}, {"&nbsp;", "\xC2\xA0"},
        {"&#39;", "'"}, {"&#x27;", "'"}, {"&#13;", "\r"}, {"\r\n", "\n"},   {"\r", "\n"}};
    for (size_t i = 0; i < COUNT_OF(usual); i++) {
        if (!strncmp(*at, usual[i][0], strlen(usual[i][0]))) {
            *at += strlen(usual[i][0]);
            return usual[i][1];
        }
    }
    return NULL;
}

/* The text up to the first of `stops`; NULL if it is not plain. */
static const char *take_text(parser *self, const char *stops) {
    size_t size = strcspn(self->at, stops);
    char *text = allocate(self, size + 1);
    *(char *)mempcpy(text, self->at, size) = '\0';
    self->at += size;
    char *to = text + strcspn(text, "&\r");
    for (const char *at = to; *at; at += size) {
        const char *meant = resolve(&at);
        if (!meant)
            return NULL;
        to = mempcpy(to, meant, strlen(meant));
        size = strcspn(at, "&\r");
        to = (char *)memmove(to, at, size) + size;
    }
    *to = '\0';
    return text;
}

static bool add_text(parser *self) {
    if (open_level(self) < LEVEL_CELL) {
        self->at += strspn(self->at, SPACES);
        return !*self->at || *self->at == '<';
    }
    const char *text = take_text(self, "<");
    add_node(self, GUMBO_NODE_TEXT)->v.text.text = text;
    return text;
}

static bool add_attribute(parser *self, GumboElement *to) {
    GumboAttribute *added = allocate(self, sizeof *added);
    *added = (GumboAttribute){.name = take_text(self, "=/>" SPACES), .value = ""};
    if (!added->name || !*added->name || gumbo_get_attribute(&to->attributes, added->name))
        return false;
    vector_add(self, &to->attributes, added);
    if (*self->at == '=') {
        bool is_quoted = *++self->at == '"' || *self->at == '\'';
        const char *stops = !is_quoted ? ">" SPACES : *self->at++ == '"' ? "\"" : "'";
        added->value = take_text(self, stops);
        if (!added->value || (is_quoted ? !*self->at : !*added->value))
            return false;
        self->at += is_quoted;
    }
    return true;
}

static GumboTag take_name(parser *self) {
    const char *start = self->at;
    while (*self->at > ' ' && *self->at != '>' && *self->at != '/')
        self->at++;
    return *self->at && strchr("/>" SPACES, *self->at)
               ? gumbo_tagn_enum(start, (unsigned)(self->at - start))
               : GUMBO_TAG_UNKNOWN;
}

/* The end tags of cells and rows may be left out. */
static void close_down_to(parser *self, level kept) {
    while (open_level(self) > kept && open_level(self) >= LEVEL_ROW &&
           open_level(self) <= LEVEL_CELL)
        self->open = self->open->parent;
}

/* HTML5 has rules of its own for a mark within one of its kind. */
static bool may_start(parser *self, GumboTag tag) {
    level wanted = level_of(tag);
    if (wanted == LEVEL_PAGE || wanted == LEVEL_OTHER)
        return false;
    if (wanted != LEVEL_TEXT) {
        close_down_to(self, wanted - 1);
        return open_level(self) == wanted - 1;
    }
    size_t depth = 0;
    for (const GumboNode *each = self->open; level_of(each->v.element.tag) == LEVEL_TEXT;
         each = each->parent)
        if (++depth > 8 ||
            (each->v.element.tag == tag && tag != GUMBO_TAG_SPAN && tag != GUMBO_TAG_DIV))
            return false;
    return open_level(self) >= LEVEL_CELL;
}

static bool start_element(parser *self) {
    const char *start = self->at++;
    GumboTag tag = take_name(self);
    if (!may_start(self, tag))
        return false;
    GumboNode *added = add_node(self, GUMBO_NODE_ELEMENT);
    while (*self->at != '>' && *(self->at += strspn(self->at, "/" SPACES)) != '>')
        if (!add_attribute(self, &added->v.element))
            return false;
    added->v.element.tag = tag;
    added->v.element.original_tag = (GumboStringPiece){start, (size_t)(++self->at - start)};
    if (tag != GUMBO_TAG_BR && tag != GUMBO_TAG_IMG)
        self->open = added;
    return true;
}

static bool end_element(parser *self) {
    self->at += 2;
    GumboTag tag = take_name(self);
    close_down_to(self, level_of(tag));
    if (tag != self->open->v.element.tag || level_of(tag) < LEVEL_SECTION || *self->at++ != '>')
        return false;
    self->open = self->open->parent;
    return true;
}

const GumboNode *html_parse_plain(const GumboOptions *memory, const char *text, size_t size) {
    parser self = {memory, text};
    /* The root is its own parent, so that some element is always open. */
    GumboNode *root = self.open = allocate(&self, sizeof *root);
    *root = (GumboNode){GUMBO_NODE_ELEMENT, .parent = root, .v.element.tag = GUMBO_TAG_HTML};
    /* The last tag may be cut short, so it is left out. */
    for (const char *end = memrchr(text, '<', size); end && self.at < end;)
        if (!(*self.at != '<'     ? add_text(&self)
              : self.at[1] == '/' ? end_element(&self)
                                  : start_element(&self)))
            return NULL;
    return html_first_child(root) ? root : NULL;
}
