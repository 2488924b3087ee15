#include "gguf/format.h"

#include <algorithm>
#include <array>
#include <string>

#include "nextok/error.h"

namespace nextok::gguf {
namespace {

constexpr auto kBlocks = std::to_array<Blocks>({
    {TensorType{0}, "f32", 1, 4},         {TensorType{1}, "f16", 1, 2},
    {TensorType{2}, "q4_0", 32, 18},      {TensorType{3}, "q4_1", 32, 20},
    {TensorType{6}, "q5_0", 32, 22},      {TensorType{7}, "q5_1", 32, 24},
    {TensorType{8}, "q8_0", 32, 34},      {TensorType{9}, "q8_1", 32, 36},
    {TensorType{10}, "q2_K", 256, 84},    {TensorType{11}, "q3_K", 256, 110},
    {TensorType{12}, "q4_K", 256, 144},   {TensorType{13}, "q5_K", 256, 176},
    {TensorType{14}, "q6_K", 256, 210},   {TensorType{15}, "q8_K", 256, 292},
    {TensorType{16}, "iq2_xxs", 256, 66}, {TensorType{17}, "iq2_xs", 256, 74},
    {TensorType{18}, "iq3_xxs", 256, 98}, {TensorType{19}, "iq1_s", 256, 50},
    {TensorType{20}, "iq4_nl", 32, 18},   {TensorType{21}, "iq3_s", 256, 110},
    {TensorType{22}, "iq2_s", 256, 82},   {TensorType{23}, "iq4_xs", 256, 136},
    {TensorType{24}, "i8", 1, 1},         {TensorType{25}, "i16", 1, 2},
    {TensorType{26}, "i32", 1, 4},        {TensorType{27}, "i64", 1, 8},
    {TensorType{28}, "f64", 1, 8},        {TensorType{29}, "iq1_m", 256, 56},
    {TensorType{30}, "bf16", 1, 2},       {TensorType{34}, "tq1_0", 256, 54},
    {TensorType{35}, "tq2_0", 256, 66},   {TensorType{39}, "mxfp4", 32, 17},
    {TensorType{40}, "nvfp4", 64, 36},    {TensorType{41}, "q1_0", 128, 18},
    {TensorType{42}, "q2_0", 64, 18},     {TensorType{43}, "f8_e4m3", 1, 1},
});

}  // namespace

std::string_view name_of(ValueType type) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"u8", "i8", "u16", "i16", "u32", "i32", "f32", "bool", "str", "arr", "u64", "i64", "f64"});
  return kNames.at(static_cast<std::size_t>(type));
}

const Blocks* find_blocks(TensorType type) {
  const auto* found = std::ranges::find(kBlocks, type, &Blocks::type);
  return found == kBlocks.end() ? nullptr : found;
}

const Blocks& blocks_of(TensorType type) {
  const Blocks* blocks = find_blocks(type);
  if (blocks == nullptr) {
    throw Error("unknown tensor type " + std::to_string(static_cast<std::uint32_t>(type)));
  }
  return *blocks;
}

}  // namespace nextok::gguf
