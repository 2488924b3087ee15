nextok_library(json SOURCES field.cpp file.cpp logprobs.cpp options.cpp text.cpp
               PUBLIC nextok::decode nlohmann_json::nlohmann_json PRIVATE nextok::io fmt::fmt)
