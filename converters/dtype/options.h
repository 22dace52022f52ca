/* Rows of the table of options that formats of fixed width share. */
#ifndef INTO_CONVERTERS_DTYPE_OPTIONS_H
#define INTO_CONVERTERS_DTYPE_OPTIONS_H

#define OPTION_FILL_NULLS                                                                          \
    {                                                                                              \
        "fill-nulls", OPTION_FLAG, NULL,                                                           \
            "write a null as NaN among floats, and as empty text among text"                       \
    }

#endif
