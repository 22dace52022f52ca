/* The edges of this folder. */
#ifndef INTO_CONVERTERS_LINES_LINES_H
#define INTO_CONVERTERS_LINES_LINES_H

#include "graph/stage.h"

extern const reader_ops lines_reader;
extern const writer_ops lines_writer;
extern const reader_ops fixed_reader;
extern const writer_ops fixed_writer;

/* For the writers. The line end of the file that is appended to, or else that of the options. */
MUST_USE status lines_choose_ending(const writing *context, const char **out, error *err);
/* Refuses a value that would not stay on its line. */
MUST_USE status lines_check_value(const char *text, size_t size, error *err);

#endif
