kiln_add_module()

find_package(nlohmann_json REQUIRED)
find_package(dlpack REQUIRED)
find_package(Threads REQUIRED)
target_link_libraries(kiln PRIVATE nlohmann_json::nlohmann_json dlpack::dlpack Threads::Threads)
set_source_files_properties(src/persistence.cpp TARGET_DIRECTORY kiln
  PROPERTIES COMPILE_DEFINITIONS KILN_VERSION="${PROJECT_VERSION}")
