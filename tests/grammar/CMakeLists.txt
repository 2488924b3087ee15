nextok_test(grammar_test LAYER grammar SOURCES language_test.cpp picks_test.cpp xml_calls_test.cpp
            LIBRARIES nextok::engine nextok::chat tiny_model_writer)
nextok_tests_need(grammar nextok_bench nextok_cli make_tiny_model)
