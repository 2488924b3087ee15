# nlohmann_json's destructor allocates a stack for a value's children, to avoid recursion. When
# memory has run out, that throws from a noexcept function and ends the process. So the build uses a
# copy of json.hpp that catches this one failure, and then destroys the children by recursion.
function(nextok_make_json_destructor_safe)
  set(library nlohmann_json::nlohmann_json)
  get_target_property(folders ${library} INTERFACE_INCLUDE_DIRECTORIES)
  find_file(header nlohmann/json.hpp PATHS ${folders} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
            NO_CACHE REQUIRED)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(READ ${header} text)

  set(start "{\n +// flatten the current json_value")
  set(end "// since it doesn't have any children\n +}\n +}")
  if(NOT text MATCHES "${start}" OR NOT text MATCHES "${end}")
    message(WARNING "${header} has an unknown destructor: it may abort when memory runs out")
    return()
  endif()
  string(REGEX REPLACE "${start}" "try \\0" text "${text}")
  string(REGEX REPLACE "${end}" "\\0 catch (const std::bad_alloc&) {}" text "${text}")

  set(folder ${PROJECT_BINARY_DIR}/patched)
  file(WRITE ${folder}/json.hpp.in "#pragma GCC system_header\n${text}")
  configure_file(${folder}/json.hpp.in ${folder}/nlohmann/json.hpp COPYONLY)
  # An imported target's own folders would come after those of the other libraries.
  set_property(TARGET ${library} APPEND PROPERTY INTERFACE_COMPILE_OPTIONS -I${folder})
endfunction()
