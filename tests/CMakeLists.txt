find_package(Catch2 3 QUIET)
if(NOT Catch2_FOUND)
  message(STATUS "Kiln: skipping the tests, which need Catch2 3")
  return()
endif()

kiln_find_sources(sources)
kiln_add_program(kiln-tests ${sources})
target_include_directories(kiln-tests PRIVATE .)
target_link_libraries(kiln-tests PRIVATE Catch2::Catch2WithMain fmt::fmt)
# Tests spend their time in kernels and in the core, so optimising them only slows the build.
target_compile_options(kiln-tests PRIVATE -O0)

enable_testing()
add_test(NAME kiln-tests COMMAND kiln-tests)
