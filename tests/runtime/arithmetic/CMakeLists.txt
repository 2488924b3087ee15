# These link nothing but Highway, so they also run on the platforms that build only the core.
if(NOT TARGET nextok::transformer)
  include(${PROJECT_SOURCE_DIR}/src/runtime/native/transformer.cmake)
  nextok_library(transformer SOURCES ${NEXTOK_TRANSFORMER_SOURCES}
                 PUBLIC nextok::kv PRIVATE hwy::hwy Threads::Threads)
endif()

nextok_test(arithmetic_test LAYER runtime
  SOURCES elementary_test.cpp kernels_test.cpp layer_kernels_test.cpp
  LIBRARIES nextok::transformer)
target_compile_definitions(arithmetic_test PRIVATE NEXTOK_TEST_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

# The record holds XXH64 hashes. xxhash.h suits any processor, so a cross build takes the host's.
find_path(NEXTOK_XXHASH_HEADERS xxhash.h NO_CMAKE_FIND_ROOT_PATH)
if(NEXTOK_XXHASH_HEADERS)
  target_sources(arithmetic_test PRIVATE recorded_logits_test.cpp)
  # Searched last, since that folder may also have another Highway or GoogleTest.
  target_compile_options(arithmetic_test PRIVATE -idirafter${NEXTOK_XXHASH_HEADERS})
  nextok_test_on_each_target(recorded_logits runtime arithmetic_test RecordedLogits.*)
else()
  message(WARNING "The test of the recorded logits is left out, since xxhash.h was not found")
endif()
