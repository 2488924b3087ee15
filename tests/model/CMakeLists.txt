add_subdirectory(hub)
nextok_test(card_test LAYER model SOURCES card_test.cpp
            LIBRARIES nextok::model_card nextok::model_import llama)
nextok_test(vocabulary_test LAYER model SOURCES vocabulary_test.cpp
            LIBRARIES nextok::model_tokenizer tiny_model_writer)
nextok_test(long_text_test LAYER model SOURCES long_text_test.cpp
            LIBRARIES nextok::model_tokenizer tiny_model_writer utf8proc::utf8proc)
