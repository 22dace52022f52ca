#include "graph/endpoint.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/staging.h"
#include "graph/site.h"

stack stack_of_path(const graph *known, const char *path) {
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    const char *end = name + strlen(name);
    stack found = {.count = 1};
    for (const char *dot; (dot = memrchr(name, '.', (size_t)(end - name))); end = dot) {
        const node *each = graph_node_with_extension(known, dot + 1, (size_t)(end - dot - 1));
        if (!each || each->kind != NODE_LAYER) {
            found.nodes[0] = each;
            break;
        }
        if (found.count == LIMIT_STACK)
            break;
        for (size_t i = found.count++; i > 1; i--)
            found.nodes[i] = found.nodes[i - 1];
        found.nodes[1] = each;
    }
    return found;
}

status endpoint_input(endpoint *self, job *owner, input **out, error *err) {
    if (!self->input && self->remote) {
        site *there;
        TRY(endpoint_site(self, owner, &there, err));
        TRY(there->ops->open_input(there, &(remote_file){self->location}, &self->input, err));
    }
    if (!self->input)
        TRY(self->location ? input_open_path(owner, self->location, &self->input, err)
                           : input_open_descriptor(owner, self->descriptor, &self->input, err));
    *out = self->input;
    return STATUS_OK;
}

static bool has_bytes(const job *owner, const char *path) {
    int descriptor;
    struct stat found = {0};
    if (!path || path_open(owner, path, O_PATH, &descriptor, &(error){0}))
        return false;
    fstat(descriptor, &found);
    close(descriptor);
    return S_ISREG(found.st_mode) && found.st_size;
}

status endpoint_open_staged(const staging *file, job *owner, input **out, error *err) {
    if (lseek(file->descriptor, 0, SEEK_SET) != 0)
        return FAIL_SYSTEM(err, "cannot read it");
    return input_open_descriptor(owner, file->descriptor, out, err);
}

status endpoint_open_existing(const endpoint *self, job *owner, input **out, error *err) {
    *out = NULL;
    if (self->earlier)
        return endpoint_open_staged(self->earlier, owner, out, err);
    if (!self->remote)
        return has_bytes(owner, self->location) ? input_open_path(owner, self->location, out, err)
                                                : STATUS_OK;
    remote_file found = {self->location};
    if (!self->data_set)
        TRY(site_find(self->site, &found, err));
    return found.size_bytes ? self->site->ops->open_input(self->site, &found, out, err) : STATUS_OK;
}

void endpoint_forget(endpoint *self) {
    if (self->learnt)
        self->learnt_free(self->learnt);
    self->learnt = NULL;
    self->settled = false;
}

void endpoint_release(endpoint *self) {
    endpoint_forget(self);
    input_close(self->input);
    mirror_close(self);
    site_close(self->site);
    options_release(&self->options);
    memory_free(self->label);
    memory_free(self->location);
    memory_free(self->item);
    *self = (endpoint){0};
}
