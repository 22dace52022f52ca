cmake_minimum_required(VERSION 3.20)
project(into_examples LANGUAGES C)
find_package(into 0.1 REQUIRED)

# A module needs only the header.
add_library(settings MODULE settings.c)
target_include_directories(settings PRIVATE $<TARGET_PROPERTY:into::into,INTERFACE_INCLUDE_DIRECTORIES>)
set_target_properties(settings PROPERTIES PREFIX "")

add_executable(count_rows count_rows.c)
target_link_libraries(count_rows PRIVATE into::into)
