kiln_add_program(kiln-demo demo.cpp)

add_subdirectory(c_backend)
kiln_set_up_target(kiln-backend-c)

add_subdirectory(interop)
