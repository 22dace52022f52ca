#include <stdlib.h>
#include <yaml.h>

#include "core/memory.h"
#include "rules/yaml/yaml.h"

/* Aliases can make a small text stand for a huge one. */
#define LIMIT_VALUES 500000

typedef struct parsing {
    yaml_parser_t parser;
    yaml_event_t event;
    setting anchors;
    size_t value_count;
    bool is_json;
} parsing;

static status advance(parsing *self, error *err) {
    const yaml_parser_t *parser = &self->parser;
    yaml_event_delete(&self->event);
    if (yaml_parser_parse(&self->parser, &self->event)) {
        err->line = self->event.start_mark.line + 1;
        return STATUS_OK;
    }
    if (parser->error == YAML_MEMORY_ERROR)
        return FAIL_MEMORY(err);
    err->line = parser->error == YAML_READER_ERROR ? 0 : parser->problem_mark.line + 1;
    return FAIL(err, STATUS_USAGE, "it is not YAML or JSON: %s%s%s", parser->problem,
                parser->context ? " " : "", parser->context ? parser->context : "");
}

static status count_values(parsing *self, const setting *added, size_t depth, error *err) {
    if (++self->value_count > LIMIT_VALUES || depth > LIMIT_NESTING)
        return FAIL(err, STATUS_LIMIT, "it has more than %d values, or nests deeper than %d",
                    LIMIT_VALUES, LIMIT_NESTING);
    for (size_t i = 0; i < added->count; i++)
        TRY(count_values(self, &added->items[i], depth + 1, err));
    return STATUS_OK;
}

static status check_tag(const yaml_char_t *tag, error *err) {
    static const char *const known[] = {YAML_STR_TAG,
                                        YAML_INT_TAG,
                                        YAML_FLOAT_TAG,
                                        YAML_BOOL_TAG,
                                        YAML_NULL_TAG,
                                        YAML_SEQ_TAG,
                                        YAML_MAP_TAG,
                                        YAML_TIMESTAMP_TAG,
                                        "tag:yaml.org,2002:set",
                                        "tag:yaml.org,2002:python/tuple"};
    const char *text = (const char *)tag;
    for (size_t i = 0; text && i < COUNT_OF(known); i++)
        if (!strcmp(text, known[i]))
            return STATUS_OK;
    return text ? FAIL(err, STATUS_USAGE, "the tag %s has no meaning in a plan",
                       excerpt_of(text, strlen(text)).text)
                : STATUS_OK;
}

static status add_scalar(parsing *self, setting *parent, const char *name, error *err) {
    const yaml_event_t *event = &self->event;
    const char *text = (const char *)event->data.scalar.value;
    const char *tag = (const char *)event->data.scalar.tag;
    TRY(check_tag(event->data.scalar.tag, err));
    if (strlen(text) != event->data.scalar.length)
        return FAIL(err, STATUS_USAGE, "a plan's text cannot hold the character NUL");
    bool is_text =
        tag ? !strcmp(tag, YAML_STR_TAG) : event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    setting *added = is_text ? setting_add(parent, name, SETTING_TEXT, text)
                             : setting_add_plain(parent, name, text);
    if (!added)
        return FAIL_MEMORY(err);
    /* Python writes a number with a point and a signed exponent, and a code such as 12E4 bare. */
    const char *exponent = strpbrk(text, "eE");
    if (added->kind == SETTING_FRACTION && exponent && !tag && !self->is_json &&
        !(strchr(text, '.') && strchr("+-", exponent[1])))
        added->kind = SETTING_TEXT;
    return STATUS_OK;
}

static status add_alias(parsing *self, setting *parent, const char *name, error *err) {
    const char *wanted = (const char *)self->event.data.alias.anchor;
    for (size_t i = self->anchors.count; i-- > 0;)
        if (!strcmp(self->anchors.items[i].name, wanted))
            return setting_add_copy(parent, name, &self->anchors.items[i], err);
    return FAIL(err, STATUS_USAGE, "nothing above it has the anchor &%s",
                excerpt_of(wanted, strlen(wanted)).text);
}

static status add_value(parsing *self, setting *parent, const char *name, size_t depth, error *err);

/* `<<` brings in the members of another map, below those that this one has itself. */
static status merge_last(setting *map, error *err) {
    setting other = map->items[--map->count];
    status result = STATUS_OK;
    for (size_t i = 0; !result && i < other.count; i++)
        if (!setting_find(map, other.items[i].name))
            result = setting_add_copy(map, other.items[i].name, &other.items[i], err);
    setting_release(&other);
    return result;
}

static status add_member(parsing *self, setting *map, name_index *own, size_t depth, error *err) {
    if (self->event.type != YAML_SCALAR_EVENT)
        return FAIL(err, STATUS_USAGE, "a key must be plain text");
    const char *key = (const char *)self->event.data.scalar.value;
    size_t size = strlen(key);
    uint64_t line = err->line;
    if (name_index_find(own, key, size) != NAME_ABSENT)
        return FAIL(err, STATUS_USAGE, "'%s' is given twice", excerpt_of(key, size).text);
    char *name = memory_copy(key, size);
    status result = name ? advance(self, err) : FAIL_MEMORY(err);
    if (!result)
        result = add_value(self, map, name, depth, err);
    memory_free(name);
    TRY(result);
    setting *added = &map->items[map->count - 1];
    added->line = line;
    if (!strcmp(added->name, "<<") && added->kind == SETTING_MAP)
        return merge_last(map, err);
    return name_index_add(own, added->name, size, 0) ? STATUS_OK : FAIL_MEMORY(err);
}

static status add_items(parsing *self, setting *to, size_t depth, error *err) {
    name_index own = {0};
    status result = advance(self, err);
    while (!result && self->event.type != YAML_MAPPING_END_EVENT &&
           self->event.type != YAML_SEQUENCE_END_EVENT) {
        result = to->kind == SETTING_MAP ? add_member(self, to, &own, depth, err)
                                         : add_value(self, to, NULL, depth, err);
        if (!result)
            result = advance(self, err);
    }
    name_index_release(&own);
    return result;
}

/* Python saves a set as a map of nulls. */
static status list_keys(setting *set, error *err) {
    setting list = {SETTING_LIST, set->name, .line = set->line};
    bool added = true;
    for (size_t i = 0; added && i < set->count; i++)
        added = setting_add_plain(&list, NULL, set->items[i].name);
    set->name = NULL;
    setting_release(set);
    *set = list;
    return added ? STATUS_OK : FAIL_MEMORY(err);
}

static status add_collection(parsing *self, setting *parent, const char *name, size_t depth,
                             error *err) {
    bool is_map = self->event.type == YAML_MAPPING_START_EVENT;
    const yaml_char_t *tag =
        is_map ? self->event.data.mapping_start.tag : self->event.data.sequence_start.tag;
    bool is_set = is_map && tag && strstr((const char *)tag, ":set");
    TRY(check_tag(tag, err));
    setting *added = setting_add(parent, name, is_map ? SETTING_MAP : SETTING_LIST, NULL);
    if (!added)
        return FAIL_MEMORY(err);
    TRY(count_values(self, added, depth, err));
    TRY(add_items(self, added, depth + 1, err));
    return is_set ? list_keys(added, err) : STATUS_OK;
}

static const yaml_char_t *anchor_of(const yaml_event_t *event) {
    return event->type == YAML_SCALAR_EVENT           ? event->data.scalar.anchor
           : event->type == YAML_MAPPING_START_EVENT  ? event->data.mapping_start.anchor
           : event->type == YAML_SEQUENCE_START_EVENT ? event->data.sequence_start.anchor
                                                      : NULL;
}

static status add_value(parsing *self, setting *parent, const char *name, size_t depth,
                        error *err) {
    yaml_event_type_t type = self->event.type;
    uint64_t line = err->line;
    char *anchor =
        anchor_of(&self->event) ? memory_copy_text((const char *)anchor_of(&self->event)) : NULL;
    bool is_single = type == YAML_SCALAR_EVENT || type == YAML_ALIAS_EVENT;
    status result = anchor_of(&self->event) && !anchor ? FAIL_MEMORY(err)
                    : type == YAML_SCALAR_EVENT        ? add_scalar(self, parent, name, err)
                    : type == YAML_ALIAS_EVENT         ? add_alias(self, parent, name, err)
                                               : add_collection(self, parent, name, depth, err);
    setting *added = result ? NULL : &parent->items[parent->count - 1];
    if (added)
        added->line = line;
    if (added && (is_single || anchor))
        result = count_values(self, added, depth, err);
    if (!result && anchor)
        result = setting_add_copy(&self->anchors, anchor, added, err);
    memory_free(anchor);
    return result;
}

static status read_document(parsing *self, setting *holder, error *err) {
    TRY(advance(self, err));
    TRY(advance(self, err));
    if (self->event.type == YAML_STREAM_END_EVENT)
        return FAIL(err, STATUS_USAGE, "it is empty");
    TRY(advance(self, err));
    TRY(add_value(self, holder, NULL, 0, err));
    TRY(advance(self, err));
    TRY(advance(self, err));
    if (self->event.type != YAML_STREAM_END_EVENT)
        return FAIL(err, STATUS_USAGE, "a second document follows the plan");
    err->line = 0;
    return STATUS_OK;
}

static unsigned escape_at(const char *at, const char *end) {
    char digits[5] = "";
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return 0;
    memcpy(digits, at + 2, 4);
    return (unsigned)strtoul(digits, NULL, 16);
}

/* Two things that JSON has and YAML lacks: a character as two escapes, and tabs that indent. */
static void json_to_yaml(const char *at, const char *end, buffer *out) {
    while (at < end) {
        unsigned high = escape_at(at, end);
        unsigned low = high >> 10 == 0x36 ? escape_at(at + 6, end) : 0;
        size_t size = low >> 10 == 0x37 ? 12 : *at == '\\' && at + 1 < end ? 2 : 1;
        if (size == 12)
            buffer_format(out, "\\U%08X", 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff)));
        else
            buffer_append(out, *at == '\t' ? " " : at, size);
        at += size;
    }
}

static status parse(const char *text, size_t size, setting *out, error *err) {
    parsing self = {0};
    setting holder = {SETTING_LIST};
    buffer changed = {0};
    size_t start = 0;
    while (start < size && strchr(" \t\r\n\xef\xbb\xbf", text[start]))
        start++;
    if (start < size && text[start] == '{') {
        self.is_json = true;
        json_to_yaml(text, text + size, &changed);
        text = changed.data;
        size = changed.size;
    }
    status result = buffer_status(&changed, err);
    if (!result && !yaml_parser_initialize(&self.parser))
        result = FAIL_MEMORY(err);
    if (!result) {
        yaml_parser_set_input_string(&self.parser, (const unsigned char *)(size ? text : ""), size);
        result = read_document(&self, &holder, err);
        yaml_event_delete(&self.event);
        yaml_parser_delete(&self.parser);
    }
    if (holder.count)
        *out = holder.items[--holder.count];
    setting_release(&holder);
    setting_release(&self.anchors);
    buffer_release(&changed);
    return result;
}

const yaml_ops yaml_reader = {parse};
