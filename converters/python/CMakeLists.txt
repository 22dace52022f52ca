into_built_in(format.c)
into_module(python SOURCES reader.c shape.c writer.c)
