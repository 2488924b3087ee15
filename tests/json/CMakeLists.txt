nextok_test(json_test LAYER json SOURCES logprobs_test.cpp options_test.cpp LIBRARIES nextok::json)
