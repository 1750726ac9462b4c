find_package(CLI11 QUIET)
find_package(OpenMP QUIET COMPONENTS CXX)
if(NOT CLI11_FOUND OR NOT OpenMP_CXX_FOUND)
  message(STATUS "Kiln: skipping the benchmark, which needs CLI11 and OpenMP")
  return()
endif()

# The tables, the inputs and the references, which the tests try on their own.
file(GLOB workload_sources CONFIGURE_DEPENDS data.cpp numbers.cpp table.cpp random_tables.cpp *_reference.cpp)
add_library(kiln-workloads STATIC ${workload_sources})
kiln_set_up_target(kiln-workloads)
target_include_directories(kiln-workloads PUBLIC .)
target_link_libraries(kiln-workloads PUBLIC kiln fmt::fmt OpenMP::OpenMP_CXX)

kiln_find_sources(sources)
list(REMOVE_ITEM sources ${workload_sources})
list(FILTER sources EXCLUDE REGEX "/peers/[^/]*$")
kiln_add_program(kiln-bench ${sources})
target_link_libraries(kiln-bench PRIVATE kiln-workloads CLI11::CLI11 ${CMAKE_DL_LIBS})
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)

configure_file(latency_peers.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/latency_peers.py COPYONLY)

add_subdirectory(peers)
