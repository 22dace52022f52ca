/* Converters on heavy libraries are modules, so that only the routes that need them pay for
 * loading them. They lie in `modules` beside the program, or in `../lib/into` once installed.
 * For libinto they lie beside the shared engine. */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "graph/graph.h"

bool module_path(const char *name, const char *ending, char *path) {
    static const char *const folders[] = {"modules", ("../" INTO_MODULE_FOLDER)};
    Dl_info own;
    struct link_map *object = NULL;
    /* A program has no name there. */
    bool is_library = dladdr1(folders, &own, (void **)&object, RTLD_DL_LINKMAP) && *object->l_name;
    bool found = is_library ? !dlinfo(object, RTLD_DI_ORIGIN, path)
                            : realpath("/proc/self/exe", path) != NULL;
    char *end = !found ? NULL : is_library ? strchr(path, 0) : strrchr(path, '/');
    for (size_t i = 0; end && i < COUNT_OF(folders); i++) {
        snprintf(end, (size_t)(path + PATH_MAX - end), "/%s/%s%s", is_library ? "." : folders[i],
                 name, ending);
        if (access(path, F_OK) == 0)
            return true;
    }
    return false;
}

status module_symbol(const char *module, const char *symbol, const void **out, error *err) {
    char path[PATH_MAX];
    if (!module_path(module, ".so", path))
        return FAIL(err, STATUS_UNIMPLEMENTED,
                    "into's module %s.so is not installed; scripts/setup installs the libraries "
                    "that it needs and builds it",
                    module);
    void *library = dlopen(path, RTLD_LAZY);
    *out = library ? dlsym(library, symbol) : NULL;
    return *out ? STATUS_OK
                : FAIL(err, STATUS_UNIMPLEMENTED,
                       "into's module %s.so needs something that is not installed: %s", module,
                       dlerror());
}

status edge_ops(const edge *self, const void **ops, error *err) {
    *ops = self->ops;
    status result = self->module ? module_symbol(self->module, self->symbol, ops, err) : STATUS_OK;
    if (result)
        err->declined_by = self;
    return result;
}
