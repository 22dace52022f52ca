file(GLOB server_sources CONFIGURE_DEPENDS *.c)
into_program(intod ${server_sources})
target_link_libraries(intod PRIVATE microhttpd gnutls sqlite3)
# EMBED() takes files in through the assembler, which tells the build nothing of them.
target_compile_definitions(intod PRIVATE INTO_SOURCE_FOLDER="${CMAKE_SOURCE_DIR}")
set_source_files_properties(openapi.c PROPERTIES
                            OBJECT_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/openapi.json)
file(GLOB page_files CONFIGURE_DEPENDS page/*)
set_source_files_properties(page.c PROPERTIES OBJECT_DEPENDS "${page_files}")
