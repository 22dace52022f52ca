#include "converters/remote/ssh/sftp.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

/* Every server takes reads and writes of this size. */
#define PIECE_BYTES (32 * KIB)
#define WINDOW_PIECES 64
#define LIMIT_PACKET_BYTES MIB
#define POLL_MILLISECONDS 250
/* After a cancellation the server gets this long, so that a staged file can still be removed. */
#define LAST_MILLISECONDS 2000

enum {
    SFTP_INIT = 1,
    SFTP_VERSION = 2,
    SFTP_STATUS = 101,
    SFTP_DATA = 103
};

static void put_number(buffer *to, uint32_t number) {
    buffer_append(to, &(uint32_t){__builtin_bswap32(number)}, sizeof number);
}

static void put_text(buffer *to, const char *text, size_t size) {
    put_number(to, (uint32_t)size);
    buffer_append(to, text, size);
}

static const char *take_bytes(sftp_answer *self, size_t size) {
    self->is_short |= size > self->bytes.size - self->at;
    if (self->is_short)
        return NULL;
    self->at += size;
    return self->bytes.data + self->at - size;
}

uint32_t sftp_take_number(sftp_answer *self) {
    const char *bytes = take_bytes(self, 4);
    return bytes ? __builtin_bswap32(load_32(bytes)) : 0;
}

const char *sftp_take_text(sftp_answer *self, size_t *size) {
    *size = sftp_take_number(self);
    const char *text = take_bytes(self, *size);
    *size = text ? *size : 0;
    return text ? text : "";
}

sftp_attributes sftp_take_attributes(sftp_answer *self) {
    sftp_attributes found = {0};
    uint32_t flags = sftp_take_number(self);
    if (flags & 1) {
        found.size_bytes = (uint64_t)sftp_take_number(self) << 32;
        found.size_bytes |= sftp_take_number(self);
    }
    take_bytes(self, flags & 2 ? 8 : 0); /* the owner and the group */
    found.mode = flags & SFTP_HAS_MODE ? sftp_take_number(self) : 0;
    take_bytes(self, flags & 8 ? 4 : 0); /* when it was read */
    found.modified = flags & 8 ? sftp_take_number(self) : 0;
    for (uint64_t texts = flags >> 31 ? 2 * (uint64_t)sftp_take_number(self) : 0;
         texts && !self->is_short; texts--)
        sftp_take_text(self, &(size_t){0});
    return found;
}

/* After this, answers could no longer be matched to their requests. */
static status break_off(sftp_site *self, const char *why, error *err) {
    self->is_broken = true;
    TRY(job_check(self->base.job, err));
    return FAIL(err, STATUS_IO, "the connection is lost: %s",
                *why ? why : "the host has closed it");
}

static void begin_packet(sftp_site *self, int type, uint32_t number) {
    buffer_reset(&self->sent);
    put_number(&self->sent, 0);
    buffer_append_byte(&self->sent, (char)type);
    put_number(&self->sent, number);
}

static status send_packet(sftp_site *self, error *err) {
    buffer *packet = &self->sent;
    if (self->is_broken || packet->failed)
        return break_off(
            self, packet->failed ? "there is no memory" : "an earlier request has failed", err);
    memcpy(packet->data, &(uint32_t){__builtin_bswap32((uint32_t)packet->size - 4)}, 4);
    return ssh_channel_write(self->channel, packet->data, (uint32_t)packet->size) ==
                   (int)packet->size
               ? STATUS_OK
               : break_off(self, ssh_get_error(self->connection), err);
}

static status receive_bytes(sftp_site *self, char *to, size_t size, error *err) {
    for (uint64_t waited = 0; size;) {
        int got = ssh_channel_read_timeout(self->channel, to, (uint32_t)size, 0, POLL_MILLISECONDS);
        if (got == SSH_ERROR || (got <= 0 && (ssh_channel_is_eof(self->channel) ||
                                              !ssh_is_connected(self->connection))))
            return break_off(self, ssh_get_error(self->connection), err);
        waited = got > 0 ? 0 : waited + POLL_MILLISECONDS;
        if ((self->idle_seconds && waited / 1000 >= self->idle_seconds) ||
            (waited >= LAST_MILLISECONDS && job_check(self->base.job, err)))
            return break_off(self, "the host does not answer", err);
        to += LARGER(got, 0);
        size -= (size_t)LARGER(got, 0);
    }
    return STATUS_OK;
}

static status receive_packet(sftp_site *self, sftp_answer *out, int *type, uint32_t *number,
                             error *err) {
    char start[9];
    TRY(receive_bytes(self, start, sizeof start, err));
    size_t size = __builtin_bswap32(load_32(start));
    *type = (unsigned char)start[4];
    *number = __builtin_bswap32(load_32(start + 5));
    *out = (sftp_answer){out->bytes};
    if (size < 5 || size > LIMIT_PACKET_BYTES)
        return break_off(self, "the host does not speak SFTP, or a login script prints something",
                         err);
    return buffer_resize(&out->bytes, size - 5)
               ? receive_bytes(self, out->bytes.data, size - 5, err)
               : break_off(self, "there is no memory", err);
}

static status read_status(sftp_answer *answer, error *err) {
    static const status kinds[] = {STATUS_OK, STATUS_ENOUGH, STATUS_MISSING, STATUS_DENIED};
    uint32_t code = sftp_take_number(answer);
    size_t size;
    const char *message = sftp_take_text(answer, &size);
    status result = code < COUNT_OF(kinds) ? kinds[code] : STATUS_IO;
    if (code > 1)
        error_set(err, result, "the host says: %s", excerpt_of(message, size).text);
    return result;
}

static status exchange(sftp_site *self, sftp_answer *answer, error *err) {
    int type;
    uint32_t number;
    TRY(send_packet(self, err));
    TRY(receive_packet(self, answer, &type, &number, err));
    if (number != self->next_id++)
        return break_off(self, "the host answers what was not asked", err);
    return type == SFTP_STATUS ? read_status(answer, err) : STATUS_OK;
}

status sftp_ask(sftp_site *self, sftp_answer *answer, error *err, sftp_request type,
                const char *fields, ...) {
    sftp_answer unwanted = {0};
    va_list arguments;
    va_start(arguments, fields);
    pthread_mutex_lock(&self->lock);
    /* A request may be the one that cleans up after the job has run out of memory. */
    budget *charged = memory_charge(NULL);
    begin_packet(self, (int)type, self->next_id);
    for (; *fields; fields++) {
        if (*fields == 'u') {
            put_number(&self->sent, va_arg(arguments, uint32_t));
        } else if (*fields == 's') {
            const char *text = va_arg(arguments, const char *);
            put_text(&self->sent, text, strlen(text));
        } else {
            const sftp_handle *handle = va_arg(arguments, const sftp_handle *);
            put_text(&self->sent, handle->bytes, handle->size);
        }
    }
    status result = exchange(self, answer ? answer : &unwanted, err);
    memory_charge(charged);
    pthread_mutex_unlock(&self->lock);
    va_end(arguments);
    buffer_release(&unwanted.bytes);
    return result;
}

status sftp_open(sftp_site *self, const char *name, uint32_t flags, uint32_t mode, sftp_handle *out,
                 error *err) {
    sftp_answer answer = {0};
    status result = sftp_ask(self, &answer, err, flags ? SFTP_OPEN : SFTP_OPENDIR,
                             !flags ? "s"
                             : mode ? "suuu"
                                    : "suu",
                             name, flags, mode ? SFTP_HAS_MODE : 0, mode);
    size_t size;
    const char *bytes = sftp_take_text(&answer, &size);
    if (result == STATUS_ENOUGH || (!result && (!size || size > sizeof out->bytes)))
        result = FAIL(err, STATUS_IO, "the host's answer is malformed");
    if (!result)
        memcpy(out->bytes, bytes, out->size = size);
    buffer_release(&answer.bytes);
    return result;
}

status sftp_close(sftp_site *self, sftp_handle *handle, error *err) {
    status result = handle->size ? sftp_ask(self, NULL, err, SFTP_CLOSE, "h", handle) : STATUS_OK;
    handle->size = 0;
    return result;
}

status sftp_stat(sftp_site *self, const char *name, const sftp_handle *handle, sftp_attributes *out,
                 error *err) {
    sftp_answer answer = {0};
    status result = handle ? sftp_ask(self, &answer, err, SFTP_FSTAT, "h", handle)
                           : sftp_ask(self, &answer, err, SFTP_STAT, "s", name);
    *out = sftp_take_attributes(&answer);
    buffer_release(&answer.bytes);
    return result == STATUS_ENOUGH || (!result && answer.is_short)
               ? FAIL(err, STATUS_IO, "the host's answer is malformed")
               : result;
}

void sftp_describe(sftp_attributes found, remote_file *out) {
    out->size_bytes = found.size_bytes;
    snprintf(out->version, sizeof out->version, "%" PRIu64 " %" PRIu32, found.size_bytes,
             found.modified);
}

const char *sftp_name(const char *path) {
    path = strchr(path + strlen("ssh://"), '/');
    return strncmp(path, "/~/", 3) ? path : path[3] ? path + 3 : ".";
}

typedef struct transfer {
    sftp_request type;
    const sftp_handle *handle;
    byte_range range;
    char *bytes;
    uint32_t first_id;
    size_t
        done_bytes; /* a server may give less than was asked for, and this is where it first did */
    sftp_answer answer;
} transfer;

static size_t piece_size(const transfer *work, size_t index) {
    return (size_t)SMALLER(work->range.size_bytes - index * PIECE_BYTES, PIECE_BYTES);
}

static status send_piece(sftp_site *self, const transfer *work, size_t index, error *err) {
    uint64_t offset = work->range.offset + index * PIECE_BYTES;
    begin_packet(self, (int)work->type, self->next_id++);
    put_text(&self->sent, work->handle->bytes, work->handle->size);
    put_number(&self->sent, (uint32_t)(offset >> 32));
    put_number(&self->sent, (uint32_t)offset);
    put_number(&self->sent, (uint32_t)piece_size(work, index));
    if (work->type == SFTP_WRITE)
        buffer_append(&self->sent, work->bytes + index * PIECE_BYTES, piece_size(work, index));
    return send_packet(self, err);
}

static status receive_piece(sftp_site *self, transfer *work, size_t sent_count, error *err) {
    int type;
    uint32_t number;
    TRY(receive_packet(self, &work->answer, &type, &number, err));
    size_t index = number - work->first_id;
    if (type == SFTP_STATUS && index < sent_count) {
        status result = read_status(&work->answer, err);
        return result == STATUS_ENOUGH || (!result && work->type == SFTP_READ)
                   ? ranged_refuse_change(err)
                   : result;
    }
    size_t size;
    const char *data = sftp_take_text(&work->answer, &size);
    if (index >= sent_count || type != SFTP_DATA || work->type != SFTP_READ || !size ||
        size > piece_size(work, index))
        return break_off(self, "the host answers what was not asked", err);
    memcpy(work->bytes + index * PIECE_BYTES, data, size);
    if (size < piece_size(work, index))
        work->done_bytes = SMALLER(work->done_bytes, index * PIECE_BYTES + size);
    return STATUS_OK;
}

/* After a refusal it still takes the answers that are under way. */
static status run_transfer(sftp_site *self, transfer *work, error *err) {
    size_t count = (size_t)((work->range.size_bytes + PIECE_BYTES - 1) / PIECE_BYTES);
    status result = STATUS_OK;
    work->first_id = self->next_id;
    work->done_bytes = (size_t)work->range.size_bytes;
    for (size_t sent = 0, answered = 0;
         answered < (result ? sent : count) && !(result && self->is_broken);) {
        if (!result && sent < count && sent - answered < WINDOW_PIECES) {
            result = send_piece(self, work, sent++, err);
            continue;
        }
        status outcome = receive_piece(self, work, sent, result ? &(error){0} : err);
        result = result ? result : outcome;
        answered++;
    }
    return result;
}

status sftp_transfer(sftp_site *self, sftp_request type, const sftp_handle *handle,
                     byte_range range, char *bytes, error *err) {
    transfer work = {type, handle, range, bytes};
    pthread_mutex_lock(&self->lock);
    status result = job_check(self->base.job, err);
    while (!result && work.range.size_bytes) {
        result = run_transfer(self, &work, err);
        work.range = (byte_range){work.range.offset + work.done_bytes,
                                  work.range.size_bytes - work.done_bytes};
        work.bytes += work.done_bytes;
    }
    pthread_mutex_unlock(&self->lock);
    buffer_release(&work.answer.bytes);
    return result;
}

status sftp_connect(sftp_site *self, const endpoint *about, error *err) {
    pthread_mutex_init(&self->lock, NULL);
    self->idle_seconds = option_number(&about->options, "idle-timeout", DEFAULT_IDLE_SECONDS);
    if (!(self->connection = ssh_new()))
        return FAIL_MEMORY(err);
    TRY(ssh_log_in(self->connection, self->base.job, about, err));
    if (!(self->channel = ssh_channel_new(self->connection)) ||
        ssh_channel_open_session(self->channel) ||
        ssh_channel_request_subsystem(self->channel, "sftp"))
        return FAIL(err, STATUS_IO, "the host does not offer SFTP: %s",
                    ssh_get_error(self->connection));
    ssh_options_set(self->connection, SSH_OPTIONS_TIMEOUT,
                    &(long){(long)SMALLER(self->idle_seconds, INT32_MAX / 1000)});
    begin_packet(self, SFTP_INIT, 3);
    TRY(send_packet(self, err));
    sftp_answer answer = {0};
    int type;
    uint32_t version;
    status result = receive_packet(self, &answer, &type, &version, err);
    if (!result && (type != SFTP_VERSION || version != 3))
        result = break_off(self, "the host does not speak version 3 of SFTP", err);
    while (!result && !answer.is_short) {
        size_t size;
        const char *text = sftp_take_text(&answer, &size);
        self->can_replace |= spells(text, size, "posix-rename@openssh.com");
        self->can_sync |= spells(text, size, "fsync@openssh.com");
    }
    buffer_release(&answer.bytes);
    return result;
}

void sftp_disconnect(sftp_site *self) {
    if (self->connection)
        ssh_disconnect(self->connection);
    ssh_free(self->connection);
    buffer_release(&self->sent);
}
