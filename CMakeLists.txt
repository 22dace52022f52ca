cmake_minimum_required(VERSION 3.20)
project(into VERSION 0.1.0 LANGUAGES C)
set(release_date 2027-01-02)

set(INTO_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
option(INTO_WERROR "Treat warnings as errors" OFF)
option(INTO_FUZZ "Build for libFuzzer, which takes clang" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)
include(GNUInstallDirs)
set(module_folder ${CMAKE_INSTALL_LIBDIR}/into)
set(engine_name into-engine-${PROJECT_VERSION})
include_directories(${CMAKE_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 INTO_VERSION="${PROJECT_VERSION}")
# Columns are bytes that are read as many types, and printing doubles counts on each rounding.
add_compile_options(-fno-strict-aliasing -ffp-contract=off -fno-math-errno -fstack-protector-strong
                    -fno-semantic-interposition
                    -Wall -Wextra -Wshadow -Wconversion -Wvla -Wstrict-prototypes
                    -Wmissing-prototypes -Wno-missing-field-initializers -Wno-sign-conversion)
add_link_options(LINKER:--as-needed)
if(INTO_WERROR)
  add_compile_options(-Werror)
endif()
if(INTO_SANITIZE)
  add_compile_options(-fsanitize=${INTO_SANITIZE} -fno-sanitize-recover=all -g1 -O1)
  add_link_options(-fsanitize=${INTO_SANITIZE})
endif()

if(INTO_FUZZ)
  # Clang's check of pointers also refuses NULL + 0, the end of an empty buffer. GCC's does not.
  add_compile_options(-fsanitize=fuzzer-no-link -fno-sanitize=pointer-overflow)
  # Linked in, the sanitizer's malloc() would get our symbols' version, and libraries would miss it.
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-runtime-dir OUTPUT_VARIABLE runtime_folder
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  add_link_options(-shared-libsan LINKER:-rpath,${runtime_folder})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

add_executable(make_powers core/make_powers.c)
add_custom_command(OUTPUT powers.c COMMAND make_powers > powers.c DEPENDS make_powers)

# Everything but the programs and the modules, which call back into it: see cmake/library.cmake.
file(GLOB engine_sources CONFIGURE_DEPENDS core/*.c graph/*.c converters/*.c rules/*.c lib/*.c
     lib/manual/*.c lib/split/*.c)
file(GLOB rule_sources CONFIGURE_DEPENDS rules/expression/*.c rules/values/*.c
     rules/plan/*.c rules/shape/*.c rules/spill/*.c rules/whole/*.c)
list(APPEND engine_sources ${rule_sources})
list(FILTER engine_sources EXCLUDE REGEX "make_powers")
add_library(engine OBJECT ${engine_sources} ${CMAKE_BINARY_DIR}/powers.c)
target_link_libraries(engine PUBLIC Threads::Threads cjson csv m ${CMAKE_DL_LIBS})
set_source_files_properties(graph/module.c PROPERTIES
                            COMPILE_DEFINITIONS INTO_MODULE_FOLDER="${module_folder}")
set_source_files_properties(lib/manual/manual.c PROPERTIES
                            COMPILE_DEFINITIONS INTO_RELEASE_DATE="${release_date}")
add_library(public OBJECT lib/public/calls.c lib/public/read.c)

# into_built_in(SOURCE...) compiles files of a converter's folder into the programs.
function(into_built_in)
  target_sources(engine PRIVATE ${ARGN})
endfunction()

# into_module(NAME SOURCES ... [PACKAGES ...] [LIBRARIES ...]) builds modules/NAME.so, provided
# that pkg-config finds the packages and that the `into_` libraries were built.
function(into_module name)
  cmake_parse_arguments(module "" "" "SOURCES;PACKAGES;LIBRARIES" ${ARGN})
  if(module_PACKAGES)
    pkg_check_modules(${name}_needs QUIET IMPORTED_TARGET ${module_PACKAGES})
    list(APPEND module_LIBRARIES PkgConfig::${name}_needs)
  endif()
  foreach(library ${module_LIBRARIES})
    if(library MATCHES "^(into_|PkgConfig::)" AND NOT TARGET ${library})
      message(WARNING "The module ${name} is left out: it needs ${module_PACKAGES} ${library}")
      return()
    endif()
  endforeach()
  add_library(module_${name} MODULE ${module_SOURCES})
  target_link_libraries(module_${name} PRIVATE ${module_LIBRARIES} shared_engine m)
  target_link_options(module_${name} PRIVATE LINKER:-Bsymbolic)
  set_target_properties(module_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name} SKIP_BUILD_RPATH ON
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/modules)
  install(TARGETS module_${name} DESTINATION ${module_folder})
endfunction()

# into_program(NAME SOURCE...) links the engine, and lets modules see it.
function(into_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE engine public)
  set_target_properties(${name} PROPERTIES ENABLE_EXPORTS ON)
  # With a version of their own, our symbols do not stand in for a library's namesakes, such as
  # profile_release() of Kerberos.
  target_link_options(${name} PRIVATE LINKER:--default-symver
                      LINKER:-soname,lib${engine_name}.so)
endfunction()

include(cmake/library.cmake)

# Shared folders come before the formats that use them.
foreach(folder rows text pickle codec archive dtype bcolz readstat records npy folder arrow_schema csv json preview sql sqlite postgresql mysql
               mongodb
               hdf5 parquet arrow xlsx lines compression files remote
               markup xml html markdown python)
  add_subdirectory(converters/${folder})
endforeach()

into_program(into cli/arguments.c cli/help.c cli/main.c cli/progress.c cli/show.c
             cli/show_description.c)
into_module(regex SOURCES core/pcre/regex.c PACKAGES libpcre2-8)
into_module(unicode SOURCES rules/unicode/letter_case.c PACKAGES libutf8proc)
into_module(yaml SOURCES rules/yaml/parse.c PACKAGES yaml-0.1)
into_module(client SOURCES lib/client/client.c lib/client/files.c lib/client/link.c lib/client/paths.c
            PACKAGES libcurl LIBRARIES cjson)
configure_file(lib/split/spark_driver.py modules/spark_driver.py COPYONLY)
install(FILES lib/split/spark_driver.py DESTINATION ${module_folder})
add_subdirectory(server)
install(TARGETS into intod)
include(cmake/manuals.cmake)
include(cmake/package.cmake)
add_subdirectory(tests/fuzz)

find_library(CMOCKA cmocka)
if(CMOCKA)
  enable_testing()
  file(GLOB unit_tests CONFIGURE_DEPENDS tests/unit/test_*.c)
  foreach(source ${unit_tests})
    get_filename_component(name ${source} NAME_WE)
    into_program(${name} EXCLUDE_FROM_ALL ${source})
    target_link_libraries(${name} PRIVATE ${CMOCKA})
    add_test(NAME ${name} COMMAND ${name})
    list(APPEND unit_programs ${name})
  endforeach()
  add_custom_target(unit_tests DEPENDS ${unit_programs})
endif()
