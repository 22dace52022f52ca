/* One cursor feeds the documents of a collection, a view, a query or a pipeline. */
#include "converters/mongodb/bson/reader.h"

#include "converters/mongodb/catalog.h"
#include "converters/mongodb/narrow.h"
#include "core/json_text.h"

enum {
    FIRST_REPLY_COUNT = 16,
    LIMIT_REPLY_COUNT = 1000000
};

typedef struct collection_input {
    document_reader reader;
    server link;
    mongoc_collection_t *collection;
    mongoc_cursor_t *cursor;
    bool follows_hints; /* it is a plain collection, and the user has asked nothing of the server */
    uint64_t expected_count; /* 0 if it is not known */
    uint64_t fetched_count;
    uint64_t fetched_bytes;
} collection_input;

static status fill(void *context, buffer *to, size_t wanted_bytes, bool *ended, error *err) {
    collection_input *self = context;
    /* The driver holds a reply outside the budget, and the server would make each one 16 MiB. */
    size_t reply_bytes = SMALLER(self->link.job->memory_bytes / 64, 2 * MIB);
    const bson_t *document;
    for (size_t goal = to->size + wanted_bytes; to->size < goal && !to->failed;) {
        if (!mongoc_cursor_next(self->cursor, &document)) {
            bson_error_t failure;
            *ended = true;
            return mongoc_cursor_error(self->cursor, &failure)
                       ? server_fail(&self->link, &failure, err)
                       : STATUS_OK;
        }
        buffer_append(to, bson_get_data(document), document->len);
        self->fetched_bytes += document->len;
        self->fetched_count++;
        if ((self->fetched_count & (self->fetched_count - 1)) == 0 || to->size >= goal)
            mongoc_cursor_set_batch_size(
                self->cursor,
                (uint32_t)SMALLER(reply_bytes * self->fetched_count / self->fetched_bytes + 1,
                                  LIMIT_REPLY_COUNT));
    }
    return STATUS_OK;
}

/* Sets `*out`, for bson_destroy(); NULL if the option is not given. */
static status parse_option(const options *given, const char *name, bson_t **out, bool *is_array,
                           error *err) {
    const char *text = option_text(given, name, NULL);
    if (!text)
        return STATUS_OK;
    bool bracketed = *json_skip_space(text, text + strlen(text)) == '[';
    if (bracketed && !is_array)
        return FAIL(err, STATUS_USAGE, "--%s takes an object, not an array", name);
    if (is_array)
        *is_array = bracketed;
    return document_from_json(text, out, err);
}

typedef struct question {
    bson_t *query;
    bool is_pipeline;
    bson_t *projection;
    bson_t *sort;
} question;

static status read_question(const options *given, question *out, error *err) {
    TRY(parse_option(given, "query", &out->query, &out->is_pipeline, err));
    TRY(parse_option(given, "projection", &out->projection, NULL, err));
    TRY(parse_option(given, "sort", &out->sort, NULL, err));
    if (!out->is_pipeline)
        return STATUS_OK;
    if (out->projection || out->sort)
        return FAIL(err, STATUS_USAGE,
                    "a pipeline takes the stages $project and $sort in the place of --projection "
                    "and --sort");
    bson_iter_t each;
    bson_t one;
    for (bool more = bson_iter_init(&each, out->query); more && bson_iter_next(&each);)
        if (part_document(out->query, bson_iter_key(&each), &one) &&
            (bson_has_field(&one, "$out") || bson_has_field(&one, "$merge") ||
             bson_has_field(&one, "$changeStream")))
            return FAIL(err, STATUS_USAGE,
                        "a source's pipeline must only read and must end, so it cannot have $out, "
                        "$merge or $changeStream");
    return STATUS_OK;
}

static status open_cursor(collection_input *self, const endpoint *source, const char *name,
                          const question *asked, error *err) {
    server *link = &self->link;
    bson_t *described;
    TRY(catalog_describe(link, name, false, &described, err));
    bool exists = described != NULL;
    bool is_plain = !strcmp(part_text(described, "type"), "collection");
    bson_destroy(described);
    if (!exists)
        return store_refuse_missing(link->job, source, name, err);
    self->collection = mongoc_client_get_collection(link->client, link->database, name);
    self->follows_hints =
        is_plain && !self->reader.raw && !asked->query && !asked->projection && !asked->sort;
    if (is_plain && !asked->query && link->job->progress) {
        int64_t count =
            mongoc_collection_estimated_document_count(self->collection, NULL, NULL, NULL, NULL);
        self->expected_count = (uint64_t)LARGER(count, 0);
    }
    /* The driver lets the size change later only if it is an int64. */
    bson_t *how = BCON_NEW("batchSize", BCON_INT64(FIRST_REPLY_COUNT));
    bson_t everything = BSON_INITIALIZER;
    if (asked->projection)
        BSON_APPEND_DOCUMENT(how, "projection", asked->projection);
    if (asked->sort)
        BSON_APPEND_DOCUMENT(how, "sort", asked->sort);
    if (asked->sort || asked->is_pipeline)
        BSON_APPEND_BOOL(how, "allowDiskUse", true);
    self->cursor = asked->is_pipeline
                       ? mongoc_collection_aggregate(self->collection, MONGOC_QUERY_NONE,
                                                     asked->query, how, NULL)
                       : mongoc_collection_find_with_opts(self->collection,
                                                          asked->query ? asked->query : &everything,
                                                          how, NULL);
    bson_destroy(how);
    return STATUS_OK;
}

/* An index would give the documents in its own order, and a collation would compare otherwise. */
static status start_over(collection_input *self, buffer *filter, buffer *projection, error *err) {
    bson_t *query = NULL;
    bson_t *fields = NULL;
    status result = document_from_json(filter->size ? buffer_text(filter) : "{}", &query, err);
    if (!result)
        result =
            document_from_json(projection->size ? buffer_text(projection) : "{}", &fields, err);
    if (!result) {
        bson_t *how = BCON_NEW("batchSize", BCON_INT64(FIRST_REPLY_COUNT), "projection",
                               BCON_DOCUMENT(fields), "hint", "{", "$natural", BCON_INT32(1), "}",
                               "collation", "{", "locale", "simple", "}");
        mongoc_cursor_destroy(self->cursor);
        self->cursor = mongoc_collection_find_with_opts(self->collection, query, how, NULL);
        bson_destroy(how);
        document_stream_release(&self->reader.stream);
        self->reader.stream = (document_stream){fill, self};
        self->fetched_count = self->fetched_bytes = 0;
    }
    bson_destroy(query);
    bson_destroy(fields);
    return result;
}

/* The first documents have given a guess, whether or not they match. */
static status follow_hints(collection_input *self, reading *context, error *err) {
    buffer filter = {0};
    buffer projection = {0};
    status result = narrow_collection(context, context->schema, &filter, &projection, err);
    if (!result && (filter.size || projection.size))
        result = start_over(self, &filter, &projection, err);
    if (filter.size) {
        self->expected_count = 0;
        context->row_count = SIZE_UNKNOWN;
    }
    buffer_release(&filter);
    buffer_release(&projection);
    return result;
}

static status open_collection(void *state, reading *context, error *err) {
    collection_input *self = state;
    const endpoint *source = context->source;
    question asked = {0};
    char *only = NULL;
    status result = read_question(&source->options, &asked, err);
    if (!result)
        result = server_open(&self->link, context->job, source, "into", err);
    if (!result && !source->item)
        result = store_only_item(context->job, source, &only, err);
    if (!result)
        result = open_cursor(self, source, only ? only : source->item, &asked, err);
    self->reader.has_ids = !asked.is_pipeline && !asked.projection;
    self->reader.stream = (document_stream){fill, self};
    bson_destroy(asked.query);
    bson_destroy(asked.projection);
    bson_destroy(asked.sort);
    memory_free(only);
    TRY(result);
    TRY(document_reader_open(&self->reader, context, err));
    return self->follows_hints && !self->reader.stream.ended ? follow_hints(self, context, err)
                                                             : STATUS_OK;
}

static status open_raw(void *state, reading *context, error *err) {
    ((collection_input *)state)->reader.raw = true;
    return open_collection(state, context, err);
}

static status claim_documents(void *state, void *lane, piece *next, error *err) {
    const collection_input *self = state;
    TRY(document_reader_claim(state, lane, next, err));
    uint64_t taken = self->reader.stream.taken_count;
    if (self->expected_count)
        next->progress =
            (double)SMALLER(taken, self->expected_count) / (double)self->expected_count;
    return STATUS_OK;
}

static void close_collection(void *state) {
    collection_input *self = state;
    mongoc_cursor_destroy(self->cursor);
    mongoc_collection_destroy(self->collection);
    server_close(&self->link);
    document_reader_close(state);
}

const reader_ops mongodb_reader = {.state_size = sizeof(collection_input),
                                   .open = open_collection,
                                   .claim = claim_documents,
                                   .close = close_collection,
                                   DOCUMENT_READER_OPS};
const reader_ops mongodb_raw_reader = {.state_size = sizeof(collection_input),
                                       .open = open_raw,
                                       .claim = claim_documents,
                                       .close = close_collection,
                                       DOCUMENT_READER_OPS};
