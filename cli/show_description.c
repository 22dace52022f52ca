#include <stdio.h>

#include "cli/show.h"
#include "core/error.h"

static const cJSON *member(const cJSON *object, const char *name) {
    return cJSON_GetObjectItemCaseSensitive(object, name);
}

/* Text is cut short and made safe for a terminal. What was computed is shown to ten digits. */
static void put_value(const cJSON *value, bool is_computed) {
    if (cJSON_IsNumber(value) && is_computed && strlen(value->valuestring) > 11 &&
        strchr(value->valuestring, '.')) {
        printf("%.10g", value->valuedouble);
        return;
    }
    char *printed = value->valuestring ? NULL : cJSON_PrintUnformatted(value);
    const char *text = value->valuestring ? value->valuestring : printed ? printed : "";
    fputs(*text ? excerpt_of(text, strlen(text)).text : "\"\"", stdout);
    cJSON_free(printed);
}

static void put_counts(const cJSON *about) {
    printf("  %-10s %s, %s distinct; %s null", "values", member_digits(about, "count"),
           member_digits(about, "distinct"), member_digits(about, "nulls"));
    if (cJSON_GetNumberValue(member(about, "nans")) > 0)
        printf(", %s NaN", member_digits(about, "nans"));
    putchar('\n');
}

/* A bar for each bin, where only an empty one is blank. */
static void put_histogram(const cJSON *about) {
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const cJSON *each;
    double most = 0;
    cJSON_ArrayForEach(each, member(about, "histogram")) most = LARGER(most, each->valuedouble);
    if (cJSON_GetArraySize(member(about, "histogram")) < 2 || !(most > 0))
        return;
    printf("  %-10s ", "histogram");
    cJSON_ArrayForEach(each, member(about, "histogram")) {
        double height = each->valuedouble > 0 ? 1 + each->valuedouble / most * 7 : 0;
        fputs(bars[height >= 1 && height <= 8 ? (size_t)height : 0], stdout);
    }
    putchar('\n');
}

static void put_column(const cJSON *about) {
    putchar('\n');
    show_text(member_text(about, "column"));
    fputs("  ", stdout);
    show_text(member_text(about, "type"));
    putchar('\n');
    put_counts(about);
    /* The statistics from the mean to the commonest value are shown in the report's order. */
    for (const cJSON *each = member(about, "mean"); each && each != member(about, "top");
         each = each->next) {
        if (cJSON_IsNull(each))
            continue;
        printf("  %-10s ", excerpt_of(each->string, strlen(each->string)).text);
        put_value(each, each != member(about, "min") && each != member(about, "max"));
        putchar('\n');
    }
    if (cJSON_GetNumberValue(member(about, "top_count")) > 1 && member(about, "top")) {
        printf("  %-10s ", "commonest");
        put_value(member(about, "top"), false);
        printf(" (%s times)\n", member_digits(about, "top_count"));
    }
    put_histogram(about);
}

void show_description(const cJSON *report, bool dot) {
    (void)dot;
    const cJSON *each;
    int columns = cJSON_GetArraySize(member(report, "columns"));
    show_text(member_text(report, "format"));
    printf(", %d column%s, %s row%s\n", columns, plural((uint64_t)columns),
           member_digits(report, "rows"), strcmp(member_digits(report, "rows"), "1") ? "s" : "");
    cJSON_ArrayForEach(each, member(report, "columns")) put_column(each);
}
