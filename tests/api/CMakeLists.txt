# Each frozen program was written against one release's public headers, and is never edited.
foreach(source frozen_c_0_1.c frozen_cpp_0_1.cpp)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})  # With none of the project's own flags or private headers.
  target_link_directories(${name} PRIVATE ${NEXTOK_LINK_DIRECTORIES})
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
                                           CXX_SCAN_FOR_MODULES OFF)
  nextok_tests_need(api ${name})
endforeach()
target_link_libraries(frozen_c_0_1 PRIVATE nextok::c)
target_link_libraries(frozen_cpp_0_1 PRIVATE nextok::nextok)
nextok_tests_need(api make_tiny_model)
