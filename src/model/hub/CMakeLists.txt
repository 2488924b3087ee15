nextok_library(hub
  SOURCES address.cpp cache.cpp downloads.cpp environment.cpp fetch.cpp gguf_choice.cpp name.cpp
          removal.cpp snapshot.cpp
  PRIVATE nextok::model_files fmt::fmt nlohmann_json::nlohmann_json)

if(NEXTOK_HUB)
  target_sources(nextok_hub PRIVATE client.cpp download.cpp http.cpp retry.cpp)
  target_link_libraries(nextok_hub PRIVATE CURL::libcurl)
  target_compile_definitions(nextok_hub PRIVATE NEXTOK_USER_AGENT="nextok/${PROJECT_VERSION}")
else()
  target_sources(nextok_hub PRIVATE no_client.cpp)
endif()
# A test links no_client.cpp in its place.
set_source_files_properties(client.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
