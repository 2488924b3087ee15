// HostCache::save() and load(). docs/internals/formats.md describes the format.

#include <array>
#include <bit>
#include <cstdint>
#include <istream>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "kv/describe.h"
#include "kv/storage/row.h"
#include "nextok/kv/host_cache.h"

namespace nextok::kv {
namespace {

static_assert(std::endian::native == std::endian::little, "the save format is little-endian");

using Word = std::uint64_t;
using Words = std::span<Word>;

constexpr Word kMagic = 0x564B'4B4F'5458'454E;  // "NEXTOKKV"
// The second version adds the window, and the first stored position of each row. Only a cache with
// a window needs it.
constexpr Word kPlainVersion = 1;
constexpr Word kWindowVersion = 2;

// Each step is a bijection, so a change to any one word always changes the result. The 1 keeps a
// stretch of zeros from passing as its own checksum.
Word add_to_checksum(Word sum, Words words) {
  for (const Word word : words) {
    sum = std::rotl((sum ^ word) * 0x9E37'79B9'7F4A'7C15U, 29) + 1;
  }
  return sum;
}

class Writer {
 public:
  explicit Writer(std::ostream& out) : out_(out) {}

  void write(Words words) {
    if (!out_.write(reinterpret_cast<const char*>(words.data()),
                    static_cast<std::streamsize>(words.size_bytes()))) {
      throw Error("cannot write the saved cache");
    }
    sum_ = add_to_checksum(sum_, words);
  }
  void write(Word word) { write({&word, 1}); }
  void write_checksum() { write(sum_); }

 private:
  std::ostream& out_;
  Word sum_ = 0;
};

class Reader {
 public:
  explicit Reader(std::istream& in) : in_(in) {}

  void read(Words words) {
    if (!in_.read(reinterpret_cast<char*>(words.data()),
                  static_cast<std::streamsize>(words.size_bytes()))) {
      throw InputError("the saved cache is cut short");
    }
    sum_ = add_to_checksum(sum_, words);
  }
  Word read() {
    Word word = 0;
    read({&word, 1});
    return word;
  }
  void verify_checksum() {
    const Word expected = sum_;
    if (read() != expected) {
      throw InputError("the saved cache is damaged: its checksum does not match");
    }
  }

 private:
  std::istream& in_;
  Word sum_ = 0;
};

std::array<Word, 6> format_words(const Format& format) {
  return {format.heads,
          format.head_size,
          static_cast<Word>(format.type),
          static_cast<Word>(format.source),
          format.group,
          format.rotate ? 1U : 0U};
}

// Returns the number of rows.
Word read_header(const Format& format, Reader& reader) {
  if (reader.read() != kMagic) {
    throw InputError("this is not a saved nextok cache");
  }
  const Word version = reader.read();
  if (version != kPlainVersion && version != kWindowVersion) {
    throw InputError("the saved cache has version " + std::to_string(version) +
                     ", and this build reads versions 1 and 2");
  }
  std::array<Word, 6> saved = {};
  reader.read(saved);
  const Word window = version == kWindowVersion ? reader.read() : 0;
  const Word rows = reader.read();
  reader.verify_checksum();
  if (saved != format_words(format) || window != format.window) {
    const Format other = {.heads = saved[0],
                          .head_size = saved[1],
                          .type = static_cast<Type>(saved[2]),
                          .source = static_cast<Scalar>(saved[3]),
                          .group = saved[4],
                          .rotate = saved[5] != 0,
                          .window = window};
    throw InputError("the saved cache has " + describe(other) + ", not " + describe(format));
  }
  if (rows == 0) {
    throw InputError("the saved cache is damaged: it has no rows");
  }
  return rows;
}

// One token's records, padded with zeros to whole words.
class TokenBuffer {
 public:
  explicit TokenBuffer(const Format& format)
      : layout_(format),
        heads_(format.heads),
        words_(divide_up(bytes_per_token(format), sizeof(Word))) {}

  void save(const Row& row, std::size_t position, Writer& writer) {
    for_each_record([&](std::size_t head, Part part, std::byte* record) {
      row.get(layout_, position, head, part, record);
    });
    writer.write(words_);
  }

  void load(Reader& reader, Row& row) {
    reader.read(words_);
    row.grow(layout_);
    for_each_record([&](std::size_t head, Part part, const std::byte* record) {
      row.put(layout_, head, part, record);
    });
  }

 private:
  template <class Visit>
  void for_each_record(const Visit& visit) {
    auto* record = reinterpret_cast<std::byte*>(words_.data());
    for (std::size_t head = 0; head < heads_; ++head) {
      for (const Part part : {Part::keys, Part::values}) {
        visit(head, part, record);
        record += layout_.record_bytes;
      }
    }
  }

  Layout layout_;
  std::size_t heads_;
  std::vector<Word> words_;
};

}  // namespace

std::size_t HostCache::saved_size() const {
  const std::size_t window_words = format().window != 0 ? 1 : 0;
  const std::size_t token_words = divide_up(bytes_per_token(format()), sizeof(Word));
  std::size_t words = 4 + format_words(format()).size() + window_words;
  for (const Row& row : rows_) {
    words += 3 + window_words + (row.length() - row.first_page() * kPageTokens) * token_words;
  }
  return words * sizeof(Word);
}

void HostCache::save(std::ostream& out) const {
  Writer writer(out);
  writer.write(kMagic);
  const bool has_window = format().window != 0;
  writer.write(has_window ? kWindowVersion : kPlainVersion);
  for (const Word word : format_words(format())) {
    writer.write(word);
  }
  if (has_window) {
    writer.write(format().window);
  }
  writer.write(rows_.size());
  writer.write_checksum();
  TokenBuffer token(format());
  for (const Row& row : rows_) {
    const std::size_t first = row.first_page() * kPageTokens;
    writer.write(row.length());
    if (has_window) {
      writer.write(first);
    }
    writer.write_checksum();
    for (std::size_t position = first; position < row.length(); ++position) {
      token.save(row, position, writer);
    }
    writer.write_checksum();
  }
}

// Memory is taken only for what has been read, so a false count cannot exhaust it.
void HostCache::load(std::istream& in) {
  Reader reader(in);
  const Word count = read_header(format(), reader);
  TokenBuffer token(format());
  std::vector<Row> rows;
  while (rows.size() < count) {
    const Word length = reader.read();
    const Word first = format().window != 0 ? reader.read() : 0;
    reader.verify_checksum();
    if (length > format().context) {
      throw ContextFull("the saved cache has a row of " + std::to_string(length) +
                        " tokens, and the context is " + std::to_string(format().context));
    }
    if (first % kPageTokens != 0 || first > window_start(format(), length)) {
      throw InputError("the saved cache is damaged: a row lacks tokens of its window");
    }
    Row& row = rows.emplace_back(first);
    while (row.length() < length) {
      token.load(reader, row);
    }
    reader.verify_checksum();
  }
  rows_ = std::move(rows);
}

}  // namespace nextok::kv
