into_built_in(format.c)

pkg_check_modules(workbook_needs QUIET IMPORTED_TARGET GLOBAL libutf8proc)
if(TARGET into_zip AND workbook_needs_FOUND)
  add_library(into_workbook STATIC layout.c sheet.c strings.c styles.c value.c workbook.c xml.c)
  set_target_properties(into_workbook PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(into_workbook PRIVATE -fno-semantic-interposition)
  target_link_libraries(into_workbook PUBLIC into_zip PkgConfig::workbook_needs)
endif()

into_module(xlsx SOURCES merges.c reader.c LIBRARIES into_workbook)
into_module(xlsxwriter SOURCES amend.c cells.c copy_rows.c draft.c package.c writer.c
            PACKAGES xlsxwriter LIBRARIES into_workbook)
