#include "model/import/model_map.h"

#include <fmt/format.h>

namespace nextok::model {

std::uint64_t Transpose::source_of(std::uint64_t index) const {
  if (index < first) {
    return index;
  }
  const std::uint64_t in_run = (index - first) % (outer * inner * unit);
  const std::uint64_t place = in_run / unit;
  return index - in_run + (place % outer * inner + place / outer) * unit + in_run % unit;
}

// The keys and their order must stay as they are, since snapshots name a model by a hash of its
// file.
ModelMap::ModelMap(std::string architecture_name, const Dimensions& model_dimensions)
    : architecture(std::move(architecture_name)), dimensions(model_dimensions) {
  header.set("general.architecture", architecture);
  set("vocab_size", dimensions.vocabulary);
  set("context_length", dimensions.context);
  set("block_count", dimensions.layers);
  set("embedding_length", dimensions.hidden);
  if (dimensions.feed_forward != 0) {
    set("feed_forward_length", dimensions.feed_forward);
  }
  set("attention.head_count", dimensions.heads);
  set("attention.head_count_kv", dimensions.kv_heads);
  set("attention.key_length", dimensions.head_size);
  set("attention.value_length", dimensions.head_size);
  set("attention.layer_norm_rms_epsilon", dimensions.norm_epsilon);
  tensors.push_back({"model.embed_tokens.weight",
                     "token_embd.weight",
                     {dimensions.vocabulary, dimensions.hidden}});
}

Block::Block(ModelMap& model, std::uint32_t layer)
    : Block(model, fmt::format("model.layers.{}.", layer), fmt::format("blk.{}.", layer)) {}

void Block::tensor(TensorRule rule) {
  rule.from.insert(0, from_);
  rule.to.insert(0, to_);
  if (!rule.each_expert.empty()) {
    rule.each_expert.insert(0, from_);
  }
  model_.tensors.push_back(std::move(rule));
}

void Block::norm(const std::string& from, const std::string& to, std::uint64_t size) {
  matrix(from, to, {size != 0 ? size : dimensions().hidden},
         {.values = model_.norms_add_one ? ValueChange::add_one : ValueChange::none});
}

void Block::matrix(const std::string& from, const std::string& to, const Shape& shape,
                   const Conversion& conversion, Layout layout) {
  tensor({from + ".weight", to + ".weight", shape, conversion, layout});
}

void Block::linear(const std::string& from, const std::string& to, const Shape& shape,
                   bool has_bias, const Transpose& rows) {
  matrix(from, to, shape, {.rows = rows});
  if (has_bias) {
    tensor({from + ".bias", to + ".bias", {shape.front()}, {.rows = rows}});
  }
}

void Block::leave_out(const std::string& from) { model_.left_out.push_back(from_ + from); }

}  // namespace nextok::model
