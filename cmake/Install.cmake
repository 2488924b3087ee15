# What `cmake --install` puts in place: the command, its benchmarks, the libraries, and their CMake
# and pkg-config files.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
include(${CMAKE_CURRENT_LIST_DIR}/CopyLibraries.cmake)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/nextok)

# Each part is exported apart, so that a user needs only the dependencies of the parts asked for.
# A part takes its targets, and whatever they link that no earlier part has.
set(exported "")
function(nextok_export part)
  set(pending ${ARGN})
  set(targets "")
  while(pending)
    list(POP_FRONT pending name)
    if(NOT name IN_LIST exported)
      list(APPEND exported ${name})
      list(APPEND targets nextok_${name})
      set_target_properties(nextok_${name} PROPERTIES EXPORT_NAME ${name})
      get_target_property(links nextok_${name} INTERFACE_LINK_LIBRARIES)
      string(REGEX MATCHALL "nextok::[a-z_]+" links "${links}")
      list(TRANSFORM links REPLACE "nextok::" "")
      list(APPEND pending ${links})
    endif()
  endwhile()
  set(exported ${exported} PARENT_SCOPE)
  install(TARGETS ${targets} EXPORT nextok-${part} RUNTIME_DEPENDENCY_SET nextok_loaded
          FILE_SET HEADERS INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT nextok-${part} NAMESPACE nextok:: DESTINATION ${package_folder})
endfunction()

set(components sampling decode kv)
nextok_export(core ${components})
if(TARGET nextok_json)
  nextok_export(json json)
endif()
foreach(part IN ITEMS c sampling_cuda llama_sampler tokenizer grammar engine nextok)
  if(TARGET nextok_${part})
    list(APPEND components ${part})
    nextok_export(${part} ${part})
  endif()
endforeach()
install(DIRECTORY include/nextok TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/licenses/nextok)

set(loaded nextok_c)
if(TARGET nextok_cli)
  install(TARGETS nextok_cli nextok_bench RUNTIME_DEPENDENCY_SET nextok_loaded)
  list(APPEND loaded nextok_cli nextok_bench)
endif()
# An installed program finds its dependencies where the build did, as in a conda environment. CMake
# leaves out those inside the checkout, where ./run keeps its environment, so they are copied.
if(NOT DEFINED CMAKE_INSTALL_RPATH_USE_LINK_PATH)
  set_target_properties(${loaded} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  foreach(folder IN LISTS NEXTOK_LINK_DIRECTORIES)
    cmake_path(IS_PREFIX PROJECT_SOURCE_DIR ${folder} is_in_checkout)
    if(is_in_checkout)
      nextok_copy_libraries(${folder} ${loaded})
    else()
      set_property(TARGET ${loaded} APPEND PROPERTY INSTALL_RPATH ${folder})
    endif()
  endforeach()
endif()

configure_package_config_file(cmake/nextok-config.cmake.in nextok-config.cmake
                              INSTALL_DESTINATION ${package_folder} NO_SET_AND_CHECK_MACRO)
# Programs written for one release keep working in every later one.
write_basic_package_version_file(nextok-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/nextok-config.cmake
              ${PROJECT_BINARY_DIR}/nextok-config-version.cmake cmake/PlainLibraries.cmake
        DESTINATION ${package_folder})

function(nextok_pkg_config name description libraries requires)
  # From the file's own place, so that the installed tree can be moved.
  set(folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
  file(RELATIVE_PATH headers ${folder} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/nextok.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

nextok_pkg_config(nextok "The C API" -lnextok "")
nextok_pkg_config(nextok-sampling "The sampler, for C++20" -lnextok_sampling libhwy)
nextok_pkg_config(nextok-decode "Token loops, for C++20" "-lnextok_decode -pthread" nextok-sampling)
nextok_pkg_config(nextok-kv "KV caches, for C++20" -lnextok_kv libhwy)
