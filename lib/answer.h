/* Answers as cJSON, but with the digits of their numbers, which it would round. */
#ifndef INTO_LIB_ANSWER_H
#define INTO_LIB_ANSWER_H

#include <cjson/cJSON.h>
#include <stdbool.h>

/* As cJSON_Parse(), and each number has its text in `valuestring`. */
cJSON *answer_parse(const char *text);
/* As cJSON_Print() or cJSON_PrintUnformatted(), with that text. */
char *answer_print(const cJSON *answer, bool is_formatted);

#endif
