into_built_in(format.c writer.c)
