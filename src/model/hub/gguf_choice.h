#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/hub/cache.h"

// Which of a repository's GGUF files a name means.
namespace nextok::model::hub {

// One name for each model: a split one's first part, and no vision projector, importance matrix or
// draft head.
std::vector<std::string> gguf_models(const FileSet& files);

// The models that a quantisation tag such as Q4_K_M may mean, in any case of letters. There are
// several only if none is plainly the one. With no tag: the only model, or else those of the tags
// that llama.cpp falls back on.
std::vector<std::string> choose_gguf(const std::vector<std::string>& models, std::string_view tag);

}  // namespace nextok::model::hub
