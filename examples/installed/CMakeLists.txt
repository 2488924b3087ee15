cmake_minimum_required(VERSION 3.25)
project(app LANGUAGES CXX)

find_package(nextok 0.1 REQUIRED COMPONENTS sampling)
add_executable(app ../pick_one.cpp)
target_link_libraries(app PRIVATE nextok::sampling)
