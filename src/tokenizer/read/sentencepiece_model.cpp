// tokenizer.model is SentencePiece's ModelProto. The field numbers are those of its schema,
// sentencepiece_model.proto.

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <map>
#include <utility>

#include "base/file.h"
#include "tokenizer/read/formats.h"

namespace nextok::tokenizer {
namespace {

constexpr std::size_t kMaxModelBytes = std::size_t{64} << 20U;

// One field of a protocol buffer message.
struct ProtoField {
  std::uint64_t number = 0;
  std::uint64_t value = 0;  // An integer, or the bits of a float.
  std::string_view bytes;   // A string, or a message.
};

class ProtoReader {
 public:
  explicit ProtoReader(const std::filesystem::path& path)
      : damaged_(path.string() + " is cut short, or is not a SentencePiece model") {}

  template <class Visit>
  void for_each_field(std::string_view message, const Visit& visit) const {
    while (!message.empty()) {
      const std::uint64_t tag = take_varint(message);
      ProtoField field = {.number = tag >> 3U};
      if (const std::uint64_t wire_type = tag & 7U; wire_type == 0) {
        field.value = take_varint(message);
      } else if (wire_type == 2) {
        field.bytes = take(message, take_varint(message));
      } else if (wire_type == 1 || wire_type == 5) {
        const std::string_view fixed = take(message, wire_type == 1 ? 8 : 4);
        std::memcpy(&field.value, fixed.data(), fixed.size());
      } else {
        fail();
      }
      visit(field);
    }
  }

  // Adds a message's fields to `values`: its numbers, and the sizes of its strings.
  void read_numbers(std::string_view message,
                    std::map<std::uint64_t, std::uint64_t>& values) const {
    for_each_field(message, [&](const ProtoField& field) {
      values[field.number] = field.value + field.bytes.size();
    });
  }

  [[noreturn]] void fail() const { throw InputError(damaged_); }

 private:
  std::string_view take(std::string_view& message, std::uint64_t size) const {
    if (size > message.size()) {
      fail();
    }
    return std::exchange(message, message.substr(size)).substr(0, size);
  }

  std::uint64_t take_varint(std::string_view& message) const {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<std::uint8_t>(take(message, 1)[0]);
      value |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) {
        return value;
      }
    }
    fail();
  }

  std::string damaged_;
};

// The fields of TrainerSpec and of NormalizerSpec.
constexpr int kModelType = 3;
constexpr int kWhitespaceAsSuffix = 24;
constexpr int kByteFallback = 35;
constexpr int kUnkId = 40;
constexpr int kBosId = 41;
constexpr int kEosId = 42;
constexpr int kCharsmap = 2;
constexpr int kAddDummyPrefix = 3;
constexpr int kRemoveExtraWhitespaces = 4;
constexpr int kEscapeWhitespaces = 5;

void read_piece(const ProtoReader& reader, std::string_view message, TokenList& tokens,
                Definition& out) {
  std::string_view text;
  float score = 0;
  std::uint64_t type = 1;
  reader.for_each_field(message, [&](const ProtoField& field) {
    if (field.number == 1) {
      text = field.bytes;
    } else if (field.number == 2) {
      score = std::bit_cast<float>(static_cast<std::uint32_t>(field.value));
    } else if (field.number == 3) {
      type = field.value;  // GGUF has taken over these numbers.
    }
  });
  if (std::isnan(score) || type == 0 || type > static_cast<std::uint64_t>(TokenType::byte)) {
    reader.fail();
  }
  const auto token = static_cast<Token>(out.scores.size());
  tokens.set(token, text, static_cast<TokenType>(type));
  out.scores.push_back(score);
  if (static_cast<TokenType>(type) == TokenType::user_defined) {
    out.added_options[token] = kNormalized | kUnescaped;
  }
}

}  // namespace

CheckpointFile read_sentencepiece_model(const std::filesystem::path& path, TokenList& tokens,
                                        Definition& out) {
  const base::File file(path, path.string());
  const ProtoReader reader(path);
  if (file.size() > kMaxModelBytes) {
    throw InputError(fmt::format("{} has {} bytes, more than the limit of {}", path.string(),
                                 file.size(), kMaxModelBytes));
  }
  const auto bytes = std::make_shared<std::string>(file.size(), '\0');
  file.read(0, std::as_writable_bytes(std::span(*bytes)));

  std::map<std::uint64_t, std::uint64_t> trainer = {{kModelType, 1}, {kBosId, 1}, {kEosId, 2}};
  std::map<std::uint64_t, std::uint64_t> normalizer = {
      {kAddDummyPrefix, 1}, {kRemoveExtraWhitespaces, 1}, {kEscapeWhitespaces, 1}};
  reader.for_each_field(*bytes, [&](const ProtoField& field) {
    if (field.number == 1) {
      read_piece(reader, field.bytes, tokens, out);
    } else if (field.number == 2 || field.number == 3) {
      reader.read_numbers(field.bytes, field.number == 2 ? trainer : normalizer);
    }
  });
  if (out.scores.empty()) {
    reader.fail();
  }
  for (const auto& [applies, feature] :
       {std::pair(trainer[kModelType] != 2, "a model_type other than BPE"),
        std::pair(trainer[kByteFallback] == 0, "no byte_fallback"),
        std::pair(trainer[kWhitespaceAsSuffix] != 0, "treat_whitespace_as_suffix"),
        std::pair(normalizer[kCharsmap] != 0, "a normalization rule other than identity"),
        std::pair(normalizer[kRemoveExtraWhitespaces] != 0, "remove_extra_whitespaces"),
        std::pair(normalizer[kEscapeWhitespaces] == 0, "no escape_whitespaces")}) {
    if (applies) {
      throw Unsupported(
          fmt::format("the SentencePiece model {}, which has {}", path.string(), feature));
    }
  }
  out.alphabet = Alphabet::sentencepiece;
  out.space_prefix = normalizer[kAddDummyPrefix] != 0 ? SpacePrefix::always : SpacePrefix::none;
  const auto named = [&](int field) {
    const std::uint64_t id = trainer[field];
    return id < out.scores.size() ? std::optional(static_cast<Token>(id)) : std::nullopt;
  };
  out.named = {.bos = named(kBosId), .eos = named(kEosId), .unk = named(kUnkId)};
  return {.texts = bytes};
}

}  // namespace nextok::tokenizer
