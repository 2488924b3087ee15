find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
             ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# The stable ABI takes effect where pip asks for it, which is from Python 3.12 on.
nanobind_add_module(nextok_python NB_DOMAIN nextok NB_SUPPRESS_WARNINGS PROTECT_STACK STABLE_ABI
                    arrays.cpp cache.cpp keywords.cpp loops.cpp module.cpp results.cpp sampler.cpp
                    values.cpp vocabulary.cpp)
nextok_set_options(nextok_python)
target_include_directories(nextok_python PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(nextok_python PRIVATE nextok::decode nextok::kv)
set_source_files_properties(module.cpp PROPERTIES
                            COMPILE_DEFINITIONS NEXTOK_VERSION="${PROJECT_VERSION}")

# Nothing that another extension, such as torch, could bind to in place of its own copy.
if(APPLE)
  set(origin @loader_path)
  target_link_options(nextok_python PRIVATE LINKER:-exported_symbol,_PyInit__native)
else()
  set(origin $ORIGIN)
  target_link_options(nextok_python PRIVATE
                      LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  # A RUNPATH would hide the interpreter's own RPATH. Under conda the module would then load the
  # system's libstdc++, which is too old for a torch that is imported later.
  target_link_options(nextok_python PRIVATE LINKER:--disable-new-dtags)
endif()

if(TARGET nextok::engine)
  target_sources(nextok_python PRIVATE batch.cpp engine.cpp engine_results.cpp grammar.cpp
                                       sequence.cpp task.cpp tokenizer.cpp)
  set_property(SOURCE module.cpp APPEND PROPERTY COMPILE_DEFINITIONS NEXTOK_HAS_ENGINE)
  target_link_libraries(nextok_python PRIVATE nextok::engine)
  target_link_directories(nextok_python PRIVATE ${NEXTOK_LINK_DIRECTORIES})
  # It finds its libraries where the build did, until auditwheel puts those in the wheel.
  set_target_properties(nextok_python PROPERTIES INSTALL_RPATH "${NEXTOK_LINK_DIRECTORIES}"
                                                 INSTALL_RPATH_USE_LINK_PATH ON)
else()
  set_target_properties(nextok_python PROPERTIES INSTALL_RPATH ${origin})
endif()

if(SKBUILD)
  install(TARGETS nextok_python LIBRARY DESTINATION nextok COMPONENT python)
  get_target_property(highway_type hwy::hwy TYPE)
  if(NOT TARGET nextok::engine AND highway_type STREQUAL SHARED_LIBRARY)
    # A wheel holds no links, so the library goes in under the name that the module asks for.
    install(FILES $<TARGET_FILE:hwy::hwy> RENAME $<TARGET_SONAME_FILE_NAME:hwy::hwy>
            DESTINATION nextok COMPONENT python)
  endif()
  if(TARGET nextok_cli)
    add_dependencies(nextok_python nextok_cli)
    set_target_properties(nextok_cli PROPERTIES INSTALL_RPATH "${NEXTOK_LINK_DIRECTORIES}"
                                                INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS nextok_cli RUNTIME DESTINATION nextok/bin COMPONENT python)
  endif()
  include(Licenses.cmake)
endif()

# python/ in the build folder is the whole package, for PYTHONPATH.
set(package ${PROJECT_BINARY_DIR}/python/nextok)
set_target_properties(nextok_python PROPERTIES OUTPUT_NAME _native
                                               LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
foreach(name IN ITEMS __init__.py _batch.py _native.pyi _processors.py _tasks.py _tokenizers.py
                      engine.py errors.py grammar.py py.typed results.py settings.py tokenizer.py
                      transformers.py)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/nextok/${name} ${package}/${name} SYMBOLIC)
endforeach()
