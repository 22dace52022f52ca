#include "core/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "core/utf8.h"

void error_set(error *err, status code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->cause, sizeof err->cause, format, arguments);
    va_end(arguments);
    /* The words may be a library's or a server's. */
    if (!*err->cause)
        strcpy(err->cause, "it failed, and no reason was given");
    err->code = code;
}

static status status_of_errno(int number) {
    switch (number) {
    case ENOENT:
    case ENOTDIR:
        return STATUS_MISSING;
    case EEXIST:
        return STATUS_EXISTS;
    case EACCES:
    case EPERM:
    case EROFS:
        return STATUS_DENIED;
    case ENOMEM:
        return STATUS_LIMIT;
    default:
        return STATUS_IO;
    }
}

status error_set_system(error *err, const char *format, ...) {
    int number = errno;
    char action[512];
    char reason[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(action, sizeof action, format, arguments);
    va_end(arguments);
    error_set(err, status_of_errno(number), "%s: %s", action,
              strerror_r(number, reason, sizeof reason));
    return err->code;
}

void error_set_memory(error *err) {
    error_set(err, STATUS_LIMIT, "this needs more memory than is allowed");
    error_hint(err, "Raise the limit with --memory SIZE.");
}

void error_hint(error *err, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->hint, sizeof err->hint, format, arguments);
    va_end(arguments);
}

void error_at_place(error *err, const char *place) {
    snprintf(err->place, sizeof err->place, "%s", place);
}

void error_at_column(error *err, const char *column) {
    snprintf(err->column, sizeof err->column, "%s", excerpt_of(column, strlen(column)).text);
}

void error_at_cell(error *err, size_t index, const char *column) {
    err->row = index + 1;
    error_at_column(err, column);
}

void error_show(error *err, const char *text, size_t size) {
    size_t length = 0;
    while (length < size && length < sizeof err->excerpt && text[length] != '\n' &&
           text[length] != '\r')
        length++;
    snprintf(err->excerpt, sizeof err->excerpt, "%s", excerpt_of(text, length).text);
}

excerpt excerpt_of(const char *text, size_t size) {
    excerpt result = {{0}};
    size_t used = 0;
    size_t at = 0;
    while (at < size && used + 8 < sizeof result.text) {
        size_t length = utf8_printable_size(text + at, size - at);
        if (length) {
            memcpy(result.text + used, text + at, length);
            used += length;
            at += length;
        } else if (text[at] == '\t' || text[at] == '\n') {
            result.text[used++] = '\\';
            result.text[used++] = text[at++] == '\t' ? 't' : 'n';
        } else {
            used += (size_t)snprintf(result.text + used, 5, "\\x%02X", (unsigned char)text[at++]);
        }
    }
    if (at < size)
        memset(result.text + used, '.', 3);
    return result;
}

const char *status_name(status code) {
    static const char *const names[] = {
        [STATUS_OK] = "done",
        [STATUS_USAGE] = "wrong-usage",
        [STATUS_DATA] = "bad-data",
        [STATUS_UNFIT] = "does-not-fit",
        [STATUS_MISSING] = "not-found",
        [STATUS_EXISTS] = "target-exists",
        [STATUS_DENIED] = "denied",
        [STATUS_LIMIT] = "over-limit",
        [STATUS_IO] = "io-failure",
        [STATUS_CANCELLED] = "cancelled",
        [STATUS_UNIMPLEMENTED] = "no-route",
        [STATUS_AGAIN] = "again",
        [STATUS_ENOUGH] = "enough",
    };
    return names[code];
}
