#include "runtime/native/architecture.h"

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <variant>

#include "nextok/kv/format.h"

namespace nextok::runtime::native {
namespace {

// The keys under an architecture's name. It remembers which were asked for.
class Keys {
 public:
  Keys(const gguf::File& file, const std::string& architecture)
      : file_(file), prefix_(architecture + ".") {}

  std::size_t count(const char* name, std::optional<std::size_t> fallback = {}) {
    const auto value = get<std::int64_t>(name, fallback);
    if (value < 1 || value > std::numeric_limits<std::int32_t>::max()) {
      refuse(name, value);
    }
    return static_cast<std::size_t>(value);
  }

  float positive(const char* name, std::optional<float> fallback = {}) {
    const auto value = get<float>(name, fallback);
    if (!std::isfinite(value) || value <= 0) {
      refuse(name, value);
    }
    return value;
  }

  // For a key that must be absent, or have the only value that this runtime supports.
  template <class Value>
  void expect(const char* name, Value only) {
    if (const auto value = get<Value>(name, only); value != only) {
      refuse(name, value);
    }
  }

  template <class Value>
  Value get(const char* name, std::optional<Value> fallback) {
    const std::string& key = *known_.insert(prefix_ + name).first;
    const gguf::Value* found = file_.find(key);
    if (found == nullptr && fallback) {
      return *fallback;
    }
    if (const auto* value = std::get_if<Value>(found)) {
      return *value;
    }
    throw Unsupported((found ? "this type of value for " : "a model without ") + key);
  }

  void ignore(const char* name) { known_.insert(prefix_ + name); }

  template <class Value>
  [[noreturn]] void refuse(const char* name, const Value& value) const {
    throw Unsupported(fmt::format("{}{} = {}", prefix_, name, value));
  }

  void refuse_others() const {
    for (const auto& [key, value] : file_.metadata()) {
      if (key.starts_with(prefix_) && !known_.contains(key)) {
        throw Unsupported("the key " + key);
      }
    }
  }

 private:
  const gguf::File& file_;
  std::string prefix_;
  std::set<std::string> known_;
};

Family family_named(const std::string& name) {
  if (name == "llama") {
    return Family::llama;
  }
  if (name == "qwen2" || name == "qwen3") {
    return name == "qwen2" ? Family::qwen2 : Family::qwen3;
  }
  throw Unsupported(fmt::format("the architecture \"{}\"", name));
}

std::optional<std::size_t> count_tokens(const gguf::File& file) {
  const auto* tokens = std::get_if<base::StringList>(file.find("tokenizer.ggml.tokens"));
  return tokens ? std::optional(tokens->size()) : std::nullopt;
}

void read_heads(Keys& keys, Architecture& shape) {
  shape.heads = keys.count("attention.head_count");
  shape.kv_heads = keys.count("attention.head_count_kv", shape.heads);
  if (shape.heads % shape.kv_heads != 0 || shape.heads > kv::kMaxHeads) {
    throw Unsupported(fmt::format("{} heads over {} key heads", shape.heads, shape.kv_heads));
  }
  shape.head_size = keys.count("attention.key_length", shape.width / shape.heads);
  const std::size_t value_size = keys.count("attention.value_length", shape.width / shape.heads);
  if (shape.head_size % 2 != 0 || shape.head_size > kv::kMaxHeadSize ||
      value_size != shape.head_size) {
    throw Unsupported(
        fmt::format("keys of size {} with values of size {}", shape.head_size, value_size));
  }
}

void read_rope(Keys& keys, Architecture& shape) {
  keys.expect("rope.dimension_count", static_cast<std::int64_t>(shape.head_size));
  shape.rope_base = keys.positive("rope.freq_base", 10000);
  const auto scaling = keys.get<std::string>("rope.scaling.type", "linear");
  if (scaling != "linear" && scaling != "none") {
    keys.refuse("rope.scaling.type", scaling);
  }
  const float factor = keys.positive("rope.scaling.factor", keys.positive("rope.scale_linear", 1));
  shape.rope_linear_factor = scaling == "linear" ? factor : 1;
  // Only the other kinds of scaling read these.
  keys.ignore("rope.scaling.original_context_length");
  keys.ignore("rope.scaling.finetuned");
}

}  // namespace

Architecture read_architecture(const gguf::File& file) {
  const std::string name = file.string("general.architecture").value_or("");
  Architecture shape{.family = family_named(name)};
  Keys keys(file, name);
  const std::optional<std::size_t> tokens = count_tokens(file);
  shape.vocabulary = keys.count("vocab_size", tokens);
  if (tokens && tokens != shape.vocabulary) {
    throw Unsupported(fmt::format("{} logits for {} tokens", shape.vocabulary, *tokens));
  }
  keys.expect<std::int64_t>("expert_count", 0);
  keys.expect<std::int64_t>("expert_used_count", 0);
  keys.expect("attention.causal", true);
  shape.context = keys.count("context_length");
  shape.layers = keys.count("block_count");
  shape.width = keys.count("embedding_length");
  shape.feed_forward = keys.count("feed_forward_length");
  shape.norm_epsilon = keys.positive("attention.layer_norm_rms_epsilon");
  read_heads(keys, shape);
  read_rope(keys, shape);
  keys.refuse_others();
  return shape;
}

}  // namespace nextok::runtime::native
