into_built_in(format.c)
# Some broken markup fails an assertion in gumbo. Only with the static library can that be caught.
find_library(GUMBO_ARCHIVE libgumbo.a)
if(GUMBO_ARCHIVE)
  into_module(html
    SOURCES cell.c grid.c page.c plain.c reader.c tree.c writer.c
    LIBRARIES ${GUMBO_ARCHIVE})
  target_link_options(module_html PRIVATE LINKER:--wrap=__assert_fail LINKER:--exclude-libs=ALL)
else()
  message(WARNING "The module html is left out: it needs libgumbo.a")
endif()
