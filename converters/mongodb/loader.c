#include "converters/mongodb/loader.h"

#include <sys/random.h>

#include "converters/mongodb/bson/element.h"
#include "core/number_print.h"

#define PARCEL_BYTES (512 * KIB)

enum {
    LIMIT_CONNECTIONS = 8,
    LIMIT_PARCEL_COUNT = 100000, /* the server's, for one command */
    CHANCE_BITS = 44,
    ID_ELEMENT_BYTES = 5 + OBJECT_ID_BYTES,
};

/* An `insert` command. */
typedef struct parcel {
    buffer bytes;
    size_t array_start;
    size_t count;
    uint64_t first; /* how many rows come before it */
} parcel;

typedef struct sender {
    loader *owner;
    server link;
    pthread_t thread;
    parcel load;
} sender;

struct loader {
    const server *model;
    const char *collection;
    bool may_have_ids;
    uint32_t id_time;
    uint64_t id_count; /* the rest of the next ObjectId */
    uint64_t row_count;
    uint64_t own_id_count;
    parcel filling;
    sender senders[LIMIT_CONNECTIONS];
    size_t sender_count;

    pthread_mutex_t lock; /* for all below */
    pthread_cond_t offered;
    pthread_cond_t taken; /* or sent */
    parcel ready;         /* if it has documents */
    size_t idle_count;
    size_t flying_bytes;
    bool stopping;
    uint64_t failed_row;
    error failure; /* its code stays STATUS_OK while all is well */
};

static void parcel_swap(parcel *a, parcel *b) {
    parcel was_a = *a;
    *a = *b;
    *b = was_a;
}

/* Sets `*row` to the one that failed, if the server tells. */
static status send_parcel(sender *self, uint64_t *row, error *err) {
    bson_t command;
    bson_iter_t index;
    *row = self->load.first + 1;
    if (!bson_init_static(&command, (const uint8_t *)self->load.bytes.data, self->load.bytes.size))
        return FAIL_MEMORY(err);
    status result = server_send(&self->link, &command, 0, err);
    if (!result || !self->link.code || !part_find(self->link.reply, "writeErrors.0.index", &index))
        return result;
    err->row = *row += (uint64_t)bson_iter_as_int64(&index);
    err->row_is_late = true;
    return result;
}

static void *sender_main(void *argument) {
    sender *self = argument;
    loader *owner = self->owner;
    pthread_mutex_lock(&owner->lock);
    while (!owner->stopping) {
        if (!owner->ready.count || owner->failure.code) {
            pthread_cond_wait(&owner->offered, &owner->lock);
            continue;
        }
        parcel_swap(&self->load, &owner->ready);
        owner->idle_count--;
        pthread_mutex_unlock(&owner->lock);
        pthread_cond_signal(&owner->taken);
        error err = {0};
        uint64_t row;
        status result = send_parcel(self, &row, &err);
        size_t size = self->load.bytes.size;
        self->load.count = 0;
        buffer_reset(&self->load.bytes);
        pthread_mutex_lock(&owner->lock);
        if (result && (!owner->failure.code || row < owner->failed_row)) {
            owner->failure = err;
            owner->failed_row = row;
        }
        owner->idle_count++;
        owner->flying_bytes -= size;
        pthread_cond_signal(&owner->taken);
    }
    pthread_mutex_unlock(&owner->lock);
    return NULL;
}

status loader_new(const server *model, const char *collection, bool may_have_ids, loader **out,
                  error *err) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    loader *self = *out = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    *self = (loader){.model = model,
                     .collection = collection,
                     .may_have_ids = may_have_ids,
                     .id_time = __builtin_bswap32((uint32_t)now.tv_sec),
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .offered = PTHREAD_COND_INITIALIZER,
                     .taken = PTHREAD_COND_INITIALIZER};
    if (getrandom(&self->id_count, sizeof self->id_count, 0) != sizeof self->id_count)
        return FAIL_SYSTEM(err, "cannot draw a random number");
    /* Microseconds lead, so that the ids of a later run within the same second are higher too. */
    self->id_count =
        (uint64_t)now.tv_nsec / 1000 << CHANCE_BITS | self->id_count >> (64 - CHANCE_BITS);
    return STATUS_OK;
}

/* One connection keeps the order of the rows. */
static size_t connection_limit(const job *owner) {
    return SMALLER(owner->threads, LIMIT_CONNECTIONS);
}

/* Call it with the lock held. */
static status add_sender(loader *self, error *err) {
    sender *added = &self->senders[self->sender_count];
    added->owner = self;
    status result = server_open_another(&added->link, self->model, err);
    if (!result && pthread_create(&added->thread, NULL, sender_main, added) != 0)
        result = FAIL(err, STATUS_LIMIT, "cannot start a thread");
    if (result) {
        server_close(&added->link);
        return result;
    }
    self->sender_count++;
    self->idle_count++;
    return STATUS_OK;
}

/* Waits, with the lock held, until no parcel is ready and at most so many bytes are under way. */
static status await_senders(loader *self, size_t flying_bytes, error *err) {
    while (!self->failure.code && (self->ready.count || self->flying_bytes > flying_bytes))
        pthread_cond_wait(&self->taken, &self->lock);
    /* An earlier row may yet fail, and that is the one to tell. */
    while (self->failure.code && self->idle_count < self->sender_count)
        pthread_cond_wait(&self->taken, &self->lock);
    if (self->failure.code)
        *err = self->failure;
    return self->failure.code;
}

static status dispatch(loader *self, error *err) {
    parcel *full = &self->filling;
    const job *owner = self->model->job;
    if (!full->count)
        return STATUS_OK;
    document_close(&full->bytes, full->array_start);
    document_close(&full->bytes, 0);
    TRY(buffer_status(&full->bytes, err));
    /* Outsized parcels go alone, since the driver makes copies that the budget does not see. */
    size_t allowed_bytes = owner->memory_bytes / 16;
    bool outsized = full->bytes.size > allowed_bytes;
    pthread_mutex_lock(&self->lock);
    status result = await_senders(self, outsized ? 0 : allowed_bytes, err);
    if (!result && !self->idle_count && self->sender_count < connection_limit(owner))
        result = add_sender(self, err);
    if (!result) {
        self->flying_bytes += full->bytes.size;
        parcel_swap(full, &self->ready);
        pthread_cond_signal(&self->offered);
    }
    if (!result && outsized)
        result = await_senders(self, 0, err);
    pthread_mutex_unlock(&self->lock);
    return result;
}

static void parcel_start(const loader *self, parcel *next) {
    /* The commit is what has to last, so these wait for no other server. */
    static const char settings[] = "\x03writeConcern\0\x0C\0\0\0\x10w\0\x01\0\0\0\0\x04"
                                   "documents";
    buffer *to = &next->bytes;
    next->first = self->row_count;
    length_open(to);
    buffer_append(to, "\x02insert", sizeof "\x02insert");
    size_t name_start = length_open(to);
    buffer_append_text(to, self->collection);
    string_close(to, name_start);
    buffer_append(to, settings, sizeof settings);
    next->array_start = length_open(to);
}

static status add_document(loader *self, const char *document, error *err) {
    parcel *next = &self->filling;
    size_t size = load_32(document);
    bool has_id = self->may_have_ids && document_has(document, "_id");
    size_t full_size = size + (has_id ? 0 : ID_ELEMENT_BYTES);
    if (UNLIKELY(full_size > LIMIT_DOCUMENT_BYTES)) {
        err->row = self->row_count + 1;
        err->row_is_late = true;
        return FAIL(err, STATUS_UNFIT,
                    "its document has %zu bytes with its _id, but MongoDB allows 16 MiB",
                    full_size);
    }
    if (next->bytes.size + full_size > PARCEL_BYTES || next->count == LIMIT_PARCEL_COUNT)
        TRY(dispatch(self, err));
    if (!next->count)
        parcel_start(self, next);
    if (!buffer_reserve(&next->bytes, full_size + PRINTED_BYTES))
        return FAIL_MEMORY(err);
    char *at = next->bytes.data + next->bytes.size;
    *at = KIND_DOCUMENT;
    at = print_unsigned(at + 1, next->count++);
    *at++ = 0;
    at = mempcpy(at, &(uint32_t){(uint32_t)full_size}, 4);
    if (!has_id) {
        at = mempcpy(at, "\x07_id", 5);
        at = mempcpy(at, &self->id_time, 4);
        at = mempcpy(at, &(uint64_t){__builtin_bswap64(self->id_count++)}, 8);
    }
    next->bytes.size = (size_t)((char *)mempcpy(at, document + 4, size - 4) - next->bytes.data);
    self->row_count++;
    self->own_id_count += has_id;
    return STATUS_OK;
}

status loader_add(loader *self, const buffer *documents, error *err) {
    for (size_t at = 0; at < documents->size; at += load_32(documents->data + at))
        TRY(add_document(self, documents->data + at, err));
    return self->filling.bytes.size > PARCEL_BYTES ? dispatch(self, err) : STATUS_OK;
}

status loader_finish(loader *self, error *err) {
    TRY(dispatch(self, err));
    pthread_mutex_lock(&self->lock);
    status result = await_senders(self, 0, err);
    pthread_mutex_unlock(&self->lock);
    return result;
}

uint64_t loader_own_id_count(const loader *self) {
    return self->own_id_count;
}

void loader_free(loader *self) {
    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    self->stopping = true;
    pthread_cond_broadcast(&self->offered);
    pthread_mutex_unlock(&self->lock);
    for (size_t i = 0; i < self->sender_count; i++) {
        pthread_join(self->senders[i].thread, NULL);
        server_close(&self->senders[i].link);
        buffer_release(&self->senders[i].load.bytes);
    }
    buffer_release(&self->filling.bytes);
    buffer_release(&self->ready.bytes);
    memory_free(self);
}
