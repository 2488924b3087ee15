#include "runtime/native/saved_sequence.h"

#include <istream>
#include <memory>
#include <ostream>
#include <streambuf>
#include <vector>

#include "nextok/error.h"

namespace nextok::runtime::native {
namespace {

// States save to and load from standard streams. These two connect them to a saved sequence's
// bytes without a copy of the whole.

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

}  // namespace

base::ByteStream freeze_sequence(const SequenceState& sequence) {
  const auto fork = std::make_shared<const SequenceState>(sequence);
  return {fork->saved_size(), [fork](const base::ByteSink& sink) {
            SinkBuffer buffer(sink);
            std::ostream out(&buffer);
            out.exceptions(std::ios::badbit);  // Or it would swallow the sink's.
            fork->save(out);
            out.flush();
          }};
}

void load_sequence(std::span<const std::byte> saved, SequenceState& sequence) {
  ByteSource source(saved);
  std::istream in(&source);
  sequence.load(in);
  if (source.in_avail() > 0) {
    throw InputError("the saved state is damaged: there are bytes after its last layer");
  }
}

}  // namespace nextok::runtime::native
