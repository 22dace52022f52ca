into_built_in(catalog.c format.c hive.c listing.c part.c paths.c reader.c survey.c
              layout.c shard.c spool.c tree.c writer.c)
