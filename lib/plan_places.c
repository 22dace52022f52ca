/* Which ends of a plan meet in one file, folder or database, however they are spelt. A plan holds
 * its locks to the end, so one that missed a meeting would wait for itself or read what is stale.
 */
#include <ctype.h>
#include <fnmatch.h>

#include "converters/files/files.h"
#include "core/place.h"
#include "graph/address.h"
#include "lib/plan_call.h"

bool plan_end_is_scratch(const plan_end *self) {
    const char *folder = ((const plan_call *)self->rule->state)->scratch_folder;
    const char *path = endpoint_of(self)->location;
    return path && folder && !strstr(path, "/../") && !strncmp(path, folder, strlen(folder));
}

/* Appends the path that the first `size` bytes and `name` lead to, if they do. */
static bool append_found(const job *owner, const char *path, size_t size, const char *name,
                         buffer *out) {
    place found = {0};
    char *asked = memory_format("%.*s%s", (int)size, path, name);
    status result = asked ? place_find(owner, asked, &found, &(error){0}) : STATUS_LIMIT;
    bool leads = !result;
    /* Under two names, one database would wait for its own lock. */
    out->failed |= result == STATUS_LIMIT;
    if (leads)
        buffer_append(out, found.path, strlen(found.path) - strlen(name));
    place_release(&found);
    memory_free(asked);
    return leads;
}

/* Absolute and free of links, as far as its folders exist. */
static void append_path(const job *owner, const char *path, buffer *out) {
    size_t size = strlen(path);
    if (size && !strchr("./", path[size - 1]) && append_found(owner, path, size, "", out))
        return;
    while (!((!size || path[size - 1] == '/') && append_found(owner, path, size, "*", out)) && size)
        size--;
    buffer_append_text(out, strcmp(path + size, ".") != 0 ? path + size : "");
}

static status append_server(const endpoint *about, buffer *out, error *err) {
    address parsed;
    status result = address_parse(about->location, &parsed, err);
    buffer_format(out, "%s:%s", endpoint_format(about)->name,
                  parsed.database ? parsed.database : "");
    for (const host *each = parsed.hosts; !result && each < parsed.hosts + parsed.host_count;
         each++) {
        bool is_here = !*each->name || is_choice("localhost|127.0.0.1|::1", each->name);
        /* The default ports of PostgreSQL, MySQL and MongoDB. */
        bool is_usual = each->port == 5432 || each->port == 3306 || each->port == 27017;
        buffer_format(out, " %s:%d", is_here ? "" : each->name, is_usual ? 0 : each->port);
    }
    address_release(&parsed);
    return result;
}

static status find_place(const endpoint *about, const job *owner, char **out, error *err) {
    buffer text = {0};
    status result = STATUS_OK;
    if (endpoint_format(about)->on_server)
        result = append_server(about, &text, err);
    else if (about->remote)
        buffer_append_text(&text, about->location);
    else
        append_path(owner, about->location, &text);
    while (text.size > 1 && text.data[text.size - 1] == '/')
        text.size--;
    *out = memory_copy_text(buffer_text(&text));
    if (!result && (text.failed || !*out))
        result = FAIL_MEMORY(err);
    buffer_release(&text);
    return result;
}

static bool is_many(const plan_end *self) {
    return endpoint_format(endpoint_of(self)) == &files_node;
}

static bool is_within(const plan_end *self, const plan_end *folder) {
    size_t size = strlen(folder->place);
    return !strncmp(self->place, folder->place, size) && self->place[size] == '/';
}

/* Whether a pattern might take in the target's file, or files of its folder. */
static bool may_match(const plan_end *source, const plan_end *target) {
    char *pattern = source->place;
    int flags = strstr(pattern, "**") ? 0 : FNM_PATHNAME;
    bool matches = !fnmatch(pattern, target->place, flags);
    for (char *at = pattern; is_many(target) && (at = strchr(at + 1, '/'));) {
        *at = 0;
        matches |= !fnmatch(pattern, target->place, flags);
        *at = '/';
    }
    return matches;
}

/* Whether the end has to do with the target's files in a way that staging cannot show. */
static bool overlaps(const plan_end *self, const plan_end *target) {
    return (is_many(target) && is_within(self, target)) ||
           (is_many(self) && (is_within(target, self) || may_match(self, target)));
}

static bool is_in_word(char byte) {
    return byte == '_' || isalnum((unsigned char)byte);
}

static bool mentions(const char *text, const char *name) {
    for (const char *at = text; *name && (at = strcasestr(at, name)); at++)
        if ((at == text || !is_in_word(at[-1])) && !is_in_word(at[strlen(name)]))
            return true;
    return false;
}

bool plan_end_may_share_table(const plan_end *self, const plan_end *target) {
    const endpoint *about = endpoint_of(self);
    const char *written = endpoint_of(target)->item;
    if (self->is_target)
        return about->item && written && !strcmp(about->item, written);
    const char *named = about->item ? about->item : option_text(&about->options, "query", NULL);
    const char *dot = written ? strrchr(written, '.') : NULL;
    return !named || !written || mentions(named, dot ? dot + 1 : written);
}

status plan_end_refuse_after(const plan_end *self, const plan_end *earlier, error *err) {
    error_hint(err, "Targets are committed at the end of a plan. Take the earlier rule's input "
                    "instead, or use two plans.");
    return FAIL(err, STATUS_USAGE, "it %s %s, which an earlier rule writes",
                self->is_target ? "writes" : "reads", endpoint_of(earlier)->label);
}

/* Another login or other parameters need a connection of their own. */
static bool may_share_session(const endpoint *a, const endpoint *b) {
    return !endpoint_format(a)->on_server || !a->location ||
           !strcmp(strchr(a->location, ':'), strchr(b->location, ':'));
}

static bool may_write_again(const plan_end *self) {
    const endpoint *target = endpoint_of(self);
    const node *format = endpoint_format(target);
    return format->kind == NODE_BYTES && !target->remote &&
           (self->request->run.mode != IF_EXISTS_FAIL || (target->item && format->keeps_items));
}

static status meet_earlier(plan_end *self, plan_end *earlier, error *err) {
    if (!self->place && !earlier->place && self->is_target == earlier->is_target)
        return FAIL(err, STATUS_USAGE, "two rules cannot share %s", endpoint_of(self)->label);
    if (!self->place || !earlier->place)
        return STATUS_OK;
    bool same = !strcmp(self->place, earlier->place);
    earlier->is_written_too |= same && self->is_target;
    if (!earlier->is_target)
        return STATUS_OK;
    if (same && !may_share_session(endpoint_of(self), endpoint_of(earlier))) {
        status result = plan_end_may_share_table(self, earlier)
                            ? plan_end_refuse_after(self, earlier, err)
                            : STATUS_OK;
        if (result)
            error_hint(err,
                       "Spell the database's URI alike in both, so that they share a transaction.");
        return result;
    }
    if (same)
        self->earlier_write = earlier;
    if (plan_end_is_scratch(earlier) || is_database(self))
        return STATUS_OK;
    bool clashes = same ? is_many(self) || (self->is_target && !may_write_again(self))
                        : overlaps(self, earlier);
    return clashes ? plan_end_refuse_after(self, earlier, err) : STATUS_OK;
}

static status refuse_shared_rejects(const char *name, error *err) {
    return FAIL(err, STATUS_USAGE, "%s is a file of rejects, which no other rule can use", name);
}

status plan_claim_rejects(plan_call *self, const char *path, error *err) {
    buffer text = {0};
    append_path(self->plan.scope.job, path, &text);
    const char *found = buffer_text(&text);
    bool is_taken = name_list_has(&self->rejects_places, found);
    for (const plan_end *each = self->ends; each; each = each->next)
        is_taken |= each->place && !strcmp(each->place, found);
    status result = text.failed ? FAIL_MEMORY(err)
                    : is_taken  ? refuse_shared_rejects(path, err)
                                : name_list_add(&self->rejects_places, found, err);
    buffer_release(&text);
    return result;
}

status plan_end_locate(plan_call *call, plan_end *self, error *err) {
    const endpoint *about = endpoint_of(self);
    const char *rejects = self->is_target ? NULL : self->request->run.rejects_path;
    if (about->location)
        TRY(find_place(about, call->plan.scope.job, &self->place, err));
    if (self->place && name_list_has(&call->rejects_places, self->place))
        return refuse_shared_rejects(about->label, err);
    for (plan_end *each = call->ends; each != self; each = each->next)
        TRY(meet_earlier(self, each, err));
    return rejects ? plan_claim_rejects(call, rejects, err) : STATUS_OK;
}
