# The forward pass needs nothing but Highway, so the tests build it on every platform of the core.
set(NEXTOK_TRANSFORMER_SOURCES
    elementary.cpp
    linear.cpp
    reference.cpp
    row_steps.cpp
    simd/dot_extension.cpp
    simd/kernels.cpp
    thread_pool.cpp
    transformer.cpp)
list(TRANSFORM NEXTOK_TRANSFORMER_SOURCES PREPEND ${CMAKE_CURRENT_LIST_DIR}/)

# With every check, the unrolled kernels take many minutes and gigabytes to compile. They keep
# ASan's checks of the heap, where the weights, inputs and outputs lie.
if(NEXTOK_SANITIZE MATCHES address AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set_property(SOURCE ${CMAKE_CURRENT_LIST_DIR}/simd/kernels.cpp PROPERTY COMPILE_OPTIONS
               -fno-sanitize=all -fsanitize=address -fno-sanitize-address-use-after-scope
               --param=asan-stack=0 --param=asan-instrumentation-with-call-threshold=0)
endif()
