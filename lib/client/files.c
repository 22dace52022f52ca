#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "core/names.h"
#include "core/staging.h"
#include "lib/client/paths.h"

/* A file that was sent, or that the call has made. */
typedef struct parcel {
    char *path;
    char *name;
    bool was_there;
    struct stat before;
    bool may_change;
    bool is_listed; /* by the workspace after the call */
    staging staged;
    size_t made_from; /* where in the path of a new file the folders start that may be made */
} parcel;

typedef struct shipment {
    client_link *link;
    const operands *named;
    const operand *current;
    job job;
    char endpoint[96]; /* of the workspace, with a slash */
    parcel *parcels;
    size_t count;
    name_index by_name;
} shipment;

/* Takes both texts. Earlier parcels move. */
static parcel *add_parcel(shipment *self, char *path, char *name) {
    bool is_full = !(self->count & (self->count - 1));
    parcel *parcels = is_full ? memory_resize(self->parcels, 2 * self->count + 1, sizeof *parcels)
                              : self->parcels;
    self->parcels = parcels ? parcels : self->parcels;
    if (!parcels || !path || !name ||
        !name_index_add(&self->by_name, name, strlen(name), self->count)) {
        memory_free(path);
        memory_free(name);
        return NULL;
    }
    parcels[self->count] = (parcel){path, name};
    return &parcels[self->count++];
}

static parcel *find_parcel(const shipment *self, const char *name) {
    size_t at = name_index_find(&self->by_name, name, strlen(name));
    return at == NAME_ABSENT ? NULL : &self->parcels[at];
}

static status put(shipment *self, const char *name, int descriptor, error *err) {
    return link_send(self->link,
                     &(message){"PUT", self->endpoint, name, .is_data = true, .input = descriptor},
                     NULL, err);
}

static status put_folder(shipment *self, const char *name, size_t size, error *err) {
    char *folder = memory_format("%.*s/", (int)size, name);
    status result = !folder ? FAIL_MEMORY(err) : size ? put(self, folder, -1, err) : STATUS_OK;
    memory_free(folder);
    return result;
}

/* A copy of such a database lacks what its log holds, and putting one back would spoil it. */
static status refuse_open_database(const char *path, error *err) {
    static const char *const endings[] = {"-wal", "-journal"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        char log[PATH_MAX];
        snprintf(log, sizeof log, "%s%s", path, endings[i]);
        if (access(log, F_OK) != 0)
            continue;
        error_hint(err, "Close it first, or convert here without --server.");
        return FAIL(err, STATUS_DENIED, "%s is in use, so it cannot be sent to the daemon", path);
    }
    return STATUS_OK;
}

static status send_parcel(shipment *self, const parcel *what, error *err) {
    if (!self->current->is_read && !S_ISREG(what->before.st_mode))
        return STATUS_OK;
    /* Of a hidden file within a target's folder, only the name matters. */
    bool is_hidden =
        !self->current->is_read && strstr(what->path + strlen(self->current->path) - 1, "/.");
    if (is_hidden || (self->current->is_overwritten && !strcmp(what->name, self->current->name)))
        return put(self, what->name, -1, err);
    TRY(refuse_open_database(what->path, err));
    int descriptor = open(what->path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return FAIL_SYSTEM(err, "cannot open %s", what->path);
    status result = put(self, what->name, descriptor, err);
    close(descriptor);
    return result;
}

static status send_file(void *context, const char *path, const struct stat *found, error *err) {
    shipment *self = context;
    char *name = workspace_name(path);
    parcel *entry = name ? find_parcel(self, name) : NULL;
    if (name && (entry || S_ISDIR(found->st_mode))) {
        status result =
            !entry ? put_folder(self, name, strlen(name), err)
            : entry->before.st_ino == found->st_ino && entry->before.st_dev == found->st_dev
                ? STATUS_OK
                : FAIL(err, STATUS_USAGE,
                       "the daemon cannot tell %s from %s; give both as absolute paths", path,
                       entry->path);
        if (entry)
            entry->may_change |= self->current->is_written;
        memory_free(name);
        return result;
    }
    if (!(entry = add_parcel(self, memory_copy_text(path), name)))
        return FAIL_MEMORY(err);
    *entry = (parcel){entry->path, name, true, *found, self->current->is_written};
    return send_parcel(self, entry, err);
}

/* The folder of a new file is there only if it is here, so that the call fails as it would here. */
static status send_parent(shipment *self, const operand *of, error *err) {
    const char *end = strrchr(of->name, '/');
    size_t size = strlen(of->path);
    while (size && of->path[size - 1] == '/')
        size--;
    const char *slash = memrchr(of->path, '/', size);
    char *parent = end && slash ? memory_copy(of->path, (size_t)(slash - of->path) + 1) : NULL;
    bool is_there = parent && !access(parent, F_OK);
    memory_free(parent);
    return is_there ? put_folder(self, of->name, (size_t)(end - of->name), err) : STATUS_OK;
}

/* What is only overwritten comes last, since it may be read too. */
static status send_all(shipment *self, error *err) {
    for (int is_last = 0; is_last < 2; is_last++) {
        for (size_t i = 0; i < self->named->count; i++) {
            self->current = &self->named->items[i];
            if (self->current->is_overwritten != is_last)
                continue;
            TRY(send_parent(self, self->current, err));
            TRY(operand_visit(self->current, send_file, self, err));
        }
    }
    return STATUS_OK;
}

static status open_workspace(shipment *self, error *err) {
    cJSON *answer = NULL;
    TRY(link_send(self->link, &(message){"POST", "/v1/workspaces", .is_data = true, .input = -1},
                  &answer, err));
    const char *id = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(answer, "id"));
    if (id && !id[strspn(id, "0123456789abcdef")])
        snprintf(self->link->workspace, sizeof self->link->workspace, "%s", id);
    cJSON_Delete(answer);
    snprintf(self->endpoint, sizeof self->endpoint, "/v1/workspaces/%s/", self->link->workspace);
    return *self->link->workspace ? STATUS_OK : FAIL(err, STATUS_IO, "what answered is not intod");
}

/* Only what the user has named to be written is, whatever the daemon says. */
static status place_new(shipment *self, const char *name, parcel **out, error *err) {
    char *plain = workspace_name(name);
    bool is_plain = plain && !strcmp(plain, name);
    for (const operand *each = self->named->items;
         is_plain && each < self->named->items + self->named->count; each++) {
        size_t size = strlen(each->name);
        if (!each->is_written || strncmp(name, each->name, size) != 0 ||
            (size && name[size] && name[size] != '/'))
            continue;
        *out = add_parcel(self, memory_format("%s%s%s", each->path, size ? "" : "/", name + size),
                          plain);
        if (!*out)
            return FAIL_MEMORY(err);
        (*out)->may_change = true;
        (*out)->made_from = strlen(each->path) - 1;
        return STATUS_OK;
    }
    memory_free(plain);
    return STATUS_OK;
}

static status fetch(shipment *self, parcel *what, error *err) {
    message asked = {"GET", self->endpoint, what->name};
    if (what->was_there && !S_ISREG(what->before.st_mode)) {
        TRY(path_open(&self->job, what->path, O_WRONLY, &asked.output, err));
        status result = link_send(self->link, &asked, NULL, err);
        close(asked.output);
        return result;
    }
    for (char *slash = what->path + what->made_from;
         !what->was_there && (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(what->path, 0777);
    }
    TRY(staging_open(&self->job, what->path, &what->staged, err));
    asked.output = what->staged.descriptor;
    return link_send(self->link, &asked, NULL, err);
}

static status fetch_listed(shipment *self, const cJSON *entry, error *err) {
    const char *name = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(entry, "path"));
    if (!name)
        return FAIL(err, STATUS_IO, "what answered is not intod");
    parcel *found = find_parcel(self, name);
    if (!found)
        TRY(place_new(self, name, &found, err));
    if (found)
        found->is_listed = true;
    if (!cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(entry, "changed")))
        return STATUS_OK;
    if (!found || !found->may_change) {
        error_hint(err,
                   "Nothing is changed here. Name each file that a plan writes with --with PATH.");
        return FAIL(err, STATUS_USAGE, "the daemon wrote %s, which the command does not name",
                    excerpt_of(name, strlen(name)).text);
    }
    status result = fetch(self, found, err);
    if (result && !*err->place)
        error_at_place(err, found->path);
    return result;
}

static bool is_gone(const parcel *self) {
    return self->may_change && !self->is_listed && S_ISREG(self->before.st_mode);
}

static status check_unchanged(const parcel *self, error *err) {
    struct stat now;
    bool is_there = !stat(self->path, &now);
    if (is_there == self->was_there &&
        (!is_there || (now.st_ino == self->before.st_ino && now.st_size == self->before.st_size &&
                       !memcmp(&now.st_mtim, &self->before.st_mtim, sizeof now.st_mtim))))
        return refuse_open_database(self->path, err);
    return FAIL(err, STATUS_EXISTS, "another program changed %s meanwhile, so it is left as it is",
                self->path);
}

/* Also the folders of a partition, KEY=VALUE, that this leaves empty. */
static status remove_file(char *path, error *err) {
    if (unlink(path) != 0 && errno != ENOENT)
        return FAIL_SYSTEM(err, "cannot delete %s", path);
    for (char *slash; (slash = strrchr(path, '/'));) {
        *slash = '\0';
        if (!strchr(strrchr(path, '/') ? strrchr(path, '/') : path, '=') || rmdir(path) != 0)
            break;
    }
    return STATUS_OK;
}

/* Every file is here and checked before the first is put in place. */
static status receive_all(shipment *self, error *err) {
    cJSON *listing = NULL;
    TRY(link_send(self->link, &(message){"GET", "/v1/workspaces/", self->link->workspace}, &listing,
                  err));
    const cJSON *files = cJSON_GetObjectItemCaseSensitive(listing, "files");
    status result =
        cJSON_IsArray(files) ? STATUS_OK : FAIL(err, STATUS_IO, "what answered is not intod");
    for (const cJSON *each = result ? NULL : files->child; each && !result; each = each->next)
        result = fetch_listed(self, each, err);
    cJSON_Delete(listing);
    TRY(result);
    parcel *end = self->parcels + self->count;
    for (const parcel *each = self->parcels; each < end; each++)
        if (each->staged.name || is_gone(each))
            TRY(check_unchanged(each, err));
    for (parcel *each = self->parcels; each < end; each++)
        if (each->staged.name)
            TRY(staging_commit(&each->staged, err));
    for (parcel *each = self->parcels; each < end; each++)
        if (is_gone(each))
            TRY(remove_file(each->path, err));
    return STATUS_OK;
}

static status ship(shipment *self, const message *call, cJSON **answer, error *err) {
    TRY(open_workspace(self, err));
    TRY(send_all(self, err));
    TRY(link_send(self->link, call, answer, err));
    return receive_all(self, err);
}

status call_with_files(client_link *link, const operands *named, const message *call,
                       cJSON **answer, error *err) {
    shipment self = {link, named,
                     .job = {.root = ROOT_ANYWHERE, .cancel = link->what->context->cancel}};
    status result = ship(&self, call, answer, err);
    /* If this fails, the workspace expires. */
    if (*link->workspace &&
        link_send(link,
                  &(message){"DELETE", "/v1/workspaces/", link->workspace, .is_cleanup = true},
                  NULL, &(error){0}))
        *link->workspace = '\0';
    for (size_t i = 0; i < self.count; i++) {
        staging_close(&self.parcels[i].staged);
        memory_free(self.parcels[i].path);
        memory_free(self.parcels[i].name);
    }
    memory_free(self.parcels);
    name_index_release(&self.by_name);
    return result;
}
