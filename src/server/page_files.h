#pragma once

#include <span>
#include <string_view>

namespace nextok::server {

struct PageFile {
  std::string_view name;
  std::string_view bytes;
};

// The files of page/, which the build embeds.
std::span<const PageFile> page_files();

}  // namespace nextok::server
