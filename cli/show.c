#include "cli/show.h"

#include <stdio.h>
#include <unistd.h>

#include "core/error.h"
#include "core/utf8.h"

static const cJSON *member(const cJSON *object, const char *name) {
    return cJSON_GetObjectItemCaseSensitive(object, name);
}

static const cJSON *first_of(const cJSON *object, const char *name) {
    return member(object, name) ? member(object, name)->child : NULL;
}

static double member_number(const cJSON *object, const char *name) {
    return cJSON_GetNumberValue(member(object, name));
}

const char *member_text(const cJSON *object, const char *name) {
    const char *text = cJSON_GetStringValue(member(object, name));
    return text ? text : "";
}

const char *member_digits(const cJSON *object, const char *name) {
    const cJSON *found = member(object, name);
    return cJSON_IsNumber(found) && found->valuestring ? found->valuestring : "";
}

/* Spells out control characters, so that data cannot drive the terminal. Returns the width. */
static int put_safely(FILE *to, const char *text) {
    int width = 0;
    for (size_t size = strlen(text); size;) {
        size_t length = utf8_printable_size(text, size);
        excerpt spelt = excerpt_of(text, LARGER(length, 1));
        if (to)
            fputs(spelt.text, to);
        width += length ? 1 : (int)strlen(spelt.text);
        text += LARGER(length, 1);
        size -= LARGER(length, 1);
    }
    return width;
}

void show_text(const char *text) {
    put_safely(stdout, text);
}

static void say(const char *start, const char *text) {
    if (!*text)
        return;
    fputs(start, stderr);
    put_safely(stderr, text);
    fputc('\n', stderr);
}

void show_problem(const cJSON *problem) {
    say("into: ", member_text(problem, "detail"));
    say("  ", member_text(problem, "excerpt"));
    say("", member_text(problem, "hint"));
}

void show_notes(const cJSON *report) {
    for (const cJSON *each = first_of(report, "declined"); each; each = each->next) {
        fputs("into: note: took another route, since ", stderr);
        put_safely(stderr, member_text(each, "edge"));
        say(" declined: ", member_text(each, "reason"));
    }
    for (const cJSON *each = first_of(report, "notes"); each; each = each->next)
        if (cJSON_IsString(each))
            say("into: note: ", each->valuestring);
    if (!strcmp(member_text(report, "status"), "checked"))
        fprintf(stderr, "into: note: nothing is written; %.0f of %.0f rows would be\n",
                member_number(report, "rows_written"), member_number(report, "rows_read"));
    if (!strcmp(member_text(report, "status"), "skipped"))
        say("into: note: left as it is, since it exists: ", member_text(report, "target"));
}

void show_conversion(const cJSON *report, bool dot) {
    double rows = member_number(report, "rows_written");
    (void)dot;
    if (!isatty(STDERR_FILENO) || strcmp(member_text(report, "status"), "done") != 0)
        return;
    fprintf(stderr, "%.0f row%s in %.3f s ", rows, rows == 1 ? "" : "s",
            member_number(report, "seconds"));
    say("to ", member_text(report, "target"));
}

void show_split_count(const cJSON *report, bool dot) {
    (void)dot;
    puts(member_digits(report, "splits"));
}

void show_plan(const cJSON *report, bool dot) {
    (void)dot;
    for (const cJSON *each = first_of(report, "targets"); each; each = each->next) {
        double rows = member_number(each, "rows_written");
        if (!isatty(STDERR_FILENO) || strcmp(member_text(each, "status"), "done") != 0)
            continue;
        fprintf(stderr, "%.0f row%s ", rows, plural((uint64_t)rows));
        say("to ", member_text(each, "target"));
    }
}

void show_script(const cJSON *report, bool dot) {
    double statements = member_number(report, "statements");
    double rows = member_number(report, "rows_changed");
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "%.0f statement%s, %.0f row%s changed\n", statements,
                plural((uint64_t)statements), rows, plural((uint64_t)rows));
    if (member(report, "target"))
        show_conversion(report, dot);
}

/* The width of the column of names, for a list of objects that each have one. */
static int widest_name(const cJSON *first) {
    int widest = 0;
    for (const cJSON *each = first; each; each = each->next) {
        int width = put_safely(NULL, member_text(each, "name"));
        widest = LARGER(widest, SMALLER(width, 40));
    }
    return widest;
}

static void put_name(const cJSON *object, int widest) {
    int width = put_safely(stdout, member_text(object, "name"));
    printf("%*s", LARGER(widest - width, 0) + 2, "");
}

static void show_items(const cJSON *report) {
    int widest = widest_name(first_of(report, "items"));
    if (!first_of(report, "items"))
        printf("%s, with nothing in it\n", member_text(report, "format"));
    for (const cJSON *each = first_of(report, "items"); each; each = each->next) {
        const char *start = "; primary key ";
        put_name(each, widest);
        put_safely(stdout, member_text(each, "kind"));
        if (member(each, "estimated_rows"))
            printf("; rows: about %.0f", member_number(each, "estimated_rows"));
        for (const cJSON *name = first_of(each, "primary_key"); name && cJSON_IsString(name);
             name = name->next, start = ", ") {
            fputs(start, stdout);
            put_safely(stdout, name->valuestring);
        }
        putchar('\n');
    }
}

void show_discovery(const cJSON *report, bool dot) {
    (void)dot;
    if (member(report, "items"))
        show_items(report);
    if (!member(report, "schema"))
        return;
    int columns = cJSON_GetArraySize(member(report, "schema"));
    printf("%s, %d column%s", member_text(report, "format"), columns, plural((uint64_t)columns));
    if (member(report, "rows"))
        printf(", %.0f row%s", member_number(report, "rows"),
               member_number(report, "rows") == 1 ? "" : "s");
    putchar('\n');
    for (const cJSON *each = first_of(report, "dialect"); each; each = each->next) {
        printf("%s: ", each->string);
        if (!cJSON_IsArray(each))
            put_safely(stdout, cJSON_IsString(each) ? each->valuestring
                               : cJSON_IsTrue(each) ? "yes"
                                                    : "no");
        for (const cJSON *item = cJSON_IsArray(each) ? each->child : NULL; item;
             item = item->next) {
            put_safely(stdout, cJSON_IsString(item) ? item->valuestring : "");
            fputs(item->next ? ", " : "", stdout);
        }
        putchar('\n');
    }
    int widest = widest_name(first_of(report, "schema"));
    putchar('\n');
    for (const cJSON *each = first_of(report, "schema"); each; each = each->next) {
        put_name(each, widest);
        put_safely(stdout, member_text(each, "type"));
        puts(cJSON_IsFalse(member(each, "nullable")) ? " not null" : "");
    }
}

static void show_edges(const cJSON *first) {
    printf("%-20s %-10s %-10s %s\n", "edge", "from", "to", "ns/value");
    for (const cJSON *each = first; each; each = each->next)
        printf("%-20s %-10s %-10s %8g%s%s\n", member_text(each, "edge"), member_text(each, "from"),
               member_text(each, "to"), member_number(each, "cost"),
               member(each, "unavailable") ? "  " : "", member_text(each, "unavailable"));
}

void show_route(const cJSON *report, bool dot) {
    (void)dot;
    show_edges(first_of(report, "route"));
}

static bool has_edge(const cJSON *report, const char *side, const char *name) {
    for (const cJSON *each = first_of(report, "edges"); each; each = each->next)
        if (!strcmp(member_text(each, side), name) && !member(each, "unavailable"))
            return true;
    return false;
}

void show_formats(const cJSON *report, bool dot) {
    (void)dot;
    printf("%-9s %-5s %-6s %-24s %s\n", "format", "read", "write", "extensions", "what it is");
    for (const cJSON *each = first_of(report, "nodes"); each; each = each->next) {
        const char *name = member_text(each, "name");
        if (strcmp(member_text(each, "kind"), "rows") != 0)
            printf("%-9s %-5s %-6s %-24s %s\n", name, has_edge(report, "from", name) ? "yes" : "no",
                   has_edge(report, "to", name) ? "yes" : "no", member_text(each, "extensions"),
                   member_text(each, "summary"));
    }
}

void show_graph(const cJSON *report, bool dot) {
    if (!dot) {
        show_edges(first_of(report, "edges"));
        return;
    }
    puts("digraph into {\n  rankdir=LR;\n  node [fontname=\"sans-serif\", shape=box];\n  edge "
         "[fontname=\"sans-serif\", fontsize=9];");
    for (const cJSON *each = first_of(report, "nodes"); each; each = each->next) {
        const char *kind = member_text(each, "kind");
        printf("  \"%s\" [shape=%s];\n", member_text(each, "name"),
               !strcmp(kind, "rows")    ? "ellipse, style=filled"
               : !strcmp(kind, "store") ? "cylinder"
                                        : "box");
    }
    puts("  \"bytes\" [label=\"any format's bytes\", style=dashed];");
    for (const cJSON *each = first_of(report, "edges"); each; each = each->next)
        printf("  \"%s\" -> \"%s\" [label=\"%s\\n%g\"];\n", member_text(each, "from"),
               member_text(each, "to"), member_text(each, "edge"), member_number(each, "cost"));
    puts("}");
}
