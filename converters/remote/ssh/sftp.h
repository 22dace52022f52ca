/* Version 3 of SFTP over a channel of libssh. Its own client, in 0.10, waits for the answer to each
 * write, and lacks the rename that replaces a file in one step. */
#ifndef INTO_CONVERTERS_REMOTE_SSH_SFTP_H
#define INTO_CONVERTERS_REMOTE_SSH_SFTP_H

#include "converters/remote/ranged.h"
#include "converters/remote/ssh/login.h"

#define STAGED_ENDING ".into-tmp"
#define STAGED_DIGITS 16 /* random ones, before the ending */

typedef enum sftp_request {
    SFTP_OPEN = 3,
    SFTP_CLOSE = 4,
    SFTP_READ = 5,
    SFTP_WRITE = 6,
    SFTP_FSTAT = 8,
    SFTP_SETSTAT = 9,
    SFTP_OPENDIR = 11,
    SFTP_READDIR = 12,
    SFTP_REMOVE = 13,
    SFTP_MKDIR = 14,
    SFTP_RMDIR = 15,
    SFTP_REALPATH = 16,
    SFTP_STAT = 17,
    SFTP_RENAME = 18,
    SFTP_EXTENDED = 200
} sftp_request;

enum {
    SFTP_FOR_READING = 1,
    SFTP_FOR_CREATING = 2 | 8 | 32, /* write, create, and only if it is not there */
    SFTP_HAS_MODE = 4
};

/* One connection, on which any thread may ask. */
typedef struct sftp_site {
    site base;
    ssh_session connection;
    ssh_channel channel;
    uint64_t idle_seconds;
    bool can_replace;
    bool can_sync;
    pthread_mutex_t lock;
    uint32_t next_id;
    bool is_broken;
    buffer sent;
} sftp_site;

/* What follows an answer's number. Taking more than there is gives zeros, and sets `is_short`. */
typedef struct sftp_answer {
    buffer bytes;
    size_t at;
    bool is_short;
} sftp_answer;

typedef struct sftp_handle {
    size_t size; /* 0 unless it is open */
    char bytes[256];
} sftp_handle;

typedef struct sftp_attributes {
    uint64_t size_bytes;
    uint32_t mode;
    uint32_t modified;
} sftp_attributes;

MUST_USE status sftp_connect(sftp_site *self, const endpoint *about, error *err);
void sftp_disconnect(sftp_site *self);

/* Sends a request and waits for its answer, which may be NULL. The letters of `fields` stand for
 * the arguments: `s` a string, `u` a uint32_t, `h` a handle's address. The end of a file or of a
 * folder is STATUS_ENOUGH. Release the answer's bytes also after a failure. */
status sftp_ask(sftp_site *self, sftp_answer *answer, error *err, sftp_request type,
                const char *fields, ...);
uint32_t sftp_take_number(sftp_answer *self);
/* The text points into the answer, and has no NUL. */
const char *sftp_take_text(sftp_answer *self, size_t *size);
sftp_attributes sftp_take_attributes(sftp_answer *self);

/* `flags` of 0 open a folder. A `mode` of 0 leaves it to the server. */
MUST_USE status sftp_open(sftp_site *self, const char *name, uint32_t flags, uint32_t mode,
                          sftp_handle *out, error *err);
status sftp_close(sftp_site *self, sftp_handle *handle, error *err);
/* Of the open file, or if `handle` is NULL of what the name leads to. */
MUST_USE status sftp_stat(sftp_site *self, const char *name, const sftp_handle *handle,
                          sftp_attributes *out, error *err);
/* Reads or writes a whole range, with many requests under way. */
MUST_USE status sftp_transfer(sftp_site *self, sftp_request type, const sftp_handle *handle,
                              byte_range range, char *bytes, error *err);
void sftp_describe(sftp_attributes found, remote_file *out);

/* The server's name for the file at a path. */
const char *sftp_name(const char *path);

/* Removes the files whose names differ from that of a staged one only in the random digits. */
MUST_USE status sftp_remove_rivals(sftp_site *self, const char *staged, error *err);

/* As in site_ops. */
MUST_USE status sftp_open_upload(site *base, const upload_terms *terms, upload **out, error *err);
MUST_USE status sftp_commit(upload *file, error *err);

#endif
