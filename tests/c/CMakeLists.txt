# The C API is tested from C. Each program runs all of its cases, and names a check that fails.
add_library(c_checks STATIC check.c)
target_link_libraries(c_checks PUBLIC nextok::c Threads::Threads)
nextok_set_options(c_checks)

function(nextok_c_test name)
  nextok_program(c_${name}_test SOURCES ${name}_test.c LIBRARIES c_checks ${ARGN})
  nextok_tests_need(c c_${name}_test)
endfunction()

foreach(name sampler decode generation)
  nextok_c_test(${name})
  add_test(NAME C.${name} COMMAND c_${name}_test)
  set_tests_properties(C.${name} PROPERTIES LABELS c)
endforeach()

if(NOT NEXTOK_CORE_ONLY)
  target_sources(c_checks PRIVATE models.c)
  # test_c_programs.py makes a model, and runs these on it.
  nextok_c_test(engine)
  nextok_c_test(unload)
  nextok_c_test(tokenizer)
  nextok_c_test(grammar)
  nextok_tests_need(c make_tiny_model nextok_cli)
endif()
if(NEXTOK_LLAMACPP)
  nextok_c_test(llama llama)
endif()
