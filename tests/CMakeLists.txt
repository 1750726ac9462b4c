find_package(Catch2 3 QUIET)
find_library(MPFR_LIBRARY mpfr)
find_library(GMP_LIBRARY gmp)
if(NOT Catch2_FOUND OR NOT MPFR_LIBRARY OR NOT GMP_LIBRARY)
  message(STATUS "Kiln: skipping the tests, which need Catch2 3 and MPFR")
  return()
endif()

kiln_find_sources(sources)
kiln_add_program(kiln-tests ${sources})
target_include_directories(kiln-tests PRIVATE .)
target_link_libraries(kiln-tests PRIVATE Catch2::Catch2WithMain fmt::fmt ${MPFR_LIBRARY} ${GMP_LIBRARY})
# Tests spend their time in kernels and in the core, so optimising them only slows the build.
target_compile_options(kiln-tests PRIVATE -O0)

enable_testing()
add_test(NAME kiln-tests COMMAND kiln-tests)
