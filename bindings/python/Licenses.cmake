# Puts in the wheel the licences of the code that it carries, from the copies in use. They
# cannot go in its dist-info, which pip has had written before CMake runs.

set(licenses ${CMAKE_CURRENT_BINARY_DIR}/licenses)
install(DIRECTORY ${licenses} DESTINATION nextok COMPONENT python)

# Gives the comment that a header starts with.
function(nextok_read_notice header out)
  file(READ ${header} text LIMIT 4096)
  string(FIND "${text}" "\n#" end)
  string(SUBSTRING "${text}" 0 ${end} text)
  set(${out} "${text}\n" PARENT_SCOPE)
endfunction()

file(GLOB found ${NB_DIR}/../nanobind-*.dist-info/licenses/LICENSE ${NB_DIR}/LICENSE)
if(found)
  list(GET found 0 found)
  configure_file(${found} ${licenses}/nanobind.txt COPYONLY)
else()
  message(WARNING "The wheel lacks nanobind's licence, which is not beside ${NB_DIR}")
endif()

# nanobind compiles it in, and its header starts with the whole licence.
nextok_read_notice(${NB_DIR}/ext/robin_map/include/tsl/robin_map.h text)
file(WRITE ${licenses}/robin-map.txt "${text}")

get_target_property(folders hwy::hwy INTERFACE_INCLUDE_DIRECTORIES)
find_path(NEXTOK_HIGHWAY_HEADERS hwy/base.h PATHS ${folders} NO_DEFAULT_PATH NO_CACHE REQUIRED)
nextok_read_notice(${NEXTOK_HIGHWAY_HEADERS}/hwy/base.h notice)

# Highway installs no licence, and each packager has a place for it: conda's is its package cache.
file(REAL_PATH ${NEXTOK_HIGHWAY_HEADERS}/hwy folder)
file(REAL_PATH ${folder}/../.. prefix)
set(places "")
file(GLOB record ${prefix}/conda-meta/libhwy-[0-9]*.json)
if(record)
  file(READ ${record} record)
  string(JSON package ERROR_VARIABLE absent GET "${record}" extracted_package_dir)
  list(APPEND places ${package}/info/licenses/LICENSE)
endif()
list(APPEND places ${prefix}/share/licenses/highway/LICENSE ${prefix}/share/highway/copyright)
if(prefix MATCHES "/Cellar/highway/")
  list(APPEND places ${prefix}/LICENSE)
endif()
# Debian has one copy for all packages.
list(APPEND places /usr/share/common-licenses/Apache-2.0)

set(NEXTOK_HIGHWAY_LICENSE "" CACHE FILEPATH "The text of Highway's licence, for the wheel")
set(found ${NEXTOK_HIGHWAY_LICENSE})
foreach(place IN LISTS places)
  if(NOT found AND EXISTS ${place})
    set(found ${place})
  endif()
endforeach()
set(text "")
if(found)
  file(READ ${found} text)
else()
  message(WARNING "The wheel has Highway's notice alone: set NEXTOK_HIGHWAY_LICENSE to its licence")
endif()
file(WRITE ${licenses}/highway.txt "${notice}${text}")
