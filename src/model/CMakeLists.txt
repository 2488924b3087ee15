nextok_library(model_files SOURCES digest.cpp file_lock.cpp PRIVATE fmt::fmt OpenSSL::Crypto)
nextok_library(model_gguf SOURCES contents.cpp gguf_file.cpp
               PUBLIC nextok::io PRIVATE fmt::fmt llama)
nextok_library(model_tokenizer
               SOURCES large_stack.cpp llama_model.cpp metadata_checks.cpp nfc.cpp
                       token_roles.cpp tokenizer.cpp vocabulary.cpp windows.cpp
               PUBLIC nextok::decode nextok::model_gguf llama
               PRIVATE fmt::fmt utf8proc::utf8proc Threads::Threads)
add_subdirectory(hub)
add_subdirectory(import)
nextok_library(model_card SOURCES card.cpp PUBLIC nextok::model_gguf nlohmann_json::nlohmann_json
               PRIVATE nextok::sampling fmt::fmt)
nextok_library(model SOURCES source.cpp
               PUBLIC nextok::model_tokenizer nextok::model_card
               PRIVATE nextok::hub nextok::model_import fmt::fmt)
