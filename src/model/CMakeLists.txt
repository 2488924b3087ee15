nextok_library(model_files SOURCES digest.cpp file_lock.cpp PRIVATE fmt::fmt OpenSSL::Crypto)
add_subdirectory(hub)
add_subdirectory(import)
nextok_library(model_card SOURCES card.cpp PUBLIC nextok::gguf nlohmann_json::nlohmann_json
               PRIVATE nextok::sampling fmt::fmt)
nextok_library(model SOURCES cache.cpp contents.cpp source.cpp template_tokens.cpp
               PUBLIC nextok::model_card nextok::tokenizer
               PRIVATE nextok::hub nextok::model_import fmt::fmt)
