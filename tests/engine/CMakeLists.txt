# These link no llama.cpp, so the sanitizers see all of their code.
nextok_test(engine_core_test LAYER engine
  SOURCES batch_test.cpp cache_memory_test.cpp cache_scope_test.cpp fairness_test.cpp
          fake_model.cpp sequence_test.cpp snapshot_test.cpp threads_test.cpp
          saving_test.cpp snapshot_upgrade_test.cpp truncation_test.cpp
  LIBRARIES nextok::engine_core)
if(NEXTOK_SANITIZE)
  # Instrumented code makes GCC see reads of an empty std::optional that never happen.
  target_compile_options(engine_core_test PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()

nextok_test(engine_test LAYER engine
            SOURCES chat_test.cpp drafts_test.cpp system_fingerprint_test.cpp tiny_models_test.cpp
            LIBRARIES nextok::engine tiny_model_writer)
target_compile_definitions(engine_test PRIVATE NEXTOK_TEST_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

# test_real_engine.py finds the model, and runs this on it.
nextok_program(real_engine_check SOURCES real_engine_check.cpp
               LIBRARIES nextok::engine GTest::gtest_main)
target_include_directories(real_engine_check PRIVATE ${PROJECT_SOURCE_DIR}/tests)
nextok_tests_need(engine real_engine_check nextok_cli)

nextok_test(complete_test LAYER engine SOURCES complete_test.cpp last_typed_test.cpp
            LIBRARIES nextok::engine tiny_model_writer)
