/* A plan's context and variables, and the texts that they are filled into. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/folders.h"
#include "lib/plan_call.h"

/* etlrules gives each run a folder under this name. */
#define SCRATCH_NAME "etlrules_tempdir"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* A value from the command line is of the kind that the plan's own value has. */
static status override(plan_call *self, const char *name, const char *text, error *err) {
    const setting *own = setting_find(setting_find(&self->document, "context"), name);
    setting *added = own && own->kind == SETTING_TEXT
                         ? setting_add(&self->values, name, own->kind, text)
                     : *text ? setting_add_plain(&self->values, name, text)
                             : setting_add(&self->values, name, SETTING_TEXT, text);
    if (!added)
        return FAIL_MEMORY(err);
    if (!own || added->kind == own->kind ||
        (own->kind == SETTING_FRACTION && added->kind == SETTING_INTEGER))
        return STATUS_OK;
    return FAIL(err, STATUS_USAGE, "the context's '%s' is like %s, which '%s' is not", own->name,
                own->text ? own->text : "a list", excerpt_of(text, strlen(text)).text);
}

static status read_pair(plan_call *self, const option *given, error *err) {
    const char *mark = strchr(given->value, '=');
    if (!mark || mark == given->value)
        return FAIL(err, STATUS_USAGE, "--%s takes NAME=VALUE", given->name);
    char *name = memory_copy(given->value, (size_t)(mark - given->value));
    status result = !name                             ? FAIL_MEMORY(err)
                    : !strcmp(given->name, "context") ? override(self, name, mark + 1, err)
                    : setting_add(&self->variables, name, SETTING_TEXT, mark + 1)
                        ? STATUS_OK
                        : FAIL_MEMORY(err);
    memory_free(name);
    return result;
}

static status read_member(plan_call *self, const cJSON *given, error *err) {
    if (cJSON_IsString(given))
        return setting_add(&self->values, given->string, SETTING_TEXT, given->valuestring)
                   ? STATUS_OK
                   : FAIL_MEMORY(err);
    if (given->child ||
        (cJSON_IsNumber(given) && !(given->valuedouble > -1e15 && given->valuedouble < 1e15)))
        return FAIL(err, STATUS_USAGE,
                    "the context holds text, true, false and numbers of up to 15 digits");
    char *text = cJSON_PrintUnformatted(given);
    bool added = text && setting_add_plain(&self->values, given->string, text);
    cJSON_free(text);
    return added ? STATUS_OK : FAIL_MEMORY(err);
}

status plan_values_read(plan_call *self, const cJSON *given, error *err) {
    const setting *own = setting_find(&self->document, "context");
    const options *general = &self->whole->general;
    self->values.kind = self->variables.kind = SETTING_MAP;
    for (size_t i = 0; own && own->kind == SETTING_MAP && i < own->count; i++)
        TRY(setting_add_copy(&self->values, own->items[i].name, &own->items[i], err));
    if (given && !cJSON_IsObject(given))
        return FAIL(err, STATUS_USAGE, "the request's context is not a JSON object");
    for (const cJSON *each = given ? given->child : NULL; each; each = each->next)
        TRY(read_member(self, each, err));
    for (const option *each = general->items; each < general->items + general->count; each++)
        if (!strcmp(each->name, "context") || !strcmp(each->name, "env"))
            TRY(read_pair(self, each, err));
    return STATUS_OK;
}

static status make_scratch_folder(plan_call *self, error *err) {
    const char *parent = getenv("TMPDIR");
    if (job_is_confined(self->plan.scope.job))
        return FAIL(err, STATUS_DENIED, "there is no folder for {context." SCRATCH_NAME "} here");
    char *path = memory_format("%s/into-XXXXXX", parent && *parent ? parent : "/tmp");
    status result = !path           ? FAIL_MEMORY(err)
                    : mkdtemp(path) ? STATUS_OK
                                    : FAIL_SYSTEM(err, "cannot make a scratch folder");
    if (result)
        memory_free(path);
    else
        self->scratch_folder = path;
    return result;
}

static status find_value(plan_call *self, bool is_variable, const char *name, const char **out,
                         error *err) {
    const setting *found = setting_find(is_variable ? &self->variables : &self->values, name);
    bool sees_environment = is_variable && !job_is_confined(self->plan.scope.job);
    *out = found ? found->text : sees_environment ? getenv(name) : NULL;
    if (found && found->kind == SETTING_BOOL)
        *out = *found->text == 't' ? "True" : "False";
    if (!*out && !is_variable && !strcmp(name, SCRATCH_NAME)) {
        TRY(self->scratch_folder ? STATUS_OK : make_scratch_folder(self, err));
        *out = self->scratch_folder;
    }
    if (*out)
        return STATUS_OK;
    const char *family = is_variable ? "env" : "context";
    error_hint(err, "Give it with --%s %s=VALUE.", family, name);
    return FAIL(err, STATUS_USAGE, "{%s.%s} has no value", family, name);
}

/* The size of the `{context.X}` or `{env.X}` that starts here; else 0. */
static size_t hole_size(const char *at) {
    size_t start = !strncmp(at, "{context.", 9) ? 9 : !strncmp(at, "{env.", 5) ? 5 : 0;
    size_t size = start ? strspn(at + start, NAME_LETTERS) : 0;
    return size && size < 200 && at[start + size] == '}' ? start + size + 1 : 0;
}

static bool is_doubled_brace(const char *at) {
    return (*at == '{' || *at == '}') && at[1] == *at;
}

/* Python writes a brace as two. A text with a single one, such as a pattern, is not meant so. */
static bool doubles_braces(const char *at) {
    while (*(at += strcspn(at, "{}"))) {
        size_t size = is_doubled_brace(at) ? 2 : hole_size(at);
        if (!size)
            return false;
        at += size;
    }
    return true;
}

status plan_values_fill(plan_call *self, const char *text, buffer *out, error *err) {
    bool doubles = doubles_braces(text);
    while (*text) {
        size_t size = hole_size(text);
        if (!size) {
            buffer_append_byte(out, *text);
            text += 1 + (doubles && is_doubled_brace(text));
            continue;
        }
        char name[200];
        const char *start = strchr(text, '.') + 1;
        const char *value;
        snprintf(name, sizeof name, "%.*s", (int)(text + size - 1 - start), start);
        TRY(find_value(self, text[1] == 'e', name, &value, err));
        buffer_append_text(out, value);
        text += size;
    }
    return buffer_status(out, err);
}

void plan_values_release(plan_call *self) {
    if (self->scratch_folder)
        folder_remove(AT_FDCWD, self->scratch_folder, NULL);
    memory_free(self->scratch_folder);
    setting_release(&self->values);
    setting_release(&self->variables);
}

cJSON *setting_to_json(const setting *self, bool as_text) {
    double number;
    if (!self->kind)
        return cJSON_CreateNull();
    if (self->kind == SETTING_BOOL)
        return cJSON_CreateBool(*self->text == 't');
    bool is_number = self->kind == SETTING_INTEGER || self->kind == SETTING_FRACTION;
    if (is_number && !as_text && strlen(self->text) <= 15 &&
        setting_parse(self, TYPE_FLOAT64, &number))
        return cJSON_CreateNumber(number);
    if (self->text)
        return cJSON_CreateString(self->text);
    cJSON *out = self->kind == SETTING_MAP ? cJSON_CreateObject() : cJSON_CreateArray();
    for (size_t i = 0; out && i < self->count; i++) {
        cJSON *item = setting_to_json(&self->items[i], as_text);
        if (self->kind == SETTING_MAP ? cJSON_AddItemToObject(out, self->items[i].name, item)
                                      : cJSON_AddItemToArray(out, item))
            continue;
        cJSON_Delete(item);
        cJSON_Delete(out);
        out = NULL;
    }
    return out;
}
