/* Reads YAML, and so JSON too. It is a module, so that libyaml is loaded only for a plan. */
#ifndef INTO_RULES_YAML_YAML_H
#define INTO_RULES_YAML_YAML_H

#include "rules/setting.h"

#define LIMIT_PLAN_BYTES (8 * MIB)

typedef struct yaml_ops {
    /* Sets a zeroed setting. Release it also after a failure. */
    status (*parse)(const char *text, size_t size, setting *out, error *err);
} yaml_ops;

extern const yaml_ops yaml_reader;

#endif
