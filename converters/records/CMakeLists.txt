into_built_in(format.c)
into_module(records SOURCES layout.c records.c LIBRARIES into_dtype)
