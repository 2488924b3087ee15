#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/import/common.h"

namespace nextok::model {

// The text model's settings: config.json, or the text_config of a multimodal checkpoint.
class Config : public json::Fields {
 public:
  // `values` must outlive this. `origin` names them in errors.
  Config(Json& values, const std::string& origin)
      : Fields(values, origin), values_(values), origin_(origin) {}

  bool is_multimodal = false;
  bool has_mtp_tensors = false;

  // Fills in what is absent or null from a JSON object. transformers 4 leaves a setting out of a
  // text_config if it has its default.
  void set_defaults(std::string_view defaults);

  // Whether the key is there, even as null.
  [[nodiscard]] bool mentions(std::string_view key) const { return values_.contains(key); }

  // Like count(), but 0 is allowed, and stands for an absent key too.
  [[nodiscard]] std::uint32_t count_or_zero(std::string_view key) const;

  // An object within the settings, or within such an object. An absent one has no members.
  [[nodiscard]] json::Fields section(std::string_view key) const { return section(*this, key); }
  [[nodiscard]] json::Fields section(const json::Fields& parent, std::string_view key) const;

  // Whether each of `layers` has one of the `marked` layer_types. Any other type must be full
  // attention. Nothing if the key is absent.
  [[nodiscard]] std::optional<std::vector<bool>> layers_of_type(
      std::initializer_list<std::string_view> marked, std::uint32_t layers) const;

  // Refuses the model if this setting is true.
  void refuse_if(std::string_view key) const;

  // Refuses the model if this setting has a value that is not one of `allowed`.
  void allow_only(std::string_view key, std::initializer_list<Json> allowed) const;

 private:
  Json& values_;
  std::string origin_;
};

// What config.json says in the same way for every family.
struct Dimensions {
  std::uint32_t vocabulary = 0;
  std::uint32_t context = 0;
  std::uint32_t layers = 0;
  std::uint32_t hidden = 0;
  std::uint32_t feed_forward = 0;  // 0 if the model has only experts, and gives no such width.
  std::uint32_t heads = 0;
  std::uint32_t kv_heads = 0;
  std::uint32_t head_size = 0;
  double norm_epsilon = 0;
};

Dimensions read_dimensions(const Config& config);
// For a family whose feed-forward width is not intermediate_size.
Dimensions read_dimensions(const Config& config, std::uint32_t feed_forward);

// Refuses heads that rope cannot split into pairs, or that a GGUF may not have.
void check_heads(const Dimensions& dimensions);

// True for each layer but every `period`-th one.
std::vector<bool> all_but_every(std::uint32_t period, std::uint32_t layers);

}  // namespace nextok::model
