/* Reports and problems as text for people. The same code shows a daemon's answers. */
#ifndef INTO_CLI_SHOW_H
#define INTO_CLI_SHOW_H

#include <cjson/cJSON.h>
#include <stdbool.h>

/* To standard output, but for the first, which is a line for a terminal on standard error. */
void show_conversion(const cJSON *report, bool dot);
void show_plan(const cJSON *report, bool dot);
void show_script(const cJSON *report, bool dot);
void show_split_count(const cJSON *report, bool dot);
void show_discovery(const cJSON *report, bool dot);
void show_description(const cJSON *report, bool dot);
void show_route(const cJSON *report, bool dot);
void show_formats(const cJSON *report, bool dot);
void show_graph(const cJSON *report, bool dot);

/* To standard error. */
void show_notes(const cJSON *report);
void show_problem(const cJSON *problem);

/* The member's text, or "". */
const char *member_text(const cJSON *object, const char *name);
/* The digits of a member that is a number, or "". See answer_parse(). */
const char *member_digits(const cJSON *object, const char *name);
/* Writes text from data to standard output, so that it cannot drive a terminal. */
void show_text(const char *text);

#endif
