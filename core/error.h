/* A status, and a caller-owned message that says where, what was found and what to do. */
#ifndef INTO_CORE_ERROR_H
#define INTO_CORE_ERROR_H

#include "core/base.h"

typedef enum status {
    STATUS_OK,
    STATUS_USAGE,   /* the request is wrong, whatever the data */
    STATUS_DATA,    /* the source is malformed */
    STATUS_UNFIT,   /* the target, or a type asked for, cannot hold a value or column */
    STATUS_MISSING, /* no such file or table */
    STATUS_EXISTS,  /* the target is there, and the request does not say what to do */
    STATUS_DENIED,
    STATUS_LIMIT, /* past the memory budget or another stated limit */
    STATUS_IO,
    STATUS_CANCELLED,
    STATUS_UNIMPLEMENTED, /* this edge cannot do it, another may: the run routes again */
    STATUS_AGAIN,         /* the reader has corrected its guess: the run starts over */
    STATUS_ENOUGH,        /* the writer wants no more rows: the run ends well */
} status;

/* Start from `error err = {0}`. Each setter leaves the other parts alone, so the code that knows
 * the place need not be the code that knows the cause. */
typedef struct error {
    status code;
    char place[256];  /* a file or table; the run fills it in when left empty */
    uint64_t line;    /* from 1; 0 when unknown */
    uint64_t row;     /* from 1 within the batch, which the run turns into the table's row */
    bool row_is_late; /* instead it counts from the first row written: a server answered late */
    char column[128];
    char cause[768];
    char excerpt[128];
    char hint[320];
    const void *declined_by; /* the edge that said STATUS_UNIMPLEMENTED; the run fills it in */
} error;

#define TRY(call)                                                                                  \
    do {                                                                                           \
        status tried_ = (call);                                                                    \
        if (UNLIKELY(tried_ != STATUS_OK))                                                         \
            return tried_;                                                                         \
    } while (0)

/* Each records the failure and gives its status: `return FAIL(err, STATUS_DATA, "...", ...)`. */
#define FAIL(err, code, ...) (error_set(err, code, __VA_ARGS__), (status)(code))
#define FAIL_MEMORY(err) (error_set_memory(err), STATUS_LIMIT)
/* Appends the text of errno, and takes the status from it. */
#define FAIL_SYSTEM(err, ...) error_failed(error_set_system(err, __VA_ARGS__))

PRINTF_LIKE(3) void error_set(error *err, status code, const char *format, ...);
PRINTF_LIKE(2) status error_set_system(error *err, const char *format, ...);
void error_set_memory(error *err);

/* Lets static analysis see that a failure is never STATUS_OK. */
static inline status error_failed(status code) {
    return code == STATUS_OK ? STATUS_IO : code;
}

/* The way out, as a sentence. */
PRINTF_LIKE(2) void error_hint(error *err, const char *format, ...);
void error_at_place(error *err, const char *place);
void error_at_column(error *err, const char *column);
/* `index` counts from 0 within the batch. */
void error_at_cell(error *err, size_t index, const char *column);
/* Shows the first line of `text` below the cause. */
void error_show(error *err, const char *text, size_t size);

/* A short, printable copy of users' text, for use within one expression:
 * `FAIL(err, code, "'%s' is no date", excerpt_of(text, size).text)`. */
typedef struct excerpt {
    char text[100];
} excerpt;
excerpt excerpt_of(const char *text, size_t size);

/* A stable word for the status, such as "bad-data". */
const char *status_name(status code);

#endif
