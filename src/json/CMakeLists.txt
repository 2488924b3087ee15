nextok_library(json SOURCES logprobs.cpp options.cpp text.cpp
               PUBLIC nextok::decode nlohmann_json::nlohmann_json PRIVATE fmt::fmt)
