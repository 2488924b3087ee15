# Headers only, so that sharing them adds no library to the core's link line.
add_library(nextok_base INTERFACE)
add_library(nextok::base ALIAS nextok_base)
target_compile_features(nextok_base INTERFACE cxx_std_20)
target_include_directories(nextok_base INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

# The core uses nothing below, and scripts/check_layers.py keeps it so.
if(NOT NEXTOK_CORE_ONLY)
  target_include_directories(nextok_base SYSTEM INTERFACE $<BUILD_INTERFACE:${NEXTOK_XXHASH_HEADERS}>)
  nextok_library(io SOURCES file.cpp text_encoding.cpp PRIVATE fmt::fmt Iconv::Iconv)
endif()
