# Each frozen program was written against one release's public headers, and is never edited.
set(sources frozen_c_0_1.c)
if(NEXTOK_LLAMACPP)
  list(APPEND sources frozen_cpp_0_1.cpp)  # It uses the sampler for llama.cpp apps too.
endif()
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})  # With none of the project's own flags or private headers.
  target_link_directories(${name} PRIVATE ${NEXTOK_LINK_DIRECTORIES})
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
                                           CXX_SCAN_FOR_MODULES OFF)
  target_link_libraries(${name} PRIVATE $<IF:$<STREQUAL:${source},${name}.c>,nextok::c,nextok::nextok>)
  nextok_tests_need(api ${name})
endforeach()
nextok_tests_need(api make_tiny_model)
