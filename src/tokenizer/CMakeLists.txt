nextok_library(tokenizer
  SOURCES
    definition.cpp encode.cpp pipeline.cpp roles.cpp tokenizer.cpp unicode.cpp
    bpe/merge_table.cpp bpe/word_encoder.cpp
    read/checkpoint.cpp read/gguf.cpp read/json_pipeline.cpp read/sentencepiece_model.cpp
    read/token_list.cpp read/tokenizer_json.cpp
    split/added_tokens.cpp split/rules.cpp split/splitter.cpp
  PUBLIC nextok::decode
  PRIVATE nextok::gguf nextok::json fmt::fmt PCRE2::8BIT simdjson::simdjson utf8proc::utf8proc)
