# These link no llama.cpp, so the sanitizers see all of their code.
nextok_test(engine_core_test LAYER engine
  SOURCES
    fake_model.cpp job_setup_test.cpp sequence_test.cpp
    prompt/truncation_test.cpp reply/banned_strings_test.cpp
    scheduler/cache_memory_test.cpp scheduler/cache_scope_test.cpp scheduler/fairness_test.cpp
    scheduler/reply_group_test.cpp scheduler/threads_test.cpp
    snapshot/saving_test.cpp snapshot/snapshot_test.cpp snapshot/snapshot_upgrade_test.cpp
  LIBRARIES nextok::engine_core)

nextok_test(engine_test LAYER engine
            SOURCES chat/chat_test.cpp families_test.cpp reply/events_test.cpp
                    request/prepare_test.cpp scheduler/drafts_test.cpp system_fingerprint_test.cpp
                    tiny_models_test.cpp
            LIBRARIES nextok::engine tiny_model_writer)
target_compile_definitions(engine_test PRIVATE NEXTOK_TEST_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

# test_real_engine.py finds the model, and runs this on it.
nextok_program(real_engine_check SOURCES real_engine_check.cpp
               LIBRARIES nextok::engine GTest::gtest_main)
target_include_directories(real_engine_check PRIVATE ${PROJECT_SOURCE_DIR}/tests)
nextok_tests_need(engine real_engine_check nextok_cli)

nextok_test(complete_test LAYER engine
            SOURCES autocomplete/complete_test.cpp autocomplete/encode_cache_test.cpp
                    autocomplete/suggestion_test.cpp
            LIBRARIES nextok::engine tiny_model_writer)

nextok_test(batch_test LAYER engine SOURCES batch/batch_test.cpp score/score_test.cpp
            LIBRARIES nextok::engine tiny_model_writer)
