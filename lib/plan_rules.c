/* The rules that read and write. Each turns its settings into a request of its own. */
#include "lib/plan_call.h"
#include "rules/shape/shape.h"

/* A request in the making. A lack of memory shows at the end. */
typedef struct draft {
    const rule *rule;
    const setting *given;
    cJSON *options;
    buffer uri;
    buffer text;
    bool is_bare; /* an ending such as .gzip tells only of the pages within the file */
    bool failed;
} draft;

/* A kind's `detail`. */
typedef struct drafting {
    status (*fill)(draft *self, error *err);
} drafting;

static void set(draft *self, const char *name, const char *value) {
    self->failed |= value && !cJSON_AddStringToObject(self->options, name, value);
}

static void set_built(draft *self, const char *name) {
    set(self, name, buffer_text(&self->text));
    self->failed |= self->text.failed;
    self->text.size = 0;
}

static status fill(draft *self, const char *name, buffer *out, error *err) {
    size_t size = out->size;
    TRY(plan_values_fill(self->rule->state, setting_text(self->given, name, ""), out, err));
    return out->size > size ? STATUS_OK : FAIL(err, STATUS_USAGE, "its '%s' is empty", name);
}

/* Of the latest end. */
static void remove_layers(const plan_call *call) {
    const plan_end *latest = call->ends;
    while (latest->next)
        latest = latest->next;
    endpoint_of(latest)->stack.count = 1;
}

static status add_end(const rule *owner, error *err) {
    bool is_target = owner->kind->is_final;
    cJSON *document = cJSON_CreateObject();
    draft self = {owner, owner->settings, cJSON_AddObjectToObject(document, "options")};
    status result =
        self.options ? ((const drafting *)owner->kind->detail)->fill(&self, err) : FAIL_MEMORY(err);
    const char *uri = buffer_text(&self.uri);
    if (!result && (self.failed || self.uri.failed ||
                    !cJSON_AddStringToObject(document, is_target ? "target" : "source", uri)))
        result = FAIL_MEMORY(err);
    if (!result)
        result = plan_end_add(owner, document, is_target, err);
    if (!result && self.is_bare)
        remove_layers(owner->state);
    cJSON_Delete(document);
    buffer_release(&self.uri);
    buffer_release(&self.text);
    return result;
}

static status draft_any(draft *self, error *err) {
    const setting *given = setting_find(self->given, "options");
    if (given && given->kind != SETTING_MAP)
        return FAIL(err, STATUS_USAGE, "'options' takes a map from names to values");
    for (size_t i = 0; i < setting_count(given); i++) {
        const setting *each = &given->items[i];
        if (!strcmp(each->name, "schema") && each->kind > SETTING_TEXT) {
            self->failed |=
                !cJSON_AddItemToObject(self->options, each->name, setting_to_json(each, false));
            continue;
        }
        cJSON *list =
            each->kind > SETTING_TEXT ? cJSON_AddArrayToObject(self->options, each->name) : NULL;
        for (size_t j = 0; j < setting_count(each); j++) {
            const char *text = setting_at(each, j)->text;
            if (each->kind == SETTING_MAP)
                buffer_format(&self->text, "%s=", each->items[j].name);
            TRY(plan_values_fill(self->rule->state, text ? text : "", &self->text, err));
            if (each->kind <= SETTING_TEXT)
                set_built(self, each->name);
            else
                self->failed |=
                    !cJSON_AddItemToArray(list, cJSON_CreateString(buffer_text(&self->text)));
            self->text.size = 0;
        }
    }
    set(self, "if-exists", setting_text(self->given, "if_exists", NULL));
    return fill(self, "uri", &self->uri, err);
}

static status draft_file(draft *self, const char *format, error *err) {
    bool is_target = self->rule->kind->is_final;
    bool is_pattern = setting_flag(self->given, "regex", false);
    set(self, is_target ? "to" : "from", format);
    set(self, "replace", is_target ? "true" : NULL);
    buffer_append_text(&self->text, is_pattern ? "^(?:" : "");
    TRY(fill(self, "file_name", &self->text, err));
    const char *name = buffer_text(&self->text);
    if (is_pattern && strstr(name, "://"))
        return FAIL(err, STATUS_USAGE, "'regex' is for the files of a folder, not for a URI");
    if (*name != '/' && !strstr(name, "://"))
        TRY(plan_values_fill(self->rule->state, setting_text(self->given, "file_dir", ""),
                             &self->uri, err));
    if (self->uri.size && self->uri.data[self->uri.size - 1] != '/')
        buffer_append_byte(&self->uri, '/');
    buffer_append_text(&self->uri, is_pattern ? "*" : name);
    buffer_append_text(&self->text, ")");
    if (is_pattern)
        set_built(self, "match");
    self->text.size = 0;
    set(self, "compression", setting_text(self->given, "compression", NULL));
    return STATUS_OK;
}

static status draft_csv(draft *self, error *err) {
    set(self, "delimiter", setting_text(self->given, "separator", ","));
    set(self, "header", setting_flag(self->given, "header", true) ? "true" : "false");
    set(self, "skip-lines", setting_text(self->given, "skip_header_rows", NULL));
    return draft_file(self, "csv", err);
}

static status append_test(buffer *to, const setting *test, error *err) {
    bool is_whole = test->kind == SETTING_LIST && test->count == 3 && test->items[0].text &&
                    test->items[1].text &&
                    is_choice("==|=|!=|<|<=|>|>=|in|not in", test->items[1].text);
    bool takes_list = is_whole && strstr(test->items[1].text, "in");
    err->line = test->line;
    if (!is_whole || test->items[2].kind == SETTING_MAP ||
        takes_list != (test->items[2].kind == SETTING_LIST))
        return FAIL(err, STATUS_USAGE,
                    "a filter is [COLUMN, SIGN, VALUE], with ==, !=, <, <=, >, >=, "
                    "or `in` or `not in` before a list");
    err->line = 0;
    buffer_append_quoted(to, test->items[0].text, strlen(test->items[0].text), '`');
    buffer_format(to, " %s %s", test->items[1].text, takes_list ? "[" : "");
    for (size_t i = 0; i < (takes_list ? test->items[2].count : 1); i++) {
        const setting *value = setting_at(&test->items[2], i);
        buffer_append_text(to, i ? ", " : "");
        if (value->kind == SETTING_TEXT || value->kind == SETTING_TIME)
            buffer_append_quoted(to, value->text, strlen(value->text), '\'');
        else
            buffer_append_text(to, value->text ? value->text : "null");
    }
    buffer_append_text(to, takes_list ? "]" : "");
    /* For PyArrow, a null is in no list. */
    if (!strcmp(test->items[1].text, "not in")) {
        buffer_append_text(to, " or ");
        buffer_append_quoted(to, test->items[0].text, strlen(test->items[0].text), '`');
        buffer_append_text(to, " is null");
    }
    return STATUS_OK;
}

/* A list of tests must all hold; of a list of such lists, one must. */
static status append_filters(buffer *to, const setting *list, bool is_inner, error *err) {
    for (size_t i = 0; i < setting_count(list); i++) {
        const setting *each = setting_at(list, i);
        bool is_group =
            !is_inner && each->kind == SETTING_LIST && each->count && !each->items->text;
        buffer_append_text(to, !i ? "(" : is_group ? " or (" : " and (");
        TRY(is_group ? append_filters(to, each, true, err) : append_test(to, each, err));
        buffer_append_byte(to, ')');
    }
    return STATUS_OK;
}

static status draft_parquet(draft *self, error *err) {
    const setting *names = setting_find(self->given, "columns");
    if (setting_count(names)) {
        cJSON *list = cJSON_AddArrayToObject(self->options, "columns");
        for (size_t i = 0; i < setting_count(names); i++)
            self->failed |=
                !cJSON_AddItemToArray(list, cJSON_CreateString(setting_at(names, i)->text));
    }
    TRY(append_filters(&self->text, setting_find(self->given, "filters"), false, err));
    if (self->text.size)
        set_built(self, "filter");
    self->is_bare = true;
    return draft_file(self, "parquet", err);
}

static status draft_sql(draft *self, error *err) {
    const setting *types = setting_find(self->given, "column_types");
    TRY(fill(self, "sql_engine", &self->uri, err));
    if (self->rule->kind->is_final) {
        set(self, "if-exists", setting_text(self->given, "if_exists", NULL));
        buffer_append_text(&self->uri, "::");
        return fill(self, "sql_table", &self->uri, err);
    }
    for (size_t i = 0; i < setting_count(types); i++) {
        const setting *each = &types->items[i];
        buffer_format(&self->text, "%s=%s", each->name,
                      rule_type_name(each->text ? each->text : ""));
        set_built(self, "type");
    }
    TRY(fill(self, "sql_query", &self->text, err));
    set_built(self, "query");
    return STATUS_OK;
}

static status read_csv(const rule *self, flow *const *inputs, flow **outputs, error *err) {
    flow *rows = NULL;
    if (setting_flag(self->settings, "header", true))
        return plan_end_read(self, inputs, outputs, err);
    TRY(plan_end_read(self, inputs, &rows, err));
    status result =
        rows ? flow_add_step(rows, &number_columns_step, NULL, NULL, outputs, err) : STATUS_OK;
    flow_release(rows);
    return result;
}

#define READS(with, by) .detail = &(const drafting){with}, .check = add_end, .apply = (by)
#define WRITES(with) 1, true, READS(with, plan_end_write)
#define FILE_PARAMETERS                                                                            \
    {"file_name", PARAMETER_TEXT, true}, {                                                         \
        "file_dir", PARAMETER_TEXT                                                                 \
    }
#define CSV_PARAMETERS                                                                             \
    FILE_PARAMETERS, {"separator", PARAMETER_TEXT}, {                                              \
        "header", PARAMETER_FLAG                                                                   \
    }

const rule_kind read_rule = {"ReadRule",
                             (const parameter[]){{"uri", PARAMETER_TEXT, true}, {"options"}, {0}},
                             READS(draft_any, plan_end_read)};

const rule_kind write_rule = {
    "WriteRule",
    (const parameter[]){
        {"uri", PARAMETER_TEXT, true}, {"if_exists", PARAMETER_TEXT}, {"options"}, {0}},
    WRITES(draft_any)};

static const rule_kind read_csv_rule = {
    "ReadCSVFileRule",
    (const parameter[]){
        CSV_PARAMETERS, {"regex", PARAMETER_FLAG}, {"skip_header_rows", PARAMETER_INTEGER}, {0}},
    READS(draft_csv, read_csv)};

static const rule_kind write_csv_rule = {
    "WriteCSVFileRule",
    (const parameter[]){
        CSV_PARAMETERS, {"compression", PARAMETER_CHOICE, .choices = "zip|gzip|bz2|xz"}, {0}},
    WRITES(draft_csv)};

static const rule_kind read_parquet_rule = {
    "ReadParquetFileRule",
    (const parameter[]){
        FILE_PARAMETERS, {"regex", PARAMETER_FLAG}, {"columns", PARAMETER_TEXTS}, {"filters"}, {0}},
    READS(draft_parquet, plan_end_read)};

static const rule_kind write_parquet_rule = {
    "WriteParquetFileRule",
    (const parameter[]){FILE_PARAMETERS,
                        {"compression", PARAMETER_CHOICE, .choices = "snappy|gzip|brotli|lz4|zstd"},
                        {0}},
    WRITES(draft_parquet)};

static const rule_kind read_sql_rule = {"ReadSQLQueryRule",
                                        (const parameter[]){{"sql_engine", PARAMETER_TEXT, true},
                                                            {"sql_query", PARAMETER_TEXT, true},
                                                            {"column_types", PARAMETER_MAP},
                                                            {"batch_size", PARAMETER_INTEGER},
                                                            {0}},
                                        READS(draft_sql, plan_end_read)};

static const rule_kind write_sql_rule = {
    "WriteSQLTableRule",
    (const parameter[]){{"sql_engine", PARAMETER_TEXT, true},
                        {"sql_table", PARAMETER_TEXT, true},
                        {"if_exists", PARAMETER_CHOICE, .choices = "fail|append|replace"},
                        {0}},
    WRITES(draft_sql)};

const rule_kind *const plan_end_rules[] = {
    &read_rule,          &write_rule,    &read_csv_rule,  &write_csv_rule, &read_parquet_rule,
    &write_parquet_rule, &read_sql_rule, &write_sql_rule, &check_rule,     NULL,
};

static status add_own_end(const rule *owner, error *err) {
    return plan_end_add(owner, NULL, owner->kind->is_final, err);
}

const rule_kind request_source_rule = {"source", .check = add_own_end, .apply = plan_end_read};
const rule_kind request_target_rule = {
    "target", NULL, 1, true, .check = add_own_end, .apply = plan_end_write};
