nextok_test(grammar_test LAYER grammar
  SOURCES automata/regex_test.cpp gbnf/gbnf_test.cpp matcher/constraint_test.cpp
          matcher/forced_tokens_test.cpp matcher/matcher_test.cpp schema/schema_test.cpp
  LIBRARIES fmt::fmt nextok::engine tiny_model_writer)
if(NEXTOK_LLAMACPP)
  nextok_test(grammar_oracle_test LAYER grammar SOURCES matcher/llama_oracle_test.cpp
              LIBRARIES nextok::engine tiny_model_writer llama)
endif()
nextok_tests_need(grammar nextok_bench nextok_cli make_tiny_model)
