nextok_library(json SOURCES logprobs.cpp settings.cpp text.cpp values.cpp
               PUBLIC nextok::decode nlohmann_json::nlohmann_json PRIVATE fmt::fmt)
