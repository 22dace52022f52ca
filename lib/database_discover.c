#include "graph/site.h"
#include "lib/database.h"
#include "lib/plan_call.h"
#include "lib/report.h"

bool pattern_matches(const char *pattern, const char *name) {
    const char *after_star = NULL;
    const char *retry = NULL;
    while (*name) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = name;
        } else if (*pattern == *name) {
            pattern++;
            name++;
        } else if (after_star) {
            pattern = after_star;
            name = ++retry;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

static void report_item(const store_item *item, const char *noun, cJSON *list) {
    cJSON *out = report_add_object(list);
    report_add_text(out, "name", item->name);
    report_add_text(out, "kind", item->is_view ? "view" : noun);
    if (item->row_estimate != SIZE_UNKNOWN)
        report_add_count(out, "estimated_rows", item->row_estimate);
    cJSON *key = cJSON_AddArrayToObject(out, "primary_key");
    for (size_t i = 0; i < item->primary_key.count; i++)
        report_add_text(key, NULL, item->primary_key.names[i]);
}

static status report_items(request *self, size_t *count, cJSON *out, error *err) {
    const endpoint *source = &self->source;
    const store_ops *ops;
    store_listing found = {0};
    TRY(store_ops_of(endpoint_format(source), &ops, err));
    TRY(mirror_open(&self->source, &self->job, true, err));
    status result = ops->list(ops, &self->job, source, &found, err);
    cJSON *list = cJSON_AddArrayToObject(out, "items");
    for (size_t i = 0; !result && i < found.count; i++)
        if (!source->item || pattern_matches(source->item, found.items[i].name))
            report_item(&found.items[i], endpoint_format(source)->item, list);
    *count = found.count;
    store_listing_release(&found);
    return result;
}

status database_discover(request *self, const cJSON *document, const into_context *context,
                         cJSON *out, error *err) {
    const endpoint *source = &self->source;
    TRY(request_read(self, document, NEEDS_SOURCE | TAKES_RULES, context, err));
    bool lists = endpoint_format(source)->store_symbol &&
                 (!source->item || strchr(source->item, '*')) &&
                 !option_text(&source->options, "query", NULL);
    size_t count = 0;
    if (lists)
        TRY(blame(report_items(self, &count, out, err), NULL, source, err));
    if (lists && (source->item || count != 1)) {
        report_add_text(out, "source", source->label);
        report_add_text(out, "format", endpoint_format(source)->name);
        return STATUS_OK;
    }
    TRY(self->has_rules ? plan_call_discover(self, context, err) : run_discover(&self->run, err));
    memory_charge(NULL);
    report_discovery(self, out);
    return STATUS_OK;
}
