into_built_in(branch.c draft.c shred.c)
