#include "model/hub/gguf_choice.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <iterator>
#include <set>

#include "base/ascii.h"
#include "model/hub/name.h"

namespace nextok::model::hub {
namespace {

constexpr std::array kDefaultTags = {"Q4_K_M", "Q8_0"};
constexpr std::string_view kSeparators = "-./";

// In lower case, without the extension or the number of a part, and with a separator at each end.
std::string framed_stem(const std::string& file) {
  const std::string_view suffix = gguf_parts(file).size() > 1 ? "-00001-of-00002.gguf" : ".gguf";
  return "/" + base::lower_case(file.substr(0, file.size() - suffix.size())) + "/";
}

// A tag must be a whole word, so that F16 is not BF16, and Q4_K is not Q4_K_M.
bool has_tag(const std::string& file, const std::string& tag) {
  const std::string stem = framed_stem(file);
  for (std::size_t at = stem.find(tag, 1); at != std::string::npos; at = stem.find(tag, at + 1)) {
    const char before = stem[at - 1];
    if ((before == '_' || kSeparators.find(before) != std::string_view::npos) &&
        kSeparators.find(stem[at + tag.size()]) != std::string_view::npos) {
      return true;
    }
  }
  return false;
}

std::set<std::string> words_of(const std::string& file) {
  const std::string stem = framed_stem(file);
  std::set<std::string> words;
  for (std::size_t start = 1; start < stem.size();) {
    const std::size_t end = stem.find_first_of(kSeparators, start);
    words.insert(stem.substr(start, end - start));
    start = end + 1;
  }
  return words;
}

std::vector<std::string> with_tag(const std::vector<std::string>& models, std::string_view tag) {
  std::vector<std::string> tagged;
  std::ranges::copy_if(models, std::back_inserter(tagged), [&](const std::string& file) {
    return has_tag(file, base::lower_case(tag));
  });
  // Beside m-Q4_K_M, a file such as m-UD-Q4_K_M is a variant that has to be asked for.
  const auto plainest = std::ranges::find_if(tagged, [&](const std::string& file) {
    return std::ranges::all_of(tagged, [&](const std::string& other) {
      return std::ranges::includes(words_of(other), words_of(file));
    });
  });
  return plainest == tagged.end() ? tagged : std::vector{*plainest};
}

}  // namespace

std::vector<std::string> gguf_models(const FileSet& files) {
  std::vector<std::string> models;
  for (const std::string& file : files) {
    const std::string stem = std::filesystem::path(file).stem().string();
    const bool accessory = stem.find("mmproj") != std::string::npos ||
                           stem.starts_with("imatrix") || stem.starts_with("mtp-");
    if (file.ends_with(".gguf") && !accessory && gguf_parts(file).front() == file) {
      models.push_back(file);
    }
  }
  return models;
}

std::vector<std::string> choose_gguf(const std::vector<std::string>& models, std::string_view tag) {
  if (!tag.empty()) {
    return with_tag(models, tag);
  }
  for (const char* usual : kDefaultTags) {
    if (std::vector<std::string> tagged = with_tag(models, usual); !tagged.empty()) {
      return tagged;
    }
  }
  return models;
}

}  // namespace nextok::model::hub
