/* The operator's file of named connections. No message quotes a value, since it may be a secret. */
#include <cjson/cJSON.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/option_table.h"
#include "server/settings.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

static status append_expanded(buffer *to, const char *text, error *err) {
    for (const char *mark, *end; (mark = strstr(text, "${")) && (end = strchr(mark, '}'));
         text = end + 1) {
        char name[128];
        snprintf(name, sizeof name, "%.*s", (int)(end - mark - 2), mark + 2);
        const char *value = getenv(name);
        if (!value)
            return FAIL(err, STATUS_USAGE, "it uses the variable %s, which is not set", name);
        buffer_append(to, text, (size_t)(mark - text));
        buffer_append_text(to, value);
    }
    buffer_append_text(to, text);
    return buffer_status(to, err);
}

/* Adds the value as text, with variables filled in. A NULL name adds it to an array. */
static status add_value(cJSON *to, const char *name, const cJSON *value, error *err) {
    buffer text = {0};
    status result = STATUS_OK;
    if (cJSON_IsString(value))
        result = append_expanded(&text, value->valuestring, err);
    else if (cJSON_IsBool(value))
        buffer_append_text(&text, cJSON_IsTrue(value) ? "true" : "false");
    else if (cJSON_IsNumber(value))
        buffer_format(&text, "%.17g", value->valuedouble);
    else
        result =
            FAIL(err, STATUS_USAGE,
                 "a connection needs a \"uri\", and its values are text, numbers, true or false");
    if (name)
        cJSON_AddStringToObject(to, name, buffer_text(&text));
    else
        cJSON_AddItemToArray(to, cJSON_CreateString(buffer_text(&text)));
    buffer_release(&text);
    return result;
}

static status add_option(const graph *known, const cJSON *given, cJSON *to, error *err) {
    const option_spec *spec;
    for (char *at = given->string; (at = strchr(at, '_'));)
        *at = '-';
    TRY(option_lookup(known, given->string, &spec, err));
    if (option_general(given->string) || strcmp(spec->name, given->string) != 0)
        return FAIL(
            err, STATUS_USAGE,
            "a connection takes a store's or a format's options, without from- or to-; %s is none",
            given->string);
    if (!cJSON_IsArray(given))
        return add_value(to, given->string, given, err);
    cJSON *list = cJSON_AddArrayToObject(to, given->string);
    for (const cJSON *each = given->child; each; each = each->next)
        TRY(add_value(list, NULL, each, err));
    return STATUS_OK;
}

static status add_connection(const graph *known, const cJSON *given, cJSON *all, error *err) {
    const char *name = given->string;
    if (!*name || name[strspn(name, NAME_LETTERS)])
        return FAIL(err, STATUS_USAGE, "a connection's name has only letters, digits, _ and -");
    cJSON *out = cJSON_AddObjectToObject(all, name);
    if (cJSON_IsString(given))
        return add_value(out, "uri", given, err);
    const cJSON *list = cJSON_GetObjectItemCaseSensitive(given, "options");
    if (cJSON_GetArraySize(given) > 1 + cJSON_IsObject(list))
        return FAIL(err, STATUS_USAGE,
                    "the connection %s may have only \"uri\" and an object of \"options\"", name);
    TRY(add_value(out, "uri", cJSON_GetObjectItemCaseSensitive(given, "uri"), err));
    cJSON *to = cJSON_AddObjectToObject(out, "options");
    for (const cJSON *each = list ? list->child : NULL; each; each = each->next)
        TRY(add_option(known, each, to, err));
    return STATUS_OK;
}

status connections_prepare(const graph *known, const char *text, char **out, error *err) {
    cJSON *given = cJSON_ParseWithOpts(text, NULL, true);
    cJSON *all = cJSON_CreateObject();
    status result = cJSON_IsObject(given)
                        ? STATUS_OK
                        : FAIL(err, STATUS_USAGE, "it is not a JSON object of connections");
    for (const cJSON *each = result ? NULL : given->child; each && !result; each = each->next)
        result = add_connection(known, each, all, err);
    if (!result && !(*out = cJSON_PrintUnformatted(all)))
        result = FAIL_MEMORY(err);
    cJSON_Delete(given);
    cJSON_Delete(all);
    return result;
}
