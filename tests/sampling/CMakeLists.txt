nextok_test(sampling_test
  LAYER sampling
  SOURCES
    arithmetic_test.cpp
    draw/distribution_test.cpp
    edges_test.cpp
    filters/more_samplers_test.cpp
    logprobs/logprobs_test.cpp
    more_cases.cpp
    penalties/history_test.cpp
    random_case.cpp
    recorded_picks_test.cpp
    reference_parity_test.cpp
    sampler_test.cpp
    settings_test.cpp
  LIBRARIES nextok::sampling Threads::Threads)
target_compile_definitions(sampling_test PRIVATE NEXTOK_TEST_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

# Its own program, since it replaces operator new.
nextok_test(sampling_allocation_test
  LAYER sampling
  SOURCES allocation_test.cpp more_cases.cpp random_case.cpp ../support/allocations.cpp
  LIBRARIES nextok::sampling)

if(NEXTOK_LLAMACPP)
  nextok_test(sampling_llama_test
    LAYER sampling
    SOURCES llama_parity_test.cpp more_cases.cpp random_case.cpp
    LIBRARIES nextok::sampling llama)
endif()

add_subdirectory(cuda)

nextok_test_on_each_target(recorded_picks sampling sampling_test RecordedPicks.AreThose*)
