nextok_program(bigram_runtime SOURCES bigram_runtime.cpp LIBRARIES nextok::decode)
nextok_tests_need(decode bigram_runtime)
add_test(NAME Example.BigramRuntime COMMAND bigram_runtime)
set_tests_properties(Example.BigramRuntime PROPERTIES LABELS decode
                     PASS_REGULAR_EXPRESSION "^ the [a-z ]+\n[0-9]+ tokens, stop_string\n$")

nextok_program(pick_one SOURCES pick_one.cpp LIBRARIES nextok::sampling)
nextok_tests_need(sampling pick_one)
add_test(NAME Example.PickOne COMMAND pick_one)
set_tests_properties(Example.PickOne PROPERTIES LABELS sampling PASS_REGULAR_EXPRESSION "^2 5 4 2 \n$")

if(TARGET nextok::engine)
  # tests/engine/test_real_engine.py runs them.
  nextok_program(events SOURCES events.cpp LIBRARIES nextok::engine)
  nextok_program(keystrokes SOURCES keystrokes.cpp LIBRARIES nextok::engine)
  nextok_tests_need(engine events keystrokes)
  # tests/packages/test_packages.py runs them.
  nextok_program(masks SOURCES masks.cpp LIBRARIES nextok::grammar)
  nextok_program(token_ids SOURCES token_ids.cpp LIBRARIES nextok::tokenizer)
endif()

nextok_program(pick_in_c SOURCES pick_in_c.c LIBRARIES nextok::c)
nextok_tests_need(c pick_in_c)
add_test(NAME Example.PickInC COMMAND pick_in_c)
set_tests_properties(Example.PickInC PROPERTIES LABELS c PASS_REGULAR_EXPRESSION "^2 5 4 2 \n$")

if(TARGET nextok::engine)
  # tests/c/test_c_programs.py runs them.
  nextok_program(autocomplete SOURCES autocomplete.c LIBRARIES nextok::c)
  nextok_program(own_runtime SOURCES own_runtime.c LIBRARIES nextok::c)
  nextok_tests_need(c autocomplete own_runtime)
endif()
if(NEXTOK_LLAMACPP)
  nextok_program(llama_app SOURCES llama_app.cpp LIBRARIES nextok::llama_sampler)
  nextok_tests_need(c llama_app)
endif()
