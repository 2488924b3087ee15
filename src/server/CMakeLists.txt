set(page_names api.js conversation.js dom.js editor.js icon.svg index.html inspector.js main.js
               passage.js report.js request.js style.css)
list(TRANSFORM page_names PREPEND page/ OUTPUT_VARIABLE page_paths)
set(page_source ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp)
add_custom_command(OUTPUT ${page_source}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/page "-DFILES=${page_names}"
          -DOUTPUT=${page_source} -P ${PROJECT_SOURCE_DIR}/cmake/EmbedPage.cmake
  DEPENDS ${page_paths} ${PROJECT_SOURCE_DIR}/cmake/EmbedPage.cmake VERBATIM)
set_source_files_properties(${page_source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

nextok_library(server
  SOURCES
    completion.cpp conversation.cpp generation.cpp request_body.cpp server.cpp settings.cpp
    anthropic/request.cpp anthropic/response.cpp
    llama/completion.cpp llama/infill.cpp llama/props.cpp llama/result.cpp llama/samplers.cpp
    llama/settings.cpp
    monitoring/metrics.cpp monitoring/warning_kind.cpp
    openai/chat.cpp openai/completions.cpp openai/request.cpp openai/response.cpp
    openai/responses_request.cpp openai/responses_writer.cpp
    routes/autocomplete.cpp routes/model.cpp routes/page.cpp routes/state.cpp ${page_source}
    routes/score.cpp
    transport/access.cpp transport/admission.cpp transport/connection.cpp transport/http.cpp
  PUBLIC nextok::engine PRIVATE fmt::fmt OpenSSL::Crypto)
target_include_directories(nextok_server SYSTEM PRIVATE ${NEXTOK_BOOST_HEADERS})
# Beast takes several times as long to compile with full optimisation, and waits on sockets.
# At -O0, the linker would give the whole program its slow copies of std::string's functions.
set_source_files_properties(transport/connection.cpp PROPERTIES COMPILE_OPTIONS -O1)
