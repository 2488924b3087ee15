// The input is the name of a model on the hub, from which paths in the cache are made.

#include "fuzz/fuzz.h"
#include "model/hub/name.h"

namespace nextok::fuzz {

std::vector<std::string> seeds() {
  return {"owner/name-1.5", "a/b:q4/c.gguf", "a/b:c-00001-of-00003.gguf"};
}

void run(std::string_view input) {
  const auto name = model::hub::parse_name(input);
  if (!name) {
    return;
  }
  require(input == (name->file.empty() ? name->repo : name->repo + ":" + name->file),
          "a name is its repository and its file");
  const auto stays_inside = [](const std::filesystem::path& path) {
    return path.is_relative() && path.lexically_normal() == path && *path.begin() != "..";
  };
  require(stays_inside(name->repo), "a repository stays inside the cache");
  if (!name->file.empty()) {
    const std::vector<std::string> parts = model::hub::gguf_parts(name->file);
    require(stays_inside(parts.front()) && stays_inside(parts.back()),
            "a file stays inside its repository");
  }
}

}  // namespace nextok::fuzz
