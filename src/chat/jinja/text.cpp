#include "chat/jinja/text.h"

#include <algorithm>

#include "base/utf8.h"
#include "chat/jinja/unicode.h"

namespace nextok::chat::jinja {
namespace {

bool all_ascii(std::string_view bytes) {
  unsigned char all = 0;
  for (const char byte : bytes) {
    all |= static_cast<unsigned char>(byte);
  }
  return all < 0x80;
}

[[noreturn]] void too_long() {
  fail({"a string or the output exceeds the limit of ", std::to_string(kMaxTextBytes), " bytes"});
}

}  // namespace

Text::Text(std::string_view bytes, Mark mark) {
  TextBuilder builder;
  builder.add(bytes, mark);
  *this = builder.take();
}

bool Text::is_ascii() const {
  if (!buffer_ || buffer_->is_ascii) {
    return true;
  }
  spend_on_bytes(size());
  return all_ascii(view());
}

Text Text::slice(std::size_t begin, std::size_t end) const {
  Text part;
  if (begin < end) {
    part.buffer_ = buffer_;
    part.begin_ = begin_ + static_cast<std::uint32_t>(begin);
    part.end_ = begin_ + static_cast<std::uint32_t>(end);
  }
  return part;
}

Text::Run Text::run_at(std::size_t at) const {
  const auto& changes = buffer_->changes;
  const auto next = std::ranges::upper_bound(changes, begin_ + at);
  return {(next - changes.begin()) % 2 == 1 ? Mark::data : Mark::own,
          (next == changes.end() ? end_ : std::min(*next, end_)) - begin_};
}

bool Text::has_data() const {
  return size() > 0 && (run_at(0).mark == Mark::data || run_at(0).end < size());
}

std::size_t Text::characters() const {
  if (!buffer_ || buffer_->is_ascii) {
    return size();
  }
  spend_on_bytes(size());
  return size() -
         std::ranges::count_if(view(), [](char byte) { return base::is_continuation(byte); });
}

std::size_t Text::offset_of(std::int64_t index) const {
  const auto bytes = static_cast<std::int64_t>(size());
  if (!buffer_ || buffer_->is_ascii || index >= bytes || index <= -bytes) {
    return std::clamp<std::int64_t>(index < 0 ? index + bytes : index, 0, bytes);
  }
  spend_on_characters(std::abs(index));
  const std::string_view text = view();
  std::size_t at = index < 0 ? text.size() : 0;
  for (; index > 0 && at < text.size(); --index) {
    base::read_next(text, at);
  }
  for (; index < 0 && at > 0; ++index) {
    base::read_previous(text, at);
  }
  return at;
}

Text Text::operator+(const Text& tail) const {
  if (size() == 0 || tail.size() == 0) {
    return size() == 0 ? tail : *this;
  }
  TextBuilder builder;
  if (buffer_->allocation.belongs_to_rendering() && end_ == buffer_->bytes.size() &&
      buffer_ != tail.buffer_ && end_ + tail.size() <= kMaxTextBytes) {
    builder.text_ = *this;
  } else {
    builder.add(*this);
  }
  builder.add(tail);
  return builder.take();
}

void TextBuilder::append(std::string_view bytes, Mark mark) {
  if (bytes.size() > kMaxTextBytes - text_.end_) {
    too_long();
  }
  if (!text_.buffer_) {
    text_.buffer_ = std::make_shared<TextBuffer>();
  }
  TextBuffer& buffer = *text_.buffer_;
  const bool changes = (buffer.changes.size() % 2 == 1) != (mark == Mark::data);
  buffer.allocation.grow(bytes.size() + (changes ? sizeof(std::uint32_t) : 0));
  if (changes) {
    buffer.changes.push_back(text_.end_);
  }
  buffer.bytes += bytes;
  text_.end_ += static_cast<std::uint32_t>(bytes.size());
}

void TextBuilder::add(std::string_view bytes, Mark mark) {
  if (!bytes.empty()) {
    append(bytes, mark);
    text_.buffer_->is_ascii = text_.buffer_->is_ascii && all_ascii(bytes);
  }
}

void TextBuilder::add(const Text& text, std::size_t begin, std::size_t end) {
  while (begin < end) {
    const Text::Run run = text.run_at(begin);
    const std::string_view bytes = text.view().substr(begin, std::min(run.end, end) - begin);
    if (text.buffer_->is_ascii) {
      append(bytes, run.mark);
    } else {
      add(bytes, run.mark);
    }
    begin += bytes.size();
  }
}

void TextBuilder::repeat(const Text& text, std::int64_t times) {
  if (text.size() == 0 || times <= 0) {
    return;
  }
  if (static_cast<std::size_t>(times) > kMaxTextBytes / text.size()) {
    too_long();
  }
  for (; times > 0; --times) {
    add(text);
  }
}

}  // namespace nextok::chat::jinja
