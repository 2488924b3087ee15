# Finds the libraries that some distributions ship with no CMake package. The installed package
# reads this file too.

function(nextok_find_library target header name)
  if(NOT TARGET ${target})
    find_path(NEXTOK_${name}_HEADERS ${header} REQUIRED)
    find_library(NEXTOK_${name}_LIBRARY ${name} REQUIRED)
    add_library(${target} UNKNOWN IMPORTED)
    set_target_properties(${target} PROPERTIES IMPORTED_LOCATION ${NEXTOK_${name}_LIBRARY}
                          INTERFACE_INCLUDE_DIRECTORIES ${NEXTOK_${name}_HEADERS})
  endif()
endfunction()

nextok_find_library(PCRE2::8BIT pcre2.h pcre2-8)
nextok_find_library(utf8proc::utf8proc utf8proc.h utf8proc)

# glibc has iconv itself. A prefix that has libiconv has its header too, which then hides glibc's.
find_library(NEXTOK_iconv_LIBRARY iconv)
if(NEXTOK_iconv_LIBRARY)
  nextok_find_library(Iconv::Iconv iconv.h iconv)
else()
  find_package(Iconv REQUIRED)
endif()
