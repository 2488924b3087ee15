set(page_names api.js dom.js icon.svg index.html inspector.js main.js passage.js report.js
               request.js style.css)
list(TRANSFORM page_names PREPEND page/ OUTPUT_VARIABLE page_paths)
set(page_source ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp)
add_custom_command(OUTPUT ${page_source}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/page "-DFILES=${page_names}"
          -DOUTPUT=${page_source} -P ${PROJECT_SOURCE_DIR}/cmake/EmbedPage.cmake
  DEPENDS ${page_paths} ${PROJECT_SOURCE_DIR}/cmake/EmbedPage.cmake VERBATIM)
set_source_files_properties(${page_source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

nextok_library(server
  SOURCES access.cpp cache_scope.cpp chat_completions.cpp completions.cpp fields.cpp http.cpp metrics.cpp model_routes.cpp plan.cpp
          reply.cpp server.cpp state_routes.cpp traffic.cpp warning_log.cpp page.cpp ${page_source}
          joined_choice.cpp text_writer.cpp
  PUBLIC nextok::engine PRIVATE httplib::httplib fmt::fmt)
# cpp-httplib takes several times as long to compile with full optimisation, and waits on sockets.
# At -O0, the linker would give the whole program its slow copies of std::string's functions.
set_source_files_properties(http.cpp PROPERTIES COMPILE_OPTIONS -O1)
