include(native/transformer.cmake)
nextok_library(transformer SOURCES ${NEXTOK_TRANSFORMER_SOURCES}
               PUBLIC nextok::kv PRIVATE hwy::hwy Threads::Threads)

nextok_library(runtime
  SOURCES
    checks.cpp
    llamacpp/llamacpp_runtime.cpp
    load.cpp
    native/architecture.cpp
    native/native_runtime.cpp
    native/weights.cpp
    saved_state.cpp
  PUBLIC nextok::model
  PRIVATE nextok::io nextok::transformer fmt::fmt llama)
