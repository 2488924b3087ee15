#pragma once

#include <cstdint>
#include <string_view>

// The constants of the GGUF format. Each enum has the numbers that a file stores.
namespace nextok::gguf {

inline constexpr std::string_view kMagic = "GGUF";
inline constexpr std::uint32_t kVersion = 3;
inline constexpr std::uint32_t kQuantizationVersion = 2;
inline constexpr const char* kAlignmentKey = "general.alignment";
inline constexpr std::uint32_t kDefaultAlignment = 32;
inline constexpr std::uint32_t kMaxRank = 4;

// NOLINTBEGIN(performance-enum-size)
enum class ValueType : std::uint32_t {
  u8,
  i8,
  u16,
  i16,
  u32,
  i32,
  f32,
  boolean,
  string,
  list,
  u64,
  i64,
  f64
};

// Only the types that code names. find_blocks() knows them all.
enum class TensorType : std::uint32_t { f32 = 0, f16 = 1, q8_0 = 8, bf16 = 30 };
// NOLINTEND(performance-enum-size)

enum class TokenType : std::uint8_t {
  normal = 1,
  unknown,       // What stands for text that the vocabulary cannot spell.
  control,       // A marker such as BOS, which is no part of the text.
  user_defined,  // An added token that is text, such as <think>.
  unused,        // Padding: the model was never trained to emit it.
  byte,          // One raw byte, spelled as in <0x0A>.
};

std::string_view name_of(ValueType type);

// A tensor type stores each row as whole blocks of so many weights and bytes.
struct Blocks {
  TensorType type;
  std::string_view name;
  std::uint32_t weights;
  std::uint32_t bytes;

  [[nodiscard]] std::uint64_t bytes_for(std::uint64_t count) const {
    return count / weights * bytes;
  }
};

// Null for a type that is unknown or no longer in use.
const Blocks* find_blocks(TensorType type);

// For a type that is known, as those of a File's tensors are.
const Blocks& blocks_of(TensorType type);

}  // namespace nextok::gguf
