# The forward pass needs nothing but Highway, so the tests build it on every platform of the core.
set(NEXTOK_TRANSFORMER_SOURCES
    elementary.cpp
    layers/attention.cpp
    layers/delta_net.cpp
    layers/delta_state.cpp
    layers/experts.cpp
    layers/feed_forward.cpp
    layers/per_layer_input.cpp
    layers/recent_rows.cpp
    layers/rope.cpp
    layers/short_conv.cpp
    linear.cpp
    pass.cpp
    reference.cpp
    row_steps.cpp
    sequence_state.cpp
    simd/dot_extension.cpp
    simd/kernels.cpp
    thread_pool.cpp
    transformer.cpp)
list(TRANSFORM NEXTOK_TRANSFORMER_SOURCES PREPEND ${CMAKE_CURRENT_LIST_DIR}/)

# Optimised, the unrolled kernels take many minutes and gigabytes to instrument. ASan skips their
# stack, and checks the heap, where the weights, inputs and outputs lie.
if(NEXTOK_SANITIZE AND CMAKE_CXX_COMPILER_ID MATCHES Clang)
  set(options -O0)
  if(NEXTOK_SANITIZE MATCHES address)
    list(APPEND options -fsanitize-address-outline-instrumentation
                        -fno-sanitize-address-use-after-scope -mllvm=-asan-stack=0)
  endif()
  set_property(SOURCE ${CMAKE_CURRENT_LIST_DIR}/simd/kernels.cpp PROPERTY COMPILE_OPTIONS ${options})
endif()
