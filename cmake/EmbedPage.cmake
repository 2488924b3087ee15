# cmake -DFOLDER=... -DFILES=a;b -DOUTPUT=x.cpp -P EmbedPage.cmake defines page_files().

set(entries "")
foreach(name IN LISTS FILES)
  file(READ ${FOLDER}/${name} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND entries "      {\"${name}\", \"${bytes}\"sv},\n")
endforeach()

file(WRITE ${OUTPUT} "#include \"server/page_files.h\"

std::span<const nextok::server::PageFile> nextok::server::page_files() {
  using namespace std::string_view_literals;
  static constexpr PageFile kFiles[] = {
${entries}  };
  return kFiles;
}
")
