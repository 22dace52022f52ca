# One program holds all targets. Without INTO_FUZZ, a small driver stands in for libFuzzer.
set(copy ${PROJECT_SOURCE_DIR}/converters/postgresql)
into_program(fuzz EXCLUDE_FROM_ALL targets.c copy.c ${copy}/decode.c ${copy}/numeric.c ${copy}/wire.c)
if(INTO_FUZZ)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
else()
  target_sources(fuzz PRIVATE driver.c)
endif()
