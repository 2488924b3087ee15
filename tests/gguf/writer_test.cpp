#include "gguf/writer.h"

#include <gtest/gtest.h>

#include "gguf/file.h"
#include "gguf/quantize.h"
#include "runtime/random_gguf.h"

namespace nextok::test {
namespace {

TEST(GgufWriter, WritesWhatTheReaderReads) {
  gguf::Writer writer;
  writer.set("count", std::uint32_t{1});
  writer.set("texts", std::vector<std::string>{"", std::string("a\0b", 3)});
  writer.set("scores", std::vector<float>{0.5F, -1});
  writer.set("count", std::uint16_t{7});
  writer.declare_tensor("vector", gguf::TensorType::f16, 1, 3);
  writer.declare_tensor("matrix", gguf::TensorType::q8_0, 2, 32);
  const TemporaryFile path;
  writer.start(path.path());
  for (const auto& [count, type] :
       {std::pair(3, gguf::TensorType::f16), std::pair(64, gguf::TensorType::q8_0)}) {
    writer.append(gguf::quantize(std::vector<float>(count, 1), type));
    writer.end_tensor();
  }
  writer.finish();

  const gguf::File file(path.path());
  EXPECT_EQ(file.integer("count"), 7);
  EXPECT_EQ(file.layout().keys.back().first, "count");
  EXPECT_EQ(file.strings("texts").value()[1], std::string_view("a\0b", 3));
  EXPECT_EQ(std::get<std::vector<float>>(*file.find("scores")), (std::vector<float>{0.5F, -1}));
  const gguf::Tensor& matrix = file.tensors().at(1);
  EXPECT_EQ(file.tensors().at(0).shape, std::vector<std::uint64_t>{3});
  EXPECT_EQ(matrix.shape, (std::vector<std::uint64_t>{32, 2}));
  EXPECT_EQ(matrix.offset, file.layout().data_start + 32);
  EXPECT_EQ(matrix.bytes, 68);
}

TEST(GgufWriter, WritesAStackOfMatrices) {
  gguf::Writer writer;
  writer.declare_tensor("experts", gguf::TensorType::f32, 2, 4, 3);
  writer.declare_tensor("next", gguf::TensorType::f32, 1, 8);
  const TemporaryFile path;
  writer.start(path.path());
  writer.append(gguf::quantize(std::vector<float>(24 + 8, 1), gguf::TensorType::f32));
  writer.finish();

  const gguf::File file(path.path());
  EXPECT_EQ(file.tensors().at(0).shape, (std::vector<std::uint64_t>{4, 2, 3}));
  EXPECT_EQ(file.tensors().at(1).offset, file.layout().data_start + 96);
}

}  // namespace
}  // namespace nextok::test
