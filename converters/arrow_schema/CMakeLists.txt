into_built_in(c_schema.c flatbuffer.c schema_read.c schema_write.c)
