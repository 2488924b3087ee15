nextok_library(runtime
  SOURCES
    checks.cpp
    llamacpp/llamacpp_runtime.cpp
    load.cpp
    native/architecture.cpp
    native/linear.cpp
    native/mapped_file.cpp
    native/native_runtime.cpp
    native/row_steps.cpp
    native/simd/kernels.cpp
    native/thread_pool.cpp
    native/transformer.cpp
    native/weights.cpp
    saved_state.cpp
  PUBLIC nextok::model
  PRIVATE nextok::kv fmt::fmt hwy::hwy llama Threads::Threads)
