#include "core/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/output.h"
#include "core/place.h"

#define COPY_BYTES (256 * KIB)

typedef struct file_input {
    input base;
    job *owner;
    int descriptor;
    bool owned;
    bool arriving; /* not all of its bytes may be there yet */
    uint64_t start;
    char *kept; /* all of a small file; else NULL */
    /* For a stream, which gives each byte only once: */
    input *stream; /* borrowed; NULL if the descriptor is the stream */
    bool owns_stream;
    int spool;
    uint64_t spooled_bytes;
    bool ended;
} file_input;

static status read_at(int descriptor, uint64_t offset, char *to, size_t size, size_t *got,
                      error *err) {
    for (*got = 0; *got < size;) {
        ssize_t count = pread(descriptor, to + *got, size - *got, (off_t)(offset + *got));
        if (count == 0)
            break;
        if (count < 0 && errno != EINTR)
            return FAIL_SYSTEM(err, "cannot read it");
        *got += (size_t)LARGER(count, 0);
    }
    return STATUS_OK;
}

static status file_read(input *base, uint64_t offset, char *to, size_t size, size_t *got,
                        error *err) {
    file_input *self = (file_input *)base;
    /* What is added to the file meanwhile is left out, so that every pass sees the same rows. */
    size = (size_t)SMALLER(size, base->size_bytes - SMALLER(offset, base->size_bytes));
    if (self->kept) {
        if ((*got = size))
            memcpy(to, self->kept + offset, size);
        return STATUS_OK;
    }
    TRY(read_at(self->descriptor, self->start + offset, to, size, got, err));
    for (size_t more; self->arriving && *got < size; *got += more) {
        poll(NULL, 0, 1);
        TRY(job_check(self->owner, err));
        TRY(read_at(self->descriptor, self->start + offset + *got, to + *got, size - *got, &more,
                    err));
    }
    return *got == size ? STATUS_OK
                        : FAIL(err, STATUS_IO, "it was cut short while it was being read");
}

/* Waits in short steps, since a signal that cancels the job may go to another thread. */
static status read_pipe(file_input *self, char *to, size_t size, size_t *got, error *err) {
    for (*got = 0; *got < size;) {
        TRY(job_check(self->owner, err));
        if (poll(&(struct pollfd){.fd = self->descriptor, .events = POLLIN}, 1, 50) <= 0)
            continue;
        ssize_t count = read(self->descriptor, to + *got, size - *got);
        if (count == 0)
            break;
        if (count < 0 && errno != EINTR && errno != EAGAIN)
            return FAIL_SYSTEM(err, "cannot read it");
        *got += (size_t)LARGER(count, 0);
    }
    /* Ctrl-C also ends the program that feeds the pipe, and that must not pass for the end. */
    return job_check(self->owner, err);
}

/* Takes the next bytes from the stream, and keeps a copy. */
static status pull(file_input *self, char *to, size_t size, size_t *got, error *err) {
    *got = 0;
    if (self->ended || !size)
        return STATUS_OK;
    TRY(self->stream ? input_read(self->stream, self->spooled_bytes, to, size, got, err)
                     : read_pipe(self, to, size, got, err));
    if (!write_fully(self->spool, to, *got)) {
        status result = FAIL_SYSTEM(err, "cannot keep a copy of it in a scratch file");
        error_hint(err, "Name a folder with room in TMPDIR.");
        return result;
    }
    self->spooled_bytes += *got;
    self->ended = *got < size;
    if (self->ended)
        self->base.size_bytes = self->spooled_bytes;
    return STATUS_OK;
}

static status pull_until(file_input *self, uint64_t offset, error *err) {
    if (self->ended || self->spooled_bytes >= offset)
        return STATUS_OK;
    char *bytes = memory_resize(NULL, COPY_BYTES, 1);
    status result = bytes ? STATUS_OK : FAIL_MEMORY(err);
    for (size_t got; !result && !self->ended && self->spooled_bytes < offset;) {
        result = job_check(self->owner, err);
        if (!result)
            result = pull(self, bytes, COPY_BYTES, &got, err);
    }
    memory_free(bytes);
    return result;
}

static status stream_read(input *base, uint64_t offset, char *to, size_t size, size_t *got,
                          error *err) {
    file_input *self = (file_input *)base;
    size_t fresh = 0;
    TRY(pull_until(self, offset, err));
    TRY(read_at(self->spool, offset, to, size, got, err));
    TRY(pull(self, to + *got, size - *got, &fresh, err));
    *got += fresh;
    return STATUS_OK;
}

static status view_read(input *base, uint64_t offset, char *to, size_t size, size_t *got,
                        error *err) {
    return input_read(((file_input *)base)->stream, offset, to, size, got, err);
}

static void view_expect(input *base, const byte_range *ranges, size_t count, size_t streams) {
    input_expect(((file_input *)base)->stream, ranges, count, streams);
}

static void file_close(input *base) {
    file_input *self = (file_input *)base;
    if (self->owned)
        close(self->descriptor);
    if (self->spool >= 0)
        close(self->spool);
    if (self->owns_stream)
        input_close(self->stream);
    memory_free(self->kept);
    memory_free(self);
}

static const input_ops file_ops = {file_read, file_close};
static const input_ops stream_ops = {stream_read, file_close};
static const input_ops view_ops = {view_read, file_close, view_expect};

/* If this fails, so will the reads, and they tell why. */
static void keep_whole(file_input *self) {
    size_t size = (size_t)self->base.size_bytes;
    size_t got;
    char *bytes = memory_resize(NULL, size, 1);
    if (!bytes || file_read(&self->base, 0, bytes, size, &got, &(error){0})) {
        memory_free(bytes);
        return;
    }
    self->kept = bytes;
    if (self->owned)
        close(self->descriptor);
    self->owned = false;
    self->descriptor = -1;
}

static status file_start(file_input *self, error *err) {
    struct stat found;
    if (fstat(self->descriptor, &found) != 0)
        return FAIL_SYSTEM(err, "cannot read it");
    if (S_ISDIR(found.st_mode))
        return FAIL(err, STATUS_USAGE, "it is a folder, not a file");
    if ((self->arriving = self->owner->arriving_bytes && self->descriptor == self->owner->input))
        found.st_size = (off_t)self->owner->arriving_bytes;
    /* Files of /proc claim to be empty, so an empty file is read as a stream. */
    if (!S_ISREG(found.st_mode) || found.st_size == 0) {
        fcntl(self->descriptor, F_SETPIPE_SZ, (int)MIB);
        return scratch_open(&self->spool, err);
    }
    self->start = self->owned ? 0 : (uint64_t)lseek(self->descriptor, 0, SEEK_CUR);
    self->base.ops = &file_ops;
    self->base.size_bytes = (uint64_t)found.st_size - SMALLER(self->start, (uint64_t)found.st_size);
    self->base.random_access = true;
    if (self->base.size_bytes <= INPUT_KEPT_BYTES)
        keep_whole(self);
    return STATUS_OK;
}

static status random_start(file_input *self, error *err) {
    self->base.random_access = true;
    self->base.origin = input_origin(self->stream);
    /* A pipe keeps a copy of its own, which serves as well once it is whole. */
    if (self->stream->ops == &stream_ops) {
        TRY(pull_until((file_input *)self->stream, SIZE_UNKNOWN, err));
        self->stream->random_access = true;
    }
    if (self->stream->random_access) {
        self->base.ops = &view_ops;
        self->base.size_bytes = self->stream->size_bytes;
        return STATUS_OK;
    }
    TRY(scratch_open(&self->spool, err));
    return pull_until(self, SIZE_UNKNOWN, err);
}

static status file_open(job *owner, int descriptor, bool owned, input *stream, input **out,
                        error *err) {
    file_input *self = memory_new(1, sizeof *self);
    if (!self) {
        if (owned)
            close(descriptor);
        return FAIL_MEMORY(err);
    }
    *self = (file_input){.base = {.ops = &stream_ops, .size_bytes = SIZE_UNKNOWN},
                         .owner = owner,
                         .descriptor = descriptor,
                         .owned = owned,
                         .stream = stream,
                         .spool = -1};
    status result = stream ? random_start(self, err) : file_start(self, err);
    if (result)
        file_close(&self->base);
    *out = result ? NULL : &self->base;
    return result;
}

status input_open_path(job *owner, const char *path, input **out, error *err) {
    int descriptor;
    TRY(path_open(owner, path, O_RDONLY, &descriptor, err));
    return file_open(owner, descriptor, true, NULL, out, err);
}

status input_open_descriptor(job *owner, int descriptor, input **out, error *err) {
    return file_open(owner, descriptor, false, NULL, out, err);
}

status input_open_random(job *owner, input *from, input **out, error *err) {
    return file_open(owner, -1, false, from, out, err);
}

status input_open_spooled(job *owner, input *stream, input **out, error *err) {
    file_input *self = memory_new(1, sizeof *self);
    if (!self) {
        input_close(stream);
        return FAIL_MEMORY(err);
    }
    *self = (file_input){.base = {.ops = &stream_ops, .size_bytes = SIZE_UNKNOWN},
                         .owner = owner,
                         .stream = stream,
                         .owns_stream = true};
    *out = &self->base;
    return scratch_open(&self->spool, err);
}

int input_descriptor(const input *self) {
    const file_input *file = (const file_input *)self;
    return self->ops == &file_ops && file->start == 0 && !file->arriving ? file->descriptor : -1;
}

status input_read_all(input *self, size_t limit_bytes, buffer *out, error *err) {
    for (size_t got = 1; got; out->size += got) {
        if (out->size > limit_bytes)
            return FAIL(err, STATUS_LIMIT, "it may have at most %zu MiB", limit_bytes / MIB);
        if (!buffer_reserve(out, 64 * KIB))
            return FAIL_MEMORY(err);
        TRY(input_read(self, out->size, out->data + out->size, 64 * KIB, &got, err));
    }
    return STATUS_OK;
}

status input_read_exactly(input *self, uint64_t offset, char *to, size_t size, error *err) {
    size_t got;
    TRY(input_read(self, offset, to, size, &got, err));
    if (got == size)
        return STATUS_OK;
    return FAIL(err, STATUS_DATA,
                "it is cut short: %zu bytes should follow offset %llu, but only %zu do", size,
                (unsigned long long)offset, got);
}

status input_read_path(job *owner, const char *path, size_t limit_bytes, buffer *out, error *err) {
    input *file = NULL;
    TRY(input_open_path(owner, path, &file, err));
    status result = input_read_all(file, limit_bytes, out, err);
    input_close(file);
    return result;
}
