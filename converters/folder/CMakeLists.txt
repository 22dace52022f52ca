into_built_in(paths.c staged.c)
