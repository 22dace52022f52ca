into_built_in(append.c columns.c dates.c encoding.c evidence.c heading.c kernels.c kernels_avx512.c notes.c
              profile.c reader.c spelling.c typing.c window.c)
