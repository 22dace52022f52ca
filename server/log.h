/* The log: a JSON object a line, on standard error. No line holds a query or a request's body,
 * since those may hold passwords. */
#ifndef INTO_SERVER_LOG_H
#define INTO_SERVER_LOG_H

#include <cjson/cJSON.h>

#include "server/settings.h"

/* NULL if the level is not logged; cJSON's functions then do nothing with the line. */
cJSON *log_begin(const settings *with, log_level level, const char *event);
/* Adds what a report or a problem says of the outcome. */
void log_add_answer(cJSON *line, const cJSON *answer);
/* Writes the line and deletes it. Any thread. */
void log_end(cJSON *line);
PRINTF_LIKE(4)
void log_say(const settings *with, log_level level, const char *event, const char *format, ...);

#endif
