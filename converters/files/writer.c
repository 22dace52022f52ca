/* The writer of data sets. Rows that make one file go straight to it. All others are sorted into a
 * spool first, so that each file is written in one go, however the rows come. */
#include <limits.h>

#include "converters/files/files.h"
#include "converters/files/joint.h"
#include "converters/files/remote_tree.h"
#include "converters/files/shard.h"
#include "converters/folder/paths.h"
#include "converters/rows/rows.h"
#include "core/conform.h"
#include "core/print.h"

typedef struct files_output {
    writing *context;
    tree tree;
    set_layout layout;
    shard_plan plan;
    bool appends;  /* to files that are there */
    bool caseless; /* the file system takes `a` and `A` for one name */
    bool has_rows;

    bool sorts;
    shard only; /* unless it sorts */
    spool spool;
    name_index partitions; /* by their keys */
    buffer keys;           /* pointers to those, which it owns */
} files_output;

/* A row's key is the size and text of each of its key cells. */
typedef struct output_lane {
    const outflow *out;
    void *encoded;
    batch conformed;
    batch stored;
    buffer keys;
    buffer ends; /* of each row's key, as uint32_t; then each row's partition */
} output_lane;

static status find_route(files_output *self, error *err) {
    const writing *context = self->context;
    const stack *parts = &context->target->parts;
    if (parts->nodes[0]->kind != NODE_BYTES || !parts->nodes[0]->extensions)
        return FAIL(err, STATUS_USAGE, "a data set cannot be made of %s", parts->nodes[0]->name);
    self->plan = (shard_plan){
        context, &self->tree, .schema = &self->layout.stored,
        .limit_bytes = option_number(&context->target->options, "max-file-size", UINT64_MAX)};
    if (!self->plan.limit_bytes)
        return FAIL(err, STATUS_USAGE, "--max-file-size must be above 0");
    return run_find_route(context->run, &(stack){{&batches_node}, 1}, parts, NULL,
                          &self->plan.route, err);
}

static status files_open(void *state, writing *context, error *err) {
    files_output *self = state;
    self->context = context;
    TRY(layout_init(&self->layout, &context->target->options, err));
    if (option_flag(&context->target->options, "as-is", false))
        return FAIL(err, STATUS_USAGE,
                    "--as-is copies the files of a folder or a pattern, and nothing else can be "
                    "asked with it");
    TRY(find_route(self, err));
    TRY(tree_open(&self->tree, context, err));
    if (self->tree.occupied) {
        TRY(joint_check_committed(context, err));
        TRY(writing_meets_existing(context, err));
        TRY(context->mode == IF_EXISTS_APPEND
                ? layout_learn(&self->layout, context, err)
                : tree_check_disposable(&self->tree, context->run->graph, err));
    }
    if (context->target->joint)
        TRY(joint_meet(context->target->joint, &self->layout, err));
    self->appends = self->layout.old_types.type;
    context->existing_schema = self->appends ? &self->layout.old_types : NULL;
    self->plan.first_number =
        self->tree.remote ? remote_tree_next_number(self->tree.remote) : self->layout.next_number;
    return tree_begin(&self->tree, err);
}

static status start_spool(files_output *self, error *err) {
    int descriptor;
    TRY(tree_open_scratch(&self->tree, &descriptor, &self->caseless, err));
    return spool_init(&self->spool, self->context->job, &self->layout.stored, descriptor, err);
}

static status files_start(void *state, const field *schema, error *err) {
    files_output *self = state;
    TRY(layout_start(&self->layout, schema, err));
    if (self->tree.remote)
        TRY(remote_tree_describe(self->tree.remote, &self->layout, err));
    self->sorts = self->layout.keys.child_count || self->plan.limit_bytes != UINT64_MAX;
    /* Even if it is not used, this file shows now whether the format takes these columns. */
    TRY(shard_open(&self->only, &self->plan, "", self->plan.first_number, err));
    if (!self->sorts)
        return STATUS_OK;
    shard_close(&self->only, false);
    return start_spool(self, err);
}

static status find_keys(const files_output *self, output_lane *mine, batch *rows, error *err) {
    const set_layout *layout = &self->layout;
    size_t key_count = layout->keys.child_count;
    for (size_t level = 0; level < key_count; level++) {
        column *key = &rows->children[layout->key_columns[level]];
        status result = column_print(key, self->context->job, err);
        if (result)
            error_at_column(err, key->field->name);
        TRY(result);
    }
    buffer_reset(&mine->keys);
    if (!buffer_resize(&mine->ends, rows->length * sizeof(uint32_t)) ||
        !buffer_reserve(&mine->keys, 0))
        return FAIL_MEMORY(err);
    char *at = mine->keys.data;
    for (size_t row = 0; row < rows->length; row++) {
        for (size_t level = 0; level < key_count; level++) {
            const column *key = &rows->children[layout->key_columns[level]];
            cell value = column_cells(key)[row];
            size_t size = (size_t)LARGER(value.size, 0);
            if (!(at = buffer_room(&mine->keys, at, sizeof value.size + size)))
                return FAIL_MEMORY(err);
            at = copy_padded(mempcpy(at, &value.size, sizeof value.size), key->text + value.start,
                             size);
        }
        ((uint32_t *)mine->ends.data)[row] = (uint32_t)(at - mine->keys.data);
    }
    return STATUS_OK;
}

static status files_encode(void *state, void *lane, batch *rows, error *err) {
    files_output *self = state;
    output_lane *mine = lane;
    const set_layout *layout = &self->layout;
    if (self->appends) {
        TRY(column_renew(&mine->conformed, &layout->table, err));
        TRY(conform_rows(rows, &mine->conformed, PARSE_EXACT, self->context->job, err));
        TRY(column_gather(&mine->conformed, err));
        rows = &mine->conformed;
    }
    if (self->sorts)
        TRY(find_keys(self, mine, rows, err));
    TRY(column_renew(&mine->stored, &layout->stored, err));
    mine->stored.length = rows->length;
    for (size_t i = 0; i < layout->stored.child_count; i++)
        column_swap(&rows->children[layout->stored_columns[i]], &mine->stored.children[i]);
    mine->out = &self->only.out;
    return self->sorts ? STATUS_OK
                       : outflow_encode(&self->only.out, &mine->encoded, &mine->stored, err);
}

static status name_partition(const files_output *self, char *key, buffer *folder, error *err) {
    const set_layout *layout = &self->layout;
    for (size_t level = 0; level < layout->keys.child_count; level++) {
        const field *type = &layout->table.children[layout->key_columns[level]];
        int32_t size = (int32_t)load_32(key);
        char *text = key + sizeof size;
        key = text + LARGER(size, 0);
        if (type->type == TYPE_TIMESTAMP && size > 0)
            timestamp_set_mark(text, ' ');
        size_t start = folder->size;
        hive_name_folder(folder, type->name, size == CELL_NULL ? NULL : text, (size_t)(key - text),
                         self->caseless);
        if (folder->size - start > NAME_MAX) {
            error_at_column(err, type->name);
            error_hint(err, "Partition by a column with shorter values.");
            return FAIL(err, STATUS_UNFIT,
                        "the folder for '%s' would have a name of %zu bytes, and the limit is %d",
                        excerpt_of(text, (size_t)(key - text)).text, folder->size - start,
                        NAME_MAX);
        }
        buffer_append_byte(folder, '/');
    }
    return STATUS_OK;
}

/* May change the key's text. */
static status add_partition(files_output *self, char *key, size_t size, error *err) {
    if (!buffer_reserve(&self->keys, sizeof key))
        return FAIL_MEMORY(err);
    char *kept = memory_copy(key, size);
    buffer_append(&self->keys, &kept, sizeof kept);
    if (!kept || !name_index_add(&self->partitions, kept, size, self->partitions.count))
        return FAIL_MEMORY(err);
    buffer folder = {0};
    status result = name_partition(self, key, &folder, err);
    const char *name = buffer_text(&folder);
    if (!result)
        result = folder.failed ? FAIL_MEMORY(err) : spool_add_partition(&self->spool, name, err);
    buffer_release(&folder);
    return result;
}

static status sort_rows(files_output *self, output_lane *mine, error *err) {
    uint32_t *ends = (uint32_t *)mine->ends.data;
    uint32_t start = 0;
    for (size_t row = 0; row < mine->stored.length; row++) {
        char *key = mine->keys.data + start;
        size_t size = ends[row] - start;
        size_t number = name_index_find(&self->partitions, key, size);
        if (UNLIKELY(number == NAME_ABSENT)) {
            number = self->partitions.count;
            status result = add_partition(self, key, size, err);
            err->row = result == STATUS_UNFIT ? row + 1 : 0;
            TRY(result);
        }
        start = ends[row];
        ends[row] = (uint32_t)number;
    }
    return spool_add_rows(&self->spool, &mine->stored, ends, err);
}

static status files_write(void *state, void *lane, batch *rows, error *err) {
    files_output *self = state;
    output_lane *mine = lane;
    (void)rows;
    self->has_rows = true;
    return self->sorts ? sort_rows(self, mine, err)
                       : outflow_write(&self->only.out, mine->encoded, &mine->stored, err);
}

static void release_keys(files_output *self) {
    for (size_t at = 0; at < self->keys.size; at += sizeof(char *))
        memory_free(*(char **)(self->keys.data + at));
    buffer_release(&self->keys);
    name_index_release(&self->partitions);
}

/* A key whose marker would need too long a name does without. */
static status write_marker(const files_output *self, size_t level, buffer *name, error *err) {
    size_t position = self->layout.key_columns[level];
    hive_name_marker(name, level, position, &self->layout.table.children[position]);
    const char *path = buffer_text(name);
    TRY(buffer_status(name, err));
    if (name->size > NAME_MAX) {
        job_note(self->context->job,
                 "the name of partition key %zu is too long for its type to be recorded",
                 level + 1);
        return STATUS_OK;
    }
    return tree_create_empty(&self->tree, path, err);
}

static status files_finish(void *state, error *err) {
    files_output *self = state;
    const joint *shared = self->context->target->joint;
    release_keys(self);
    if (shared && shared->file_count) {
        shard_close(&self->only, false);
        self->has_rows = true;
        TRY(joint_adopt(shared, &self->plan, err));
    } else if (self->sorts && self->has_rows) {
        TRY(spool_seal(&self->spool, err));
        TRY(shards_write(&self->plan, &self->spool, err));
    } else {
        if (self->sorts)
            TRY(shard_open(&self->only, &self->plan, "",
                           self->layout.keys.child_count ? NO_NUMBER : self->plan.first_number,
                           err));
        TRY(outflow_finish(&self->only.out, err));
        shard_close(&self->only, self->has_rows || !self->appends);
    }
    /* Before the commit, which would send the scratch file to the disk too. */
    spool_release(&self->spool);
    self->context->written_bytes = self->plan.written_bytes;
    for (size_t level = 0; !self->appends && level < self->layout.keys.child_count; level++) {
        buffer name = {0};
        status result = write_marker(self, level, &name, err);
        buffer_release(&name);
        TRY(result);
    }
    return STATUS_OK;
}

static status files_commit(void *state, error *err) {
    files_output *self = state;
    bool adds = self->context->mode == IF_EXISTS_APPEND;
    if (self->appends && !self->has_rows && !self->tree.remote)
        return STATUS_OK;
    /* Again, for what has been put there meanwhile. */
    if (!adds)
        TRY(tree_check_disposable(&self->tree, self->context->run->graph, err));
    return tree_commit(&self->tree, adds, err);
}

static status files_drop(writing *context, error *err) {
    if (context->target->remote)
        return remote_tree_drop(context, err);
    tree doomed = {0};
    status result = tree_open(&doomed, context, err);
    if (!result)
        result = tree_check_disposable(&doomed, context->run->graph, err);
    if (!result)
        result = staged_folder_drop(&doomed.local, err);
    tree_close(&doomed);
    return result;
}

static void files_release(void *lane) {
    output_lane *self = lane;
    if (self->out)
        outflow_release_lane(self->out, &self->encoded);
    column_release(&self->conformed);
    column_release(&self->stored);
    buffer_release(&self->keys);
    buffer_release(&self->ends);
}

static void files_close(void *state) {
    files_output *self = state;
    shard_close(&self->only, false);
    release_keys(self);
    spool_release(&self->spool);
    layout_release(&self->layout);
    tree_close(&self->tree);
}

const writer_ops files_writer = {
    .state_size = sizeof(files_output),
    .lane_size = sizeof(output_lane),
    .open = files_open,
    .start = files_start,
    .encode = files_encode,
    .write = files_write,
    .finish = files_finish,
    .commit = files_commit,
    .drop = files_drop,
    .release = files_release,
    .close = files_close,
};
