add_subdirectory(base)

add_library(nextok_nextok INTERFACE)
add_library(nextok::nextok ALIAS nextok_nextok)
foreach(layer IN LISTS NEXTOK_LAYERS)
  add_subdirectory(${layer})
  target_link_libraries(nextok_nextok INTERFACE nextok::${layer})
endforeach()

if(NOT NEXTOK_CORE_ONLY)
  add_subdirectory(cli)
  add_subdirectory(${PROJECT_SOURCE_DIR}/bench ${PROJECT_BINARY_DIR}/bench)
endif()
