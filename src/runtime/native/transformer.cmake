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
