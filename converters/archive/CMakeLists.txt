set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_library(into_layer STATIC block_output.c read_ahead.c unpacked_input.c)
target_link_libraries(into_layer PUBLIC into_decoding)

pkg_check_modules(zip_needs QUIET IMPORTED_TARGET GLOBAL libisal libdeflate zlib)
if(zip_needs_FOUND)
  add_library(into_zip STATIC deflate.c zip_build.c zip_directory.c zip_read.c)
  target_link_libraries(into_zip PUBLIC into_layer PkgConfig::zip_needs)
endif()
