/* The request of a call whose body is data: from the query, a form's fields and the headers. */
#include <stdlib.h>
#include <strings.h>

#include "lib/uri.h"
#include "server/exchange.h"

/* Media types that are in use besides those of the nodes. */
static const char *const other_types[][2] = {
    {"application/jsonl", "jsonl"},       {"application/jsonlines", "jsonl"},
    {"application/x-jsonlines", "jsonl"}, {"application/ndjson", "jsonl"},
    {"application/csv", "csv"},           {"application/x-parquet", "parquet"},
    {"application/parquet", "parquet"},   {"text/xml", "xml"},
};

static bool is_same_type(const char *given, const char *known) {
    size_t size = strcspn(known, ";");
    return strcspn(given, ";, \t") == size && !strncasecmp(given, known, size);
}

const node *node_of_media_type(const graph *known, const char *media_type) {
    /* These two say nothing of a table, and many clients send them unasked. */
    if (!media_type || is_same_type(media_type, "text/plain") ||
        is_same_type(media_type, "application/octet-stream"))
        return NULL;
    for (size_t i = 0; i < known->node_count; i++)
        if (known->nodes[i]->media_type && is_same_type(media_type, known->nodes[i]->media_type))
            return known->nodes[i];
    for (size_t i = 0; i < COUNT_OF(other_types); i++)
        if (is_same_type(media_type, other_types[i][0]))
            return graph_node_with_extension(known, other_types[i][1], strlen(other_types[i][1]));
    return NULL;
}

bool request_has_stream(const cJSON *request, const char *side) {
    return text_of(request, side) && uri_is_stream(text_of(request, side));
}

static cJSON *options_of(const cJSON *request) {
    return cJSON_GetObjectItemCaseSensitive(request, "options");
}

/* The library takes every member of that name, and so must whoever checks for it. */
cJSON *request_option(const cJSON *request, const char *name) {
    cJSON *last = NULL;
    for (const cJSON *member = request->child; member; member = member->next) {
        if (strcmp(member->string, "options") != 0 || !cJSON_IsObject(member))
            continue;
        for (cJSON *each = member->child; each; each = each->next) {
            size_t at = 0;
            while (name[at] && (each->string[at] == '_' ? '-' : each->string[at]) == name[at])
                at++;
            last = name[at] || each->string[at] || cJSON_IsNull(each) ? last : each;
        }
    }
    return last;
}

bool request_has_effects(const cJSON *request) {
    static const char *const names[] = {"plan", "output", "delete-source"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (request_option(request, names[i]))
            return true;
    return false;
}

bool plan_has_result(const cJSON *report) {
    const cJSON *targets = cJSON_GetObjectItemCaseSensitive(report, "targets");
    for (const cJSON *each = targets ? targets->child : NULL; each; each = each->next)
        if (text_of(each, "target") && !strcmp(text_of(each, "target"), "standard output"))
            return true;
    return false;
}

void query_add(exchange *self, const char *name, const char *value) {
    bool is_member =
        !strcmp(name, "source") || !strcmp(name, "target") || !strcmp(name, "filename");
    if (*name)
        cJSON_AddStringToObject(is_member ? self->request : options_of(self->request), name,
                                value ? value : "true");
}

static enum MHD_Result add_argument(void *context, enum MHD_ValueKind kind, const char *name,
                                    const char *value) {
    (void)kind;
    query_add(context, name, value);
    return MHD_YES;
}

status query_begin(exchange *self) {
    const char *given = exchange_header(self, "Into-Request");
    self->request = given ? cJSON_ParseWithOpts(given, NULL, true) : cJSON_CreateObject();
    if (cJSON_IsObject(self->request) && !options_of(self->request))
        cJSON_AddObjectToObject(self->request, "options");
    if (!cJSON_IsObject(self->request) || !cJSON_IsObject(options_of(self->request)))
        return FAIL(&self->failure, STATUS_USAGE, "Into-Request is not a request in JSON");
    MHD_get_connection_values(self->connection, MHD_GET_ARGUMENT_KIND, add_argument, self);
    return STATUS_OK;
}

static bool needs_format(const exchange *self, const char *side, const char *option_name) {
    const char *uri = text_of(self->request, side);
    return uri && uri_is_stream(uri) && !strstr(uri, "://") &&
           !request_option(self->request, option_name);
}

/* A file's name comes first, since browsers guess the media type from it, and often badly. */
static void choose_source_format(exchange *self, const char *media_type, const char *file_name) {
    const graph *known = &self->settings->known;
    stack found = stack_of_path(known, file_name ? file_name : "");
    const node *typed = found.nodes[0] ? NULL : node_of_media_type(known, media_type);
    if (typed && typed->kind != NODE_LAYER)
        found.nodes[0] = typed;
    buffer name = {0};
    for (size_t i = 0; found.nodes[0] && i < found.count; i++)
        buffer_format(&name, "%s%s", i ? "." : "", found.nodes[i]->name);
    if (name.size)
        query_add(self, "from", buffer_text(&name));
    buffer_release(&name);
}

static status choose_target_format(exchange *self) {
    const char *accepted = exchange_header(self, MHD_HTTP_HEADER_ACCEPT);
    const node *best = NULL;
    double best_weight = 0;
    for (const char *at = accepted; at && *(at += strspn(at, ", \t")); at += strcspn(at, ",")) {
        const node *found = node_of_media_type(&self->settings->known, at);
        const char *mark = memmem(at, strcspn(at, ","), "q=", 2);
        double weight = mark ? strtod(mark + 2, NULL) : 1;
        if (found && found->kind == NODE_BYTES && weight > best_weight) {
            best = found;
            best_weight = weight;
        }
    }
    if (best)
        query_add(self, "to", best->name);
    return best || !accepted || strstr(accepted, "*/*")
               ? STATUS_OK
               : exchange_refuse(self, MHD_HTTP_NOT_ACCEPTABLE,
                                 "Accept names no format; name one with to=FORMAT");
}

static status settle_source(exchange *self, const char *media_type, const char *file_name) {
    cJSON *request = self->request;
    if (cJSON_GetObjectItemCaseSensitive(request, "plan"))
        return STATUS_OK;
    const char *side = strcmp(self->resource->command, "sql") ? "source" : "script";
    if (!cJSON_GetObjectItemCaseSensitive(request, side))
        cJSON_AddStringToObject(request, side, "-");
    if (!request_has_stream(request, side))
        return self->upload.charged_bytes ? FAIL(&self->failure, STATUS_USAGE,
                                                 "the request has both a %s and a body", side)
                                          : STATUS_OK;
    if (needs_format(self, "source", "from"))
        choose_source_format(self, media_type,
                             text_of(request, "filename") ? text_of(request, "filename")
                                                          : file_name);
    const char *encoding = exchange_header(self, MHD_HTTP_HEADER_CONTENT_ENCODING);
    if (encoding && strcasecmp(encoding, "identity") != 0)
        query_add(self, "from-compression", strcasecmp(encoding, "zstd") ? "gzip" : "zstd");
    return STATUS_OK;
}

status query_finish(exchange *self, const char *media_type, const char *file_name) {
    cJSON *request = self->request;
    TRY(settle_source(self, media_type, file_name));
    cJSON_DeleteItemFromObjectCaseSensitive(request, "filename");
    if (!strcmp(self->resource->command, "convert") &&
        !cJSON_GetObjectItemCaseSensitive(request, "plan") &&
        !cJSON_GetObjectItemCaseSensitive(request, "target"))
        cJSON_AddStringToObject(request, "target", "-");
    /* For a job, Accept is about the answer to this request, which is not the result. */
    return self->resource->handle == calls_perform && needs_format(self, "target", "to")
               ? choose_target_format(self)
               : STATUS_OK;
}
