/* Enters a written data set in Glue's catalog, where Athena and Spark find it. The columns are
 * known, so no crawler has to guess them. */
#include "converters/remote/aws/s3.h"

#define CREATE_BATCH 100
#define DELETE_BATCH 25
#define HIVE "org.apache.hadoop.hive."

typedef struct hive_format {
    const char *name;
    const char *serde;
    const char *separator; /* NULL unless all its columns are text */
} hive_format;

static const hive_format formats[] = {
    {"parquet", HIVE "ql.io.parquet.serde.ParquetHiveSerDe"},
    {"jsonl", "org.openx.data.jsonserde.JsonSerDe"},
    {"csv", HIVE "serde2.OpenCSVSerde", ","},
    {"tsv", HIVE "serde2.OpenCSVSerde", "\t"},
};

typedef struct registrar {
    aws_service glue;
    const table_description *table;
    const hive_format *format;
    char *database; /* holds the name too */
    const char *name;
    cJSON *input; /* the TableInput */
    bool exists;
} registrar;

static void append_lower(buffer *to, const char *text) {
    for (; *text; text++)
        buffer_append_byte(to, ascii_lower(*text));
}

/* False if Hive has no type that holds it as it is stored. */
static bool append_type(buffer *to, const field *type, bool is_text) {
    static const char *const names[TYPE_STRUCT + 1] = {
        [TYPE_NULL] = "string",         [TYPE_BOOL] = "boolean",   [TYPE_INT8] = "tinyint",
        [TYPE_INT16] = "smallint",      [TYPE_INT32] = "int",      [TYPE_INT64] = "bigint",
        [TYPE_UINT8] = "smallint",      [TYPE_UINT16] = "int",     [TYPE_UINT32] = "bigint",
        [TYPE_FLOAT32] = "float",       [TYPE_FLOAT64] = "double", [TYPE_DATE] = "date",
        [TYPE_TIMESTAMP] = "timestamp", [TYPE_STRING] = "string",  [TYPE_BINARY] = "binary",
        [TYPE_JSON] = "string"};
    bool stays_text = is_text && ((type_is_temporal(type->type) && type->type != TYPE_DATE) ||
                                  type->type == TYPE_BINARY);
    if (stays_text || names[type->type]) {
        buffer_append_text(to, stays_text ? "string" : names[type->type]);
        return true;
    }
    if (type->type == TYPE_DECIMAL || (is_text && type->type == TYPE_UINT64)) {
        buffer_format(to, "decimal(%d,%d)", type->precision ? type->precision : 20, type->scale);
        return true;
    }
    const field *members = type->type == TYPE_MAP ? type->children : type;
    bool fits = type_is_nested(type->type) && members->child_count;
    buffer_append_text(to, type->type == TYPE_LIST  ? "array<"
                           : type->type == TYPE_MAP ? "map<"
                                                    : "struct<");
    for (size_t i = 0; fits && i < members->child_count; i++) {
        const field *each = &members->children[i];
        buffer_append_text(to, i ? "," : "");
        if (type->type == TYPE_STRUCT) {
            fits = *each->name && !strpbrk(each->name, ",:<> `");
            append_lower(to, each->name);
            buffer_append_byte(to, ':');
        }
        fits = fits && append_type(to, each, is_text);
    }
    buffer_append_byte(to, '>');
    return fits;
}

static status add_column(cJSON *list, const field *about, const field *type, bool is_text,
                         name_index *seen, error *err) {
    buffer text = {0};
    cJSON *entry = cJSON_CreateObject();
    cJSON_AddItemToArray(list, entry);
    append_lower(&text, about->name);
    const char *name =
        cJSON_GetStringValue(cJSON_AddStringToObject(entry, "Name", buffer_text(&text)));
    text.size = 0;
    bool fits = append_type(&text, type, is_text);
    bool is_whole =
        name && cJSON_AddStringToObject(entry, "Type", buffer_text(&text)) && !text.failed;
    buffer_release(&text);
    if (!is_whole)
        return FAIL_MEMORY(err);
    if (fits && name_index_find(seen, name, strlen(name)) == NAME_ABSENT)
        return name_index_add(seen, name, strlen(name), 0) ? STATUS_OK : FAIL_MEMORY(err);
    error_at_column(err, about->name);
    if (fits)
        return FAIL(err, STATUS_UNFIT, "Glue ignores case, so another column has its name");
    error_hint(err, "Give it another with --type COLUMN=TYPE, such as string.");
    return FAIL(err, STATUS_UNFIT, "Glue has no type for %s", type_excerpt(about).text);
}

static status add_columns(const registrar *self, cJSON *columns, cJSON *keys, error *err) {
    const table_description *table = self->table;
    const field text = {.type = TYPE_STRING};
    name_index seen = {0};
    status result = STATUS_OK;
    for (size_t i = 0; !result && i < table->stored->child_count; i++) {
        const field *each = &table->stored->children[i];
        if (!field_find(table->keys, each->name))
            result = add_column(columns, each, self->format->separator ? &text : each,
                                self->format != formats, &seen, err);
    }
    for (size_t i = 0; !result && i < table->keys->child_count; i++)
        result = add_column(keys, &table->keys->children[i], &table->keys->children[i], true, &seen,
                            err);
    name_index_release(&seen);
    return result;
}

static status describe(registrar *self, error *err) {
    const options *given = &self->table->target->options;
    const hive_format *format = self->format;
    bool is_parquet = format == formats;
    self->input = cJSON_CreateObject();
    cJSON_AddStringToObject(self->input, "Name", self->name);
    cJSON_AddStringToObject(self->input, "TableType", "EXTERNAL_TABLE");
    cJSON *parameters = cJSON_AddObjectToObject(self->input, "Parameters");
    cJSON_AddStringToObject(parameters, "EXTERNAL", "TRUE");
    cJSON_AddStringToObject(parameters, "classification",
                            is_parquet          ? "parquet"
                            : format->separator ? "csv"
                                                : "json");
    cJSON *storage = cJSON_AddObjectToObject(self->input, "StorageDescriptor");
    cJSON_AddStringToObject(storage, "Location", self->table->folder);
    cJSON_AddStringToObject(storage, "InputFormat",
                            is_parquet ? HIVE "ql.io.parquet.MapredParquetInputFormat"
                                       : "org.apache.hadoop.mapred.TextInputFormat");
    cJSON_AddStringToObject(storage, "OutputFormat",
                            is_parquet ? HIVE "ql.io.parquet.MapredParquetOutputFormat"
                                       : HIVE "ql.io.HiveIgnoreKeyTextOutputFormat");
    cJSON *serde = cJSON_AddObjectToObject(storage, "SerdeInfo");
    cJSON_AddStringToObject(serde, "SerializationLibrary", format->serde);
    cJSON *settings = cJSON_AddObjectToObject(serde, "Parameters");
    if (format->separator) {
        cJSON_AddStringToObject(settings, "separatorChar",
                                option_text(given, "delimiter", format->separator));
        cJSON_AddStringToObject(settings, "quoteChar", option_text(given, "quote", "\""));
        cJSON_AddStringToObject(parameters, "skip.header.line.count",
                                option_flag(given, "header", true) ? "1" : "0");
    }
    return add_columns(self, cJSON_AddArrayToObject(storage, "Columns"),
                       cJSON_AddArrayToObject(self->input, "PartitionKeys"), err);
}

static cJSON *new_request(const registrar *self, const char *name_key) {
    cJSON *request = cJSON_CreateObject();
    cJSON_AddStringToObject(request, "DatabaseName", self->database);
    if (name_key)
        cJSON_AddStringToObject(request, name_key, self->name);
    return request;
}

/* A failure whose code is `harmless` counts as none, also for an item of a batch. */
static status operate(registrar *self, const char *operation, cJSON *request, const char *harmless,
                      cJSON **answer, error *err) {
    aws_reply reply;
    status result = aws_operate(&self->glue, operation, request, false, &reply, err);
    if (result && *harmless && !strcmp(reply.code, harmless)) {
        *err = (error){0};
        result = STATUS_OK;
    }
    const cJSON *errors = json_member(reply.body, "Errors");
    for (const cJSON *each = errors ? errors->child : NULL; !result && each; each = each->next) {
        const cJSON *detail = json_member(each, "ErrorDetail");
        if (strcmp(json_text(detail, "ErrorCode"), harmless) != 0)
            result = FAIL(err, STATUS_IO, "%.60s: %.600s", json_text(detail, "ErrorCode"),
                          json_text(detail, "ErrorMessage"));
    }
    if (answer)
        *answer = reply.body;
    else
        cJSON_Delete(reply.body);
    return result;
}

static status look_at_table(registrar *self, error *err) {
    cJSON *answer;
    status result = operate(self, "AWSGlue.GetTable", new_request(self, "Name"),
                            "EntityNotFoundException", &answer, err);
    const cJSON *old = json_member(answer, "Table");
    const char *location = json_text(json_member(old, "StorageDescriptor"), "Location");
    size_t size = strlen(self->table->folder) - 1;
    self->exists = old;
    if (!result && old &&
        (strncmp(location, self->table->folder, size) != 0 ||
         location[size + (location[size] == '/')])) {
        error_hint(err, "Name another table, or delete that one from the catalog.");
        result = FAIL(err, STATUS_EXISTS,
                      "Glue has the table %.100s.%.100s already, for the data at '%.300s'",
                      self->database, self->name, location);
    }
    /* What the catalog's users have added to the table stays. */
    cJSON *parameters = json_member(self->input, "Parameters");
    const cJSON *kept = json_member(old, "Parameters");
    for (const cJSON *each = kept ? kept->child : NULL; each && each->string; each = each->next)
        if (!json_member(parameters, each->string) && !strstr(each->string, "skip.header"))
            cJSON_AddItemToObject(parameters, each->string, cJSON_Duplicate(each, true));
    if (*json_text(old, "Description"))
        cJSON_AddStringToObject(self->input, "Description", json_text(old, "Description"));
    cJSON_Delete(answer);
    return result;
}

static cJSON *values_of(const char *folder) {
    cJSON *values = cJSON_CreateArray();
    buffer value = {0};
    for (const char *end; (end = strchr(folder, '/')); folder = end + 1) {
        const char *at = folder + strcspn(folder, "=/");
        value.size = 0;
        for (at++; at < end;)
            buffer_append_byte(&value, percent_take(&at, end));
        cJSON_AddItemToArray(values, cJSON_CreateString(buffer_text(&value)));
    }
    buffer_release(&value);
    return values;
}

/* Sends the list's items in batches, and deletes it. */
static status send_batches(registrar *self, const char *operation, const char *key, cJSON *items,
                           int batch_size, const char *harmless, error *err) {
    status result = items ? STATUS_OK : FAIL_MEMORY(err);
    while (!result && items->child) {
        cJSON *request = new_request(self, "TableName");
        cJSON *some = cJSON_AddArrayToObject(request, key);
        for (int i = 0; some && i < batch_size && items->child; i++)
            cJSON_AddItemToArray(some, cJSON_DetachItemViaPointer(items, items->child));
        result = some ? operate(self, operation, request, harmless, NULL, err) : FAIL_MEMORY(err);
    }
    cJSON_Delete(items);
    return result;
}

/* Of the partitions within the data set's folder, one stays if it still has files and would be
 * described as it is. `is_there` is set for those, at their offsets among the folders. */
static status delete_stale(registrar *self, const name_index *folders, bool *is_there, error *err) {
    const cJSON *wanted = json_member(self->input, "StorageDescriptor");
    size_t base_size = strlen(self->table->folder);
    cJSON *stale = cJSON_CreateArray();
    cJSON *page = NULL;
    status result;
    do {
        cJSON *request = new_request(self, "TableName");
        if (page)
            cJSON_AddStringToObject(request, "NextToken", json_text(page, "NextToken"));
        cJSON_Delete(page);
        result = operate(self, "AWSGlue.GetPartitions", request, "", &page, err);
        const cJSON *list = json_member(page, "Partitions");
        for (const cJSON *each = list ? list->child : NULL; each; each = each->next) {
            const cJSON *storage = json_member(each, "StorageDescriptor");
            const char *location = json_text(storage, "Location");
            if (strncmp(location, self->table->folder, base_size) != 0)
                continue;
            size_t at =
                name_index_find(folders, location + base_size, strlen(location + base_size));
            if (at != NAME_ABSENT &&
                cJSON_Compare(json_member(storage, "Columns"), json_member(wanted, "Columns"),
                              true) &&
                cJSON_Compare(json_member(storage, "SerdeInfo"), json_member(wanted, "SerdeInfo"),
                              true)) {
                is_there[at] = true;
                continue;
            }
            cJSON *item = cJSON_CreateObject();
            cJSON_AddItemToObject(item, "Values",
                                  cJSON_Duplicate(json_member(each, "Values"), true));
            cJSON_AddItemToArray(stale, item);
        }
    } while (!result && *json_text(page, "NextToken"));
    cJSON_Delete(page);
    if (result)
        cJSON_Delete(stale);
    return result ? result
                  : send_batches(self, "AWSGlue.BatchDeletePartition", "PartitionsToDelete", stale,
                                 DELETE_BATCH, "EntityNotFoundException", err);
}

static status create_partitions(registrar *self, const bool *is_there, error *err) {
    const buffer *folders = self->table->partitions;
    for (size_t at = 0; at < folders->size;) {
        cJSON *items = cJSON_CreateArray();
        for (int count = 0; at < folders->size && count < CREATE_BATCH;
             at += strlen(folders->data + at) + 1) {
            if (is_there[at])
                continue;
            cJSON *item = cJSON_CreateObject();
            cJSON *storage = cJSON_Duplicate(json_member(self->input, "StorageDescriptor"), true);
            char *location = memory_format("%s%s", self->table->folder, folders->data + at);
            cJSON_ReplaceItemInObjectCaseSensitive(storage, "Location",
                                                   cJSON_CreateString(location ? location : ""));
            memory_free(location);
            cJSON_AddItemToObject(item, "Values", values_of(folders->data + at));
            cJSON_AddItemToObject(item, "StorageDescriptor", storage);
            count += cJSON_AddItemToArray(items, item);
        }
        TRY(send_batches(self, "AWSGlue.BatchCreatePartition", "PartitionInputList", items,
                         CREATE_BATCH, "AlreadyExistsException", err));
    }
    return STATUS_OK;
}

static status write_table(registrar *self, error *err) {
    cJSON *request = cJSON_CreateObject();
    cJSON *database = NULL;
    cJSON_AddStringToObject(request, "Name", self->database);
    status result =
        operate(self, "AWSGlue.GetDatabase", request, "EntityNotFoundException", &database, err);
    if (!result && !database) {
        request = cJSON_CreateObject();
        cJSON_AddStringToObject(cJSON_AddObjectToObject(request, "DatabaseInput"), "Name",
                                self->database);
        result =
            operate(self, "AWSGlue.CreateDatabase", request, "AlreadyExistsException", NULL, err);
    }
    cJSON_Delete(database);
    TRY(result);
    request = new_request(self, NULL);
    cJSON_AddItemToObject(request, "TableInput", cJSON_Duplicate(self->input, true));
    return operate(self, self->exists ? "AWSGlue.UpdateTable" : "AWSGlue.CreateTable", request,
                   "AlreadyExistsException", NULL, err);
}

static status write_entries(registrar *self, error *err) {
    const buffer *folders = self->table->partitions;
    name_index index = {0};
    bool *is_there = memory_new(folders->size, sizeof(bool));
    status result = is_there ? STATUS_OK : FAIL_MEMORY(err);
    for (size_t at = 0, size; !result && at < folders->size; at += size + 1) {
        size = strlen(folders->data + at);
        is_there[at] = name_index_find(&index, folders->data + at, size) != NAME_ABSENT;
        if (!is_there[at] && !name_index_add(&index, folders->data + at, size, at))
            result = FAIL_MEMORY(err);
    }
    if (!result && self->exists)
        result = delete_stale(self, &index, is_there, err);
    if (!result)
        result = write_table(self, err);
    if (!result && self->table->keys->child_count)
        result = create_partitions(self, is_there, err);
    name_index_release(&index);
    memory_free(is_there);
    return result;
}

static status enter(registrar *self, job *owner, const char *name, error *err) {
    const endpoint *target = self->table->target;
    const options *given = &target->options;
    char *dot = strchr(self->database, '.');
    for (char *at = self->database; *at; at++)
        *at = ascii_lower(*at);
    if (!dot || dot == self->database || !dot[1] || strchr(dot + 1, '.'))
        return FAIL(err, STATUS_USAGE, "--glue-table takes DATABASE.TABLE, not '%s'",
                    excerpt_of(name, strlen(name)).text);
    *dot = '\0';
    self->name = dot + 1;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (!strcmp(formats[i].name, target->parts.nodes[0]->name))
            self->format = &formats[i];
    const char *layer = target->parts.count > 1 ? target->parts.nodes[1]->name : NULL;
    if (!self->format || target->parts.count > 2 ||
        (layer &&
         (self->format == formats || !strstr("gzip zstd bzip2", layer) || !strcmp(layer, "zip"))))
        return FAIL(err, STATUS_USAGE,
                    "a Glue table is made of parquet, or of jsonl, csv or tsv, which may be in "
                    "gzip, zstd or bzip2");
    TRY(describe(self, err));
    TRY(aws_open(&self->glue, owner, "glue", given,
                 option_text(given, "glue-endpoint", option_text(given, "endpoint", NULL)), err));
    TRY(look_at_table(self, err));
    return self->table->partitions ? write_entries(self, err) : STATUS_OK;
}

status glue_register(site *base, const table_description *table, error *err) {
    const char *name = option_text(&table->target->options, "glue-table", NULL);
    if (!name)
        return STATUS_OK;
    registrar self = {.table = table, .database = memory_copy_text(name)};
    status result = self.database ? enter(&self, base->job, name, err) : FAIL_MEMORY(err);
    if (result && table->partitions)
        error_hint(err, "The data set is written and committed; only Glue's catalog is behind. The "
                        "next --append or --replace brings it up to date.");
    aws_close(&self.glue);
    cJSON_Delete(self.input);
    memory_free(self.database);
    return result;
}
