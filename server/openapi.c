/* The OpenAPI document: server/openapi.json, with the options filled in from their table. */
#include <stdio.h>

#include "lib/into.h"
#include "lib/option_table.h"
#include "server/exchange.h"

EMBED(openapi_text, "server/openapi.json");

static cJSON *member(const cJSON *object, const char *name) {
    return cJSON_GetObjectItemCaseSensitive(object, name);
}

static void add_choices(cJSON *list, const char *words) {
    for (const char *at = words; *at; at += *at == '|') {
        char word[64];
        snprintf(word, sizeof word, "%.*s", (int)strcspn(at, "|"), at);
        cJSON_AddItemToArray(list, cJSON_CreateString(word));
        at += strcspn(at, "|");
    }
}

static cJSON *schema_of_value(const option_spec *spec) {
    static const char *const schemas[] = {
        [OPTION_TEXT] = "{\"type\":\"string\"}",
        [OPTION_FLAG] = "{\"type\":\"boolean\"}",
        [OPTION_COUNT] = "{\"type\":\"integer\",\"minimum\":0}",
        [OPTION_SIZE] = "{\"type\":[\"integer\",\"string\"],\"examples\":[\"256M\"]}",
        [OPTION_CHARACTER] = "{\"type\":\"string\",\"examples\":[\";\",\"tab\"]}",
        [OPTION_CHOICE] = "{\"type\":\"string\",\"enum\":[]}",
    };
    cJSON *value =
        cJSON_Parse(strcmp(spec->name, "schema") ? schemas[spec->kind]
                                                 : "{\"type\":[\"string\",\"object\",\"array\"]}");
    if (spec->kind == OPTION_CHOICE)
        add_choices(member(value, "enum"), spec->value);
    if (!spec->repeats)
        return value;
    cJSON *either = cJSON_Parse("{\"type\":[\"string\",\"array\"]}");
    cJSON_AddItemToObject(either, "items", value);
    return either;
}

/* Formats may give one name different values and meanings, so it gets each of them once. */
static void add_option(cJSON *properties, const char *prefix, const option_spec *spec,
                       const node *owner) {
    char name[80];
    snprintf(name, sizeof name, "%s%s", prefix, spec->name);
    cJSON *property = member(properties, name);
    if (!property)
        cJSON_AddArrayToObject(property = cJSON_AddObjectToObject(properties, name), "anyOf");
    cJSON *value = schema_of_value(spec);
    cJSON_AddStringToObject(value, "description", spec->help);
    cJSON *same = member(property, "anyOf") ? member(property, "anyOf")->child : NULL;
    while (same && !cJSON_Compare(same, value, true))
        same = same->next;
    if (same || !cJSON_AddItemToArray(member(property, "anyOf"), value))
        cJSON_Delete(value);
    if (!owner)
        return;
    cJSON *formats = member(property, "x-formats") ? member(property, "x-formats")
                                                   : cJSON_AddArrayToObject(property, "x-formats");
    const char *last =
        cJSON_GetStringValue(cJSON_GetArrayItem(formats, cJSON_GetArraySize(formats) - 1));
    if (!last || strcmp(last, owner->name) != 0)
        cJSON_AddItemToArray(formats, cJSON_CreateString(owner->name));
}

static void add_list(cJSON *properties, const char *prefix, const option_spec *list,
                     const node *owner) {
    for (; list && list->name; list++) {
        add_option(properties, "", list, owner);
        if (*prefix)
            add_option(properties, prefix, list, owner);
    }
}

static void add_options(cJSON *properties, const graph *known) {
    add_list(properties, "", general_options, NULL);
    add_option(properties, "from-", option_general("compression"), NULL);
    add_option(properties, "to-", option_general("compression"), NULL);
    for (size_t i = 0; i < known->node_count; i++) {
        add_list(properties, "from-", known->nodes[i]->read_options, known->nodes[i]);
        add_list(properties, "to-", known->nodes[i]->write_options, known->nodes[i]);
    }
}

status openapi_send(exchange *self) {
    cJSON *document = cJSON_Parse(openapi_text);
    cJSON_AddStringToObject(member(document, "info"), "version", into_version());
    add_options(
        member(member(member(member(document, "components"), "schemas"), "Options"), "properties"),
        &self->settings->known);
    return reply_json(self, MHD_HTTP_OK, document);
}
