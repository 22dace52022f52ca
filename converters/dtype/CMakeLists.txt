set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_library(into_dtype STATIC backlog.c charset.c decode.c dtype.c encode.c identifiers.c packer.c
                              unpacker.c)
