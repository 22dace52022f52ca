into_built_in(format.c bson/decimal128.c bson/dump.c bson/element.c bson/encode.c
              bson/extended_parse.c bson/extended_print.c bson/reader.c bson/shred.c bson/stream.c
              bson/survey.c)
into_module(mongodb
  SOURCES catalog.c indexes.c loader.c merge.c narrow.c reader.c server.c stage.c writer.c
  PACKAGES libmongoc-1.0>=1.23)
