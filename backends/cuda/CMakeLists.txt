# Only the headers are needed to build: the driver and NVRTC are opened at run time.
find_path(KILN_CUDA_INCLUDE_DIR nvrtc.h PATHS ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES include)
if(NOT KILN_CUDA_INCLUDE_DIR OR NOT EXISTS ${KILN_CUDA_INCLUDE_DIR}/cuda.h)
  message(STATUS "Kiln: skipping the cuda backend, which needs cuda.h and nvrtc.h")
  return()
endif()

kiln_add_backend(cuda)
target_include_directories(kiln-backend-cuda SYSTEM PRIVATE ${KILN_CUDA_INCLUDE_DIR})
target_link_libraries(kiln-backend-cuda PRIVATE ${CMAKE_DL_LIBS})

# So that the NVRTC beside those headers is found with no environment variable.
find_library(KILN_NVRTC_LIBRARY nvrtc HINTS ${KILN_CUDA_INCLUDE_DIR}/.. PATH_SUFFIXES lib lib64)
if(KILN_NVRTC_LIBRARY)
  get_filename_component(nvrtc_folder ${KILN_NVRTC_LIBRARY} DIRECTORY)
  set_property(TARGET kiln-backend-cuda APPEND PROPERTY INSTALL_RPATH ${nvrtc_folder})
endif()
