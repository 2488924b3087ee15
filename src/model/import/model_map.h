#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "gguf/writer.h"
#include "model/import/config.h"

namespace nextok::model {

// A tensor's extents, outermost first, as PyTorch gives them.
using Shape = std::vector<std::uint64_t>;

// A reordering along one axis. From index `first` on, each run of [outer][inner][unit] indices
// becomes [inner][outer][unit]. By default nothing moves.
struct Transpose {
  std::uint64_t first = 0;
  std::uint64_t outer = 1;
  std::uint64_t inner = 1;
  std::uint64_t unit = 1;

  [[nodiscard]] bool moves() const { return outer > 1 && inner > 1; }
  // The index in the checkpoint that ends up at `index`.
  [[nodiscard]] std::uint64_t source_of(std::uint64_t index) const;
};

enum class ValueChange { none, add_one, negative_exp };

// How a tensor's values differ in the GGUF. A vector counts as rows of one value, so that a bias is
// reordered as its matrix is.
struct Conversion {
  Transpose rows = {};
  Transpose columns = {};
  ValueChange values = ValueChange::none;
  bool keeps_f32 = false;  // For a matrix that is small, or that rounding would harm.
};

// How the checkpoint stores a tensor.
enum class Layout {
  plain,
  convolution,  // With an axis of 1 between the rows and the columns.
  first_half,   // As half of the rows of a matrix, or of each matrix of a stack.
  second_half,
};

// One tensor of the GGUF, and where a checkpoint has it.
struct TensorRule {
  std::string from;
  std::string to;
  Shape shape;  // In the GGUF.
  Conversion conversion = {};
  Layout layout = Layout::plain;
  // A stack of experts may be stored one by one instead, under this name with {} for the index.
  std::string each_expert = {};
};

// An f32 vector that follows from config.json.
struct ComputedTensor {
  std::string name;
  std::vector<float> values;
};

// What a checkpoint becomes: the architecture's keys and tensors, as llama.cpp's converter writes
// them. The text model's tensors are named as in a checkpoint that holds nothing else.
struct ModelMap {
  // Sets the keys that every architecture has, and maps the token embedding.
  ModelMap(std::string architecture_name, const Dimensions& model_dimensions);

  // Sets ARCHITECTURE.key.
  template <class Value>
  void set(std::string_view key, const Value& value) {
    header.set((architecture + ".").append(key), value);
  }
  void set(std::string_view key, double value) { set(key, static_cast<float>(value)); }

  std::string architecture;
  Dimensions dimensions;
  gguf::Writer header;
  std::vector<TensorRule> tensors;
  std::vector<ComputedTensor> computed;
  // The starts of the names of tensors that may be stored, but are not part of the text model.
  std::vector<std::string> left_out;
  bool tied_embeddings = false;
  // Some families store each norm's weight less one, and the GGUF has the weight itself.
  bool norms_add_one = false;
};

// Maps the tensors that share a prefix, such as a layer's. Names are given without the prefix.
class Block {
 public:
  Block(ModelMap& model, std::string from, std::string to)
      : model_(model), from_(std::move(from)), to_(std::move(to)) {}
  // A decoder layer.
  Block(ModelMap& model, std::uint32_t layer);

  [[nodiscard]] const Dimensions& dimensions() const { return model_.dimensions; }

  void tensor(TensorRule rule);
  // These add ".weight" or ".bias" to the names. A norm has the model's width unless one is given.
  void norm(const std::string& from, const std::string& to, std::uint64_t size = 0);
  void matrix(const std::string& from, const std::string& to, const Shape& shape,
              const Conversion& conversion = {}, Layout layout = Layout::plain);
  void linear(const std::string& from, const std::string& to, const Shape& shape, bool has_bias,
              const Transpose& rows = {});
  void leave_out(const std::string& from);

 private:
  ModelMap& model_;
  std::string from_;
  std::string to_;
};

}  // namespace nextok::model
