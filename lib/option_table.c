#include "lib/option_table.h"

#include "core/names.h"

typedef enum option_side {
    SIDE_EITHER,
    SIDE_SOURCE,
    SIDE_TARGET
} option_side;

const option_spec general_options[] = {
    {"from", OPTION_TEXT, "FORMAT", "the source's format, such as csv or jsonl.gz"},
    {"to", OPTION_TEXT, "FORMAT", "the target's format"},
    {"if-exists", OPTION_CHOICE, "fail|append|replace|skip|upsert",
     "what to do if the target is there (default fail)"},
    {"append", OPTION_FLAG, NULL, "add the rows to the target, matching columns by name"},
    {"replace", OPTION_FLAG, NULL, "overwrite the target"},
    {"type", OPTION_TEXT, "COLUMN=TYPE", "give a column this type", .repeats = true},
    {"schema", OPTION_TEXT, "FILE",
     "columns, types and checks: what `discover --json` prints, or a Table Schema"},
    {"rejects", OPTION_TEXT, "FILE", "set bad rows aside there, with their reasons, and go on"},
    {"max-rejects", OPTION_COUNT, "N", "fail if more rows than this are bad"},
    {"delete-source", OPTION_FLAG, NULL, "delete the source's files once the target is committed"},
    {"dry-run", OPTION_FLAG, NULL, "check everything, and write nothing"},
    {"select", OPTION_TEXT, "A,B,...", "keep only these columns, in this order", .repeats = true},
    {"columns", OPTION_TEXT, "A,B,...", "another name for --select", .repeats = true},
    {"where", OPTION_TEXT, "CONDITION",
     "keep only the rows that match, as in \"a > 3 and b in ('x', 'y')\"", .repeats = true},
    {"filter", OPTION_TEXT, "CONDITION", "another name for --where", .repeats = true},
    {"add", OPTION_TEXT, "NAME=EXPRESSION", "add a column, as in \"total=price * count\"",
     .repeats = true},
    {"rename", OPTION_TEXT, "OLD=NEW,...", "rename columns", .repeats = true},
    {"sort", OPTION_TEXT, "A,B:desc,...", "sort by these columns", .repeats = true},
    {"dedupe", OPTION_TEXT, "[A,B,...]",
     "keep the first of the rows that agree in these columns, or in all", .repeats = true},
    {"sample", OPTION_TEXT, "N|FRACTION",
     "keep so many rows, or about this share (0.1 or 10%), at random"},
    {"seed", OPTION_COUNT, "N", "which sample it is (default 0)"},
    {"limit", OPTION_COUNT, "N", "keep the first rows"},
    {"plan", OPTION_TEXT, "FILE", "put the rows through the rules of this plan"},
    {"context", OPTION_TEXT, "NAME=VALUE", "set {context.NAME} of a plan", .repeats = true},
    {"env", OPTION_TEXT, "NAME=VALUE", "set {env.NAME} of a plan", .repeats = true},
    {"input", OPTION_TEXT, "NAME=URI", "read a named table of a plan from there", .repeats = true},
    {"output", OPTION_TEXT, "NAME=URI", "write a named table of a plan there", .repeats = true},
    {"flatten", OPTION_FLAG, NULL, "turn nested objects into columns with dotted names"},
    {"non-finite", OPTION_CHOICE, "error|null|string",
     "what NaN and infinity become in JSON (default error)"},
    {"compression", OPTION_TEXT, "NAME",
     "compress the target; --from-compression is for a source whose name does not tell"},
    {"engine", OPTION_CHOICE, "local|spark", "where the conversion runs (default local)"},
    {"master", OPTION_TEXT, "URL", "Spark's master, as spark-submit takes it"},
    {"spark-conf", OPTION_TEXT, "NAME=VALUE", "a setting for spark-submit", .repeats = true},
    {"executor-program", OPTION_TEXT, "PATH",
     "where Spark's executors have into (default: where it is here, or on their PATH)"},
    {"work", OPTION_TEXT, "FOLDER", "where Spark's tasks stage files (default: beside the target)"},
    {"split-size", OPTION_SIZE, "SIZE",
     "how much of the source's files a split has (default 256M)"},
    {"split-by", OPTION_TEXT, "COLUMN", "split a database's table into ranges of this integer"},
    {"split-rows", OPTION_COUNT, "N", "how many rows such a range has (default 2000000)"},
    {"threads", OPTION_COUNT, "N", "how many threads to use (default: one for each core)"},
    {"memory", OPTION_SIZE, "SIZE", "the most memory to use (default 128M)"},
    {"exclude-edge", OPTION_TEXT, "NAME", "route around this edge of the graph", .repeats = true},
    {"simd", OPTION_CHOICE, "portable|avx2|avx512",
     "the widest vector instructions to use (default: the best there are)"},
    {0},
};

static const option_spec *find_in(const option_spec *list, const char *name) {
    for (; list && list->name; list++)
        if (!strcmp(list->name, name))
            return list;
    return NULL;
}

const option_spec *option_general(const char *name) {
    return find_in(general_options, name);
}

const option_spec *option_of_node(const node *about, bool for_reading, const char *name) {
    return find_in(for_reading ? about->read_options : about->write_options, name);
}

static option_side take_prefix(const char **name) {
    option_side side = !strncmp(*name, "from-", 5) ? SIDE_SOURCE
                       : !strncmp(*name, "to-", 3) ? SIDE_TARGET
                                                   : SIDE_EITHER;
    *name += side == SIDE_SOURCE ? 5 : side == SIDE_TARGET ? 3 : 0;
    return side;
}

static void find_nearer(const option_spec *list, const char *name, const option_spec **nearest) {
    for (; list && list->name; list++)
        if (!*nearest || name_distance(name, list->name) < name_distance(name, (*nearest)->name))
            *nearest = list;
}

status option_lookup(const graph *known, const char *name, const option_spec **out, error *err) {
    const char *bare = name;
    option_side side = take_prefix(&bare);
    *out = option_general(strcmp(bare, "compression") ? name : bare);
    for (size_t i = 0; !*out && i < known->node_count; i++) {
        *out = find_in(known->nodes[i]->read_options, bare);
        if (!*out)
            *out = find_in(known->nodes[i]->write_options, bare);
    }
    if (*out)
        return STATUS_OK;
    const option_spec *nearest = NULL;
    if (side == SIDE_EITHER)
        find_nearer(general_options, bare, &nearest);
    for (size_t i = 0; i < known->node_count; i++) {
        if (side != SIDE_TARGET)
            find_nearer(known->nodes[i]->read_options, bare, &nearest);
        if (side != SIDE_SOURCE)
            find_nearer(known->nodes[i]->write_options, bare, &nearest);
    }
    if (nearest)
        error_hint(err, "The nearest is --%.*s%s. `into --help` lists them all.",
                   (int)(bare - name), name, nearest->name);
    return FAIL(err, STATUS_USAGE, "there is no option --%s", excerpt_of(name, strlen(name)).text);
}

bool option_any_for(const options *given, const node *about, bool for_reading) {
    for (size_t i = 0; i < given->count; i++) {
        const char *name = given->items[i].name;
        if (take_prefix(&name) != (for_reading ? SIDE_TARGET : SIDE_SOURCE) &&
            option_of_node(about, for_reading, name))
            return true;
    }
    return false;
}

const option_spec *option_of_endpoint(const graph *known, const endpoint *about, bool is_source,
                                      const char *name) {
    const option_spec *found = NULL;
    for (size_t i = 0; about && !found && i < about->stack.count; i++)
        found = option_of_node(about->stack.nodes[i], is_source, name);
    for (size_t i = 0; about && !found && i < about->parts.count; i++)
        found =
            about->parts.nodes[i] ? option_of_node(about->parts.nodes[i], is_source, name) : NULL;
    if (about && !found && about->remote)
        found = option_of_node(about->remote, is_source, name);
    /* Files whose format is left to their names may be of any that has an extension. */
    bool is_open = about && about->parts.count && !about->parts.nodes[0];
    for (size_t i = 0; is_open && !found && i < known->node_count; i++)
        found =
            known->nodes[i]->extensions ? option_of_node(known->nodes[i], is_source, name) : NULL;
    return found;
}

status option_assign(const graph *known, const char *name, const char *value, endpoint *source,
                     endpoint *target, error *err) {
    const char *bare = name;
    option_side side = take_prefix(&bare);
    const option_spec *reads =
        side == SIDE_TARGET ? NULL : option_of_endpoint(known, source, true, bare);
    const option_spec *writes =
        side == SIDE_SOURCE ? NULL : option_of_endpoint(known, target, false, bare);
    if (reads && writes) {
        error_hint(err, "Say which with --from-%s or --to-%s.", bare, bare);
        return FAIL(err, STATUS_USAGE, "--%s could be for the source or for the target", name);
    }
    if (reads || writes)
        return options_add_checked(reads ? &source->options : &target->options,
                                   reads ? reads : writes, value, err);
    bool asks_source = source && side != SIDE_TARGET;
    bool asks_target = target && side != SIDE_SOURCE;
    if (!asks_source && !asks_target)
        return FAIL(err, STATUS_USAGE, "--%s has no use in this command", name);
    error_hint(err, "`into --help` lists each format's options.");
    return FAIL(err, STATUS_USAGE, "--%s is no option for %s%s%s%s%s", name,
                asks_source ? "reading " : "", asks_source ? endpoint_format(source)->name : "",
                asks_source && asks_target ? " or " : "", asks_target ? "writing " : "",
                asks_target ? endpoint_format(target)->name : "");
}
