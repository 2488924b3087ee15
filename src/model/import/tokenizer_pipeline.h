#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

namespace nextok::model {

// The steps of tokenizer.json around its vocabulary, in the terms of a GGUF.
struct TokenizerPipeline {
  std::string pre_tokenizer;  // A value of tokenizer.ggml.pre.
  bool nfc = false;
  std::optional<std::string> leading_token;  // What is put before each text.
};

// Refuses a pipeline that llama.cpp would only approximate.
TokenizerPipeline map_pipeline(const nlohmann::json& tokenizer);

}  // namespace nextok::model
