into_built_in(format.c)
into_module(sqlite
  SOURCES catalog.c connection.c cursor.c database.c declared.c encode.c feed.c intake.c
          narrow.c ranges.c reader.c table.c typing.c writer.c
  PACKAGES sqlite3>=3.37
  LIBRARIES into_sql)
if(TARGET module_sqlite)
  # There are several calls into the library for each value.
  target_compile_options(module_sqlite PRIVATE -fno-plt)
endif()
