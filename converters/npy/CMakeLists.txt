into_built_in(format.c)
into_module(npy SOURCES header.c objects.c reader.c writer.c LIBRARIES into_dtype)
