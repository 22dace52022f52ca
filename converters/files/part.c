#include "converters/files/part.h"

#include "core/conform.h"
#include "core/utf8.h"
#include "graph/site.h"

void part_announce(const catalog *known, size_t index) {
    const listed_file *file = &known->listing.files[index];
    const budget *funds = &known->run->job->budget;
    if (known->run->source->remote && !file->skipped && file->size_bytes <= SMALL_FILE_BYTES &&
        funds->used_bytes < funds->limit_bytes / 3 &&
        catalog_kind(known, index)->stack.nodes[0]->kind == NODE_BYTES &&
        listing_fetch(&known->listing, known->run, index, &(error){0}))
        return; /* opening it tells why */
}

status part_open(const catalog *known, size_t index, part **out, error *err) {
    listed_file *file = &known->listing.files[index];
    const file_kind *kind = catalog_kind(known, index);
    part *self = *out = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    self->catalog = known;
    self->index = index;
    self->source = (endpoint){.stack = kind->stack,
                              .label = file->path,
                              .location = file->path,
                              .item = known->run->source->item,
                              .options = known->options,
                              .remote = known->run->source->remote,
                              .site = known->run->source->site,
                              .learnt = file->learnt,
                              .learnt_free = file->learnt_free,
                              .settled = file->settled,
                              .share = known->run->source->share,
                              .family = kind->family};
    if (kind->stack.nodes[0]->kind == NODE_BYTES)
        TRY(blame(listing_fetch(&known->listing, known->run, index, err), NULL, &self->source,
                  err));
    self->source.input = file->fetched;
    file->fetched = NULL;
    return inflow_open(&self->in, known->run, &self->source, &kind->route, known->hints, err);
}

status part_lane(part *self, size_t number, inflow_lane **out, error *err) {
    size_t count = pipeline_lane_count(self->in.context.job) + 1;
    if (!self->lanes && (self->lanes = memory_new(count, sizeof *self->lanes)))
        self->lane_count = count;
    if (self->lanes && !self->lanes[number])
        self->lanes[number] = memory_new(1, sizeof(inflow_lane));
    *out = self->lanes ? self->lanes[number] : NULL;
    return *out ? STATUS_OK : FAIL_MEMORY(err);
}

static status fill_labels(part *self, error *err) {
    const catalog *known = self->catalog;
    const char *path = self->source.location;
    TRY(column_init(&self->labels, &known->labels, err));
    for (size_t i = 0; i < self->labels.child_count; i++) {
        if (i != known->path_label)
            TRY(hive_append_value(&self->labels.children[i],
                                  listing_below(&known->listing, self->index), err));
        else if (utf8_valid_size(path, strlen(path), SIMD_PORTABLE) == strlen(path))
            column_append_bytes(&self->labels.children[i], path, strlen(path));
        else
            return FAIL(err, STATUS_UNFIT, "its name is not UTF-8, so no column can hold it");
    }
    return column_status(&self->labels, err);
}

static status find_origins(part *self, error *err) {
    const catalog *known = self->catalog;
    const field *own = self->in.schema;
    if (!(self->origins = memory_new(known->schema.child_count, sizeof *self->origins)))
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < known->schema.child_count; i++)
        self->origins[i].position = NAME_ABSENT;
    for (size_t i = 0; i < own->child_count; i++) {
        const field *each = &own->children[i];
        size_t found = name_index_find(&known->names, each->name, strlen(each->name));
        if (found == NAME_ABSENT)
            return FAIL(err, STATUS_IO, "it changed while it was being read");
        self->origins[found] = (origin){i, field_same_type(each, &known->schema.children[found])};
        status result = self->origins[found].same_type
                            ? STATUS_OK
                            : conform_check(each, &known->schema.children[found], err);
        if (result)
            error_at_column(err, each->name);
        TRY(result);
    }
    return STATUS_OK;
}

status part_plan(part *self, error *err) {
    TRY(blame(find_origins(self, err), NULL, &self->source, err));
    return blame(fill_labels(self, err), NULL, &self->source, err);
}

/* Fills the bytes with copies of the first `size`. */
static void repeat_bytes(char *to, size_t total, const char *value, size_t size) {
    memcpy(to, value, size);
    for (size_t done = size; done < total; done *= 2)
        memcpy(to + done, to, SMALLER(done, total - done));
}

static status repeat_label(column *to, const column *label, size_t count, error *err) {
    type_id type = to->field->type;
    if (label->null_count) {
        column_append_nulls(to, count);
        return column_status(to, err);
    }
    TRY(column_resize(to, count, err));
    size_t size = type_is_bytes(type) ? label->values.size : type_width(type);
    if (type == TYPE_BOOL) {
        memset(to->values.data, bit_get(label->values.data, 0) ? 0xFF : 0, to->values.size);
        return STATUS_OK;
    }
    if (!buffer_resize(&to->values, count * size))
        return FAIL_MEMORY(err);
    repeat_bytes(to->values.data, count * size, label->values.data, size);
    for (size_t row = 0; type_is_bytes(type) && row <= count; row++)
        column_offsets(to)[row] = (int32_t)(row * size);
    return column_status(to, err);
}

static status shape_column(const part *self, batch *rows, size_t index, column *to, error *err) {
    const origin *source = &self->origins[index];
    const column_plan *plan = &self->catalog->plans[index];
    column *from = source->position == NAME_ABSENT ? NULL : &rows->children[source->position];
    if (plan->label != NAME_ABSENT) {
        /* A file of a family has all its columns, so those that it lacks show only as nulls. */
        if (from && self->source.family)
            TRY(column_gather(from, err));
        if (!from || (self->source.family && from->null_count == from->length))
            return repeat_label(to, &self->labels.children[plan->label], rows->length, err);
    }
    if (!from)
        column_append_nulls(to, rows->length);
    else if (source->same_type)
        column_swap(from, to);
    else
        return conform_rows(from, to, plan->mode, self->in.context.job, err);
    return column_status(to, err);
}

status part_shape(const part *self, batch *rows, batch *out, error *err) {
    TRY(column_renew(out, &self->catalog->schema, err));
    out->length = rows->length;
    for (size_t i = 0; i < out->child_count; i++) {
        status result = shape_column(self, rows, i, &out->children[i], err);
        if (result == STATUS_UNFIT) {
            error_at_column(err, out->children[i].field->name);
            error_hint(err,
                       "Name a type that holds the values of all files with --type COLUMN=TYPE.");
        }
        TRY(blame(result, NULL, &self->source, err));
    }
    return STATUS_OK;
}

void part_close(part *self) {
    if (!self)
        return;
    for (size_t i = 0; i < self->lane_count; i++) {
        if (self->lanes[i])
            inflow_release_lane(&self->in, self->lanes[i]);
        memory_free(self->lanes[i]);
    }
    inflow_close(&self->in);
    input_close(self->source.input);
    mirror_close(&self->source);
    listed_file *file = &self->catalog->listing.files[self->index];
    file->learnt = self->source.learnt;
    file->learnt_free = self->source.learnt_free;
    file->settled = self->source.settled;
    column_release(&self->labels);
    column_release(&self->shaped);
    memory_free(self->origins);
    memory_free(self->lanes);
    memory_free(self);
}
