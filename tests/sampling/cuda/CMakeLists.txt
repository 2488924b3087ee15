set(checks error_checks.cpp harness.cpp logprob_checks.cpp parity_checks.cpp sequence_checks.cpp
           ../random_case.cpp)

if(NEXTOK_CUDA)
  nextok_program(sampling_gpu_checks
    SOURCES gpu_main.cpp ${checks}
    LIBRARIES nextok::sampling_cuda CUDA::cudart_static)
  target_include_directories(sampling_gpu_checks PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(sampling_gpu_checks PRIVATE -O1)
  add_test(NAME sampling_gpu_checks COMMAND sampling_gpu_checks)
  set_tests_properties(sampling_gpu_checks PROPERTIES LABELS sampling SKIP_RETURN_CODE 77)
  nextok_tests_need(sampling sampling_gpu_checks)
endif()

# The emulator switches stacks itself: on Linux for two processors, and unknown to TSan.
if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$"
   OR NEXTOK_SANITIZE MATCHES thread)
  message(STATUS "The CUDA kernels are not emulated in this build")
  return()
endif()

set(shipped ${PROJECT_SOURCE_DIR}/src/sampling/cuda)
set(kernels full_pick.cu history.cu logprobs.cu top_pick.cu)
list(TRANSFORM kernels PREPEND ${shipped}/)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)
# A shadow stack would not follow the switch.
set_source_files_properties(emulator/fiber.cpp PROPERTIES COMPILE_OPTIONS -fcf-protection=none)
nextok_library(emulated_cuda
  SOURCES
    ${kernels}
    ${shipped}/params.cpp
    ${shipped}/sampler.cpp
    emulator/cuda_runtime.cpp
    emulator/fiber.cpp
    emulator/machine.cpp
  PUBLIC nextok::sampling)
target_include_directories(nextok_emulated_cuda PUBLIC emulator ${PROJECT_SOURCE_DIR}/tests)

nextok_test(sampling_cuda_test
  LAYER sampling
  SOURCES emulated_test.cpp emulator_test.cpp ${checks}
  LIBRARIES nextok::emulated_cuda)
if(NEXTOK_SANITIZE OR CMAKE_CROSSCOMPILING)
  target_compile_definitions(sampling_cuda_test PRIVATE NEXTOK_DEFAULT_EFFORT=1)
else()
  target_compile_definitions(sampling_cuda_test PRIVATE NEXTOK_DEFAULT_EFFORT=12)
endif()
