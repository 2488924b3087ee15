add_library(nextok_c SHARED base.cpp decode.cpp generation.cpp sampler.cpp settings.cpp text.cpp
                            views.cpp)
add_library(nextok::c ALIAS nextok_c)
nextok_set_options(nextok_c)
set_target_properties(nextok_c PROPERTIES OUTPUT_NAME nextok VERSION ${PROJECT_VERSION} SOVERSION 0
                                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(headers base.h decode.h engine.h generation.h grammar.h llama.h reply.h sampler.h settings.h
            text.h tokenizer.h)
list(TRANSFORM headers PREPEND include/nextok/c/)
target_sources(nextok_c PUBLIC FILE_SET HEADERS BASE_DIRS include
                               FILES include/nextok.h include/CNextok/module.modulemap ${headers})
target_link_libraries(nextok_c PRIVATE nextok::decode Threads::Threads)
target_link_directories(nextok_c PRIVATE ${NEXTOK_LINK_DIRECTORIES})
set_property(SOURCE base.cpp PROPERTY COMPILE_DEFINITIONS NEXTOK_VERSION="${PROJECT_VERSION}"
             NEXTOK_HAS_LLAMA_CPP=$<BOOL:${NEXTOK_LLAMACPP}>)
target_compile_definitions(nextok_c PRIVATE NEXTOK_HAS_ENGINE=$<NOT:$<BOOL:${NEXTOK_CORE_ONLY}>>)

if(NOT NEXTOK_CORE_ONLY)
  target_sources(nextok_c PRIVATE complete.cpp engine.cpp grammar.cpp request.cpp sequence.cpp
                                  session.cpp tokenizer.cpp)
  target_link_libraries(nextok_c PRIVATE nextok::engine)
endif()
if(NEXTOK_LLAMACPP)
  target_sources(nextok_c PRIVATE llama.cpp)
  target_link_libraries(nextok_c PRIVATE nextok::llama_sampler)
elseif(NOT NEXTOK_CORE_ONLY)
  target_sources(nextok_c PRIVATE no_llama.cpp)
endif()

if(APPLE)
  target_link_options(nextok_c PRIVATE "LINKER:-exported_symbol,_nextok_*")
else()
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_link_options(nextok_c PRIVATE LINKER:--version-script=${exports})
  set_target_properties(nextok_c PROPERTIES LINK_DEPENDS ${exports})
  if(NOT NEXTOK_SANITIZE)
    target_link_options(nextok_c PRIVATE LINKER:--no-undefined)
  endif()
endif()
