include(native/transformer.cmake)
nextok_library(transformer SOURCES ${NEXTOK_TRANSFORMER_SOURCES}
               PUBLIC nextok::kv PRIVATE hwy::hwy Threads::Threads)

# What both runtimes use.
nextok_library(runtime_checks SOURCES checks.cpp saved_state.cpp PRIVATE nextok::io fmt::fmt)

nextok_library(runtime
  SOURCES
    load.cpp
    native/families/families.cpp
    native/families/gemma.cpp
    native/families/granite.cpp
    native/families/keys.cpp
    native/families/lfm2.cpp
    native/families/llama.cpp
    native/families/model_file.cpp
    native/families/parts.cpp
    native/families/phi3.cpp
    native/families/qwen.cpp
    native/families/qwen35.cpp
    native/families/rope_keys.cpp
    native/families/tensors.cpp
    native/native_runtime.cpp
    native/saved_sequence.cpp
  PUBLIC nextok::model
  PRIVATE nextok::io nextok::runtime_checks nextok::runtime_llamacpp nextok::transformer fmt::fmt)

if(NEXTOK_LLAMACPP)
  nextok_library(runtime_llamacpp
    SOURCES llamacpp/large_stack.cpp llamacpp/llama_model.cpp llamacpp/llamacpp_runtime.cpp
            llamacpp/tokenizer.cpp
    PRIVATE nextok::runtime_checks nextok::model fmt::fmt llama Threads::Threads)
else()
  nextok_library(runtime_llamacpp SOURCES llamacpp/absent.cpp PRIVATE nextok::model fmt::fmt)
endif()
