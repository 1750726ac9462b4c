# The loader is opened at run time, so only its headers are needed here.
find_path(VULKAN_INCLUDE_DIR vulkan/vulkan_core.h)
find_path(VMA_INCLUDE_DIR vk_mem_alloc.h PATH_SUFFIXES vma)
find_path(SPIRV_INCLUDE_DIR spirv/unified1/spirv.hpp11)
find_path(SPIRV_TOOLS_INCLUDE_DIR spirv-tools/libspirv.h)
find_library(SPIRV_TOOLS_LIBRARY NAMES SPIRV-Tools-shared SPIRV-Tools)
if(VULKAN_INCLUDE_DIR AND SPIRV_INCLUDE_DIR)
  file(STRINGS ${VULKAN_INCLUDE_DIR}/vulkan/vulkan_core.h recent_vulkan REGEX "define VK_KHR_shader_bfloat16")
  file(STRINGS ${SPIRV_INCLUDE_DIR}/spirv/unified1/spirv.hpp11 recent_spirv REGEX "BFloat16TypeKHR =")
endif()
if(NOT (recent_vulkan AND recent_spirv AND VMA_INCLUDE_DIR AND SPIRV_TOOLS_INCLUDE_DIR AND SPIRV_TOOLS_LIBRARY))
  message(STATUS "Kiln: skipping the Vulkan backend, which needs SPIRV-Tools, the Vulkan Memory Allocator, "
                 "and Vulkan and SPIR-V headers that have bfloat16")
  return()
endif()

kiln_add_backend(vulkan)
target_include_directories(kiln-backend-vulkan PRIVATE src)
target_include_directories(kiln-backend-vulkan SYSTEM PRIVATE
  ${VULKAN_INCLUDE_DIR} ${VMA_INCLUDE_DIR} ${SPIRV_INCLUDE_DIR} ${SPIRV_TOOLS_INCLUDE_DIR})
target_compile_definitions(kiln-backend-vulkan PRIVATE VK_NO_PROTOTYPES VMA_VULKAN_VERSION=1003000)
target_link_libraries(kiln-backend-vulkan PRIVATE ${SPIRV_TOOLS_LIBRARY} ${CMAKE_DL_LIBS})
