#include "lib/report.h"

#include <stdio.h>

#include "core/utf8.h"
#include "lib/option_table.h"

/* Paths and cut messages need not be UTF-8, but JSON must be. */
static cJSON *valid_text(const char *text) {
    cJSON *item = cJSON_CreateString(text);
    char *at = item ? item->valuestring : NULL;
    for (size_t size = at ? strlen(at) : 0, valid;
         size && (valid = utf8_valid_size(at, size, SIMD_PORTABLE)) < size; size -= valid) {
        at += valid;
        *at = '?';
    }
    return item;
}

/* Leaves out what is NULL or empty. */
static void add_text(cJSON *out, const char *name, const char *text) {
    if (text && *text)
        cJSON_AddItemToObject(out, name, valid_text(text));
}

static void add_count(cJSON *out, const char *name, uint64_t count) {
    char digits[24];
    snprintf(digits, sizeof digits, "%llu", (unsigned long long)count);
    cJSON_AddRawToObject(out, name, digits);
}

static cJSON *add_object(cJSON *list) {
    cJSON *added = cJSON_CreateObject();
    if (cJSON_AddItemToArray(list, added))
        return added;
    cJSON_Delete(added);
    return NULL;
}

void report_add_text(cJSON *out, const char *name, const char *text) {
    if (name)
        add_text(out, name, text);
    else if (out && text)
        cJSON_AddItemToArray(out, valid_text(text));
}

void report_add_count(cJSON *out, const char *name, uint64_t count) {
    add_count(out, name, count);
}

cJSON *report_add_object(cJSON *list) {
    return add_object(list);
}

void report_add_notes(cJSON *out, const job *owner) {
    cJSON *notes = cJSON_AddArrayToObject(out, "notes");
    for (size_t i = 0; i < owner->note_count; i++)
        report_add_text(notes, NULL, owner->notes[i]);
    if (owner->notes_dropped)
        report_add_text(notes, NULL, "further notes are left out");
}

static cJSON *add_edge(cJSON *list, const edge *along, const char *from, const char *to) {
    cJSON *out = add_object(list);
    add_text(out, "edge", along->name);
    add_text(out, "from", along->from ? along->from->name : from);
    add_text(out, "to", along->to ? along->to->name : to);
    cJSON_AddNumberToObject(out, "cost", along->cost);
    return out;
}

void report_route(const request *done, cJSON *out) {
    const run *self = &done->run;
    const route *way = &self->route;
    add_text(out, "source", done->source.label);
    add_text(out, "target", done->target.label);
    cJSON *edges = cJSON_AddArrayToObject(out, "route");
    const edge *all[LIMIT_ROUTE + 3] = {way->fetch};
    size_t count = way->fetch != NULL;
    memcpy(all + count, way->edges, way->count * sizeof(edge *));
    all[count + way->count] = way->send;
    /* The open end of a layer or a site is whatever its neighbour has there. */
    for (size_t i = 0; all[i]; i++) {
        const node *before = i ? all[i - 1]->to : NULL;
        const node *after = all[i + 1] ? all[i + 1]->from : NULL;
        add_edge(edges, all[i], before ? before->name : NULL, after ? after->name : NULL);
    }
    cJSON *declined = cJSON_AddArrayToObject(out, "declined");
    for (size_t i = 0; i < self->excluded_count; i++) {
        if (!self->reasons[i])
            continue;
        cJSON *each = add_object(declined);
        add_text(each, "edge", self->excluded[i]->name);
        add_text(each, "reason", self->reasons[i]);
    }
}

static void add_findings(const request *done, cJSON *out) {
    const options *found = &done->run.dialect;
    cJSON_AddItemToObject(out, "schema", schema_to_json(&done->run.schema));
    cJSON *dialect = cJSON_AddObjectToObject(out, "dialect");
    for (const option *each = found->items; each < found->items + found->count; each++) {
        const option_spec *spec = option_of_endpoint(&done->graph, &done->source, true, each->name);
        cJSON *list = cJSON_GetObjectItemCaseSensitive(dialect, each->name);
        if (spec && spec->repeats)
            cJSON_AddItemToArray(list ? list : cJSON_AddArrayToObject(dialect, each->name),
                                 valid_text(each->value));
        else if (spec && spec->kind == OPTION_FLAG)
            cJSON_AddBoolToObject(dialect, each->name, *each->value == 't');
        else
            add_text(dialect, each->name, each->value);
    }
    report_add_notes(out, done->run.job);
}

void report_discovery(const request *done, cJSON *out) {
    add_text(out, "source", done->source.label);
    add_text(out, "format", endpoint_format(&done->source)->name);
    if (done->run.rows_read != SIZE_UNKNOWN)
        add_count(out, "rows", done->run.rows_read);
    add_findings(done, out);
}

void report_conversion(const request *done, cJSON *out) {
    const run *self = &done->run;
    const stack *written = &done->target.stack;
    add_text(out, "status", self->skipped ? "skipped" : self->dry ? "checked" : "done");
    report_route(done, out);
    add_count(out, "rows_read", self->rows_read);
    add_count(out, "rows_written", self->rows_written);
    add_count(out, "rows_rejected", self->rows_rejected);
    add_count(out, "bytes_read", self->bytes_read);
    add_count(out, "bytes_written", self->bytes_written);
    add_count(out, "passes", self->passes);
    add_text(out, "media_type", written->nodes[written->count - 1]->media_type);
    add_findings(done, out);
}

void report_drop(const request *done, cJSON *out) {
    add_text(out, "status", "dropped");
    add_text(out, "target", done->target.label);
    report_add_notes(out, done->run.job);
}

void report_graph(const request *done, cJSON *out) {
    static const char *const kinds[] = {"rows", "format", "store", "compression", "remote"};
    const graph *known = &done->graph;
    cJSON *nodes = cJSON_AddArrayToObject(out, "nodes");
    for (size_t i = 0; i < known->node_count; i++) {
        cJSON *each = add_object(nodes);
        add_text(each, "name", known->nodes[i]->name);
        add_text(each, "kind", kinds[known->nodes[i]->kind]);
        add_text(each, "summary", known->nodes[i]->summary);
        add_text(each, "extensions", known->nodes[i]->extensions);
        cJSON_AddBoolToObject(each, "out_of_core", !known->nodes[i]->in_memory);
    }
    cJSON *edges = cJSON_AddArrayToObject(out, "edges");
    for (size_t i = 0; i < known->edge_count; i++) {
        const void *ops;
        error missing = {0};
        cJSON *each = add_edge(edges, known->edges[i], "bytes", "bytes");
        if (edge_ops(known->edges[i], &ops, &missing))
            add_text(each, "unavailable", missing.cause);
    }
}

static void describe(const error *err, buffer *text) {
    buffer_append_text(text, err->place);
    if (err->line)
        buffer_format(text, "%sline %llu", text->size ? ", " : "", (unsigned long long)err->line);
    else if (err->row)
        buffer_format(text, "%srow %llu", text->size ? ", " : "", (unsigned long long)err->row);
    if (*err->column)
        buffer_format(text, "%scolumn '%s'", text->size ? ", " : "", err->column);
    buffer_format(text, "%s%s", text->size ? ": " : "", err->cause);
}

cJSON *report_problem(const error *err) {
    static const struct {
        int http_status;
        const char *title;
    } kinds[STATUS_ENOUGH + 1] = {
        [STATUS_USAGE] = {400, "The request is wrong"},
        [STATUS_DATA] = {422, "The source is malformed"},
        [STATUS_UNFIT] = {422, "The data does not fit"},
        [STATUS_MISSING] = {404, "Not found"},
        [STATUS_EXISTS] = {409, "The target exists"},
        [STATUS_DENIED] = {403, "Not allowed"},
        [STATUS_LIMIT] = {413, "Past a limit"},
        [STATUS_IO] = {500, "Reading or writing failed"},
        [STATUS_CANCELLED] = {503, "Cancelled"},
        [STATUS_UNIMPLEMENTED] = {501, "There is no route"},
    };
    status code = kinds[err->code].title ? err->code : STATUS_IO;
    cJSON *out = cJSON_CreateObject();
    buffer text = {0};
    buffer_format(&text, "urn:into:problem:%s", status_name(code));
    add_text(out, "type", buffer_text(&text));
    add_text(out, "title", kinds[code].title);
    cJSON_AddNumberToObject(out, "status", kinds[code].http_status);
    text.size = 0;
    describe(err, &text);
    add_text(out, "detail", buffer_text(&text));
    buffer_release(&text);
    add_text(out, "place", err->place);
    if (err->line)
        add_count(out, "line", err->line);
    else if (err->row)
        add_count(out, "row", err->row);
    add_text(out, "column", err->column);
    add_text(out, "excerpt", err->excerpt);
    add_text(out, "hint", err->hint);
    return out;
}
