/* Rows of the table of options that the text formats share. */
#ifndef INTO_CONVERTERS_TEXT_OPTIONS_H
#define INTO_CONVERTERS_TEXT_OPTIONS_H

#include "core/options.h"

#define OPTION_ENCODING                                                                            \
    { "encoding", OPTION_TEXT, "NAME", "as iconv knows it (default utf-8)" }
#define OPTION_NULL                                                                                \
    {                                                                                              \
        "null", OPTION_TEXT, "[COLUMN=]WORD", "read this as null, in text columns too",            \
            .repeats = true                                                                        \
    }
#define OPTION_DECIMAL                                                                             \
    {                                                                                              \
        "decimal", OPTION_TEXT, "[COLUMN=]point|comma", "the decimal mark; detected",              \
            .repeats = true                                                                        \
    }
#define OPTION_DATE_ORDER                                                                          \
    {                                                                                              \
        "date-order", OPTION_TEXT, "[COLUMN=]dmy|mdy",                                             \
            "whether the day or the month comes first; detected", .repeats = true                  \
    }
#define OPTION_DATE_FORMAT                                                                         \
    {                                                                                              \
        "date-format", OPTION_TEXT, "[COLUMN=]CODES",                                              \
            "strptime's codes, with %f or %N for a fraction", .repeats = true                      \
    }

#endif
