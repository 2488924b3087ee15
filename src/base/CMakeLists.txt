# Headers only, so that sharing them adds no library to the core's link line.
add_library(nextok_base INTERFACE)
add_library(nextok::base ALIAS nextok_base)
target_compile_features(nextok_base INTERFACE cxx_std_20)
target_include_directories(nextok_base INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
