# Installs, in lib/nextok, the shared libraries from `folder` that the targets load. They must be
# in the runtime dependency set nextok_loaded.
function(nextok_copy_libraries folder)
  set(private ${CMAKE_INSTALL_LIBDIR}/nextok)
  set(origin $ORIGIN)
  if(APPLE)
    set(origin @loader_path)
  endif()
  file(RELATIVE_PATH from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/nextok)
  set_property(TARGET ${ARGN} APPEND PROPERTY INSTALL_RPATH ${origin}/${from_bin} ${origin}/nextok)
  string(REGEX REPLACE "([][+.*?()^$|\\\\])" "\\\\\\1" pattern ${folder})
  # The install script has policies of its own, and this one warns for each path with a "..".
  install(CODE "if(POLICY CMP0207)\n    cmake_policy(SET CMP0207 NEW)\n  endif()")
  install(RUNTIME_DEPENDENCY_SET nextok_loaded POST_INCLUDE_REGEXES ^${pattern}/
          POST_EXCLUDE_REGEXES . LIBRARY DESTINATION ${private})
  # conda-forge's llama.cpp multiplies with MKL, which loads these by name as it runs.
  if(NEXTOK_LLAMACPP)
    file(GLOB parts ${folder}/libmkl_*.so.* ${folder}/libiomp5.so)
    list(FILTER parts EXCLUDE REGEX "(blacs|cdft|gf_|ilp64|scalapack|tbb|vml)[^/]*$")
    foreach(part IN LISTS parts)
      file(REAL_PATH ${part} real)
      cmake_path(GET part FILENAME name)
      install(FILES ${real} RENAME ${name} DESTINATION ${private})
    endforeach()
  endif()
endfunction()
