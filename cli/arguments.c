#include "cli/arguments.h"

#include <stdio.h>

#include "cli/show.h"
#include "core/input.h"
#include "core/names.h"
#include "lib/manual/manual.h"
#include "lib/option_table.h"
#include "rules/yaml/yaml.h"

const subcommand subcommands[] = {
    {"convert", "convert", {"source", "target"}, "move a table", show_conversion},
    {"discover", "discover", {"source"}, "show its columns, types and dialect", show_discovery},
    {"describe",
     "describe",
     {"source"},
     "show counts, ranges, quantiles and histograms",
     show_description},
    {"head", "convert", {"source"}, "show its first rows (-n N)", NULL},
    {"route", "route", {"source", "target"}, "show the route, without taking it", show_route},
    {"run", "run", {"plan"}, "run the rules of a plan, in YAML or JSON", show_plan},
    {"drop", "drop", {"target"}, "delete a file or a table", NULL},
    {"sql",
     "sql",
     {"source", "script", "target"},
     "run statements; the last result goes to the target",
     show_script},
    {"split",
     "split",
     {"source", "target", "work"},
     "plan a conversion on many machines, and print how many splits it has",
     show_split_count,
     "SOURCE TARGET WORK"},
    {"survey", "survey", {"work", "split"}, "look at split N, counted from 0", NULL, "WORK N"},
    {"merge", "merge", {"work"}, "settle one schema from the surveys", NULL, "WORK"},
    {"part", "part", {"work", "split"}, "convert split N", NULL, "WORK N"},
    {"commit",
     "commit",
     {"work"},
     "publish the converted splits, and clear WORK",
     show_conversion,
     "WORK"},
    {"clear", "clear", {"work"}, "give up, and delete what the splits have staged", NULL, "WORK"},
    {"formats", "graph", {NULL}, "list the formats", show_formats},
    {"graph", "graph", {NULL}, "list the edges (--dot for Graphviz)", show_graph},
    {0},
};

const option_spec command_options[] = {
    {"json", OPTION_FLAG, NULL, "print the report as JSON"},
    {"quiet", OPTION_FLAG, NULL, "print no notes and no progress"},
    {"dot", OPTION_FLAG, NULL, "print the graph for Graphviz"},
    {"server", OPTION_TEXT, "URL", "let this daemon do it (default $INTO_SERVER)"},
    {"token-file", OPTION_TEXT, "FILE",
     "the daemon's token (default $INTO_TOKEN, or the one it stored)"},
    {"server-ca", OPTION_TEXT, "FILE",
     "the authority of the daemon's certificate (default $INTO_SERVER_CA)"},
    {"files", OPTION_CHOICE, "auto|here|there",
     "whose files the paths are, with a daemon (default auto)"},
    {"with", OPTION_TEXT, "PATH", "a file or folder here that a plan on the daemon reads or writes",
     .repeats = true},
    {"help", OPTION_FLAG, NULL, "print this help"},
    MANUAL_OPTION,
    {"version", OPTION_FLAG, NULL, "print the version"},
    {0},
};

static status find_option(const graph *known, const char *name, const option_spec **out,
                          bool *is_own, error *err) {
    const option_spec *near = NULL;
    for (*out = command_options; (*out)->name; ++*out) {
        *is_own = !strcmp((*out)->name, name);
        if (*is_own)
            return STATUS_OK;
        if (name_distance((*out)->name, name) <= 1 + strlen(name) / 6)
            near = *out;
    }
    status result = option_lookup(known, name, out, err);
    if (result && near)
        error_hint(err, "The nearest is --%s. `into --help` lists them all.", near->name);
    return result;
}

/* Turns `no-header`, `no-from-header` and `from-no-header` into the flag's name. */
static bool take_negation(char *name) {
    char *at = !strncmp(name, "from-no-", 8) ? name + 5
               : !strncmp(name, "to-no-", 6) ? name + 3
                                             : name;
    if (strncmp(at, "no-", 3) != 0)
        return false;
    memmove(at, at + 3, strlen(at + 3) + 1);
    return true;
}

static const char *long_form(const char *word) {
    static const char *const pairs[][2] = {
        {"-h", "--help"}, {"-n", "--rows"}, {"-q", "--quiet"}, {"-V", "--version"}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (!strcmp(word, pairs[i][0]))
            return pairs[i][1];
    return word;
}

/* Takes one option, and its value if that is the next word. */
static status read_option(const graph *known, char ***words, invocation *out, cJSON *given,
                          error *err) {
    const char *word = long_form(**words);
    const char *value = strchr(word, '=');
    word += 1 + (word[1] == '-');
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    bool negated = take_negation(name);
    const option_spec *spec;
    bool is_own = false;
    TRY(find_option(known, name, &spec, &is_own, err));
    if (negated && (spec->kind != OPTION_FLAG || value))
        return FAIL(err, STATUS_USAGE, "--%s takes a value, so no- cannot stand before it", name);
    const char *next = (*words)[1];
    if (value)
        value++;
    else if (spec->kind == OPTION_FLAG &&
             (negated || !next || (strcmp(next, "true") != 0 && strcmp(next, "false") != 0)))
        value = negated ? "false" : "true";
    else if (option_may_stand_alone(spec) && (!next || *next == '-'))
        value = "*";
    else if (!(value = *++*words))
        return FAIL(err, STATUS_USAGE, "--%s needs a value: %s", name, spec->value);
    if (is_own)
        return options_add_checked(&out->own, spec, value, err);
    /* An option that is given twice is there twice, which the library reads in order. */
    return cJSON_AddStringToObject(given, name, value) ? STATUS_OK : FAIL_MEMORY(err);
}

/* The request has the plan's text, so that a daemon can run it too. */
static status add_plan(cJSON *request, const char *path, error *err) {
    buffer text = {0};
    status result =
        input_read_path(&(job){.root = ROOT_ANYWHERE}, strcmp(path, "-") ? path : "/dev/stdin",
                        LIMIT_PLAN_BYTES, &text, err);
    if (!result && strlen(buffer_text(&text)) != text.size)
        result = FAIL(err, STATUS_USAGE, "it is not UTF-8 text");
    if (!result && !cJSON_AddStringToObject(request, "plan", buffer_text(&text)))
        result = FAIL_MEMORY(err);
    if (result)
        error_at_place(err, path);
    buffer_release(&text);
    return result;
}

static status place_operands(invocation *out, const char **operands, size_t count, cJSON *given,
                             error *err) {
    out->what = subcommands;
    for (const subcommand *each = subcommands; count && each->call; each++) {
        if (strcmp(operands[0], each->word) != 0)
            continue;
        out->what = each;
        operands++;
        count--;
        break;
    }
    const char *const *members = out->what->operands;
    size_t wanted = (size_t)(members[0] != NULL) + (members[1] != NULL);
    if (out->what->usage && count != wanted + (members[2] != NULL))
        return FAIL(err, STATUS_USAGE, "%s takes %s", out->what->word, out->what->usage);
    if (members[2] && count != 2 && count != 3)
        return FAIL(err, STATUS_USAGE,
                    "sql takes a database, a file of statements, and perhaps a target");
    if (!members[2] && count != wanted) {
        error_hint(err, count > wanted
                            ? "A pattern such as '*.csv' needs quotes around it. See `into --help`."
                            : "See `into --help`.");
        return FAIL(err, STATUS_USAGE, "%s takes %s", out->what->word,
                    wanted == 2                       ? "a source and a target"
                    : !strcmp(out->what->word, "run") ? "the file of a plan"
                    : wanted                          ? "one URI"
                                                      : "no URI");
    }
    if (count && !strcmp(out->what->word, "run"))
        return add_plan(out->request, operands[0], err);
    for (size_t i = 0; i < count; i++)
        cJSON_AddStringToObject(out->request, members[i], operands[i]);
    if (!strcmp(out->what->word, "head")) {
        cJSON_AddStringToObject(out->request, "target", "-");
        cJSON_AddStringToObject(given, "to", "preview");
    }
    return STATUS_OK;
}

status arguments_read(const graph *known, char **words, invocation *out, error *err) {
    *out = (invocation){.request = cJSON_CreateObject()};
    cJSON *given = cJSON_AddObjectToObject(out->request, "options");
    if (!given)
        return FAIL_MEMORY(err);
    const char *operands[5];
    size_t count = 0;
    for (bool options_ended = false; *words; words++) {
        if (!options_ended && !strcmp(*words, "--"))
            options_ended = true;
        else if (!options_ended && **words == '-' && (*words)[1] && (*words)[1] != ':')
            TRY(read_option(known, &words, out, given, err));
        else if (count < COUNT_OF(operands))
            operands[count++] = *words;
    }
    if ((count == 1 && !strcmp(operands[0], "help")) || option_text(&out->own, "manual", NULL))
        TRY(options_add(&out->own, "help", "true", err));
    if (option_flag(&out->own, "help", false) || option_flag(&out->own, "version", false))
        return STATUS_OK;
    return place_operands(out, operands, count, given, err);
}

void invocation_release(invocation *self) {
    cJSON_Delete(self->request);
    options_release(&self->own);
}
