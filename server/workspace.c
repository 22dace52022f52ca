#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "core/folders.h"
#include "core/place.h"
#include "lib/report.h"
#include "server/exchange.h"

enum {
    LIMIT_WORKSPACES = 256,
    LIMIT_DEPTH = 64,
    UNUSED_MILLISECONDS = 600 * 1000
};

/* A file that was put there has this time, and so any that a call has written stands out. */
static const struct timespec as_sent[2] = {{0, 0}, {0, 0}};

status workspace_create(exchange *self) {
    workspaces *all = &self->service->workspaces;
    spool *room = &self->service->spool;
    TRY(exchange_admit_work(self));
    if (all->count >= LIMIT_WORKSPACES)
        return exchange_fail(self, problem_queue_full());
    workspace *added = memory_new(1, sizeof *added);
    if (!added)
        return FAIL_MEMORY(&self->failure);
    id_draw(added->id);
    int folder = mkdirat(room->folder, added->id, 0700)
                     ? -1
                     : openat(room->folder, added->id, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) {
        memory_free(added);
        return FAIL_SYSTEM(&self->failure, "cannot make a workspace");
    }
    spooled_adopt(&added->folder, room, folder, 0);
    added->user_count = 1;
    added->expiry_milliseconds = INT64_MAX;
    self->workspace = added;
    pthread_mutex_lock(&all->lock);
    added->next = all->first;
    all->first = added;
    all->count++;
    pthread_mutex_unlock(&all->lock);
    cJSON *out = cJSON_CreateObject();
    cJSON_AddStringToObject(out, "id", added->id);
    exchange_add_header(self, MHD_HTTP_HEADER_LOCATION, "/v1/workspaces/%s", added->id);
    return reply_json(self, MHD_HTTP_CREATED, out);
}

status workspace_enter(exchange *self, const char *id) {
    workspaces *all = &self->service->workspaces;
    pthread_mutex_lock(&all->lock);
    workspace *found = all->first;
    while (found && (!found->expiry_milliseconds || strcmp(found->id, id) != 0))
        found = found->next;
    if ((self->workspace = found))
        found->user_count++;
    pthread_mutex_unlock(&all->lock);
    return found ? STATUS_OK
                 : FAIL(&self->failure, STATUS_MISSING,
                        "there is no such workspace; it may have expired");
}

void workspace_leave(workspaces *all, workspace *which) {
    if (!which)
        return;
    pthread_mutex_lock(&all->lock);
    which->user_count--;
    bool is_deleted = !which->expiry_milliseconds;
    if (!is_deleted)
        which->expiry_milliseconds = clock_milliseconds() + UNUSED_MILLISECONDS;
    pthread_mutex_unlock(&all->lock);
    if (is_deleted)
        workspaces_expire(all, false);
}

void workspaces_expire(workspaces *all, bool every_one) {
    int64_t now = every_one ? INT64_MAX : clock_milliseconds();
    workspace *gone = NULL;
    pthread_mutex_lock(&all->lock);
    for (workspace **link = &all->first, *each; (each = *link);) {
        if (each->user_count || each->expiry_milliseconds > now) {
            link = &each->next;
            continue;
        }
        *link = each->next;
        each->next = gone;
        gone = each;
        all->count--;
    }
    pthread_mutex_unlock(&all->lock);
    for (workspace *each; (each = gone);) {
        gone = each->next;
        folder_remove(each->folder.owner->folder, each->id, NULL);
        spooled_close(&each->folder);
        memory_free(each);
    }
}

status workspace_begin(exchange *self) {
    size_t depth = 0;
    for (const char *at = self->resource->body == BODY_FILE ? self->item_path : ""; *at;
         at += *at == '/') {
        size_t size = strcspn(at, "/");
        if (!size || spells(at, size, "..") || ++depth > LIMIT_DEPTH || strlen(at) >= PATH_MAX / 2)
            return FAIL(&self->failure, STATUS_USAGE,
                        "a path in a workspace is short and relative, and has no ..");
        at += size;
    }
    self->upload_folder = self->service->spool.folder;
    return workspace_enter(self, self->item);
}

static void list_file(void *files, const char *path, const struct stat *found) {
    if (!S_ISREG(found->st_mode))
        return;
    cJSON *entry = report_add_object(files);
    report_add_text(entry, "path", path);
    report_add_count(entry, "bytes", (uint64_t)found->st_size);
    cJSON_AddBoolToObject(entry, "changed", found->st_mtime != as_sent[1].tv_sec);
}

status workspace_list(exchange *self) {
    cJSON *out = cJSON_CreateObject();
    cJSON_AddStringToObject(out, "id", self->workspace->id);
    tree_walk(self->workspace->folder.descriptor, list_file, cJSON_AddArrayToObject(out, "files"));
    return reply_json(self, MHD_HTTP_OK, out);
}

status workspace_delete(exchange *self) {
    workspaces *all = &self->service->workspaces;
    pthread_mutex_lock(&all->lock);
    self->workspace->expiry_milliseconds = 0;
    pthread_mutex_unlock(&all->lock);
    return reply_text(self, MHD_HTTP_OK, "application/json", "{\"status\":\"deleted\"}\n");
}

/* A path that ends in a slash makes a folder. */
status workspace_put(exchange *self) {
    spooled *folder = &self->workspace->folder;
    const char *path = self->item_path;
    folders_make(folder->descriptor, path, 0700);
    uint64_t size_bytes = self->upload.charged_bytes;
    futimens(self->upload.descriptor, as_sent);
    if (path[strlen(path) - 1] != '/')
        TRY(body_keep(self, folder->descriptor, path));
    if (spooled_add(folder, LARGER(size_bytes, LEAST_FILE_BYTES), &self->failure))
        return exchange_fail(self, problem_of_spool(&self->failure));
    return reply_text(self, MHD_HTTP_OK, "application/json", "{\"status\":\"stored\"}\n");
}

status workspace_get(exchange *self) {
    int descriptor;
    struct stat found;
    TRY(path_open(&(job){.root = self->workspace->folder.descriptor}, self->item_path, O_RDONLY,
                  &descriptor, &self->failure));
    if (fstat(descriptor, &found) != 0 || !S_ISREG(found.st_mode) ||
        fcntl(descriptor, F_SETFL, 0) != 0) {
        close(descriptor);
        return FAIL(&self->failure, STATUS_USAGE, "it is a folder, not a file");
    }
    stack named = stack_of_path(&self->settings->known, self->item_path);
    const node *outermost = named.nodes[named.count - 1];
    return reply_file(self, descriptor, outermost ? outermost->media_type : NULL);
}
