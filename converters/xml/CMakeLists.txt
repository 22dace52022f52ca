into_built_in(format.c)
into_module(xml SOURCES gather.c names.c outline.c parser.c reader.c writer.c PACKAGES libxml-2.0)
