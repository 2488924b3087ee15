#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "chat/jinja/budget.h"

namespace nextok::chat::jinja {

// Who wrote a byte: the template's author (`own`), or anybody else (`data`). Only the author's text
// may become control tokens.
enum class Mark : bool { own, data };

struct TextBuffer {
  std::string bytes;
  std::vector<std::uint32_t> changes;  // The offsets at which the mark changes. It starts as `own`.
  bool is_ascii = true;
  Allocation allocation;
};

// An immutable UTF-8 string with a mark on each byte. It is a window on a shared buffer, so a slice
// costs nothing, and `+` adds to the buffer when the window ends it: accumulating takes linear
// time.
class Text {
 public:
  Text() = default;
  Text(std::string_view bytes, Mark mark);

  // Valid until the next `+` on any text.
  [[nodiscard]] std::string_view view() const {
    return buffer_ ? std::string_view(buffer_->bytes.data() + begin_, size()) : "";
  }
  [[nodiscard]] std::size_t size() const { return end_ - begin_; }
  [[nodiscard]] bool is_ascii() const;
  [[nodiscard]] Text slice(std::size_t begin, std::size_t end) const;

  // The mark of a byte, and where the run of bytes with that mark ends.
  struct Run {
    Mark mark;
    std::size_t end;
  };
  [[nodiscard]] Run run_at(std::size_t at) const;
  [[nodiscard]] bool has_data() const;

  [[nodiscard]] std::size_t characters() const;

  // Where a character starts. A negative index counts from the end; either stops at the other end.
  [[nodiscard]] std::size_t offset_of(std::int64_t index) const;

  Text operator+(const Text& tail) const;

 private:
  friend class TextBuilder;
  friend class Value;

  std::shared_ptr<TextBuffer> buffer_;
  std::uint32_t begin_ = 0;
  std::uint32_t end_ = 0;
};

class TextBuilder {
 public:
  void add(std::string_view bytes, Mark mark);
  void add(const Text& text) { add(text, 0, text.size()); }
  void add(const Text& text, std::size_t begin, std::size_t end);
  void repeat(const Text& text, std::int64_t times);

  [[nodiscard]] Text take() { return std::move(text_); }

 private:
  friend class Text;
  void append(std::string_view bytes, Mark mark);

  Text text_;
};

}  // namespace nextok::chat::jinja
