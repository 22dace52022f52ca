/* Writes an object. Its parts go out side by side as they fill, and completing the upload is the
 * commit. What fits into one part is held, and a single request is its commit. */
#include <inttypes.h>
#include <stdio.h>

#include "converters/remote/aws/s3.h"
#include "converters/remote/aws/xml.h"

#define LIMIT_PARTS 10000
#define LEAST_PART_BYTES (5 * MIB)
#define LARGEST_PART_BYTES (5120 * MIB)
/* The size is not known beforehand, so parts grow by a MiB after each so many. */
#define PARTS_PER_GROWTH 100
#define HELD_BYTES (64 * KIB)
#define COPY_PART_BYTES (256 * MIB)

typedef struct part_tag {
    char text[LIMIT_VERSION];
} part_tag;

typedef struct s3_part {
    errand errand;
    struct s3_upload *owner;
    size_t number;
    buffer bytes;
    part_tag tag;
    struct s3_part *next;
} s3_part;

typedef struct s3_upload {
    upload base;
    aws_service *service;
    char *path;
    char *replaces;
    const char *media_type;
    size_t held_bytes; /* the most that may stay in memory from the finish to the commit */
    char token[33];    /* stored with the object, to know it by if the commit's answer is lost */
    char *id;          /* escaped; NULL until there is an upload of parts */
    bool is_committed;
    atomic_bool abandoned;

    buffer filling;
    s3_part *sending; /* the oldest first */
    size_t part_count;
    buffer tags; /* of the parts that are there, as XML */
} s3_upload;

static size_t part_size_bytes(const s3_upload *self) {
    size_t grown = SMALLER(LEAST_PART_BYTES + self->part_count / PARTS_PER_GROWTH * MIB,
                           self->base.site->job->memory_bytes / 8);
    return (size_t)option_number(&self->service->settings.options, "part-size",
                                 LARGER(grown, LEAST_PART_BYTES));
}

static status begin_parts(s3_upload *self, error *err) {
    if (self->id)
        return STATUS_OK;
    /* If it were cancelled halfway, nobody would know which upload to abort. */
    aws_call call = {{"POST", .cleans_up = true},
                     self->path,
                     "uploads=",
                     {{"content-type", self->media_type}, {"x-amz-meta-into-upload", self->token}},
                     .root = "InitiateMultipartUploadResult"};
    status result = aws_send(self->service, &call, err);
    char *id = result ? NULL : xml_find(&call.web.text, "UploadId");
    buffer escaped = {0};
    web_escape(&escaped, id ? id : "", false);
    if (!result &&
        (!escaped.size || escaped.failed || !(self->id = memory_copy(escaped.data, escaped.size))))
        result = FAIL(err, STATUS_IO, "the server names no upload");
    buffer_release(&escaped);
    memory_free(id);
    web_call_release(&call.web);
    return result;
}

/* Sends a call for the upload, or for its part of that number. Releases the call's memory. */
static status send_within(s3_upload *self, aws_call *call, size_t number, part_tag *tag,
                          error *err) {
    char *query = number ? memory_format("partNumber=%zu&uploadId=%s", number, self->id)
                         : memory_format("uploadId=%s", self->id);
    call->path = self->path;
    call->query = query;
    status result = query ? aws_send(self->service, call, err) : FAIL_MEMORY(err);
    char *told = !result && tag && call->root ? xml_find(&call->web.text, "ETag") : NULL;
    if (tag)
        snprintf(tag->text, sizeof tag->text, "%s", told ? told : call->web.answer.etag);
    memory_free(told);
    memory_free(query);
    web_call_release(&call->web);
    return result;
}

static status send_part(errand *base, error *err) {
    s3_part *self = (s3_part *)base;
    aws_call call = {{"PUT", .body = self->bytes.data, .body_bytes = self->bytes.size,
                      .abandoned = &self->owner->abandoned},
                     .needs_etag = true};
    return send_within(self->owner, &call, self->number, &self->tag, err);
}

static void add_tag(s3_upload *self, size_t number, const part_tag *tag) {
    buffer_format(&self->tags, "<Part><PartNumber>%zu</PartNumber>", number);
    xml_append_element(&self->tags, "ETag", tag->text);
    buffer_append_text(&self->tags, "</Part>");
}

/* Waits for the oldest part, and keeps its room to be filled again unless there is room already. */
static status land_part(s3_upload *self, error *err) {
    s3_part *oldest = self->sending;
    status result = crew_wait(self->base.site->crew, &oldest->errand, err);
    self->sending = oldest->next;
    add_tag(self, oldest->number, &oldest->tag);
    oldest->bytes.size = 0;
    if (!self->filling.data)
        buffer_swap(&self->filling, &oldest->bytes);
    buffer_release(&oldest->bytes);
    memory_free(oldest);
    return result;
}

static status launch_part(s3_upload *self, error *err) {
    if (self->part_count == LIMIT_PARTS) {
        error_hint(err, "Raise --memory or --part-size, or write a data set with --max-file-size.");
        return FAIL(err, STATUS_LIMIT, "it needs more than the %d parts that S3 allows",
                    LIMIT_PARTS);
    }
    TRY(begin_parts(self, err));
    s3_part **link = &self->sending;
    while (*link)
        link = &(*link)->next;
    if (!(*link = memory_new(1, sizeof **link)))
        return FAIL_MEMORY(err);
    **link = (s3_part){{send_part}, self, ++self->part_count, self->filling};
    self->filling = (buffer){0};
    crew_send(self->base.site->crew, &(*link)->errand);
    return STATUS_OK;
}

/* Parts take a quarter of the memory at most, and less if the rest of the job needs it. */
static bool has_room_for_another(const s3_upload *self, size_t size) {
    const job *owner = self->base.site->job;
    size_t count = 1;
    for (const s3_part *each = self->sending; each; each = each->next)
        count++;
    return count <= crew_size(self->base.site->crew) && count * size <= owner->memory_bytes / 4 &&
           owner->budget.used_bytes + size <= owner->budget.limit_bytes / 3 * 2;
}

static status make_room(s3_upload *self, error *err) {
    size_t size = part_size_bytes(self);
    while (self->sending && (crew_is_done(self->base.site->crew, &self->sending->errand) ||
                             (!self->filling.data && !has_room_for_another(self, size))))
        TRY(land_part(self, err));
    if (self->filling.capacity < size)
        buffer_release(&self->filling);
    return STATUS_OK;
}

/* Grows as a buffer does while the object may be small, but never past a part. */
static bool grow(buffer *bytes, size_t extra, size_t part_bytes, bool is_first) {
    if (bytes->size + extra <= bytes->capacity ||
        (is_first && bytes->size + extra <= part_bytes / 8))
        return buffer_reserve(bytes, extra);
    char *data = memory_resize(bytes->data, part_bytes + BUFFER_PADDING, 1);
    if (data)
        *bytes = (buffer){data, bytes->size, part_bytes};
    return data;
}

static status upload_write(output *base, const char *data, size_t size, error *err) {
    s3_upload *self = (s3_upload *)base;
    for (size_t taken; size; data += taken, size -= taken) {
        if (self->filling.size == part_size_bytes(self)) {
            TRY(launch_part(self, err));
            TRY(make_room(self, err));
        }
        taken = SMALLER(size, part_size_bytes(self) - self->filling.size);
        if (!grow(&self->filling, taken, part_size_bytes(self), !self->part_count))
            return FAIL_MEMORY(err);
        buffer_append(&self->filling, data, taken);
    }
    return STATUS_OK;
}

static status upload_finish(output *base, error *err) {
    s3_upload *self = (s3_upload *)base;
    /* Holding a small file of a data set saves two of its three requests. */
    const budget *funds = &self->base.site->job->budget;
    bool may_hold = self->held_bytes == SIZE_MAX || (self->filling.size <= self->held_bytes &&
                                                     funds->used_bytes < funds->limit_bytes / 4);
    if (self->filling.size && (self->id || !may_hold))
        TRY(launch_part(self, err));
    while (self->sending)
        TRY(land_part(self, err));
    if (self->id)
        buffer_release(&self->filling);
    return buffer_status(&self->tags, err);
}

static void upload_close(output *base) {
    s3_upload *self = (s3_upload *)base;
    self->abandoned = true;
    for (s3_part *each = self->sending, *next; each; each = next) {
        next = each->next;
        crew_withdraw(self->base.site->crew, &each->errand);
        buffer_release(&each->bytes);
        memory_free(each);
    }
    buffer_release(&self->filling);
    buffer_release(&self->tags);
    /* The job may have failed for want of memory. */
    budget *charged = memory_charge(NULL);
    status aborted =
        self->id && !self->is_committed
            ? send_within(self, &(aws_call){{"DELETE", .cleans_up = true}}, 0, NULL, &(error){0})
            : STATUS_OK;
    memory_charge(charged);
    if (aborted && aborted != STATUS_MISSING)
        job_note(self->base.site->job, "the unfinished upload of %.500s could not be aborted",
                 self->path);
    memory_free(self->path);
    memory_free(self->replaces);
    memory_free(self->id);
    memory_free(self);
}

status s3_open_upload(site *base, const upload_terms *terms, upload **out, error *err) {
    static const output_ops ops = {upload_write, upload_finish, upload_close};
    s3_upload *self = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    *self = (s3_upload){{{&ops}, base},
                        &((s3_store *)base)->service,
                        memory_copy_text(terms->path),
                        terms->replaces ? memory_copy_text(terms->replaces) : NULL,
                        terms->media_type,
                        !terms->waits   ? SIZE_MAX
                        : terms->folder ? HELD_BYTES
                                        : 0};
    size_t part_bytes = part_size_bytes(self);
    status result = !self->path || !self->replaces != !terms->replaces ? FAIL_MEMORY(err)
                    : part_bytes < LEAST_PART_BYTES || part_bytes > LARGEST_PART_BYTES
                        ? FAIL(err, STATUS_USAGE, "--part-size must be from 5M to 5G")
                        : aws_make_token(self->token, err);
    if (result)
        upload_close(&self->base.output);
    else
        *out = &self->base;
    return result;
}

typedef struct copying {
    s3_upload *upload;
    const remote_file *file;
    const char *source; /* escaped */
    uint64_t part_bytes;
    part_tag *tags;
} copying;

static status copy_part(void *context, size_t index, error *err) {
    const copying *self = context;
    uint64_t start = index * self->part_bytes;
    uint64_t size_bytes = self->file->size_bytes;
    char range[64];
    snprintf(range, sizeof range, "bytes=%" PRIu64 "-%" PRIu64, start,
             SMALLER(start + self->part_bytes, size_bytes) - 1);
    aws_call call = {
        {"PUT"},
        .headers = {{"x-amz-copy-source", self->source},
                    {"x-amz-copy-source-if-match", self->file->version},
                    {"x-amz-copy-source-range", size_bytes > self->part_bytes ? range : NULL}},
        .root = "CopyPartResult"};
    status result = send_within(self->upload, &call, index + 1, &self->tags[index], err);
    if (result == STATUS_EXISTS)
        return ranged_refuse_change(err);
    /* The target's credentials may not read the source, or the store may not copy. */
    return result == STATUS_DENIED || result == STATUS_MISSING || call.web.answer.code == 501
               ? STATUS_UNIMPLEMENTED
               : result;
}

static bool is_same_store(const aws_service *a, const aws_service *b) {
    return a->endpoint && b->endpoint ? !strcmp(a->endpoint, b->endpoint)
                                      : a->endpoint == b->endpoint;
}

static const char *given_key(const aws_service *of) {
    const options *given = &of->settings.options;
    return option_flag(given, "anonymous", false) ? "" : option_text(given, "access-key-id", "");
}

/* Even a small object is copied as a part, since that stays unseen until the commit. */
status s3_copy(upload *to, site *from, const remote_file *file, error *err) {
    s3_upload *self = (s3_upload *)to;
    if (!is_same_store(self->service, &((s3_store *)from)->service))
        return FAIL(err, STATUS_UNIMPLEMENTED,
                    "the source and the target are on different servers");
    /* The server reads the source with the target's keys, which a daemon's caller must not borrow.
     */
    if (job_is_confined(from->job) &&
        strcmp(given_key(self->service), given_key(&((s3_store *)from)->service)) != 0)
        return FAIL(err, STATUS_UNIMPLEMENTED,
                    "the source and the target have different credentials");
    if (!file->size_bytes)
        return STATUS_OK;
    TRY(begin_parts(self, err));
    uint64_t part_bytes =
        LARGER(option_number(&self->service->settings.options, "part-size", COPY_PART_BYTES),
               file->size_bytes / LIMIT_PARTS + 1);
    size_t count = (size_t)((file->size_bytes - 1) / part_bytes + 1);
    buffer source = {0};
    web_escape(&source, file->path + strlen("s3:/"), true);
    copying work = {self, file, buffer_text(&source), part_bytes,
                    memory_new(count, sizeof(part_tag))};
    status result = source.failed || !work.tags ? FAIL_MEMORY(err)
                    : count == 1                ? copy_part(&work, 0, err)
                                 : crew_each(to->site->crew, count, copy_part, &work, err);
    for (size_t i = 0; !result && i < count; i++)
        add_tag(self, i + 1, &work.tags[i]);
    to->output.written_bytes = file->size_bytes;
    memory_free(work.tags);
    buffer_release(&source);
    return result;
}

static status publish(s3_upload *self, error *err) {
    const char *old = self->replaces;
    aws_call call = {
        {"PUT", .body = self->filling.data, .body_bytes = self->filling.size, .cleans_up = true},
        self->path,
        .headers = {{old && *old ? "if-match" : "if-none-match", old && !*old ? "*" : old}}};
    if (!self->id) {
        call.headers[1] = (aws_header){"content-type", self->media_type};
        call.headers[2] = (aws_header){"x-amz-meta-into-upload", self->token};
        call.needs_etag = true;
        status result = aws_send(self->service, &call, err);
        web_call_release(&call.web);
        return result;
    }
    char *body = memory_format("<CompleteMultipartUpload>%s</CompleteMultipartUpload>",
                               buffer_text(&self->tags));
    call.web =
        (web_call){"POST", .body = body, .body_bytes = body ? strlen(body) : 0, .cleans_up = true};
    call.root = "CompleteMultipartUploadResult";
    status result =
        body && !self->tags.failed ? send_within(self, &call, 0, NULL, err) : FAIL_MEMORY(err);
    memory_free(body);
    return result;
}

status s3_commit(upload *file, error *err) {
    s3_upload *self = (s3_upload *)file;
    status result = publish(self, err);
    /* A try whose answer was lost may have done it, and so made the next one fail. */
    web_answer found;
    status looked =
        result ? s3_head((s3_store *)file->site, self->path, true, &found, &(error){0}) : STATUS_OK;
    self->is_committed = !result || (!looked && !strcmp(found.tag, self->token));
    if (self->is_committed) {
        *err = (error){0};
        return STATUS_OK;
    }
    if (looked && looked != STATUS_MISSING && result == STATUS_IO)
        error_hint(
            err,
            "The server cannot be asked whether the commit has reached it, so look at the target.");
    return result == STATUS_EXISTS
               ? FAIL(err, STATUS_EXISTS,
                      "another writer has %s it meanwhile, and it stays as that left it",
                      self->replaces && *self->replaces ? "changed" : "made")
               : result;
}
