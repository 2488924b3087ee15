#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace nextok::runtime::native {

// Which two channels of a head turn together.
enum class Pairing : std::uint8_t { neighbours, halves };

// YaRN slows the low frequencies by `factor`, keeps the high ones, and blends those between.
struct Yarn {
  float factor = 1;
  std::size_t original_context = 0;
  // The blend runs between the frequencies that turn this often in the original context.
  float fast_turns = 32;
  float slow_turns = 1;
  bool rounds_limits = true;
};

struct RopeRule {
  Pairing pairing = Pairing::halves;
  std::size_t rotated = 0;  // How many of a head's first channels turn.
  float base = 10000;
  float linear_factor = 1;           // Divides every frequency.
  std::vector<float> divisors = {};  // If any, one for each frequency, as in Llama 3 and LongRoPE.
  std::optional<Yarn> yarn = {};
  float amplitude = 1;  // Multiplies the cosines and sines.
};

// Rotary position embedding.
class Rope {
 public:
  explicit Rope(const RopeRule& rule);

  [[nodiscard]] std::size_t rotated() const { return 2 * frequencies_.size(); }

  // Fills rotated() numbers with the cosines and then the sines for a position.
  void fill_angles(std::size_t position, std::span<float> angles) const;
  void apply(std::span<const float> angles, std::span<float> head) const;

 private:
  std::vector<float> frequencies_;
  Pairing pairing_;
  float amplitude_;
};

}  // namespace nextok::runtime::native
