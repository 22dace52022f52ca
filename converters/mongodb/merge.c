#include "converters/mongodb/merge.h"

#include "converters/mongodb/catalog.h"
#include "converters/mongodb/indexes.h"

#define CHUNK_BYTES (2 * MIB)
/* A server keeps a transaction in its cache, and by default ends it after a minute. */
#define LIMIT_TRANSACTION_BYTES (256 * MIB)

/* Pipelines wrap each document as `new`, so that nothing that they add clashes with its fields. */
#define WRAP "[{\"$replaceWith\":{\"new\":\"$$ROOT\"}}"

/* Adds `as`, an array of those documents of the collection that have the same _id. */
static void add_id_lookup(buffer *stages, server *link, const char *collection, const char *as) {
    buffer_format(stages,
                  ",{\"$lookup\":{\"from\":%s,\"localField\":\"new._id\",\"foreignField\":\"_id\","
                  "\"as\":\"%s\"}}",
                  server_quote(link, collection), as);
}

/* Adds `old`, an array of the target's documents that have the same key. */
static void add_key_lookup(buffer *stages, const merging *self) {
    server *link = self->stage->link;
    const name_list *key = self->key;
    buffer_format(stages, ",{\"$lookup\":{\"from\":%s,\"as\":\"old\",",
                  server_quote(link, self->stage->target));
    /* Each name goes on from the start of a path, so its opening quote is skipped. */
    if (key->count == 1) {
        const char *name = server_quote(link, key->names[0]);
        buffer_format(stages, "\"foreignField\":%s,\"localField\":\"new.%s}}", name,
                      name + !!*name);
        return;
    }
    buffer_append_text(
        stages, "\"let\":{\"new\":\"$new\"},\"pipeline\":[{\"$match\":{\"$expr\":{\"$and\":[");
    for (size_t i = 0; i < key->count; i++) {
        const char *name = server_quote(link, key->names[i]);
        name += !!*name;
        buffer_format(stages, "%s{\"$eq\":[\"$%s,\"$$new.%s]}", i ? "," : "", name, name);
    }
    buffer_append_text(stages, "]}}}]}}");
}

/* Ends the stages, runs them and releases them. `first` may be NULL. */
static status run_stages(const stage *on, stage_role role, buffer *stages, bson_t **first,
                         error *err) {
    bson_t *found = NULL;
    buffer_append_byte(stages, ']');
    const char *text = buffer_text(stages);
    status result = stages->failed ? FAIL_MEMORY(err)
                                   : catalog_first(on->link, on->names[role], text, &found, err);
    buffer_release(stages);
    if (first)
        *first = found;
    else
        bson_destroy(found);
    return result;
}

/* A row's own _id must be new, or else be that of the document which its key matches. */
static status check_ids(const merging *self, error *err) {
    buffer stages = {0};
    bson_t *clash;
    buffer_append_text(&stages, WRAP);
    add_id_lookup(&stages, self->stage->link, self->stage->target, "same");
    if (self->key->count)
        add_key_lookup(&stages, self);
    buffer_append_text(&stages,
                       ",{\"$match\":{\"$expr\":{\"$ne\":[\"$same._id\",{\"$ifNull\":[\"$old._id\","
                       "[]]}]}}},{\"$limit\":1},{\"$replaceWith\":{\"_id\":\"$new._id\"}}");
    status result = run_stages(self->stage, ROLE_LOAD, &stages, &clash, err);
    if (!result && clash) {
        error_hint(err, self->key->count
                            ? "Leave out _id with --columns, or match by it with --key _id."
                            : "To overwrite such documents, use --if-exists upsert.");
        result = FAIL(err, STATUS_UNFIT,
                      self->key->count ? "the row with %s matches one document by its key and not "
                                         "the same one by its _id, which cannot change"
                                       : "the collection has a document with %s already",
                      document_excerpt(clash).text);
    }
    bson_destroy(clash);
    return result;
}

static status work_out_upsert(const merging *self, error *err) {
    static const char *const kept[] = {"collation", NULL};
    stage *on = self->stage;
    buffer stages = {0};
    TRY(stage_create(on, ROLE_MERGED, self->described, kept, err));
    buffer_append_text(&stages, WRAP);
    add_key_lookup(&stages, self);
    buffer_format(&stages,
                  ",{\"$set\":{\"old\":{\"$arrayElemAt\":[\"$old\",0]}}},"
                  "{\"$replaceWith\":{\"$mergeObjects\":[\"$old\",\"$new\",{\"_id\":{\"$ifNull\":["
                  "\"$old._id\",\"$new._id\"]}}]}},{\"$out\":\"%s\"}",
                  on->names[ROLE_MERGED]);
    TRY(run_stages(on, ROLE_LOAD, &stages, NULL, err));
    TRY(stage_create(on, ROLE_BEFORE, self->described, kept, err));
    buffer_append_text(&stages, WRAP);
    add_id_lookup(&stages, on->link, on->target, "old");
    buffer_format(&stages, ",{\"$unwind\":\"$old\"},{\"$replaceWith\":\"$old\"},{\"$out\":\"%s\"}",
                  on->names[ROLE_BEFORE]);
    return run_stages(on, ROLE_MERGED, &stages, NULL, err);
}

status merge_prepare(const merging *self, error *err) {
    stage *on = self->stage;
    if (self->key->count)
        TRY(index_create_primary(on->link, on->names[ROLE_LOAD], self->key, err));
    if (self->own_ids && !key_is_id(self->key))
        TRY(check_ids(self, err));
    return self->key->count ? work_out_upsert(self, err) : STATUS_OK;
}

/* Writes to the target, sent a chunk at a time. */
typedef struct changes {
    server *link;
    mongoc_collection_t *target;
    bson_t *settings;
    mongoc_bulk_operation_t *chunk;
    size_t size_bytes;
    bool upserts;
} changes;

static changes changes_open(const stage *on) {
    server *link = on->link;
    return (changes){link, mongoc_client_get_collection(link->client, link->database, on->target),
                     bson_new()};
}

static status changes_send(changes *self, error *err) {
    bson_error_t failure;
    bool done = !self->chunk || mongoc_bulk_operation_execute(self->chunk, NULL, &failure);
    mongoc_bulk_operation_destroy(self->chunk);
    self->chunk = NULL;
    self->size_bytes = 0;
    return done ? STATUS_OK : server_fail(self->link, &failure, err);
}

static void changes_close(changes *self) {
    mongoc_bulk_operation_destroy(self->chunk);
    mongoc_collection_destroy(self->target);
    bson_destroy(self->settings);
}

/* Puts `document` in the place of the one with the _id of `named`. Without `named` it is inserted;
 * without `document` that one is deleted. */
static status changes_add(changes *self, const bson_t *named, const bson_t *document, error *err) {
    if (!self->chunk)
        self->chunk =
            mongoc_collection_create_bulk_operation_with_opts(self->target, self->settings);
    bson_t *filter = bson_new();
    bson_t *how = BCON_NEW("validate", BCON_BOOL(false));
    bson_iter_t id;
    if (part_find(named, "_id", &id))
        bson_append_iter(filter, NULL, 0, &id);
    if (named)
        BSON_APPEND_BOOL(how, "upsert", self->upserts);
    bson_error_t failure;
    bool added =
        !named ? mongoc_bulk_operation_insert_with_opts(self->chunk, document, how, &failure)
        : document
            ? mongoc_bulk_operation_replace_one_with_opts(self->chunk, filter, document, how,
                                                          &failure)
            : mongoc_bulk_operation_remove_one_with_opts(self->chunk, filter, NULL, &failure);
    self->size_bytes += filter->len + (document ? document->len : 0);
    bson_destroy(filter);
    bson_destroy(how);
    return added ? STATUS_OK : server_fail(self->link, &failure, err);
}

static status put_document(void *context, const bson_t *document, error *err) {
    changes *self = context;
    TRY(job_check(self->link->job, err));
    if (self->size_bytes >= CHUNK_BYTES)
        TRY(changes_send(self, err));
    return changes_add(self, self->upserts ? document : NULL, document, err);
}

/* Sets `*committing` once the outcome is up to the server. */
static status apply_in_transaction(const merging *self, bool *committing, error *err) {
    const stage *on = self->stage;
    server *link = on->link;
    bson_error_t failure;
    changes writes = changes_open(on);
    writes.upserts = self->key->count;
    mongoc_transaction_opt_t *how = mongoc_transaction_opts_new();
    mongoc_write_concern_t *concern = server_durable_concern(link);
    mongoc_read_prefs_t *primary = mongoc_read_prefs_new(MONGOC_READ_PRIMARY);
    mongoc_transaction_opts_set_write_concern(how, concern);
    mongoc_transaction_opts_set_read_prefs(how, primary);
    mongoc_client_session_t *within = mongoc_client_start_session(link->client, NULL, &failure);
    bool begun = within && mongoc_client_session_start_transaction(within, how, &failure) &&
                 mongoc_client_session_append(within, writes.settings, &failure);
    status result = begun ? server_visit(link, 0, put_document, &writes, err, "{\"find\":\"%s\"}",
                                         on->names[ROLE_JOURNAL])
                          : server_fail(link, &failure, err);
    if (!result)
        result = changes_send(&writes, err);
    *committing = !result;
    if (!result && !mongoc_client_session_commit_transaction(within, NULL, &failure))
        result = server_fail(link, &failure, err);
    changes_close(&writes);
    mongoc_client_session_destroy(within);
    mongoc_read_prefs_destroy(primary);
    mongoc_write_concern_destroy(concern);
    mongoc_transaction_opts_destroy(how);
    return result;
}

/* Conditions on a document of the journal, which are in step with add_comparison(). A document that
 * someone else has changed since meets neither. */
#define IS_APPLIED "{\"$and\":[{\"$eq\":[\"$now\",[\"$new\"]]},{\"$ne\":[\"$now\",\"$old\"]}]}"
#define IS_PENDING "{\"$and\":[{\"$ne\":[\"$now\",[\"$new\"]]},{\"$eq\":[\"$now\",\"$old\"]}]}"

static void add_comparison(buffer *stages, const stage *on, const char *condition) {
    buffer_append_text(stages, WRAP);
    add_id_lookup(stages, on->link, on->target, "now");
    add_id_lookup(stages, on->link, on->names[ROLE_BEFORE], "old");
    buffer_format(stages, ",{\"$match\":{\"$expr\":%s}}", condition);
}

static status count_where(const stage *on, const char *condition, uint64_t *out, error *err) {
    buffer stages = {0};
    bson_t *counted;
    add_comparison(&stages, on, condition);
    buffer_append_text(&stages, ",{\"$count\":\"n\"}");
    status result = run_stages(on, ROLE_JOURNAL, &stages, &counted, err);
    *out = (uint64_t)part_integer(counted, "n");
    bson_destroy(counted);
    return result;
}

static status take_back_document(void *context, const bson_t *applied, error *err) {
    bson_t old;
    changes *writes = context;
    /* What an index refuses stays for now, and is counted afterwards. */
    status result = writes->size_bytes >= CHUNK_BYTES ? changes_send(writes, err) : STATUS_OK;
    TRY(result == STATUS_UNFIT ? STATUS_OK : result);
    return changes_add(writes, applied, part_document(applied, "old.0", &old) ? &old : NULL, err);
}

static status take_back_once(const stage *on, error *err) {
    buffer stages = {0};
    changes writes = changes_open(on);
    mongoc_write_concern_t *concern = server_durable_concern(on->link);
    mongoc_write_concern_append(concern, writes.settings);
    mongoc_write_concern_destroy(concern);
    BSON_APPEND_BOOL(writes.settings, "ordered", false);
    add_comparison(&stages, on, IS_APPLIED);
    status result = server_visit(on->link, 0, take_back_document, &writes, err,
                                 "{\"aggregate\":\"%s\",\"cursor\":{},\"pipeline\":%s,{\"$"
                                 "replaceWith\":{\"_id\":\"$new._id\",\"old\":\"$old\"}}]}",
                                 on->names[ROLE_JOURNAL], buffer_text(&stages));
    if (!result)
        result = changes_send(&writes, err);
    changes_close(&writes);
    buffer_release(&stages);
    return result == STATUS_UNFIT ? STATUS_OK : result;
}

/* A unique index may keep one document from going back until another has, so this goes on for as
 * long as it gets further. */
static status take_back(const stage *on, uint64_t *stayed, error *err) {
    *stayed = UINT64_MAX;
    for (uint64_t before = 0; *stayed && *stayed != before;) {
        before = *stayed;
        TRY(take_back_once(on, err));
        TRY(count_where(on, IS_APPLIED, stayed, err));
    }
    return STATUS_OK;
}

/* Leaves the journal to the next run on the target. */
static void keep_journal(stage *on) {
    on->made[ROLE_JOURNAL] = false;
    on->made[ROLE_BEFORE] = false;
}

static status apply_one_by_one(const merging *self, error *err) {
    stage *on = self->stage;
    server *link = on->link;
    uint64_t sent_before = link->sent_count;
    status result = server_ask(link, SEND_DURABLY, err,
                               "{\"aggregate\":\"%s\",\"cursor\":{},\"pipeline\":[{\"$merge\":{"
                               "\"into\":%s,\"whenMatched\":\"%s\"}}]}",
                               on->names[ROLE_JOURNAL], server_quote(link, on->target),
                               self->key->count ? "replace" : "fail");
    uint64_t stayed = 0;
    if (!result || link->sent_count == sent_before)
        return result;
    /* Without an answer, the server may still be at it. */
    if (!link->code || take_back(on, &stayed, &(error){0})) {
        keep_journal(on);
        error_hint(err,
                   "Some or all of the documents of %s may be in the collection. Unless all are, "
                   "the next run that writes to it takes them back.",
                   on->names[ROLE_JOURNAL]);
    } else if (stayed) {
        keep_journal(on);
        error_hint(err,
                   "%llu of the documents of %s stayed in the collection; the old ones are in %s.",
                   (unsigned long long)stayed, on->names[ROLE_JOURNAL], on->names[ROLE_BEFORE]);
    } else {
        error_hint(err, "What had been written was taken back: no document stayed.");
    }
    return result;
}

status merge_apply(const merging *self, error *err) {
    stage *on = self->stage;
    stage_role ready = self->key->count ? ROLE_MERGED : ROLE_LOAD;
    on->made[ROLE_JOURNAL] = true;
    TRY(catalog_rename(on->link, on->names[ready], on->names[ROLE_JOURNAL], false, 0, err));
    on->made[ready] = false;
    if (on->kind == SERVER_STANDALONE)
        return apply_one_by_one(self, err);
    if (self->size_bytes <= LIMIT_TRANSACTION_BYTES) {
        bool committing;
        status result = apply_in_transaction(self, &committing, err);
        if (result && committing && !on->link->code)
            error_hint(err, "The collection has either all of the rows or none of them.");
        if (result != STATUS_IO || !on->link->code || committing)
            return result;
        *err = (error){0};
    }
    job_note(on->link->job, "the server could not take the rows in one transaction, so others may "
                            "have seen them arrive one by one");
    return apply_one_by_one(self, err);
}

status merge_recover(void *context, stage *left, error *err) {
    uint64_t applied;
    uint64_t pending;
    uint64_t stayed;
    TRY(count_where(left, IS_APPLIED, &applied, err));
    TRY(count_where(left, IS_PENDING, &pending, err));
    if (!applied)
        return STATUS_OK;
    buffer_format(context, "an earlier run was cut off after it had written %llu document%s; ",
                  (unsigned long long)applied, plural(applied));
    if (!pending) {
        buffer_append_text(context, "those were all that it had, and they stay");
        return STATUS_OK;
    }
    TRY(take_back(left, &stayed, err));
    if (!stayed) {
        buffer_append_text(context, "they have been taken back");
        return STATUS_OK;
    }
    keep_journal(left);
    buffer_format(context, "%llu could not be taken back: see %s", (unsigned long long)stayed,
                  left->names[ROLE_JOURNAL]);
    return STATUS_OK;
}
