#include "core/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#define WRITEBACK_BYTES (16 * MIB)
#define COPY_BYTES (256 * KIB)
/* A system call costs about as much as copying this. */
#define SMALL_BYTES (16 * KIB)
#define GATHERED_BYTES (128 * KIB)

typedef struct file_output {
    output base;
    int descriptor;
    bool durable;
    uint64_t sent_bytes; /* that the disk was asked to write */
} file_output;

bool write_fully(int descriptor, const char *data, size_t size) {
    while (size) {
        ssize_t count = write(descriptor, data, size);
        if (count < 0 && errno == EAGAIN)
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        else if (count < 0 && errno != EINTR)
            return false;
        data += LARGER(count, 0);
        size -= (size_t)LARGER(count, 0);
    }
    return true;
}

static status file_write(output *base, const char *data, size_t size, error *err) {
    file_output *self = (file_output *)base;
    if (!write_fully(self->descriptor, data, size))
        return FAIL_SYSTEM(err, "cannot write it");
    uint64_t unsent = base->written_bytes - self->sent_bytes;
    if (self->durable && unsent >= WRITEBACK_BYTES) {
        sync_file_range(self->descriptor, (off_t)self->sent_bytes, (off_t)unsent,
                        SYNC_FILE_RANGE_WRITE);
        self->sent_bytes += unsent;
    }
    return STATUS_OK;
}

static void file_close(output *base) {
    memory_free(base);
}

static const output_ops file_ops = {.write = file_write, .close = file_close};

status output_open_descriptor(int descriptor, bool durable, output **out, error *err) {
    file_output *self = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    *self = (file_output){.base.ops = &file_ops, .descriptor = descriptor, .durable = durable};
    if (!durable)
        fcntl(descriptor, F_SETPIPE_SZ, (int)MIB);
    *out = &self->base;
    return STATUS_OK;
}

int output_descriptor(const output *self) {
    const file_output *file = (const file_output *)self;
    return self->ops == &file_ops && file->durable ? file->descriptor : -1;
}

status output_flush(output *self, buffer *gathered, error *err) {
    TRY(output_write_buffer(self, gathered, err));
    gathered->size = 0;
    return STATUS_OK;
}

status output_gather(output *self, buffer *gathered, const char *data, size_t size, error *err) {
    if (size >= SMALL_BYTES) {
        TRY(output_flush(self, gathered, err));
        return output_write(self, data, size, err);
    }
    buffer_append(gathered, data, size);
    return gathered->size < GATHERED_BYTES ? STATUS_OK : output_flush(self, gathered, err);
}

/* Lets the kernel copy between plain files, which shares their blocks where it can. Returns how
 * far that got. */
static uint64_t copy_in_kernel(output *self, const input *from, uint64_t size) {
    int source = input_descriptor(from);
    off_t done = 0;
    while (source >= 0 && self->ops == &file_ops && (uint64_t)done < size &&
           copy_file_range(source, &done, ((file_output *)self)->descriptor, NULL,
                           size - (uint64_t)done, 0) > 0) {
    }
    self->written_bytes += (uint64_t)done;
    return (uint64_t)done;
}

status output_copy_range(const job *owner, output *self, input *from, uint64_t start, uint64_t end,
                         error *err) {
    char *bytes = memory_resize(NULL, COPY_BYTES, 1);
    status result = bytes ? STATUS_OK : FAIL_MEMORY(err);
    for (uint64_t done = start ? start : copy_in_kernel(self, from, end); !result && done < end;
         done += COPY_BYTES) {
        size_t piece = (size_t)SMALLER(end - done, COPY_BYTES);
        result = job_check(owner, err);
        if (!result)
            result = input_read_exactly(from, done, bytes, piece, err);
        if (!result)
            result = output_write(self, bytes, piece, err);
    }
    memory_free(bytes);
    return result;
}
