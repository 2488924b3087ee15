nextok_library(bench
  SOURCES
    clients.cpp
    complete_times.cpp
    complete_words.cpp
    decode_loop.cpp
    file_reader.cpp
    grammar.cpp
    kv.cpp
    kv_fork.cpp
    kv_score.cpp
    llama_chain.cpp
    llama_plug_in.cpp
    made_up_vocabulary.cpp
    masks.cpp
    real_rows.cpp
    rows.cpp
    runtime.cpp
    sampler.cpp
    speculation.cpp
  PUBLIC nextok::engine nextok::kv nextok::runtime
  PRIVATE nextok::llama_sampler nextok::transformer fmt::fmt llama)
target_include_directories(nextok_bench PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
