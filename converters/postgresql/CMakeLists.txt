into_built_in(format.c)
into_module(postgresql
  SOURCES array.c catalog.c connect.c connection.c decode.c detour.c driver.c encode.c keys.c load.c
          narrow.c numeric.c reader.c replace.c scan.c source.c staged.c survey.c table.c values.c wire.c
          writer.c
  PACKAGES libpq>=12
  LIBRARIES into_sql)
