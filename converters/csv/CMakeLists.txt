into_built_in(dialect.c format.c header.c irregular.c notes.c reader.c records.c regular.c
              scan.c separator.c rows.c writer.c)
