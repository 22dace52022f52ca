

#include "converters/bcolz/sink.h"
#include "converters/dtype/identifiers.h"
#include "converters/dtype/packer.h"
#include "converters/folder/paths.h"
#include "core/utf8.h"

#define CHUNK_BYTES (256 * KIB)

/* bcolz makes a named tuple of the columns. */
static const identifier_rules python_names = {
    LIMIT_IDENTIFIER_BYTES,
    " False None True and as assert async await break class continue def del elif else except "
    "finally "
    "for from global if import in is lambda nonlocal not or pass raise return try while with "
    "yield ",
    "",
    "",
    .unicode = true,
};

typedef struct bcolz_target {
    packer packer;
    staged_folder tree;
    ctable old;
    bool appends;
    bool is_lone;
    field names; /* of a new table's columns */
    sink *sinks;
    size_t sink_count;
    backlog_slice next;
} bcolz_target;

static status inspect_entry(void *context, entry found, error *err) {
    static const char *const files[] = {"__rootdirs__", "__attrs__", "sizes", "storage",
                                        ".DS_Store"};
    size_t depth = *(const size_t *)context;
    bool known = starts_with(found.name, "__") && strchr(found.name, '.') &&
                 !strcmp(strrchr(found.name, '.'), ".blp");
    for (size_t i = 0; i < COUNT_OF(files); i++)
        known |= !strcmp(found.name, files[i]);
    if (S_ISDIR(found.mode) && depth < 2)
        return each_entry(found.folder, found.name, inspect_entry, &(size_t){depth + 1}, err);
    if (known && S_ISREG(found.mode))
        return STATUS_OK;
    error_hint(err,
               "Only a folder that holds nothing but a ctable or a carray is changed or dropped.");
    return FAIL(err, STATUS_DENIED, "it holds %s, which is no part of bcolz",
                excerpt_of(found.name, strlen(found.name)).text);
}

static status check_disposable(const staged_folder *self, error *err) {
    const place *target = &self->lock.target;
    return each_entry(target->folder, target->name, inspect_entry, &(size_t){0}, err);
}

static status writer_open(void *state, writing *context, error *err) {
    bcolz_target *self = state;
    self->packer.context = context;
    self->packer.by_column = true;
    uint64_t level = option_number(&context->target->options, "compression-level", 1);
    if (level < 1 || level > 9)
        return FAIL(err, STATUS_USAGE, "the compression level of Blosc is from 1 to 9");
    TRY(staged_folder_open(&self->tree, context->job, context->target->location, err));
    if (!self->tree.occupied)
        return STATUS_OK;
    TRY(writing_meets_existing(context, err));
    TRY(check_disposable(&self->tree, err));
    if (context->mode != IF_EXISTS_APPEND)
        return STATUS_OK;
    self->appends = true;
    TRY(ctable_open(&self->old, context->job, context->target->location, err));
    self->is_lone = self->old.is_lone;
    for (size_t i = 0; i < self->old.array_count; i++)
        if (carray_item(self->old.arrays[i].row)->kind == DTYPE_OBJECT)
            return FAIL(err, STATUS_UNFIT, "appending to Python objects is not supported");
    TRY(dtype_copy(&self->packer.layout, &self->old.layout, err));
    return packer_adopt(&self->packer, !self->is_lone || self->old.layout.child_count == 1, err);
}

static status lay_out(bcolz_target *self, const field *schema, error *err) {
    dtype *layout = &self->packer.layout;
    self->is_lone = option_flag(&self->packer.context->target->options, "plain", false);
    if (self->is_lone && schema->child_count != 1) {
        error_hint(err, "Choose it with --columns, or leave out --plain.");
        return FAIL(err, STATUS_UNFIT, "a carray takes one column, not %zu", schema->child_count);
    }
    for (const field *each = schema->children; each < schema->children + schema->child_count;
         each++) {
        dtype *member = dtype_add(layout, each->name, strlen(each->name));
        field flat = type_is_nested(each->type) ? (field){.type = TYPE_STRING} : *each;
        flat.fixed_size = 0;
        TRY(member ? dtype_of_field(&flat, member, err) : FAIL_MEMORY(err));
        TRY(dtype_place_last(layout, err));
    }
    return self->is_lone ? STATUS_OK
                         : identifiers_make(&python_names, schema, self->packer.context->job,
                                            &self->names, err);
}

static status match_names(bcolz_target *self, const field *schema, error *err) {
    dtype *layout = &self->packer.layout;
    status result = dtype_to_field(layout, &self->names, err);
    result = result ? result : identifiers_match(&python_names, schema, &self->names, err);
    for (size_t i = 0; !result && i < layout->child_count; i++) {
        const char *name = self->is_lone && schema->child_count == 1 && layout->child_count == 1
                               ? schema->children->name
                               : self->names.children[i].name;
        result = dtype_rename(&layout->children[i], name, strlen(name), err);
    }
    return result;
}

static status writer_start(void *state, const field *schema, error *err) {
    bcolz_target *self = state;
    TRY(self->appends ? match_names(self, schema, err) : lay_out(self, schema, err));
    return packer_start(&self->packer, schema, err);
}

static status each_sink(bcolz_target *self, task_function *task, error *err) {
    return workers_each(self->packer.context->job->workers, self->sink_count, task, self, err);
}

static status begin_task(void *context, size_t index, size_t thread, error *err) {
    (void)thread;
    return sink_begin(&((bcolz_target *)context)->sinks[index], err);
}

static status begin(bcolz_target *self, error *err) {
    const writing *context = self->packer.context;
    const dtype *layout = &self->packer.widest;
    if (self->sinks)
        return STATUS_OK;
    size_t count = self->is_lone ? 1 : layout->child_count;
    if (!(self->sinks = memory_new(count, sizeof(sink))))
        return FAIL_MEMORY(err);
    const char *compressor = option_text(&context->target->options, "compression", "lz4");
    bool stores = !strcmp(compressor, "none");
    int level = stores ? 0 : (int)option_number(&context->target->options, "compression-level", 5);
    size_t chunk_bytes = SMALLER(CHUNK_BYTES, context->job->memory_bytes / 6 / count);
    for (; self->sink_count < count; self->sink_count++) {
        size_t i = self->sink_count;
        const dtype *row = self->is_lone ? layout : &layout->children[i];
        const carray *old = self->appends ? &self->old.arrays[i] : NULL;
        size_t rows = LARGER(chunk_bytes / LARGER(row->size_bytes, 1), 1);
        self->sinks[i] = (sink){context->job,
                                &self->tree,
                                old             ? old->folder
                                : self->is_lone ? "."
                                                : self->names.children[i].name,
                                row,
                                stores ? "lz4" : compressor,
                                level,
                                (size_t)1 << (63 - __builtin_clzll(rows)),
                                old};
    }
    TRY(staged_folder_begin(&self->tree, err));
    return each_sink(self, begin_task, err);
}

static status add_task(void *context, size_t index, size_t thread, error *err) {
    (void)thread;
    bcolz_target *self = context;
    const batch *rows = self->next.rows;
    return sink_add(&self->sinks[index], self->is_lone ? rows : &rows->children[index],
                    self->next.start, self->next.count, err);
}

static status write_slice(void *context, backlog_slice *next, error *err) {
    bcolz_target *self = context;
    self->next = *next;
    return each_sink(self, add_task, err);
}

static status writer_write(void *state, void *lane, batch *rows, error *err) {
    bcolz_target *self = state;
    const batch *stored = &((const packer_lane *)lane)->rows;
    TRY(packer_write(state, lane, rows, err));
    if (self->packer.waits)
        return STATUS_OK;
    TRY(begin(self, err));
    return write_slice(self, &(backlog_slice){stored, 0, stored->length}, err);
}

static status finish_task(void *context, size_t index, size_t thread, error *err) {
    (void)thread;
    return sink_finish(&((bcolz_target *)context)->sinks[index], err);
}

/* bcolz reads its JSON as ASCII. */
static void append_escaped(buffer *text, const char *name) {
    for (size_t size, left = strlen(name); left; name += size, left -= size) {
        uint32_t point = utf8_decode(name, size = utf8_character_size(name, left));
        if (point < 0x80)
            buffer_append_byte(text, *name);
        else if (point < 0x10000)
            buffer_format(text, "\\u%04x", point);
        else
            buffer_format(text, "\\u%04x\\u%04x", 0xD7C0 + (point >> 10), 0xDC00 + (point & 0x3FF));
    }
}

static status describe_table(const bcolz_target *self, error *err) {
    const sink top = {.tree = &self->tree, .folder = "."};
    if (self->appends) {
        TRY(sink_keep(&top, "__attrs__", err));
        return sink_keep(&top, "__rootdirs__", err);
    }
    TRY(sink_put(&top, "__attrs__", "{}\n", 3, err));
    buffer text = {0};
    for (size_t i = 0; i < self->sink_count; i++) {
        buffer_append_text(&text, i ? "\", \"" : "{\"names\": [\"");
        append_escaped(&text, self->sinks[i].folder);
    }
    buffer_append_text(&text, "\"]}\n");
    status result =
        text.failed ? FAIL_MEMORY(err) : sink_put(&top, "__rootdirs__", text.data, text.size, err);
    buffer_release(&text);
    return result;
}

static status writer_finish(void *state, error *err) {
    bcolz_target *self = state;
    TRY(begin(self, err));
    TRY(backlog_replay(&self->packer.backlog,
                       &(replay){&self->packer.stored, 0, self, NULL, write_slice}, err));
    TRY(each_sink(self, finish_task, err));
    for (size_t i = 0; i < self->sink_count; i++)
        self->packer.context->written_bytes += self->sinks[i].packed_bytes;
    return self->is_lone ? STATUS_OK : describe_table(self, err);
}

static status writer_commit(void *state, error *err) {
    return staged_folder_commit(&((bcolz_target *)state)->tree, false, err);
}

static status writer_drop(writing *context, error *err) {
    staged_folder folder = {0};
    status result = staged_folder_open(&folder, context->job, context->target->location, err);
    result = result ? result : check_disposable(&folder, err);
    result = result ? result : staged_folder_drop(&folder, err);
    staged_folder_close(&folder);
    return result;
}

static void writer_close(void *state) {
    bcolz_target *self = state;
    for (size_t i = 0; i < self->sink_count; i++)
        buffer_release(&self->sinks[i].pending);
    memory_free(self->sinks);
    field_release(&self->names);
    ctable_release(&self->old);
    staged_folder_close(&self->tree);
    packer_release(&self->packer);
}

const writer_ops bcolz_writer = {
    .state_size = sizeof(bcolz_target),
    .lane_size = sizeof(packer_lane),
    .open = writer_open,
    .start = writer_start,
    .encode = packer_encode,
    .write = writer_write,
    .finish = writer_finish,
    .commit = writer_commit,
    .drop = writer_drop,
    .release = packer_release_lane,
    .close = writer_close,
};
