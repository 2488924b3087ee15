# These need nothing but Highway, so they also run on the platforms that build only the core.
if(NOT TARGET nextok::transformer)
  include(${PROJECT_SOURCE_DIR}/src/runtime/native/transformer.cmake)
  nextok_library(transformer SOURCES ${NEXTOK_TRANSFORMER_SOURCES}
                 PUBLIC nextok::kv PRIVATE hwy::hwy Threads::Threads)
endif()

nextok_test(arithmetic_test LAYER runtime
  SOURCES elementary_test.cpp kernels_test.cpp recorded_logits_test.cpp
  LIBRARIES nextok::transformer)
target_compile_definitions(arithmetic_test PRIVATE NEXTOK_TEST_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

nextok_test_on_each_target(recorded_logits runtime arithmetic_test RecordedLogits.*)
