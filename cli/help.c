#include <stdio.h>

#include "cli/arguments.h"
#include "lib/manual/manual.h"
#include "lib/option_table.h"

enum {
    TITLE_BYTES = 128
};

static const char examples[] =
    "  into orders.csv orders.jsonl\n"
    "  into orders.csv shop.db::orders --append\n"
    "  into shop.db big.csv --query 'select * from orders where amount > 100'\n"
    "  into export.json::/customers customers.csv --flatten\n"
    "  into 'shop.db::*' postgresql://localhost/shop\n"
    "  into codes.csv codes.json --from-delimiter ';' --type zip=string\n"
    "  cat orders.csv | into - - --from csv --to jsonl\n";

static const char closing[] =
    "A format's option goes to the side that knows it; --from-OPTION and --to-OPTION say which.\n"
    "--no-OPTION turns a flag off. Exit status: 0 done, 1 failed, 2 wrong usage.\n";

static const char *operands_of(const subcommand *about) {
    const char *const *members = about->operands;
    if (about->usage)
        return about->usage;
    if (!members[0] || members[1])
        return !members[0] ? "" : members[2] ? "URI FILE [TARGET]" : "SOURCE TARGET";
    return !strcmp(members[0], "source") ? "SOURCE" : !strcmp(members[0], "plan") ? "PLAN" : "URI";
}

static const option_spec *options_of(const node *about, bool for_reading) {
    return for_reading ? about->read_options : about->write_options;
}

/* Formats that share their options are listed together. False if they have no section here. */
static bool make_section(const graph *known, size_t index, bool for_reading, char *title,
                         manual_section *out) {
    const option_spec *list = options_of(known->nodes[index], for_reading);
    snprintf(title, TITLE_BYTES, for_reading ? "Reading" : "Writing");
    for (size_t i = 0; i < known->node_count; i++) {
        if (options_of(known->nodes[i], for_reading) != list)
            continue;
        if (i < index || !list || !list->name)
            return false;
        snprintf(strchr(title, 0), TITLE_BYTES - strlen(title), "%s %s", i > index ? "," : "",
                 known->nodes[i]->name);
    }
    *out = (manual_section){title, list, for_reading ? "from-" : "to-"};
    return true;
}

void help_print(const graph *known, const char *style) {
    manual_usage usages[32] = {0};
    manual_section sections[2 * LIMIT_NODES + 3] = {{"Options", general_options},
                                                    {NULL, command_options}};
    char titles[COUNT_OF(sections)][TITLE_BYTES];
    buffer formats = {0};
    buffer text = {0};
    for (size_t i = 0; subcommands[i].call && i + 1 < COUNT_OF(usages); i++)
        usages[i] = (manual_usage){i ? subcommands[i].word : NULL, operands_of(&subcommands[i]),
                                   subcommands[i].summary};
    for (size_t i = 0, count = 2; i < known->node_count; i++) {
        count += make_section(known, i, true, titles[count], &sections[count]);
        count += make_section(known, i, false, titles[count], &sections[count]);
        if (known->nodes[i]->kind != NODE_LAYER && known->nodes[i]->extensions)
            buffer_format(&formats, "%s|", known->nodes[i]->name);
    }
    manual_write(
        &(manual){"into",
                  "moves a table from any format or store to any other: exactly, or not at all",
                  usages, examples, sections, closing, "intod", buffer_text(&formats)},
        style, &text);
    fputs(buffer_text(&text), stdout);
    buffer_release(&formats);
    buffer_release(&text);
}
