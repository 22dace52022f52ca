/* A value of a plan, as YAML or JSON gives it. Numbers keep their digits. */
#ifndef INTO_RULES_SETTING_H
#define INTO_RULES_SETTING_H

#include "core/schema.h"

typedef enum setting_kind {
    SETTING_NULL,
    SETTING_BOOL,     /* `text` is "true" or "false" */
    SETTING_INTEGER,  /* decimal digits, perhaps after a minus; it may be past 64 bits */
    SETTING_FRACTION, /* as value_parse() reads a float */
    SETTING_TIME,     /* a date or a timestamp that YAML has without quotes */
    SETTING_TEXT,
    SETTING_LIST,
    SETTING_MAP,
} setting_kind;

/* Owns its text and items. A zeroed setting is a null. */
typedef struct setting {
    setting_kind kind;
    char *name;    /* its key, in a map */
    char *text;    /* of the kinds from BOOL to TEXT; it has no NUL within */
    uint64_t line; /* 0 when unknown */
    size_t count;
    struct setting *items;
} setting;

/* Adds an item to a list or map, and returns it; NULL if there is no memory. `name` and `text` may
 * be NULL. Earlier items move. */
MUST_USE setting *setting_add(setting *parent, const char *name, setting_kind kind,
                              const char *text);
/* The same for a scalar without quotes, whose spelling tells its kind. */
MUST_USE setting *setting_add_plain(setting *parent, const char *name, const char *text);
MUST_USE status setting_add_copy(setting *parent, const char *name, const setting *from,
                                 error *err);
void setting_release(setting *self);

/* NULL if `map` is NULL, lacks the name or has a null for it. */
const setting *setting_find(const setting *map, const char *name);
/* These give `otherwise` where setting_find() gives NULL. */
const char *setting_text(const setting *map, const char *name, const char *otherwise);
bool setting_flag(const setting *map, const char *name, bool otherwise);
int64_t setting_integer(const setting *map, const char *name, int64_t otherwise);
double setting_number(const setting *map, const char *name, double otherwise);

/* Reads a scalar, which may be NULL, as a number of that type. False if it is none. */
MUST_USE bool setting_parse(const setting *self, type_id type, void *slot);

/* These two take a scalar as a list of itself, and NULL as an empty list. */
static inline size_t setting_count(const setting *list) {
    return !list || !list->kind ? 0 : list->kind < SETTING_LIST ? 1 : list->count;
}

static inline const setting *setting_at(const setting *list, size_t index) {
    return list->kind < SETTING_LIST ? list : &list->items[index];
}

/* Whether a list, taken in the same way, has this text. */
bool setting_has_text(const setting *list, const char *text);

#endif
