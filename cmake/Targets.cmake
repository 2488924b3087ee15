# How every library, program and test of the project is declared.

# A larger batch builds sooner from cold, and later after an edit.
if(NOT DEFINED CMAKE_UNITY_BUILD_BATCH_SIZE)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)
endif()

function(nextok_set_options target)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF
                                             POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  # A fused multiply-add rounds once where two operations round twice, and a user's -ffast-math
  # reorders sums: either would change picks from one build to the next.
  target_compile_options(${target} PRIVATE -fno-fast-math -ffp-contract=off -Wall -Wextra -Wshadow
                                           -Wconversion -Wno-missing-field-initializers)
  # Clang's -Wconversion takes in changes of sign, which GCC's leaves out.
  target_compile_options(${target} PRIVATE
                         $<$<CXX_COMPILER_ID:AppleClang,Clang>:-Wno-sign-conversion>)
  if(CMAKE_UNITY_BUILD)
    set_target_properties(${target} PROPERTIES UNITY_BUILD_RELOCATABLE ON)
    # GCC takes a source that a batch includes for a header.
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
    # Highway has a kernel's file include itself once for each target.
    get_target_property(kernels ${target} SOURCES)
    list(FILTER kernels INCLUDE REGEX "simd/kernels\\.cpp$")
    set_source_files_properties(${kernels} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
  if(NEXTOK_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
  if(NEXTOK_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=${NEXTOK_SANITIZE}
                                             -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_link_options(${target} PUBLIC -fsanitize=${NEXTOK_SANITIZE})
  endif()
endfunction()

# nextok_library(NAME SOURCES ... [PUBLIC libraries...] [PRIVATE libraries...]) makes nextok::NAME.
function(nextok_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  add_library(nextok_${name} STATIC ${arg_SOURCES})
  add_library(nextok::${name} ALIAS nextok_${name})
  target_link_libraries(nextok_${name} PUBLIC nextok::base ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  nextok_set_options(nextok_${name})
  # Coverage guides the fuzzers through parsers. In numeric code it would only slow the tests.
  if(NEXTOK_FUZZ AND NOT name MATCHES "^(bench|emulated_cuda|sampling|transformer)")
    target_compile_options(nextok_${name} PRIVATE -fsanitize=fuzzer-no-link)
    list(FILTER arg_SOURCES INCLUDE REGEX "simd/kernels\\.cpp$")
    set_property(SOURCE ${arg_SOURCES} APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
  endif()
endfunction()

# nextok_program(TARGET SOURCES ... LIBRARIES ...) makes a program in bin/.
function(nextok_program target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${target} ${arg_SOURCES})
  target_link_libraries(${target} PRIVATE nextok::base ${arg_LIBRARIES})
  target_link_directories(${target} PRIVATE ${NEXTOK_LINK_DIRECTORIES})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  nextok_set_options(${target})
endfunction()

# Adds programs to LAYER_tests, the target that builds all that a layer's tests run.
function(nextok_tests_need layer)
  if(NOT TARGET ${layer}_tests)
    add_custom_target(${layer}_tests)
  endif()
  add_dependencies(${layer}_tests ${ARGN})
endfunction()

# nextok_test(TARGET LAYER layer SOURCES ... LIBRARIES ...) makes a GoogleTest program whose tests
# carry the layer as their CTest label. The target unit_tests builds all such programs.
function(nextok_test target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "LAYER" "SOURCES;LIBRARIES")
  nextok_program(${target} SOURCES ${arg_SOURCES} LIBRARIES ${arg_LIBRARIES} GTest::gtest_main)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  # Test bodies gain nothing from the optimiser's last level, and compile much faster without it.
  target_compile_options(${target} PRIVATE -O1)
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES LABELS ${arg_LAYER})
  nextok_tests_need(${arg_LAYER} ${target})
  nextok_tests_need(unit ${target})
endfunction()

# A process uses one SIMD target, so this runs some tests of a program again for each lesser one.
function(nextok_test_on_each_target name layer program filter)
  set(targets scalar)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(APPEND targets sse4 avx2)
  endif()
  foreach(target IN LISTS targets)
    add_test(NAME ${name}_on_${target} COMMAND ${program} --gtest_filter=${filter})
    set_tests_properties(${name}_on_${target} PROPERTIES LABELS ${layer}
                         ENVIRONMENT NEXTOK_SIMD=${target}
                         SKIP_REGULAR_EXPRESSION "which this CPU lacks")
  endforeach()
endfunction()
