nextok_test(tokenizer_test LAYER tokenizer
  SOURCES bpe_test.cpp long_text_test.cpp pipeline_test.cpp split_test.cpp unicode_test.cpp
          vocabulary_test.cpp
  LIBRARIES nextok::model tiny_model_writer utf8proc::utf8proc)
nextok_tests_need(tokenizer nextok_cli)

if(NEXTOK_LLAMACPP)
  # test_real_vocabularies.py compares with this.
  nextok_program(llama_ids SOURCES llama_ids.cpp LIBRARIES nextok::runtime llama)
  nextok_tests_need(tokenizer llama_ids)
endif()
