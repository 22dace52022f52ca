#include "rules/setting.h"

#include "core/memory.h"
#include "core/parse.h"

setting *setting_add(setting *parent, const char *name, setting_kind kind, const char *text) {
    /* The room doubles whenever the count is a power of two. */
    if (!(parent->count & (parent->count - 1))) {
        setting *items = memory_resize(parent->items, LARGER(2 * parent->count, 1), sizeof *items);
        if (!items)
            return NULL;
        parent->items = items;
    }
    setting *added = &parent->items[parent->count++];
    *added =
        (setting){kind, name ? memory_copy_text(name) : NULL, text ? memory_copy_text(text) : NULL};
    if ((!name || added->name) && (!text || added->text))
        return added;
    setting_release(added);
    parent->count--;
    return NULL;
}

#define DIGITS "0123456789"

/* As YAML 1.2 has it, but digits after a zero are a code, and stay text. */
static setting_kind kind_of_digits(const char *text) {
    const char *at = text + (*text == '-' || *text == '+');
    size_t whole = strspn(at, DIGITS);
    if (whole == 4 && at == text && at[4] == '-' && strspn(at + 5, DIGITS) == 2 && at[7] == '-' &&
        strspn(at + 8, DIGITS) == 2 &&
        (!at[10] || (strchr("T ", at[10]) && strspn(at + 11, DIGITS))))
        return SETTING_TIME;
    if (whole > 1 && *at == '0')
        return SETTING_TEXT;
    if (whole && !at[whole])
        return SETTING_INTEGER;
    at += whole;
    size_t fraction = *at == '.' ? strspn(++at, DIGITS) : 0;
    at += fraction;
    if ((*at == 'e' || *at == 'E') && at[1]) {
        const char *digits = at + 1 + (at[1] == '-' || at[1] == '+');
        at = strspn(digits, DIGITS) ? digits + strspn(digits, DIGITS) : at;
    }
    return whole + fraction && !*at ? SETTING_FRACTION : SETTING_TEXT;
}

setting *setting_add_plain(setting *parent, const char *name, const char *text) {
    static const struct {
        const char *spelling;
        setting_kind kind;
        const char *text;
    } words[] = {{"", SETTING_NULL},
                 {"~", SETTING_NULL},
                 {"null", SETTING_NULL},
                 {"true", SETTING_BOOL, "true"},
                 {"false", SETTING_BOOL, "false"},
                 {".inf", SETTING_FRACTION, "inf"},
                 {"-.inf", SETTING_FRACTION, "-inf"},
                 {".nan", SETTING_FRACTION, "nan"}};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (!strcasecmp(text, words[i].spelling))
            return setting_add(parent, name, words[i].kind, words[i].text);
    setting_kind kind = kind_of_digits(text);
    return setting_add(parent, name, kind, text + (kind != SETTING_TEXT && *text == '+'));
}

status setting_add_copy(setting *parent, const char *name, const setting *from, error *err) {
    setting *added = setting_add(parent, name, from->kind, from->text);
    if (!added)
        return FAIL_MEMORY(err);
    added->line = from->line;
    for (size_t i = 0; i < from->count; i++)
        TRY(setting_add_copy(added, from->items[i].name, &from->items[i], err));
    return STATUS_OK;
}

void setting_release(setting *self) {
    for (size_t i = 0; i < self->count; i++)
        setting_release(&self->items[i]);
    memory_free(self->items);
    memory_free(self->name);
    memory_free(self->text);
    *self = (setting){0};
}

const setting *setting_find(const setting *map, const char *name) {
    for (size_t i = map && map->kind == SETTING_MAP ? map->count : 0; i-- > 0;)
        if (!strcmp(map->items[i].name, name))
            return map->items[i].kind ? &map->items[i] : NULL;
    return NULL;
}

const char *setting_text(const setting *map, const char *name, const char *otherwise) {
    const setting *found = setting_find(map, name);
    return found && found->text ? found->text : otherwise;
}

bool setting_flag(const setting *map, const char *name, bool otherwise) {
    const char *text = setting_text(map, name, NULL);
    return text ? !strcmp(text, "true") || !strcmp(text, "yes") : otherwise;
}

bool setting_parse(const setting *self, type_id type, void *slot) {
    char padded[128 + BUFFER_PADDING] = "";
    size_t size = self && self->text ? strlen(self->text) : 0;
    if (!size || size > sizeof padded - BUFFER_PADDING)
        return false;
    memcpy(padded, self->text, size);
    return value_parse(&(field){.type = type}, padded, size, PARSE_ASKED, slot);
}

int64_t setting_integer(const setting *map, const char *name, int64_t otherwise) {
    int64_t value;
    return setting_parse(setting_find(map, name), TYPE_INT64, &value) ? value : otherwise;
}

double setting_number(const setting *map, const char *name, double otherwise) {
    double value;
    return setting_parse(setting_find(map, name), TYPE_FLOAT64, &value) ? value : otherwise;
}

bool setting_has_text(const setting *list, const char *text) {
    for (size_t i = 0; i < setting_count(list); i++)
        if (setting_at(list, i)->text && !strcmp(setting_at(list, i)->text, text))
            return true;
    return false;
}
