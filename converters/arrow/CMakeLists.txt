into_built_in(format.c)
into_module(arrow
            SOURCES body.c container.c export.c reader.c slice_read.c slice_values.c slice_weigh.c
                    writer.c c/export.c c/file.c c/import.c
            LIBRARIES into_codec)
