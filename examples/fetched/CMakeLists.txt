cmake_minimum_required(VERSION 3.25)
project(app LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(nextok GIT_REPOSITORY ${NEXTOK_URL} GIT_TAG ${NEXTOK_COMMIT})
FetchContent_MakeAvailable(nextok)
add_executable(app ../bigram_runtime.cpp)
target_link_libraries(app PRIVATE nextok::decode)
