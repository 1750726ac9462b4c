find_package(LLVM 22.1 CONFIG QUIET)
find_path(TASKFLOW_INCLUDE_DIR taskflow/taskflow.hpp)
if(NOT LLVM_FOUND OR NOT TASKFLOW_INCLUDE_DIR)
  message(STATUS "Skipping the cpu backend: it needs LLVM 22 and Taskflow")
  return()
endif()
find_package(Threads REQUIRED)

kiln_add_backend(cpu)
target_include_directories(kiln-backend-cpu SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS} ${TASKFLOW_INCLUDE_DIR})

# LLVM is linked in and hidden. The shared library has unique symbols, which would mix with those of any other LLVM in
# the process, such as a graphics driver's; it also takes several times as long to load.
llvm_map_components_to_libnames(llvm_libraries x86codegen aarch64codegen passes orcjit)
target_link_libraries(kiln-backend-cpu PRIVATE ${llvm_libraries} Threads::Threads)
target_link_options(kiln-backend-cpu PRIVATE LINKER:--gc-sections,--as-needed,--discard-all)
set_target_properties(kiln-backend-cpu PROPERTIES LINK_DEPENDS_NO_SHARED ON)
