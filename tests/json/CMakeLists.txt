nextok_test(json_test LAYER json SOURCES logprobs_test.cpp settings_test.cpp LIBRARIES nextok::json)
