set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_library(into_dtype STATIC charset.c decode.c dtype.c encode.c)
