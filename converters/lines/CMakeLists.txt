into_built_in(detect.c fixed_reader.c fixed_writer.c format.c line.c pattern.c reader.c widths.c
              writer.c)
