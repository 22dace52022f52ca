# libinto, and the files by which other projects find it.
#
# It exports only into_*. The rest is in a private library among the modules, which link to that. A
# program has the same code built in, under that library's name, so there they load nothing more.
add_library(shared_engine SHARED)
target_link_libraries(shared_engine PRIVATE engine)
target_link_options(shared_engine PRIVATE LINKER:--default-symver LINKER:-Bsymbolic LINKER:-z,nodelete)
set_target_properties(shared_engine PROPERTIES OUTPUT_NAME ${engine_name}
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/modules)

add_library(library SHARED)
target_link_libraries(library PRIVATE public $<TARGET_FILE:shared_engine> cjson)
add_dependencies(library shared_engine)
target_link_options(library PRIVATE LINKER:-z,nodelete)
target_include_directories(library INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(library PROPERTIES OUTPUT_NAME into EXPORT_NAME into VERSION ${PROJECT_VERSION}
                      SOVERSION 0 INSTALL_RPATH $ORIGIN/into BUILD_RPATH $ORIGIN/modules)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(into-config-version.cmake COMPATIBILITY SameMinorVersion)
file(RELATIVE_PATH include_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/into.pc.in into.pc @ONLY)

install(TARGETS shared_engine DESTINATION ${module_folder})
install(TARGETS library EXPORT into-config)
install(FILES lib/into.h TYPE INCLUDE)
install(EXPORT into-config NAMESPACE into:: DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/into)
install(FILES ${CMAKE_BINARY_DIR}/into-config-version.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/into)
install(FILES ${CMAKE_BINARY_DIR}/into.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The examples are built with the rest, so that the compiler and the linters see them.
add_library(examples OBJECT examples/library/count_rows.c examples/library/settings.c)
target_include_directories(examples PRIVATE lib)
