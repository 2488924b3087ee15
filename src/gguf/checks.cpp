#include "gguf/checks.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "gguf/keys.h"
#include "nextok/error.h"

namespace nextok::gguf {
namespace {

using Integers = std::vector<std::int64_t>;

constexpr std::int64_t kMaxCount = std::numeric_limits<std::int32_t>::max();
constexpr std::int64_t kMaxWidth = 1 << 24;

struct CountRule {
  std::string_view name;  // The key, after the architecture's name.
  std::int64_t min;
  std::int64_t max;
};

// A recurrent model, or such a layer of a hybrid, has no heads and no feed-forward block.
constexpr auto kCountRules = std::to_array<CountRule>({
    {"context_length", 1, kMaxCount},
    {"block_count", 1, 4096},
    {"embedding_length", 1, kMaxWidth},
    {"feed_forward_length", 0, kMaxWidth},
    {"attention.head_count", 0, 65536},
    {"attention.head_count_kv", 0, 65536},
    {"attention.key_length", 0, 65536},
    {"attention.value_length", 0, 65536},
    {"attention.sliding_window", 0, kMaxWidth},
    {"rope.dimension_count", 0, 65536},
    {"rope.dimension_count_swa", 0, 65536},
    {"expert_count", 0, 65536},
    {"expert_used_count", 0, 65536},
    {"ssm.conv_kernel", 1, 65536},
    {"ssm.inner_size", 1, kMaxWidth},
    {"ssm.state_size", 1, 65536},
    {"shortconv.l_cache", 2, 65536},
});

// The values of a key that may be given once or for each layer. Empty for another type.
template <class Item>
std::vector<Item> one_or_many(const Value* value) {
  if (const auto* one = std::get_if<Item>(value)) {
    return {*one};
  }
  const auto* many = std::get_if<std::vector<Item>>(value);
  return many != nullptr ? *many : std::vector<Item>();
}

void check_range(const File& file, std::string_view key, std::int64_t min, std::int64_t max) {
  const Value* found = file.find(key);
  const Integers values = one_or_many<std::int64_t>(found);
  if (found != nullptr && values.empty() && !std::holds_alternative<Integers>(*found)) {
    refuse_key(file, key, "must hold integers");
  }
  for (const std::int64_t value : values) {
    if (value < min || value > max) {
      refuse_key(file, key, fmt::format("must be from {} to {}, not {}", min, max, value));
    }
  }
}

// llama.cpp reads these lists as arrays of a C type, whatever the file has.
void check_list(const File& file, std::string_view key, std::size_t min_size,
                std::initializer_list<ValueType> types) {
  const std::optional<List> list = file.list(key);
  if (file.find(key) != nullptr &&
      (!list || list->size < min_size || std::ranges::count(types, list->type) == 0)) {
    refuse_key(file, key,
               fmt::format("must be a list of {}{}", name_of(*types.begin()),
                           min_size == 0 ? "" : fmt::format(", at least {} long", min_size)));
  }
}

void check_token_ids(const File& file, std::int64_t size) {
  // Converters have written both for "no such token".
  constexpr std::array<std::int64_t, 2> kNone = {-1, std::numeric_limits<std::uint32_t>::max()};
  for (const auto& entry : file.metadata()) {
    const std::string& key = entry.first;
    if (key.starts_with("tokenizer.ggml.") && key.ends_with("_token_id") &&
        std::ranges::count(kNone, file.integer(key)) == 0) {
      check_range(file, key, 0, size - 1);
    }
  }
  check_list(file, kStandardSuppressKey, 0, {ValueType::i32, ValueType::u32});
  check_range(file, kStandardSuppressKey, 0, size - 1);
}

void check_real(const File& file, const std::string& key, float value) {
  const bool is_base = key.find(".rope.freq_base") != std::string::npos;
  const bool is_size = key.ends_with("_epsilon") || key.ends_with(".rope.scaling.factor") ||
                       key.ends_with(".rope.scale_linear");
  if (!std::isfinite(value) || (is_base && value <= 0) || (is_size && value < 0)) {
    const char* bound = is_size ? " and at least 0" : "";
    refuse_key(file, key,
               fmt::format("must be finite{}, not {}", is_base ? " and above 0" : bound, value));
  }
}

void check_heads(const File& file, const std::string& prefix) {
  const auto values = [&](const char* name) {
    return one_or_many<std::int64_t>(file.find(prefix + name));
  };
  const Integers heads = values("attention.head_count");
  const Integers kv_heads = values("attention.head_count_kv");
  if (heads.empty()) {
    return;
  }
  for (std::size_t layer = 0; !kv_heads.empty() && layer < std::max(heads.size(), kv_heads.size());
       ++layer) {
    const std::int64_t all = heads[std::min(layer, heads.size() - 1)];
    const std::int64_t shared = kv_heads[std::min(layer, kv_heads.size() - 1)];
    if (shared != 0 && all % shared != 0) {
      refuse_key(file, prefix + "attention.head_count_kv",
                 fmt::format("must divide the {} heads, and is {}", all, shared));
    }
  }
  // Layers that attend have a tensor for their output, and cannot do without heads.
  const bool attends = std::ranges::any_of(file.tensors(), [](const Tensor& tensor) {
    return tensor.name.ends_with(".attn_output.weight");
  });
  for (const char* name : {"attention.head_count", "attention.head_count_kv",
                           "attention.key_length", "attention.value_length"}) {
    if (const Integers counts = values(name);
        attends && !counts.empty() && std::ranges::max(counts) == 0) {
      refuse_key(file, prefix + name, "is 0 in a model that has attention");
    }
  }
  const Integers width = values("embedding_length");
  if (!attends || width.empty() || heads[0] == 0) {
    return;
  }
  std::int64_t head_size = width[0] / heads[0];
  // Layers with a sliding window may have sizes of their own.
  for (const auto& [size_name, rope_name] :
       {std::pair("attention.key_length", "rope.dimension_count"),
        std::pair("attention.key_length_swa", "rope.dimension_count_swa")}) {
    const Integers stated = values(size_name);
    head_size = stated.empty() ? head_size : stated[0];
    for (const std::int64_t rotated : values(rope_name)) {
      if (rotated % 2 != 0 || rotated > head_size) {
        refuse_key(file, prefix + rope_name,
                   fmt::format("must be even and at most {}, not {}", head_size, rotated));
      }
    }
  }
}

void check_hyperparameters(const File& file) {
  const std::string prefix = file.string("general.architecture").value_or("") + ".";
  for (const CountRule& rule : kCountRules) {
    check_range(file, prefix + std::string(rule.name), rule.min, rule.max);
  }
  for (const auto& [key, value] : file.metadata()) {
    if (key.starts_with(prefix)) {
      for (const float real : one_or_many<float>(&value)) {
        check_real(file, key, real);
      }
    }
  }
  check_heads(file, prefix);
  // A single number n means that every nth layer attends to the whole context.
  if (const std::string key = prefix + "attention.sliding_window_pattern"; !file.list(key)) {
    check_range(file, key, 1, file.integer(prefix + "block_count").value_or(kMaxCount));
  }
  const std::int64_t experts = file.integer(prefix + "expert_count").value_or(0);
  if (experts != 0 || file.find(prefix + "expert_used_count") != nullptr) {
    check_range(file, prefix + "expert_used_count", experts != 0 ? 1 : 0, experts);
  }
}

}  // namespace

void refuse_key(const File& file, std::string_view key, const std::string& why) {
  throw InputError(
      fmt::format("model file {} is damaged: {:.100?} {}", file.path().string(), key, why));
}

void check_vocabulary(const File& file) {
  const std::string kind = file.string("tokenizer.ggml.model").value_or("none");
  if (kind == "none" || kind == "no_vocab") {
    return;
  }
  // llama.cpp's default ids for the start and end tokens go up to 11, and it does not check them.
  constexpr std::size_t kMinTokens = 12;
  check_list(file, kTokensKey, kMinTokens, {ValueType::string});
  const auto* tokens = std::get_if<base::StringList>(file.find(kTokensKey));
  if (tokens == nullptr) {
    refuse_key(file, kTokensKey, "is missing");
  }
  check_list(file, "tokenizer.ggml.token_type", tokens->size(), {ValueType::i32, ValueType::u32});
  check_range(file, "tokenizer.ggml.token_type", 0, static_cast<std::int64_t>(TokenType::byte));
  check_list(file, "tokenizer.ggml.merges", 0, {ValueType::string});
  check_list(file, "tokenizer.ggml.precompiled_charsmap", 0, {ValueType::u8, ValueType::i8});
  if (const auto map = file.list("tokenizer.ggml.precompiled_charsmap"); map && map->size != 0) {
    // It starts with the size of its first table.
    check_list(file, "tokenizer.ggml.precompiled_charsmap", 4, {ValueType::u8, ValueType::i8});
  }
  // Only SentencePiece uses the scores' values.
  const bool uses_scores = kind == "llama" || kind == "t5";
  const char* scores = "tokenizer.ggml.scores";
  check_list(file, scores, tokens->size(),
             {ValueType::f32, uses_scores ? ValueType::f32 : ValueType::i32});
  if (uses_scores && std::ranges::any_of(one_or_many<float>(file.find(scores)),
                                         [](float score) { return std::isnan(score); })) {
    refuse_key(file, scores, "holds NaN");
  }
  check_token_ids(file, std::ssize(*tokens));
}

void check_metadata(const File& file) {
  check_vocabulary(file);
  check_hyperparameters(file);
}

}  // namespace nextok::gguf
