into_built_in(machine.c objects.c values.c)
