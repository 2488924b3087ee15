find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

foreach(layer IN LISTS NEXTOK_LAYERS)
  add_subdirectory(${layer})
endforeach()

add_subdirectory(runtime/arithmetic)

if(TARGET nextok_cli)
  add_subdirectory(cli)
  add_subdirectory(bench)
  nextok_tests_need(packages nextok_bench nextok_cli nextok_c)
  nextok_tests_need(docs nextok_bench nextok_cli nextok_c)
endif()

add_subdirectory(c)
if(NOT NEXTOK_CORE_ONLY)
  add_subdirectory(api)
  add_subdirectory(fuzz)
endif()
