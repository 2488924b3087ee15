// The input is the name of a model on the hub, from which paths in the cache are made.

#include "fuzz/fuzz.h"
#include "model/hub/name.h"

namespace nextok::fuzz {

std::vector<std::string> seeds() {
  return {"owner/name-1.5", "a/b:q4/c.gguf", "a/b:c-00001-of-00003.gguf",
          "hf.co/a/b:Q4_K_M@refs/pr/1",
          "https://huggingface.co/a/b/resolve/v%2F1/c%20d.gguf?download=true"};
}

void run(std::string_view input) {
  const auto name = model::hub::parse_name(input);
  if (!name) {
    return;
  }
  require(model::hub::parse_name(
              name->text() + (name->file.empty() && name->tag.empty() ? ":latest" : "")) == name,
          "a name reads back the same");
  const auto stays_inside = [](const std::filesystem::path& path) {
    return path.is_relative() && path.lexically_normal() == path && *path.begin() != "..";
  };
  require(stays_inside(name->repo), "a repository stays inside the cache");
  require(stays_inside(name->revision), "a revision stays inside its repository");
  if (!name->file.empty()) {
    const std::vector<std::string> parts = model::hub::gguf_parts(name->file);
    require(stays_inside(parts.front()) && stays_inside(parts.back()),
            "a file stays inside its repository");
  }
}

}  // namespace nextok::fuzz
