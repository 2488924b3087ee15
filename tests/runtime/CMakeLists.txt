add_library(tiny_model_writer STATIC random_gguf.cpp tiny_family.cpp tiny_gguf.cpp tiny_model.cpp)
target_link_libraries(tiny_model_writer PUBLIC nextok::gguf nextok::tokenizer)
target_include_directories(tiny_model_writer PUBLIC ${PROJECT_SOURCE_DIR}/tests)
nextok_set_options(tiny_model_writer)

nextok_test(runtime_test LAYER runtime SOURCES loading_test.cpp metadata_test.cpp runtime_test.cpp
            LIBRARIES nextok::runtime tiny_model_writer)

add_library(runtime_support STATIC evaluate.cpp)
target_link_libraries(runtime_support PUBLIC nextok::runtime tiny_model_writer GTest::gtest)
nextok_set_options(runtime_support)

nextok_test(native_test LAYER runtime
  SOURCES choice_test.cpp exact_test.cpp families_test.cpp split_test.cpp state_test.cpp
  LIBRARIES runtime_support nextok::runtime_checks)

# Its own program, so that the TSan build needs no llama.cpp.
nextok_test(thread_pool_test LAYER runtime SOURCES thread_pool_test.cpp
            LIBRARIES nextok::transformer)

# test_real_model.py finds the model, and runs this on it.
nextok_program(real_model_check SOURCES real_model_check.cpp
               LIBRARIES runtime_support nextok::bench_quality GTest::gtest_main)
nextok_tests_need(runtime real_model_check)

# test_draft_head.py compares its output with a reference.
nextok_program(draft_logits SOURCES draft_logits.cpp LIBRARIES nextok::runtime)
nextok_tests_need(runtime draft_logits)

if(NEXTOK_LLAMACPP)
  nextok_test(llamacpp_test LAYER runtime
    SOURCES llamacpp/assertion_test.cpp llamacpp/formats_test.cpp llamacpp/tokenizer_test.cpp
    LIBRARIES runtime_support llama)
  target_sources(real_model_check PRIVATE llamacpp/real_model_check.cpp)
  target_link_libraries(real_model_check PRIVATE llama)
endif()
