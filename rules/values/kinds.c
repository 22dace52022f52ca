/* Each of these rules stands for a formula in the language of expressions. */
#include <time.h>

#include "core/moment.h"
#include "core/number_print.h"
#include "core/utf8.h"
#include "rules/filter.h"
#include "rules/values/values.h"

expression_source rule_expression(const rule *self) {
    const char *condition = setting_text(self->settings, "condition_expression", NULL);
    bool is_command = !strcmp(setting_text(self->settings, "syntax", ""), "command");
    return (expression_source){setting_text(self->settings, "column_expression", condition),
                               condition ? "the condition" : NULL,
                               is_command ? SYNTAX_COMMAND : SYNTAX_PYTHON, self->context,
                               .is_condition = condition};
}

status rule_check_expression(const rule *self, error *err) {
    expression_source source = rule_expression(self);
    return source.text ? expression_check(&source, err) : STATUS_OK;
}

status rule_need_expression(const rule *self, column_need *need, error *err) {
    expression_source source = rule_expression(self);
    return source.text ? expression_need(&source, need, err) : STATUS_OK;
}

static void append_quoted(buffer *to, const char *text, char quote) {
    buffer_append_quoted(to, text, strlen(text), quote);
}

static void append_value(buffer *to, const setting *value) {
    bool is_spelt_out =
        value && value->kind == SETTING_FRACTION && !strpbrk(value->text, "0123456789");
    if (!value || !value->kind)
        buffer_append_text(to, "None");
    else if (value->kind >= SETTING_TIME || is_spelt_out)
        append_quoted(to, value->text ? value->text : "", '\'');
    else
        buffer_append_text(to, value->text);
}

static void append_list(buffer *to, const setting *list) {
    buffer_append_byte(to, '[');
    for (size_t i = 0; i < setting_count(list); i++) {
        append_value(to, setting_at(list, i));
        buffer_append_byte(to, ',');
    }
    buffer_append_byte(to, ']');
}

/* Appends a formula in which `{name}` stands for a setting: as a column if it names one, and else
 * as a literal. `{name|text}` has the text where the setting is not given. */
static void expand(const rule *self, const char *formula, buffer *to) {
    for (const char *at; (at = strchr(formula, '{')); formula = strchr(at, '}') + 1) {
        buffer_append(to, formula, (size_t)(at++ - formula));
        size_t size = strcspn(at, "|}");
        const parameter *about = self->kind->parameters;
        while (!spells(at, size, about->name))
            about++;
        const setting *given = setting_find(self->settings, about->name);
        if (!given && at[size] == '|')
            buffer_append(to, at + size + 1, strcspn(at + size + 1, "}"));
        else if (given && (about->kind == PARAMETER_TEXT || about->kind == PARAMETER_CHOICE))
            append_quoted(to, given->text, about->names_columns ? '`' : '\'');
        else
            append_value(to, given);
    }
    buffer_append_text(to, formula);
}

/* What sets one kind of rule apart. */
typedef struct recipe {
    const char *formula; /* may be NULL */
    /* May be NULL. Adds to the formula. */
    void (*write)(const rule *self, assignment *out);
    status (*check)(const rule *self, error *err); /* may be NULL */
} recipe;

static bool is(const rule *self, const char *name, const char *value) {
    return !strcmp(setting_text(self->settings, name, ""), value);
}

static bool has(const rule *self, const char *name) {
    return setting_find(self->settings, name);
}

static status check_type(const char *name, error *err) {
    field type = {0};
    status result = rule_parse_type(name ? name : "", &type, err);
    field_release(&type);
    return result;
}

static status check_new_column(const rule *self, error *err) {
    return check_type(setting_text(self->settings, "column_type", "string"), err);
}

static void write_new_column(const rule *self, assignment *out) {
    out->source.type_name = setting_text(self->settings, "column_type", NULL);
}

static status check_choice(const rule *self, error *err) {
    if (has(self, "then_value") == has(self, "then_column"))
        return FAIL(err, STATUS_USAGE, "it needs one of 'then_value' and 'then_column'");
    if (has(self, "else_value") == has(self, "else_column"))
        return FAIL(err, STATUS_USAGE, "it needs one of 'else_value' and 'else_column'");
    const setting *values[] = {setting_find(self->settings, "then_value"),
                               setting_find(self->settings, "else_value")};
    if ((values[0] && !values[0]->text) || (values[1] && !values[1]->text))
        return FAIL(err, STATUS_USAGE, "'then_value' and 'else_value' cannot be lists or maps");
    return STATUS_OK;
}

static void write_choice(const rule *self, assignment *out) {
    expand(self, has(self, "then_column") ? "{then_column}" : "{then_value}", &out->formula);
    expand(self,
           has(self, "else_column") ? " if it else {else_column}" : " if it else {else_value}",
           &out->formula);
}

static status check_conversion(const rule *self, error *err) {
    const setting *mapper = setting_find(self->settings, "mapper");
    for (size_t i = 0; i < mapper->count; i++)
        TRY(check_type(mapper->items[i].text, err));
    return STATUS_OK;
}

static void write_conversion(const rule *self, assignment *out) {
    const setting *entry = &setting_find(self->settings, "mapper")->items[out->number];
    append_quoted(&out->formula, entry->name, '`');
    out->source = (expression_source){
        .column_name = entry->name, .type_name = entry->text, .is_lenient = !self->strict};
}

static status check_replacement(const rule *self, error *err) {
    const setting *olds = setting_find(self->settings, "values");
    const setting *news = setting_find(self->settings, "new_values");
    if (!setting_count(olds) || setting_count(olds) != setting_count(news))
        return FAIL(err, STATUS_USAGE,
                    "'values' and 'new_values' must be lists of one length, and not empty");
    bool is_regex = setting_flag(self->settings, "regex", false);
    for (size_t i = 0; i < setting_count(olds); i++) {
        const setting *old = setting_at(olds, i);
        const setting *new = setting_at(news, i);
        if (LARGER(old->kind, new->kind) > SETTING_TEXT)
            return FAIL(err, STATUS_USAGE, "'values' and 'new_values' cannot hold lists or maps");
        if (is_regex && (old->kind != SETTING_TEXT || new->kind != SETTING_TEXT))
            return FAIL(err, STATUS_USAGE, "with 'regex', all values must be text");
        if (is_regex)
            TRY(pattern_count_groups(old->text, &(size_t){0}, err));
    }
    return STATUS_OK;
}

/* Whole values are replaced at once, and patterns one after another. */
static void write_replacement(const rule *self, assignment *out) {
    const setting *olds = setting_find(self->settings, "values");
    const setting *news = setting_find(self->settings, "new_values");
    bool is_regex = setting_flag(self->settings, "regex", false);
    void (*append)(buffer *, const setting *) = is_regex ? append_value : append_list;
    for (size_t i = 0; i < (is_regex ? setting_count(olds) : 1); i++) {
        buffer_append_text(&out->formula, ".replace(");
        append(&out->formula, is_regex ? setting_at(olds, i) : olds);
        buffer_append_byte(&out->formula, ',');
        append(&out->formula, is_regex ? setting_at(news, i) : news);
        buffer_append_text(&out->formula, is_regex ? ",regex=True)" : ")");
    }
}

static void write_strip(const rule *self, assignment *out) {
    buffer_format(&out->formula, ".%sstrip(",
                  is(self, "how", "left")    ? "l"
                  : is(self, "how", "right") ? "r"
                                             : "");
    expand(self, is(self, "characters", "") ? ")" : "{characters})", &out->formula);
}

static status check_pad(const rule *self, error *err) {
    const char *fill = setting_text(self->settings, "fill_character", " ");
    return *fill && utf8_character_size(fill, strlen(fill)) == strlen(fill)
               ? STATUS_OK
               : FAIL(err, STATUS_USAGE, "'fill_character' takes one character");
}

static void write_pad(const rule *self, assignment *out) {
    buffer_append_text(&out->formula, is(self, "how", "right") ? ".ljust" : ".rjust");
    expand(self, "({width}, {fill_character|' '})", &out->formula);
}

static status check_split(const rule *self, error *err) {
    return is(self, "separator", "") ||
                   (has(self, "new_separator") && is(self, "new_separator", ""))
               ? FAIL(err, STATUS_USAGE, "a separator cannot be empty")
               : STATUS_OK;
}

static void write_rejoin(const rule *self, assignment *out) {
    if (has(self, "sort"))
        buffer_format(&out->formula, ".sorted(%s)",
                      is(self, "sort", "descending") ? "True" : "False");
    expand(self, ".join({new_separator|','})", &out->formula);
}

static status check_extraction(const rule *self, error *err) {
    size_t group_count;
    size_t column_count = setting_count(setting_find(self->settings, "output_columns"));
    TRY(pattern_count_groups(setting_text(self->settings, "regular_expression", ""), &group_count,
                             err));
    if (!group_count)
        return FAIL(err, STATUS_USAGE, "the pattern needs a group in parentheses, to be extracted");
    if (group_count != LARGER(column_count, 1))
        return FAIL(err, STATUS_USAGE,
                    "the pattern has %zu group%s, so 'output_columns' needs as many names",
                    group_count, plural(group_count));
    return STATUS_OK;
}

static void write_extraction(const rule *self, assignment *out) {
    expand(self, "{input_column}.extract({regular_expression}", &out->formula);
    buffer_format(&out->formula, ", %zu)", out->number + 1);
    if (!out->number && setting_flag(self->settings, "keep_original_value", false))
        expand(self, ".coalesce({input_column})", &out->formula);
}

static bool amount_is_column(const rule *self) {
    const setting *amount = setting_find(self->settings, "unit_value");
    return amount->kind == SETTING_TEXT;
}

static status check_addition(const rule *self, error *err) {
    if (amount_is_column(self))
        return STATUS_OK;
    if (!setting_parse(setting_find(self->settings, "unit_value"), TYPE_FLOAT64, &(double){0}))
        return FAIL(err, STATUS_USAGE, "'unit_value' takes a number, or the name of a column");
    return has(self, "unit") ? STATUS_OK : FAIL(err, STATUS_USAGE, "it needs 'unit'");
}

static void write_addition(const rule *self, assignment *out) {
    if (amount_is_column(self))
        append_quoted(&out->formula, setting_text(self->settings, "unit_value", ""), '`');
    else
        expand(self, "{unit_value}", &out->formula);
    expand(self, ", {unit})", &out->formula);
}

static void write_difference(const rule *self, assignment *out) {
    if (is(self, "unit", "total_seconds"))
        buffer_append_text(&out->formula, ".total_seconds().trunc()");
    else if (has(self, "unit"))
        expand(self, ".component({unit})", &out->formula);
}

static bool has_locale(const rule *self) {
    return locale_is_available(setting_text(self->settings, "locale", ""));
}

static status check_component(const rule *self, error *err) {
    if (!self->strict || is(self, "locale", "") || has_locale(self))
        return STATUS_OK;
    const char *name = setting_text(self->settings, "locale", "");
    error_hint(err, "`locale -a` lists those that are.");
    return FAIL(err, STATUS_USAGE, "the locale '%s' is not installed",
                excerpt_of(name, strlen(name)).text);
}

static void write_component(const rule *self, assignment *out) {
    const char *name = is(self, "component", "weekday_name")
                           ? "day_name"
                           : setting_text(self->settings, "component", "");
    buffer_format(&out->formula, ".%s(", name);
    expand(self, strstr(name, "_name") && has_locale(self) ? "{locale})" : ")", &out->formula);
}

/* The clock is read when the rule is applied, so each reading of its flow gives the same time. */
static void write_now(bool is_local, assignment *out) {
    struct timespec now;
    struct tm parts = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    if (is_local)
        localtime_r(&now.tv_sec, &parts);
    char text[2 * PRINTED_BYTES];
    char *end = print_timestamp(text, (now.tv_sec + parts.tm_gmtoff) * 1000000 + now.tv_nsec / 1000,
                                UNIT_MICROSECOND, false, &(day_cache){0});
    buffer_append_quoted(&out->formula, text, (size_t)(end - text), '\'');
    out->source.type_name = "datetime";
}

static void write_local_now(const rule *self, assignment *out) {
    (void)self;
    write_now(true, out);
}

static void write_utc_now(const rule *self, assignment *out) {
    (void)self;
    write_now(false, out);
}

static status check_rule(const rule *self, error *err) {
    const recipe *how = self->kind->detail;
    if (has(self, "output_column") && is(self, "output_column", ""))
        return FAIL(err, STATUS_USAGE, "'output_column' cannot be empty");
    TRY(rule_check_expression(self, err));
    return how->check ? how->check(self, err) : STATUS_OK;
}

static status list_assignments(const rule *self, assignments *list, error *err) {
    const recipe *how = self->kind->detail;
    const setting *mapper = setting_find(self->settings, "mapper");
    const setting *outputs = setting_find(
        self->settings, has(self, "output_columns") ? "output_columns" : "output_column");
    size_t named_count = setting_count(outputs);
    for (size_t i = 0; i < (mapper ? mapper->count : LARGER(named_count, 1)); i++) {
        assignment *added = assignments_add(list);
        if (!added)
            return FAIL_MEMORY(err);
        added->number = i;
        added->source = rule_expression(self);
        added->source.column_name = named_count
                                        ? setting_at(outputs, i)->text
                                        : setting_text(self->settings, "input_column", NULL);
        added->must_be_new = named_count && self->strict;
        if (how->formula)
            expand(self, how->formula, &added->formula);
        if (how->write)
            how->write(self, added);
        if (added->formula.size)
            buffer_text(&added->formula);
        TRY(buffer_status(&added->formula, err));
    }
    return STATUS_OK;
}

static status apply_rule(const rule *self, flow *const *inputs, flow **outputs, error *err) {
    assignments *list = memory_new(1, sizeof *list);
    if (!list)
        return FAIL_MEMORY(err);
    status result = list_assignments(self, list, err);
    if (!result)
        return flow_add_step(inputs[0], &assign_step, list, assignments_free, outputs, err);
    assignments_free(list);
    return result;
}

#define RULE(name, how, ...)                                                                       \
    &(const rule_kind) {                                                                           \
        name, (const parameter[]){__VA_ARGS__, {0}}, 1,                                            \
            .use = COLUMNS_PASSED, .detail = how, .check = check_rule,                             \
            .need = rule_need_expression, .apply = apply_rule                                      \
    }
#define BY(...) (&(const recipe){__VA_ARGS__})
#define COLUMN(name, required)                                                                     \
    { name, PARAMETER_TEXT, required, true }
#define CHOICE(name, required, words)                                                              \
    { name, PARAMETER_CHOICE, required, .choices = (words) }
#define IN_AND_OUT COLUMN("input_column", true), COLUMN("output_column", false)
#define SPLITTING                                                                                  \
    IN_AND_OUT, {"separator", PARAMETER_TEXT, true}, {                                             \
        "limit", PARAMETER_INTEGER                                                                 \
    }
#define ROUNDING                                                                                   \
    IN_AND_OUT, CHOICE("unit", true, "day|hour|minute|second|millisecond|microsecond|nanosecond")
#define ADDING                                                                                     \
    IN_AND_OUT, {"unit_value", PARAMETER_ANY, true, true},                                         \
        CHOICE("unit", false,                                                                      \
               "years|months|weeks|weekdays|days|hours|minutes|seconds|milliseconds|"              \
               "microseconds|nanoseconds")

const rule_kind *const value_rules[] = {
    &filter_rule,
    RULE("AddNewColumnRule", BY(NULL, write_new_column, check_new_column),
         COLUMN("output_column", true), {"column_expression", PARAMETER_TEXT, true},
         {"column_type", PARAMETER_TEXT}, SYNTAX_PARAMETER),
    RULE("IfThenElseRule", BY(NULL, write_choice, check_choice), COLUMN("output_column", true),
         {"condition_expression", PARAMETER_TEXT, true}, {"then_value"},
         COLUMN("then_column", false), {"else_value"}, COLUMN("else_column", false),
         SYNTAX_PARAMETER),
    RULE("TypeConversionRule", BY(NULL, write_conversion, check_conversion),
         {"mapper", PARAMETER_MAP, true, true}),
    RULE("ReplaceRule", BY("{input_column}", write_replacement, check_replacement), IN_AND_OUT,
         {"values", PARAMETER_ANY, true}, {"new_values", PARAMETER_ANY, true},
         {"regex", PARAMETER_FLAG}),
    RULE("AbsRule", BY("abs({input_column})"), IN_AND_OUT),
    RULE("RoundRule", BY("round({input_column}, {scale})"), IN_AND_OUT,
         {"scale", PARAMETER_INTEGER, true}),

    RULE("StrLowerRule", BY("lower({input_column})"), IN_AND_OUT),
    RULE("StrUpperRule", BY("upper({input_column})"), IN_AND_OUT),
    RULE("StrCapitalizeRule", BY("capitalize({input_column})"), IN_AND_OUT),
    RULE("StrStripRule", BY("{input_column}", write_strip), IN_AND_OUT,
         CHOICE("how", false, "left|right|both"), {"characters", PARAMETER_TEXT}),
    RULE("StrPadRule", BY("{input_column}", write_pad, check_pad), IN_AND_OUT,
         {"width", PARAMETER_INTEGER, true}, {"fill_character", PARAMETER_TEXT},
         CHOICE("how", false, "left|right")),
    RULE("StrSplitRule", BY("{input_column}.split({separator}, {limit})", NULL, check_split),
         SPLITTING),
    RULE("StrSplitRejoinRule",
         BY("{input_column}.split({separator}, {limit})", write_rejoin, check_split), SPLITTING,
         {"new_separator", PARAMETER_TEXT}, CHOICE("sort", false, "ascending|descending")),
    RULE("StrExtractRule", BY(NULL, write_extraction, check_extraction),
         COLUMN("input_column", true), {"regular_expression", PARAMETER_TEXT, true},
         {"keep_original_value", PARAMETER_FLAG}, {"output_columns", PARAMETER_TEXTS, false, true}),

    RULE("DateTimeAddRule", BY("add_time({input_column}, ", write_addition, check_addition),
         ADDING),
    RULE("DateTimeSubstractRule",
         BY("subtract_time({input_column}, ", write_addition, check_addition), ADDING),
    RULE("DateTimeDiffRule", BY("({input_column} - {input_column2})", write_difference), IN_AND_OUT,
         COLUMN("input_column2", true),
         CHOICE("unit", false,
                "days|hours|minutes|seconds|milliseconds|microseconds|nanoseconds|total_seconds")),
    RULE("DateTimeExtractComponentRule", BY("{input_column}", write_component, check_component),
         IN_AND_OUT, {"locale", PARAMETER_TEXT},
         CHOICE("component", true,
                "year|month|day|hour|minute|second|microsecond|nanosecond|weekday|"
                "day_name|weekday_name|month_name")),
    RULE("DateTimeRoundRule", BY("round({input_column}, {unit})"), ROUNDING),
    RULE("DateTimeRoundDownRule", BY("floor({input_column}, {unit})"), ROUNDING),
    RULE("DateTimeRoundUpRule", BY("ceil({input_column}, {unit})"), ROUNDING),
    RULE("DateTimeToStrFormatRule", BY("strftime({input_column}, {format})"), IN_AND_OUT,
         {"format", PARAMETER_TEXT, true}),
    RULE("DateTimeLocalNowRule", BY(NULL, write_local_now), COLUMN("output_column", true)),
    RULE("DateTimeUTCNowRule", BY(NULL, write_utc_now), COLUMN("output_column", true)),
    NULL,
};
