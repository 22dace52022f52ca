into_built_in(format.c)
into_module(bcolz SOURCES carray.c ctable.c reader.c sink.c writer.c PACKAGES blosc LIBRARIES into_dtype cjson)
