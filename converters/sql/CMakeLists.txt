# A module names this among its LIBRARIES.
add_library(into_sql STATIC connection.c dialect.c script.c statement.c table.c where.c)
set_target_properties(into_sql PROPERTIES POSITION_INDEPENDENT_CODE ON)
