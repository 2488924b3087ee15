#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <vector>

#include "nextok/half.h"

namespace nextok {

// With no more logits than this, the integer weights of a row sum within 64 bits.
inline constexpr std::size_t kMaxVocabulary = (std::size_t{1} << 20U) - 1;

enum class LogitType : std::uint8_t { f32, f16, bf16 };

// A read-only view of one row of logits. -inf marks a token that is not a candidate.
class Logits {
 public:
  Logits() = default;
  Logits(const void* data, std::size_t size, LogitType type)
      : data_(data), size_(size), type_(type) {}

  // Implicit from a span, a vector or an array, like the conversions to std::span.
  // NOLINTBEGIN(google-explicit-constructor)
  template <std::convertible_to<std::span<const float>> Row>
  Logits(const Row& row) : Logits(std::data(row), std::size(row), LogitType::f32) {}
  template <std::convertible_to<std::span<const Float16>> Row>
  Logits(const Row& row) : Logits(std::data(row), std::size(row), LogitType::f16) {}
  template <std::convertible_to<std::span<const BFloat16>> Row>
  Logits(const Row& row) : Logits(std::data(row), std::size(row), LogitType::bf16) {}
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] const void* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] LogitType type() const { return type_; }

  // The logit of one token, widened exactly.
  [[nodiscard]] float operator[](std::size_t index) const {
    switch (type_) {
      case LogitType::f16:
        return widen(static_cast<const Float16*>(data_)[index]);
      case LogitType::bf16:
        return widen(static_cast<const BFloat16*>(data_)[index]);
      case LogitType::f32:
        break;
    }
    return static_cast<const float*>(data_)[index];
  }

 private:
  const void* data_ = nullptr;
  std::size_t size_ = 0;
  LogitType type_ = LogitType::f32;
};

// A copy of the row, as f32.
inline std::vector<float> widen(Logits logits) {
  std::vector<float> row(logits.size());
  for (std::size_t index = 0; index < row.size(); ++index) {
    row[index] = logits[index];
  }
  return row;
}

// The allowed tokens, in the layout of XGrammar and llguidance: token t is allowed when bit t % 32
// of word t / 32 is set. An empty mask allows all; any other has mask_words(row size) words, and
// its bits past the row's end are ignored.
using TokenMask = std::span<const std::uint32_t>;

constexpr std::size_t mask_words(std::size_t vocabulary) { return (vocabulary + 31) / 32; }

constexpr bool allows(TokenMask mask, std::size_t token) {
  return mask.empty() || ((mask[token / 32] >> (token % 32)) & 1U) != 0;
}

}  // namespace nextok
