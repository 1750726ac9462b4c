kiln_add_backend(interpreter)
# Every op is a loop over a subgroup's threads, which -O2 would leave scalar.
target_compile_options(kiln-backend-interpreter PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O3>)
