# A library, since the runtime's tests measure with it too.
nextok_library(bench_quality SOURCES kv/quality.cpp)
target_include_directories(nextok_bench_quality PUBLIC ${PROJECT_SOURCE_DIR})

nextok_program(nextok_bench
  SOURCES
    main.cpp
    harness/model.cpp harness/report.cpp
    sampling/cases.cpp sampling/rows.cpp sampling/sampler.cpp
    decode/decode.cpp decode/speculation.cpp
    tokenizer/tokenizer.cpp
    runtime/file_reader.cpp runtime/steps.cpp
    kv/comparison.cpp kv/kv.cpp
    engine/clients.cpp engine/complete.cpp engine/cut_words.cpp engine/grammar.cpp
    engine/keystrokes.cpp engine/phrases.cpp engine/typist.cpp
  LIBRARIES nextok::bench_quality nextok::cli_common nextok::kv nextok::transformer fmt::fmt)
if(NEXTOK_LLAMACPP)
  target_sources(nextok_bench PRIVATE llama_peer.cpp sampling/llama_chain.cpp
                                      sampling/llama_plug_in.cpp)
  target_link_libraries(nextok_bench PRIVATE nextok::llama_sampler llama)
else()
  target_sources(nextok_bench PRIVATE no_llama_peer.cpp)
endif()
set_target_properties(nextok_bench PROPERTIES OUTPUT_NAME nextok-bench)
