#pragma once

#include <cstddef>
#include <span>
#include <streambuf>
#include <vector>

#include "base/byte_stream.h"

// nextok::kv saves to and loads from standard streams. These connect them to a saved sequence's
// bytes without a copy of the whole.
namespace nextok::runtime::native {

// Lets a stream read bytes where they are.
class ByteSource final : public std::streambuf {
 public:
  explicit ByteSource(std::span<const std::byte> bytes) {
    char* first = const_cast<char*>(reinterpret_cast<const char*>(bytes.data()));
    setg(first, first, first + bytes.size());
  }
};

// Hands what a stream writes to a sink, in pieces large enough for a system call each.
class SinkBuffer final : public std::streambuf {
 public:
  explicit SinkBuffer(const base::ByteSink& sink) : sink_(&sink) { empty(); }

 protected:
  int sync() override {
    (*sink_)(std::as_bytes(std::span(pbase(), pptr())));
    empty();
    return 0;
  }

  int_type overflow(int_type next) override {
    sync();
    return next == traits_type::eof() ? 0 : sputc(traits_type::to_char_type(next));
  }

 private:
  void empty() { setp(buffer_.data(), buffer_.data() + buffer_.size()); }

  const base::ByteSink* sink_;
  std::vector<char> buffer_ = std::vector<char>(std::size_t{256} * 1024);
};

}  // namespace nextok::runtime::native
