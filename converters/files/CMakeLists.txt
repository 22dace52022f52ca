into_built_in(catalog.c format.c hive.c listing.c part.c reader.c survey.c
              layout.c shard.c spool.c tree.c writer.c)
into_built_in(copier.c delete_source.c joint.c remote_listing.c remote_tree.c)
