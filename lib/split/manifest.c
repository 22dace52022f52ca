#include "lib/split/manifest.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "converters/folder/paths.h"
#include "lib/option_table.h"

/* So many records are fetched side by side. */
#define ROUND_RECORDS 64

status random_tag_make(random_tag *out, error *err) {
    uint64_t bits;
    if (getentropy(&bits, sizeof bits) != 0)
        return FAIL_SYSTEM(err, "cannot get random bytes");
    snprintf(out->text, sizeof out->text, "%016" PRIx64, bits);
    return STATUS_OK;
}

static excerpt bare_name(const cJSON *given) {
    excerpt name = {0};
    const char *text = given->string ? given->string : "";
    for (size_t i = 0; text[i] && i + 1 < sizeof name.text; i++)
        name.text[i] = (char)(text[i] == '_' ? '-' : text[i]);
    if (starts_with(name.text, "from-") || starts_with(name.text, "to-"))
        memmove(name.text, strchr(name.text, '-') + 1, strlen(strchr(name.text, '-')));
    return name;
}

bool option_is_among(const cJSON *given, const char *words) {
    excerpt name = bare_name(given);
    return has_word(words, name.text, strlen(name.text));
}

bool option_is_secret(const cJSON *given) {
    return option_is_among(
        given, "access-key-id secret-access-key session-token passphrase http-header env");
}

bool option_gives_access(const graph *known, const cJSON *given) {
    bool found = option_is_secret(given);
    for (size_t i = 0; !found && i < known->node_count; i++)
        found = known->nodes[i]->kind == NODE_REMOTE &&
                option_of_node(known->nodes[i], true, bare_name(given).text);
    return found;
}

void option_copy(cJSON *to, const cJSON *given) {
    cJSON_AddItemToObject(to, given->string, cJSON_Duplicate(given, true));
}

status manifest_start(manifest *self, const cJSON *document, error *err) {
    if (self->context->root != INTO_ROOT_ANYWHERE)
        return FAIL(err, STATUS_DENIED,
                    "a confined job cannot be split or run on Spark, since other machines would "
                    "act for it");
    if (!cJSON_IsObject(json_member(document, "options")))
        return FAIL(err, STATUS_USAGE, "the request needs \"options\", as a JSON object");
    cJSON *own = cJSON_CreateObject();
    cJSON *given = cJSON_AddObjectToObject(own, "options");
    for (const cJSON *each = json_first(document, "options"); each; each = each->next)
        if (option_is_among(each, PROCESS_OPTIONS))
            option_copy(given, each);
    status result = request_start(self->whole, own, 0, self->context, err);
    cJSON_Delete(own);
    return result;
}

status manifest_find(manifest *self, const cJSON *document, error *err) {
    TRY(manifest_start(self, document, err));
    const char *text = getenv(SECRETS_VARIABLE);
    self->secrets = cJSON_Parse(text && *text ? text : "{}");
    cJSON *given = cJSON_GetObjectItemCaseSensitive(self->secrets, "options");
    if (!cJSON_IsObject(self->secrets) || (given && !cJSON_IsObject(given)))
        return FAIL(err, STATUS_USAGE,
                    SECRETS_VARIABLE " is not a JSON object with \"source\" or \"options\"");
    given = given ? given : cJSON_AddObjectToObject(self->secrets, "options");
    for (const cJSON *each = json_first(document, "options"); each; each = each->next)
        if (!option_is_among(each, PROCESS_OPTIONS))
            option_copy(given, each);
    for (const cJSON *each = json_first(self->secrets, "options"); each; each = each->next)
        if (!option_gives_access(&self->whole->graph, each))
            return FAIL(err, STATUS_USAGE,
                        "--%s has no use in this step; `into split` takes the conversion's options",
                        excerpt_of(each->string, strlen(each->string)).text);
    return work_open(&self->work, self->whole, json_text(document, "work", ""), given, err);
}

static status ledger_read(ledger *self, const work_folder *work, const char *name, error *err) {
    TRY(work_read(work, name, &self->text, err));
    const char *text = buffer_text(&self->text);
    self->header = cJSON_ParseWithLength(text, strcspn(text, "\n"));
    for (const char *at = text; (at = strchr(at, '\n')) && *++at;)
        buffer_append(&self->starts, &(size_t){(size_t)(at - text)}, sizeof(size_t));
    return buffer_status(&self->starts, err);
}

status ledger_line(const ledger *self, size_t split, cJSON **out, error *err) {
    const char *text = split < self->starts.size / sizeof(size_t)
                           ? self->text.data + ((const size_t *)self->starts.data)[split]
                           : "";
    *out = cJSON_ParseWithLength(text, strcspn(text, "\n"));
    return *out ? STATUS_OK
                : FAIL(err, STATUS_DATA, "the manifest's line for split %zu is damaged", split);
}

static status check_header(const manifest *self, error *err) {
    const cJSON *header = self->splits.header;
    const char *program = json_text(header, "program", "");
    const char *directory = json_text(header, "directory", NULL);
    const char *id = json_text(header, "id", "");
    struct stat here;
    struct stat there;
    if (strcmp(json_text(header, "format", ""), MANIFEST_FORMAT) != 0)
        return FAIL(err, STATUS_DATA, "its " MANIFEST_NAME " is no manifest");
    if (json_count(header, "version", 0) != MANIFEST_VERSION)
        return FAIL(err, STATUS_DATA,
                    "its manifest is of format version %" PRIu64
                    ", and this program reads version %d",
                    json_count(header, "version", 0), MANIFEST_VERSION);
    /* Another release may weigh the same cells differently. */
    if (strcmp(program, INTO_VERSION) != 0)
        return FAIL(err, STATUS_DATA, "it was split by into %s, but this is " INTO_VERSION,
                    excerpt_of(program, strlen(program)).text);
    if (json_count(header, "splits", SIZE_MAX) != self->count || !*id ||
        id[strspn(id, "0123456789abcdef")] || strlen(id) >= sizeof(random_tag))
        return FAIL(err, STATUS_DATA, "its manifest is damaged or cut short");
    if (!directory || (!stat(".", &here) && !stat(directory, &there) &&
                       here.st_ino == there.st_ino && here.st_dev == there.st_dev))
        return STATUS_OK;
    error_hint(err, "Run each step there, or split with absolute paths.");
    return FAIL(err, STATUS_USAGE, "the conversion has paths that are relative to %.500s",
                directory);
}

status manifest_read(manifest *self, error *err) {
    status result = ledger_read(&self->splits, &self->work, MANIFEST_NAME, err);
    if (result == STATUS_MISSING)
        error_hint(err, "`into split` writes it, and `into commit` and `into clear` delete it.");
    TRY(result);
    self->count = self->splits.starts.size / sizeof(size_t);
    return blame(check_header(self, err), NULL, &self->work.place, err);
}

status manifest_read_merged(manifest *self, error *err) {
    status result = ledger_read(&self->merged, &self->work, MERGED_NAME, err);
    if (!result && strcmp(json_text(self->merged.header, "id", ""),
                          json_text(self->splits.header, "id", "")) != 0)
        result =
            blame(FAIL(err, STATUS_MISSING, "its " MERGED_NAME " does not belong to its manifest"),
                  NULL, &self->work.place, err);
    if (result == STATUS_MISSING)
        error_hint(err, "Run `into merge` first.");
    return result;
}

static void ledger_release(ledger *self) {
    buffer_release(&self->text);
    buffer_release(&self->starts);
    cJSON_Delete(self->header);
}

void manifest_release(manifest *self) {
    ledger_release(&self->splits);
    ledger_release(&self->merged);
    cJSON_Delete(self->secrets);
    work_close(&self->work);
}

status manifest_split_number(const manifest *self, const cJSON *document, size_t *out, error *err) {
    const char *text = json_text(document, "split", "");
    *out = *text && !text[strspn(text, "0123456789")] ? strtoull(text, NULL, 10)
                                                      : json_count(document, "split", SIZE_MAX);
    return *out < self->count ? STATUS_OK
                              : FAIL(err, STATUS_USAGE,
                                     "there is no split '%s'; the manifest has %zu, counted from 0",
                                     excerpt_of(text, strlen(text)).text, self->count);
}

excerpt record_name(const manifest *self, size_t split, const char *ending) {
    excerpt name;
    snprintf(name.text, sizeof name.text, SPLIT_NAME "%s-%05zu-%s",
             json_text(self->splits.header, "id", ""), split, ending);
    return name;
}

status record_write(const manifest *self, size_t split, const char *action, cJSON *record,
                    error *err) {
    buffer text = {0};
    json_append_line(&text, record);
    status result =
        work_write(&self->work, record_name(self, split, action).text, &text, true, err);
    buffer_release(&text);
    return result;
}

typedef struct fetching {
    const manifest *manifest;
    const char *action;
    size_t first;
    cJSON *records[ROUND_RECORDS];
} fetching;

static status fetch_record(void *context, size_t index, error *err) {
    fetching *self = context;
    const work_folder *work = &self->manifest->work;
    size_t split = self->first + index;
    buffer text = {0};
    status result =
        work_read(work, record_name(self->manifest, split, self->action).text, &text, err);
    self->records[index] = result ? NULL : cJSON_ParseWithLength(text.data, text.size);
    buffer_release(&text);
    if (self->records[index] || (result && result != STATUS_MISSING))
        return result;
    error_at_place(err, work->place.label);
    error_hint(err, "Run `into %s` for split %zu.", self->action, split);
    return FAIL(err, STATUS_MISSING, "split %zu has no finished %s", split, self->action);
}

status records_visit(const manifest *self, const char *action, record_visitor *visit, void *context,
                     error *err) {
    const site *there = self->work.place.site;
    status result = STATUS_OK;
    for (size_t first = 0; !result && first < self->count; first += ROUND_RECORDS) {
        fetching round = {self, action, first};
        size_t count = SMALLER(self->count - first, ROUND_RECORDS);
        result = there ? crew_each(there->crew, count, fetch_record, &round, err) : STATUS_OK;
        for (size_t i = 0; i < count; i++) {
            if (!result && !there)
                result = fetch_record(&round, i, err);
            if (!result)
                result = visit(context, first + i, round.records[i], err);
            cJSON_Delete(round.records[i]);
        }
    }
    return result;
}
