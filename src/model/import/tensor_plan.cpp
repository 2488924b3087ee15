#include "model/import/tensor_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "model/import/common.h"

namespace nextok::model {
namespace {

// Where multimodal checkpoints keep the text model, and what a text model alone calls it.
constexpr auto kTextPrefixes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"model.language_model.", "model."},
    {"language_model.model.", "model."},
    {"language_model.lm_head.", "lm_head."},
    {"model.mtp.", "mtp."},
});

// A tensor whose new name is taken keeps its own, and so is refused as unknown.
StoredTensors with_text_names(StoredTensors stored) {
  std::vector<std::pair<std::string, std::string>> renames;
  for (const auto& [name, tensor] : stored) {
    for (const auto& [prefix, replacement] : kTextPrefixes) {
      if (name.starts_with(prefix)) {
        renames.emplace_back(name, std::string(replacement).append(name, prefix.size()));
      }
    }
  }
  for (const auto& [from, to] : renames) {
    if (stored.try_emplace(to, stored.at(from)).second) {
      stored.erase(from);
    }
  }
  return stored;
}

bool same_values(const StoredTensor& a, const StoredTensor& b) {
  if (a.shape != b.shape) {
    return false;
  }
  TensorReader first(a);
  TensorReader second(b);
  std::vector<float> first_row(a.shape.back());
  std::vector<float> second_row(a.shape.back());
  for (std::uint64_t row = 0; row < a.shape.front(); ++row) {
    first.read(first_row);
    second.read(second_row);
    if (first_row != second_row) {
      return false;
    }
  }
  return true;
}

// One of `count` equal runs of a tensor's values.
StoredTensor slice_of(StoredTensor tensor, std::uint64_t index, std::uint64_t count, Shape shape) {
  tensor.bytes /= count;
  tensor.offset += index * tensor.bytes;
  tensor.shape = std::move(shape);
  return tensor;
}

class Planner {
 public:
  Planner(const ModelMap& model, StoredTensors stored)
      : model_(model), stored_(with_text_names(std::move(stored))) {}

  std::vector<PlannedTensor> plan() && {
    for (const TensorRule& rule : model_.tensors) {
      if (rule.to == "output.weight" && is_tied(rule.from)) {
        claimed_.insert(rule.from);
        continue;
      }
      const bool one_by_one = !rule.each_expert.empty() && !stored_.contains(rule.from);
      plan_.push_back({rule.to, rule.shape, rule.conversion,
                       one_by_one ? claim_each_expert(rule) : claim_slices(rule)});
    }
    for (const auto& [name, tensor] : stored_) {
      if (!claimed_.contains(name) && !is_left_out(name)) {
        refuse_import(fmt::format("the tensor {}, which this {} model has no place for",
                                  excerpt(tensor.name), model_.architecture));
      }
    }
    return std::move(plan_);
  }

 private:
  const StoredTensor& claim(const std::string& name, const Shape& shape) {
    const auto found = stored_.find(name);
    if (found == stored_.end()) {
      throw InputError(
          fmt::format("the checkpoint lacks the tensor {}, which config.json calls for", name));
    }
    const StoredTensor& tensor = found->second;
    if (tensor.shape != shape) {
      throw InputError(fmt::format("{}: {} has the shape {}, but config.json calls for {}",
                                   tensor.file.string(), tensor.name, excerpt(tensor.shape),
                                   excerpt(shape)));
    }
    claimed_.insert(name);
    return tensor;
  }

  std::vector<StoredTensor> claim_each_expert(const TensorRule& rule) {
    std::vector<StoredTensor> parts;
    while (parts.size() < rule.shape[0]) {
      parts.push_back(claim(fmt::format(fmt::runtime(rule.each_expert), parts.size()),
                            {rule.shape[1], rule.shape[2]}));
    }
    return parts;
  }

  std::vector<StoredTensor> claim_slices(const TensorRule& rule) {
    const bool is_stack = rule.shape.size() == 3;
    const bool is_half = rule.layout == Layout::first_half || rule.layout == Layout::second_half;
    Shape stored_shape = rule.shape;
    if (rule.layout == Layout::convolution) {
      stored_shape = {rule.shape[0], 1, rule.shape[1]};
    } else if (is_half) {
      stored_shape[is_stack ? 1 : 0] *= 2;
    }
    const StoredTensor& whole = claim(rule.from, stored_shape);

    const Shape part_shape(rule.shape.begin() + (is_stack ? 1 : 0), rule.shape.end());
    const std::uint64_t step = is_half ? 2 : 1;
    const std::uint64_t slices = step * (is_stack ? rule.shape[0] : 1);
    std::vector<StoredTensor> parts;
    for (std::uint64_t at = rule.layout == Layout::second_half ? 1 : 0; at < slices; at += step) {
      parts.push_back(slice_of(whole, at, slices, part_shape));
    }
    return parts;
  }

  // A GGUF without output.weight is tied. Some tied checkpoints store a copy all the same; one that
  // stores other values is not tied, whatever config.json says.
  [[nodiscard]] bool is_tied(const std::string& output) const {
    const auto head = stored_.find(output);
    return model_.tied_embeddings &&
           (head == stored_.end() || same_values(plan_.front().parts.front(), head->second));
  }

  // Old checkpoints store the rotary frequencies, which transformers recomputes as well.
  [[nodiscard]] bool is_left_out(const std::string& name) const {
    return name.ends_with(".rotary_emb.inv_freq") ||
           std::ranges::any_of(model_.left_out,
                               [&](const std::string& start) { return name.starts_with(start); });
  }

  const ModelMap& model_;
  StoredTensors stored_;
  std::set<std::string> claimed_;
  std::vector<PlannedTensor> plan_;
};

}  // namespace

std::vector<PlannedTensor> plan_tensors(const ModelMap& model, StoredTensors stored) {
  return Planner(model, std::move(stored)).plan();
}

}  // namespace nextok::model
