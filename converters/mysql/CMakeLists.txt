into_built_in(format.c)
into_module(mysql
  SOURCES catalog.c connection.c decode.c define.c encode.c feed.c login.c narrow.c
          publish.c reader.c
          types.c upload.c writer.c
  PACKAGES libmariadb>=3.3
  LIBRARIES into_sql)
