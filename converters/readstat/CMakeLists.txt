into_built_in(format.c)

# Debian's ReadStat has no file for pkg-config.
find_library(READSTAT readstat)
if(READSTAT)
  into_module(readstat
              SOURCES cells.c dictionary.c emit.c feed.c fixed.c meaning.c reader.c sas_pages.c
                      stream.c writer.c
              LIBRARIES into_dtype ${READSTAT})
else()
  message(WARNING "The module readstat is left out: it needs ReadStat")
endif()
