#include "server/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "lib/report.h"
#include "server/system.h"

cJSON *log_begin(const settings *with, log_level level, const char *event) {
    static const char *const names[] = {"info", "warning", "error"};
    /* Whoever starts a daemon needs to learn its address, whatever else is left out. */
    if (level < with->log_level && strcmp(event, "start") != 0)
        return NULL;
    cJSON *line = cJSON_CreateObject();
    cJSON_AddStringToObject(line, "time", date_spelt(date_milliseconds()).text);
    cJSON_AddStringToObject(line, "level", names[level]);
    cJSON_AddStringToObject(line, "event", event);
    return line;
}

/* A problem's detail may quote a cell, so only its type and place are logged, unless the fault is
 * the daemon's. */
void log_add_answer(cJSON *line, const cJSON *answer) {
    static const char *const kept[] = {"source", "target", "rows_written", "rows_rejected",
                                       "type",   "place",  "detail"};
    bool is_own_fault =
        cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(answer, "status")) >= 500;
    for (size_t i = 0; line && i < COUNT_OF(kept) - !is_own_fault; i++) {
        const cJSON *found = cJSON_GetObjectItemCaseSensitive(answer, kept[i]);
        if (found)
            cJSON_AddItemToObject(line, kept[i], cJSON_Duplicate(found, false));
    }
}

void log_end(cJSON *line) {
    char *text = line ? cJSON_PrintUnformatted(line) : NULL;
    if (text)
        fprintf(stderr, "%s\n", text);
    cJSON_free(text);
    cJSON_Delete(line);
}

void log_say(const settings *with, log_level level, const char *event, const char *format, ...) {
    cJSON *line = log_begin(with, level, event);
    if (!line)
        return;
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    report_add_text(line, "message", text);
    log_end(line);
}
