#include "core/options.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/memory.h"

status options_add(options *list, const char *name, const char *value, error *err) {
    option *items = memory_resize(list->items, list->count + 1, sizeof *items);
    if (!items)
        return FAIL_MEMORY(err);
    list->items = items;
    option added = {memory_copy_text(name), memory_copy_text(value)};
    if (!added.name || !added.value) {
        memory_free(added.name);
        memory_free(added.value);
        return FAIL_MEMORY(err);
    }
    items[list->count++] = added;
    return STATUS_OK;
}

static const char *plain_flag(const char *value) {
    static const char *const words[] = {"false", "true", "no", "yes", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (spells(value, strlen(value), words[i]))
            return words[i % 2];
    return NULL;
}

static const char *plain_character(const char *value) {
    static const char *const names[][2] = {{"tab", "\t"},  {"\\t", "\t"},      {"space", " "},
                                           {"comma", ","}, {"semicolon", ";"}, {"bar", "|"},
                                           {"pipe", "|"}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (spells(value, strlen(value), names[i][0]))
            return names[i][1];
    return strlen(value) == 1 && (unsigned char)*value < 0x80 ? value : NULL;
}

bool is_choice(const char *choices, const char *text) {
    for (size_t size; *choices; choices += size + (choices[size] == '|')) {
        size = strcspn(choices, "|");
        if (size == strlen(text) && !strncmp(choices, text, size))
            return true;
    }
    return false;
}

static const char *plain_number(const char *value, bool takes_unit, char text[32]) {
    static const char units[] = "kmgt";
    size_t digits = strspn(value, "0123456789");
    if (!digits || digits > 18)
        return NULL;
    uint64_t count = strtoull(value, NULL, 10);
    const char *rest = value + digits;
    const char *unit = takes_unit && *rest ? strchr(units, ascii_lower(*rest)) : NULL;
    if (unit) {
        if (__builtin_mul_overflow(count, (uint64_t)1 << 10 * (unit - units + 1), &count))
            return NULL;
        rest += 1 + (rest[1] == 'i');
    }
    snprintf(text, 32, "%" PRIu64, count);
    return !*rest || (takes_unit && spells(rest, strlen(rest), "b")) ? text : NULL;
}

status options_add_checked(options *list, const option_spec *spec, const char *value, error *err) {
    char digits[32];
    const char *plain = NULL;
    const char *wanted = spec->value;
    switch (spec->kind) {
    case OPTION_TEXT:
        return options_add(list, spec->name, value, err);
    case OPTION_FLAG:
        plain = plain_flag(value);
        wanted = "true or false";
        break;
    case OPTION_COUNT:
        plain = plain_number(value, false, digits);
        wanted = "a whole number";
        break;
    case OPTION_SIZE:
        plain = plain_number(value, true, digits);
        wanted = "a size such as 512K, 128M or 2G";
        break;
    case OPTION_CHARACTER:
        plain = plain_character(value);
        wanted = "one ASCII character, or tab";
        break;
    case OPTION_CHOICE:
        plain = is_choice(wanted, value) ? value : NULL;
        break;
    }
    if (!plain)
        return FAIL(err, STATUS_USAGE, "--%s takes %s, not '%s'", spec->name, wanted,
                    excerpt_of(value, strlen(value)).text);
    return options_add(list, spec->name, plain, err);
}

void options_release(options *list) {
    for (size_t i = 0; i < list->count; i++) {
        memory_free(list->items[i].name);
        memory_free(list->items[i].value);
    }
    memory_free(list->items);
    *list = (options){0};
}

const char *option_text(const options *list, const char *name, const char *otherwise) {
    for (size_t i = list->count; i-- > 0;)
        if (!strcmp(list->items[i].name, name))
            return list->items[i].value;
    return otherwise;
}

bool option_flag(const options *list, const char *name, bool otherwise) {
    const char *value = option_text(list, name, NULL);
    return value ? !strcmp(value, "true") : otherwise;
}

uint64_t option_number(const options *list, const char *name, uint64_t otherwise) {
    const char *value = option_text(list, name, NULL);
    return value ? strtoull(value, NULL, 10) : otherwise;
}

bool option_is(const options *list, const char *name, const char *value) {
    const char *given = option_text(list, name, NULL);
    return given && !strcmp(given, value);
}
