/* The result of a query of Athena. It is read through GetQueryResults, which alone tells a null
 * from an empty string and gives each column's type. */

#include "converters/remote/aws/service.h"
#include "core/parse.h"
#include "graph/address.h"

#include <strings.h>

#define PAGE_ROWS 1000
#define LONGEST_POLL_MILLISECONDS 2000

typedef struct athena_input {
    reading *context;
    aws_service service;
    const char
        *id; /* the source keeps it, so that a fresh start does not pay for the query again */
    field schema;
    bool has_labels; /* the first row holds the columns' names */
    cJSON *first_page;
    char *token;
} athena_input;

typedef struct athena_lane {
    cJSON *page;
    bool skips_labels;
    batch rows;
    buffer text;
} athena_lane;

/* Athena has no transaction that only reads, but a statement's first word tells. */
static bool only_reads(const char *query) {
    for (const char *before = NULL; query && query != before;) {
        before = query;
        query += strspn(query, "( \t\r\n");
        if (!strncmp(query, "--", 2))
            query += strcspn(query, "\r\n");
        else if (!strncmp(query, "/*", 2) && (query = strstr(query + 2, "*/")))
            query += 2;
    }
    static const char *const words[] = {"select", "with", "values", "table", "show", "describe"};
    for (size_t i = 0; query && i < COUNT_OF(words); i++)
        if (!strncasecmp(query, words[i], strlen(words[i])))
            return true;
    return false;
}

static status make_request(const reading *context, const char *database, cJSON *request,
                           error *err) {
    const endpoint *source = context->source;
    const options *given = &source->options;
    const char *query = option_text(given, "query", NULL);
    char token[33];
    if (!query == !source->item)
        return FAIL(err, STATUS_USAGE,
                    "name either a table, as in athena://DATABASE::TABLE, or a --query");
    /* A daemon's caller may be one who can only read, and its call may be run a second time. */
    if (query && job_is_confined(context->job) && !only_reads(query))
        return FAIL(err, STATUS_DENIED, "here a source's query must only read, as a SELECT does");
    TRY(aws_make_token(token, err));
    buffer text = {0};
    buffer_append_text(&text, query ? query : "SELECT * FROM ");
    if (!query)
        buffer_append_quoted(&text, source->item, strlen(source->item), '"');
    bool is_whole =
        cJSON_AddStringToObject(request, "QueryString", buffer_text(&text)) && !text.failed;
    buffer_release(&text);
    /* With it, a request that is tried again starts no second query. */
    cJSON_AddStringToObject(request, "ClientRequestToken", token);
    cJSON *scope = cJSON_AddObjectToObject(request, "QueryExecutionContext");
    if (*database)
        cJSON_AddStringToObject(scope, "Database", database);
    cJSON_AddStringToObject(scope, "Catalog", option_text(given, "catalog", "AwsDataCatalog"));
    cJSON_AddStringToObject(request, "WorkGroup", option_text(given, "workgroup", "primary"));
    const char *location = option_text(given, "output-location", NULL);
    if (location)
        cJSON_AddStringToObject(cJSON_AddObjectToObject(request, "ResultConfiguration"),
                                "OutputLocation", location);
    return is_whole ? STATUS_OK : FAIL_MEMORY(err);
}

static status submit(athena_input *self, char **id, error *err) {
    const endpoint *source = self->context->source;
    address where;
    cJSON *request = cJSON_CreateObject();
    aws_reply reply = {0};
    status result = address_parse(source->location, &where, err);
    if (!result && (where.user || where.database || where.parameters.count ||
                    where.host_count > 1 || where.hosts[0].port))
        result = FAIL(err, STATUS_USAGE,
                      "the form is athena://DATABASE::TABLE; the rest is said with options");
    if (!result)
        result = make_request(self->context, where.hosts[0].name, request, err);
    address_release(&where);
    if (result)
        cJSON_Delete(request);
    else
        result = aws_operate(&self->service, "AmazonAthena.StartQueryExecution", request, true,
                             &reply, err);
    if (!result && !(*id = memory_copy_text(json_text(reply.body, "QueryExecutionId"))))
        result = FAIL_MEMORY(err);
    cJSON_Delete(reply.body);
    return result;
}

static cJSON *about_query(const char *id) {
    cJSON *request = cJSON_CreateObject();
    cJSON_AddStringToObject(request, "QueryExecutionId", id);
    return request;
}

static status poll_query(athena_input *self, const char *id, bool *has_ended, error *err) {
    aws_reply reply;
    status result = aws_operate(&self->service, "AmazonAthena.GetQueryExecution", about_query(id),
                                false, &reply, err);
    const cJSON *execution = json_member(reply.body, "QueryExecution");
    const cJSON *progress = json_member(execution, "Status");
    const char *state = json_text(progress, "State");
    *has_ended = !result && strcmp(state, "QUEUED") != 0 && strcmp(state, "RUNNING") != 0;
    self->has_labels = strcmp(json_text(execution, "StatementType"), "UTILITY") != 0;
    if (*has_ended && strcmp(state, "SUCCEEDED") != 0)
        result = FAIL(err, STATUS_DATA, "the query %.64s has ended as %.20s: %.600s", id, state,
                      json_text(progress, "StateChangeReason"));
    cJSON_Delete(reply.body);
    return result;
}

/* A query that is given up is stopped, since it costs money as long as it runs. */
static status await_query(athena_input *self, const char *id, error *err) {
    uint64_t most_seconds =
        option_number(&self->context->source->options, "query-timeout", UINT64_MAX);
    time_t began = time(NULL);
    bool has_ended = false;
    status result = poll_query(self, id, &has_ended, err);
    for (uint64_t pause = 50; !result && !has_ended;
         pause = SMALLER(pause * 3 / 2, LONGEST_POLL_MILLISECONDS)) {
        web_sleep(self->context->job, pause);
        result = poll_query(self, id, &has_ended, err);
        if (!result && !has_ended && (uint64_t)(time(NULL) - began) > most_seconds)
            result = FAIL(err, STATUS_LIMIT,
                          "the query has taken longer than --query-timeout, and is cancelled");
    }
    aws_reply reply = {0};
    if (!has_ended && aws_operate(&self->service, "AmazonAthena.StopQueryExecution",
                                  about_query(id), true, &reply, &(error){0}))
        error_hint(err, "The query %.64s could not be stopped, and may still run.", id);
    cJSON_Delete(reply.body);
    return result;
}

static status fetch_page(athena_input *self, cJSON **out, error *err) {
    aws_reply reply;
    cJSON *request = about_query(self->id);
    cJSON_AddNumberToObject(request, "MaxResults", PAGE_ROWS);
    if (self->token)
        cJSON_AddStringToObject(request, "NextToken", self->token);
    status result =
        aws_operate(&self->service, "AmazonAthena.GetQueryResults", request, false, &reply, err);
    cJSON_Delete(*out);
    *out = reply.body;
    TRY(result);
    if (!json_member(reply.body, "ResultSet"))
        return FAIL(err, STATUS_IO, "the server's answer holds no result");
    const char *token = json_text(reply.body, "NextToken");
    memory_free(self->token);
    self->token = *token ? memory_copy_text(token) : NULL;
    return self->token || !*token ? STATUS_OK : FAIL_MEMORY(err);
}

static status set_type(const athena_input *self, const cJSON *about, field *out, error *err) {
    static const char *const types[][2] = {
        {"boolean", "bool"},   {"tinyint", "int8"},     {"smallint", "int16"}, {"integer", "int32"},
        {"int", "int32"},      {"bigint", "int64"},     {"float", "float32"},  {"real", "float32"},
        {"double", "float64"}, {"date", "date"},        {"varchar", "string"}, {"char", "string"},
        {"string", "string"},  {"varbinary", "binary"}, {"json", "json"},      {"uuid", "uuid"},
        {"unknown", "null"}};
    const char *name = json_text(about, "Type");
    const cJSON *digits = json_member(about, "Precision");
    int precision = cJSON_IsNumber(digits) ? digits->valueint : 0;
    int scale =
        cJSON_IsNumber(json_member(about, "Scale")) ? json_member(about, "Scale")->valueint : 0;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (!strcmp(name, types[i][0]))
            return type_parse(types[i][1], out, err);
    if (!strcmp(name, "decimal") && precision >= 1 && precision <= DECIMAL_DIGITS && scale >= 0 &&
        scale <= precision) {
        *out = (field){out->name, TYPE_DECIMAL, .precision = precision, .scale = scale};
    } else if ((!strcmp(name, "timestamp") || !strcmp(name, "time")) && precision <= 9) {
        out->type = name[4] ? TYPE_TIMESTAMP : TYPE_TIME;
        out->unit = precision > 6 ? UNIT_NANOSECOND : UNIT_MICROSECOND;
    } else {
        out->type = TYPE_STRING;
        job_note(self->context->job,
                 "column '%s' is read as text, which is all that Athena gives of its type, %.40s",
                 excerpt_of(out->name, strlen(out->name)).text, name);
    }
    return STATUS_OK;
}

static const cJSON *first_row(const cJSON *page) {
    const cJSON *rows = json_member(json_member(page, "ResultSet"), "Rows");
    return rows ? rows->child : NULL;
}

static const cJSON *first_cell(const cJSON *row) {
    return json_member(row, "Data") ? json_member(row, "Data")->child : NULL;
}

static status read_schema(athena_input *self, error *err) {
    const cJSON *columns = json_member(
        json_member(json_member(self->first_page, "ResultSet"), "ResultSetMetadata"), "ColumnInfo");
    const cJSON *label = first_cell(first_row(self->first_page));
    size_t renamed;
    self->schema.type = TYPE_STRUCT;
    for (const cJSON *each = columns ? columns->child : NULL; each; each = each->next) {
        const char *name = json_text(each, "Name");
        field *added = field_add(&self->schema, name, strlen(name), TYPE_NULL);
        TRY(added ? set_type(self, each, added, err) : FAIL_MEMORY(err));
        self->has_labels &= !strcmp(json_text(label, "VarCharValue"), name);
        label = label ? label->next : NULL;
    }
    if (!self->schema.child_count)
        return FAIL(err, STATUS_USAGE, "the statement has run, but gives no columns");
    return field_make_names_unique(&self->schema, &renamed, err);
}

static status athena_open(void *state, reading *context, error *err) {
    athena_input *self = state;
    endpoint *source = context->source;
    self->context = context;
    TRY(aws_open(&self->service, context->job, "athena", &source->options,
                 option_text(&source->options, "endpoint", NULL), err));
    source->learnt_free = memory_free;
    if (!source->learnt)
        TRY(submit(self, (char **)&source->learnt, err));
    self->id = source->learnt;
    TRY(await_query(self, self->id, err));
    TRY(fetch_page(self, &self->first_page, err));
    context->schema = &self->schema;
    return read_schema(self, err);
}

static status athena_claim(void *state, void *lane, piece *next, error *err) {
    athena_input *self = state;
    athena_lane *mine = lane;
    mine->skips_labels = self->first_page && self->has_labels;
    if (self->first_page) {
        cJSON_Delete(mine->page);
        mine->page = self->first_page;
        self->first_page = NULL;
    } else {
        TRY(fetch_page(self, &mine->page, err));
    }
    next->claim.last = !self->token;
    /* cJSON holds a page outside the job's budget, so few of them may be under way. */
    next->claim.weight_bytes = self->schema.child_count * PAGE_ROWS * 256;
    return STATUS_OK;
}

/* Athena spells bytes as `68 69`. */
static bool append_hexadecimal(column *to, const char *text, buffer *bytes) {
    for (; *text; text += 2 + (text[2] == ' ')) {
        if (hex_value(text[0]) < 0 || hex_value(text[1]) < 0)
            return false;
        buffer_append_byte(bytes, (char)(hex_value(text[0]) * 16 + hex_value(text[1])));
    }
    column_append_bytes(to, buffer_text(bytes), bytes->size);
    return true;
}

static status append_value(column *to, const char *text, buffer *room, error *err) {
    type_id type = to->field->type;
    room->size = 0;
    if (!text) {
        column_append_nulls(to, 1);
        return STATUS_OK;
    }
    if (type != TYPE_BINARY)
        buffer_append_text(room, text);
    /* A float is printed with the digits that tell it from its neighbours, which need rounding. */
    bool fits =
        type == TYPE_BINARY
            ? append_hexadecimal(to, text, room)
            : room->failed || column_append_parsed(to, room->data, room->size,
                                                   type_is_float(type) ? PARSE_ASKED : PARSE_EXACT);
    TRY(buffer_status(room, err));
    if (fits)
        return STATUS_OK;
    error_at_cell(err, to->length, to->field->name);
    return value_refuse(to->field, text, strlen(text), err);
}

static status athena_decode(void *state, void *lane, piece *next, error *err) {
    const athena_input *self = state;
    athena_lane *mine = lane;
    batch *rows = &mine->rows;
    TRY(column_renew(rows, &self->schema, err));
    const cJSON *row = first_row(mine->page);
    for (row = row && mine->skips_labels ? row->next : row; row; row = row->next) {
        const cJSON *value = first_cell(row);
        if ((size_t)cJSON_GetArraySize(json_member(row, "Data")) != rows->child_count)
            return FAIL(err, STATUS_DATA, "a row of the result does not have its %zu columns",
                        rows->child_count);
        for (size_t i = 0; value; i++, value = value->next)
            TRY(append_value(&rows->children[i],
                             cJSON_GetStringValue(json_member(value, "VarCharValue")), &mine->text,
                             err));
        rows->length++;
    }
    cJSON_Delete(mine->page);
    mine->page = NULL;
    next->rows = rows;
    return column_status(rows, err);
}

static void athena_release(void *lane) {
    athena_lane *self = lane;
    cJSON_Delete(self->page);
    column_release(&self->rows);
    buffer_release(&self->text);
}

static void athena_close(void *state) {
    athena_input *self = state;
    aws_close(&self->service);
    field_release(&self->schema);
    cJSON_Delete(self->first_page);
    memory_free(self->token);
}

const reader_ops athena_reader = {.state_size = sizeof(athena_input),
                                  .lane_size = sizeof(athena_lane),
                                  .open = athena_open,
                                  .claim = athena_claim,
                                  .decode = athena_decode,
                                  .release = athena_release,
                                  .close = athena_close};
