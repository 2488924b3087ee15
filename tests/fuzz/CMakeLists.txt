# Without NEXTOK_FUZZ nothing here is built, but clang-tidy and editors still get the commands.
if(NOT NEXTOK_FUZZ)
  set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

foreach(part main json_mutator)
  add_library(fuzz_${part} OBJECT ${part}.cpp)
  target_include_directories(fuzz_${part} PUBLIC ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(fuzz_${part} PRIVATE nextok::base nlohmann_json::nlohmann_json)
  nextok_set_options(fuzz_${part})
endforeach()

# nextok_fuzzer(NAME RUNS LIBRARIES...) makes bin/fuzz_NAME from NAME.cpp, and a test that tries so
# many inputs from a fixed seed. Choose RUNS to take a few seconds.
function(nextok_fuzzer name runs)
  nextok_program(fuzz_${name} SOURCES ${name}.cpp LIBRARIES fuzz_main ${ARGN})
  if(NEXTOK_FUZZ)
    target_compile_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    add_test(NAME Fuzz.${name}
             COMMAND fuzz_${name} -seed=1 -runs=${runs} -reload=0 -timeout=120 -verbosity=0)
    set_tests_properties(Fuzz.${name} PROPERTIES LABELS fuzz)
    nextok_tests_need(fuzz fuzz_${name})
  endif()
endfunction()

nextok_fuzzer(checkpoint 2000 fuzz_json_mutator nextok::json nextok::model_import)
nextok_fuzzer(gbnf 5000 nextok::grammar)
nextok_fuzzer(gguf 10000 nextok::model tiny_model_writer)
nextok_fuzzer(hub_name 10000 nextok::hub)
nextok_fuzzer(jinja 15000 nextok::jinja)
nextok_fuzzer(json 5000 fuzz_json_mutator nextok::json)
nextok_fuzzer(json_schema 1000 fuzz_json_mutator nextok::grammar)
nextok_fuzzer(kv_save 10000 nextok::kv GTest::gtest)
nextok_fuzzer(npy 10000 nextok::io fmt::fmt)
nextok_fuzzer(reply 1000 nextok::chat GTest::gtest)
nextok_fuzzer(request 500 fuzz_json_mutator nextok::server tiny_model_writer)
nextok_fuzzer(safetensors 5000 fuzz_json_mutator nextok::model_import)
nextok_fuzzer(sentencepiece 5000 nextok::tokenizer)
nextok_fuzzer(snapshot 10000 nextok::engine tiny_model_writer)
nextok_fuzzer(tokenize 3000 nextok::tokenizer tiny_model_writer)

target_compile_definitions(fuzz_jinja PRIVATE NEXTOK_TEST_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
# The command is no library.
set(cli ${PROJECT_SOURCE_DIR}/src/cli)
target_sources(fuzz_npy PRIVATE ${cli}/files/npy.cpp ${cli}/terminal/console.cpp
                                ${cli}/terminal/escape.cpp)
