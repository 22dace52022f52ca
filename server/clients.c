#include "server/clients.h"

#include <stdio.h>
#include <sys/socket.h>

#include "lib/report.h"
#include "server/system.h"

client *clients_add(clients *self, int socket) {
    client *added = memory_new(1, sizeof *added);
    if (!added)
        return NULL;
    added->socket = socket;
    client_allow(self, added, 0);
    pthread_mutex_lock(&self->lock);
    if ((added->next = self->first))
        added->next->link = &added->next;
    added->link = &self->first;
    self->first = added;
    self->count++;
    pthread_mutex_unlock(&self->lock);
    return added;
}

void clients_remove(clients *self, client *which) {
    pthread_mutex_lock(&self->lock);
    if ((*which->link = which->next))
        which->next->link = which->link;
    self->count--;
    pthread_mutex_unlock(&self->lock);
    memory_free(which);
}

void clients_cut_slow(clients *self) {
    int64_t now = clock_microseconds();
    pthread_mutex_lock(&self->lock);
    for (client *each = self->first; each; each = each->next) {
        if (each->deadline_microseconds > now)
            continue;
        shutdown(each->socket, SHUT_RDWR);
        client_excuse(each);
        self->cut_count++;
    }
    pthread_mutex_unlock(&self->lock);
}

static int64_t microseconds_for(const clients *all, uint64_t size_bytes) {
    return (int64_t)SMALLER(
        1e6 * (double)size_bytes / (double)all->settings->least_bytes_per_second, 1e15);
}

static int64_t idle_deadline(const clients *all) {
    return clock_microseconds() + (int64_t)all->settings->idle_seconds * 1000000;
}

void client_allow(const clients *all, client *self, uint64_t size_bytes) {
    self->deadline_microseconds = idle_deadline(all) + microseconds_for(all, size_bytes);
}

void client_credit(const clients *all, client *self, uint64_t size_bytes) {
    int64_t most = idle_deadline(all);
    int64_t earned = SMALLER(self->deadline_microseconds, most) + microseconds_for(all, size_bytes);
    self->deadline_microseconds = SMALLER(earned, most);
}

void client_excuse(client *self) {
    self->deadline_microseconds = INT64_MAX;
}

void client_name_request(clients *all, client *self, const char *request_id) {
    pthread_mutex_lock(&all->lock);
    snprintf(self->request_id, sizeof self->request_id, "%s", request_id);
    self->progress = (progress){0};
    pthread_mutex_unlock(&all->lock);
}

void progress_describe(const progress *self, cJSON *out) {
    double fraction = self->fraction;
    report_add_count(out, "rows", self->rows);
    cJSON_AddNumberToObject(out, "fraction",
                            fraction > 0 ? (int)(SMALLER(fraction, 1) * 1000) / 1000.0 : 0);
}

bool clients_describe(clients *self, const char *request_id, cJSON *out) {
    pthread_mutex_lock(&self->lock);
    const client *found = self->first;
    while (found && strcmp(found->request_id, request_id) != 0)
        found = found->next;
    if (found) {
        cJSON_AddBoolToObject(out, "running", found->progress.running);
        progress_describe(&found->progress, out);
    }
    pthread_mutex_unlock(&self->lock);
    return found;
}
