#include "lib/connection.h"

#include <cjson/cJSON.h>

#include "lib/option_table.h"

/* Dots could lead out of the connection's prefix, also where a server undoes escapes first. */
static bool stays_beneath(const char *path, size_t size) {
    size_t dots = 0;
    size_t length = 0;
    for (const char *at = path, *end = path + size; at < end;) {
        char each = percent_take(&at, end);
        /* On the web, a name also ends where a query or a parameter starts. */
        if (each == '\\' || (strchr("/?#;", each) && dots == 2 && length == 2))
            return false;
        dots = each == '/' ? 0 : dots + (each == '.');
        length = each == '/' ? 0 : length + 1;
    }
    return dots != 2 || length != 2;
}

/* The item is set apart from the URI, so that no text of the caller's is read as a part of that. */
static status parse_joined(const graph *known, const char *prefix, const char *rest,
                           const uri_request *given, endpoint *out, error *err) {
    const node *scheme = graph_node_named(known, prefix, strcspn(prefix, "+:"));
    const char *mark = strstr(rest, "::");
    size_t path_size = mark ? (size_t)(mark - rest) : strlen(rest);
    bool is_server = scheme && scheme->on_server;
    bool is_folder = !is_server && *prefix && prefix[strlen(prefix) - 1] == '/';
    if (path_size ? *rest != '/' || !is_folder : is_folder)
        return FAIL(err, STATUS_USAGE,
                    is_folder ? "a path must follow this connection, as in @NAME/a.csv"
                              : "only ::TABLE can follow this connection");
    if (mark && !mark[2])
        return FAIL(err, STATUS_USAGE, "a name must follow the ::");
    if (!stays_beneath(rest, path_size))
        return FAIL(err, STATUS_DENIED, "the path leaves the connection's folder");
    uri_request whole = *given;
    char *text = memory_format("%s%s", prefix, is_server ? "" : rest + is_folder);
    whole.text = text;
    status result = text ? uri_parse(known, &whole, out, err) : FAIL_MEMORY(err);
    memory_free(text);
    TRY(result);
    if (!is_server || !mark)
        return STATUS_OK;
    if (out->item)
        return FAIL(err, STATUS_USAGE, "this connection names its table already");
    return (out->item = memory_copy_text(mark + 2)) ? STATUS_OK : FAIL_MEMORY(err);
}

/* A connection serves as source and as target, so it may have options that one of them lacks. */
static status add_settings(const graph *known, const cJSON *settings, bool is_source, endpoint *out,
                           error *err) {
    for (const cJSON *each = settings ? settings->child : NULL; each; each = each->next) {
        const option_spec *spec = option_of_endpoint(known, out, is_source, each->string);
        const cJSON *value = cJSON_IsArray(each) ? each->child : each;
        for (; spec && value; value = value == each ? NULL : value->next)
            if (!cJSON_IsString(value) ||
                options_add_checked(&out->options, spec, value->valuestring, &(error){0}))
                return FAIL(err, STATUS_USAGE, "the connection's option %s has a wrong value",
                            spec->name);
    }
    return STATUS_OK;
}

static status parse_named(const graph *known, const cJSON *all, const uri_request *given,
                          endpoint *out, error *err) {
    const char *name = given->text + 1;
    size_t size = strcspn(name, "/:");
    const cJSON *found = cJSON_IsObject(all) ? all->child : NULL;
    while (found && (strlen(found->string) != size || memcmp(found->string, name, size) != 0))
        found = found->next;
    const char *prefix = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(found, "uri"));
    if (!prefix) {
        error_hint(err, "For a file whose name starts with @, write ./@NAME.");
        return FAIL(err, STATUS_MISSING, "there is no connection of this name");
    }
    TRY(parse_joined(known, prefix, name + size, given, out, err));
    out->named = true;
    memory_free(out->label);
    if (!(out->label = memory_copy_text(given->text)))
        return FAIL_MEMORY(err);
    const cJSON *settings = cJSON_GetObjectItemCaseSensitive(found, "options");
    return add_settings(known, cJSON_IsObject(settings) ? settings : NULL, given->is_source, out,
                        err);
}

status connection_parse(const graph *known, const char *connections, const uri_request *given,
                        endpoint *out, error *err) {
    if (!connections || *given->text != '@')
        return uri_parse(known, given, out, err);
    cJSON *all = cJSON_Parse(connections);
    status result = parse_named(known, all, given, out, err);
    cJSON_Delete(all);
    if (result)
        error_at_place(err, given->text);
    return result;
}

static bool steers_connection(const char *name) {
    static const char *const words[] = {"endpoint", "region",  "profile",        "http-header",
                                        "host",     "ca-file", "output-location"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strstr(name, words[i]))
            return true;
    return false;
}

status connection_check_options(const endpoint *about, size_t own_count, error *err) {
    const options own = {about->options.items, own_count};
    for (size_t i = own_count; about->named && i < about->options.count; i++) {
        const char *name = about->options.items[i].name;
        if (option_text(&own, name, NULL) || steers_connection(name))
            return FAIL(err, STATUS_DENIED, "--%s is for the connection %s to set", name,
                        about->label);
    }
    return STATUS_OK;
}
