into_built_in(format.c)

into_module(gzip SOURCES gzip.c zip_write.c LIBRARIES into_zip)
into_module(zstd SOURCES zstd.c LIBRARIES into_layer into_codec)
into_module(lz4 SOURCES lz4.c LIBRARIES into_layer into_codec)
into_module(xz SOURCES xz.c PACKAGES liblzma LIBRARIES into_layer)

# bzip2 has no pkg-config file.
find_package(BZip2 QUIET)
if(BZIP2_FOUND)
  add_library(into_bzip2 INTERFACE)
  target_link_libraries(into_bzip2 INTERFACE BZip2::BZip2)
endif()
into_module(bzip2 SOURCES bzip2.c LIBRARIES into_layer into_bzip2)
