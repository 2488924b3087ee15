#include "runtime/native/native_runtime.h"

#include <fmt/format.h>

#include <algorithm>
#include <istream>
#include <ostream>
#include <streambuf>
#include <vector>

#include "base/file.h"
#include "base/float_mode.h"
#include "runtime/checks.h"
#include "runtime/native/transformer.h"
#include "runtime/saved_state.h"

namespace nextok::runtime::native {
namespace {

// A longer step takes several passes over the weights. By this many rows, reading them is a few
// percent of the work, and more rows would only take more memory.
constexpr std::size_t kPassRows = 256;
constexpr std::size_t kMaxSequences = 4096;

using Caches = std::vector<kv::HostCache>;  // One sequence's, a layer each.

kv::Format cache_format(const Architecture& shape, const Options& options) {
  if (options.kv == "q8_0" || options.kv == "q4_0") {
    throw Unsupported("kv " + options.kv);
  }
  kv::Format format{.heads = shape.kv_heads,
                    .head_size = shape.head_size,
                    .type = kv::parse_type(options.kv),
                    .context = options.context != 0 ? options.context : shape.context};
  check_capacity(options.sequences, kMaxSequences, format.context);
  if (options.paged_context != 0) {
    format.context = std::min<std::size_t>(options.paged_context, INT32_MAX);
  }
  if (kv::is_affine(format.type)) {
    format.group = shape.head_size % 64 == 0 ? 64 : 32;
    format.rotate = options.kv_rotate;
  }
  kv::validate(format);
  return format;
}

// nextok::kv saves to and loads from standard streams. These two connect them to a saved sequence's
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

void write_caches(std::span<const kv::HostCache> caches, const base::ByteSink& sink) {
  SinkBuffer buffer(sink);
  std::ostream out(&buffer);
  out.exceptions(std::ios::badbit);  // Or it would swallow the sink's.
  for (const kv::HostCache& cache : caches) {
    cache.save(out);
  }
  out.flush();
}

class NativeRuntime final : public Runtime {
 public:
  NativeRuntime(const gguf::File& file, const Options& options)
      : shape_(read_architecture(file)),
        weights_(map_weights(file, shape_, files_)),
        format_(cache_format(shape_, options)),
        sequences_(options.sequences, empty_caches()),
        transformer_(shape_, weights_, thread_count(options), options.cancel, active_kernels()) {
    std::ranges::for_each(files_, &base::MappedFile::read_ahead);
  }

  std::string_view name() const override { return "native"; }

  std::string summary() const override {
    const Kernels& kernels = active_kernels();
    return fmt::format("native ({}{}{}, threads {}, kv {})", kernels.name,
                       kernels.extension.empty() ? "" : " with ", kernels.extension,
                       transformer_.threads(), cache_type());
  }

  std::string_view cache_type() const override { return kv::name(format_.type); }

  std::optional<std::string> arithmetic() const override {
    return fmt::format("native, kv {}{}", cache_type(), format_.rotate ? ", rotated" : "");
  }

  std::size_t sequences() const override { return sequences_.size(); }
  std::size_t vocabulary_size() const override { return shape_.vocabulary; }
  std::size_t context() const override { return format_.context; }

  std::optional<Paging> paging() const override {
    return Paging{kv::kPageTokens, kv::kPageTokens * kv::bytes_per_token(format_) * shape_.layers};
  }

  std::size_t add_sequence() override {
    sequences_.push_back(empty_caches());
    return sequences_.size() - 1;
  }

  std::size_t length(std::size_t sequence) const override {
    check_sequence(*this, sequence);
    return sequences_[sequence].front().offset();
  }

  void forward(std::span<const Feed> feeds) override {
    check_feeds(*this, feeds);
    const base::DefaultFloatMode mode;
    std::size_t rows = 0;
    lengths_before_.clear();
    for (const Feed& feed : feeds) {
      rows += feed.logit_rows;
      lengths_before_.push_back(length(feed.sequence));
    }
    logit_count_ = 0;
    logits_.resize(std::max(logits_.size(), rows * shape_.vocabulary));
    try {
      evaluate(feeds);
    } catch (...) {
      logit_count_ = 0;
      for (std::size_t index = 0; index < feeds.size(); ++index) {
        cut(feeds[index].sequence, lengths_before_[index]);
      }
      throw;
    }
  }

  std::span<const float> logits(std::size_t row) const override {
    return logits_row(std::span(logits_).first(logit_count_), shape_.vocabulary, row);
  }

  bool can_trim() const override { return true; }

  void trim(std::size_t sequence, std::size_t kept) override {
    check_trim(*this, sequence, kept);
    cut(sequence, kept);
  }

  void fork(std::size_t from, std::size_t to) override {
    check_sequence(*this, from);
    check_sequence(*this, to);
    sequences_[to] = Caches(sequences_[from]);
  }

  std::size_t cache_bytes(std::size_t sequence) const override {
    return length(sequence) * kv::bytes_per_token(format_) * shape_.layers;
  }

  base::ByteStream freeze(std::size_t sequence) const override {
    check_sequence(*this, sequence);
    const auto forks = std::make_shared<const Caches>(sequences_[sequence]);
    std::size_t layer_bytes = 0;  // All layers have the same.
    write_caches(std::span(*forks).first(1),
                 [&](std::span<const std::byte> piece) { layer_bytes += piece.size(); });
    return seal_state(state_label(),
                      {layer_bytes * forks->size(),
                       [forks](const base::ByteSink& sink) { write_caches(*forks, sink); }});
  }

  void load(std::size_t sequence, std::span<const std::byte> saved) override {
    check_sequence(*this, sequence);
    ByteSource source(open_state(state_label(), saved));
    std::istream in(&source);
    Caches caches = empty_caches();
    for (kv::HostCache& cache : caches) {
      cache.load(in);
      if (cache.rows() != 1 || cache.offset() != caches.front().offset()) {
        throw InputError("the saved state is damaged: its layers hold different tokens");
      }
    }
    sequences_[sequence] = std::move(caches);
  }

 private:
  Caches empty_caches() const { return {shape_.layers, kv::HostCache(format_)}; }
  std::string state_label() const { return label_state(*this, shape_.layers, shape_.width); }

  void cut(std::size_t sequence, std::size_t kept) {
    for (kv::HostCache& cache : sequences_[sequence]) {
      cache.trim(kept);
    }
  }

  void evaluate(std::span<const Feed> feeds) {
    std::size_t room = kPassRows;
    pass_.clear();
    for (const Feed& feed : feeds) {
      for (std::span<const Token> rest = feed.tokens; !rest.empty();) {
        const std::span<const Token> tokens = rest.first(std::min(room, rest.size()));
        rest = rest.subspan(tokens.size());
        const std::size_t wanted = feed.logit_rows - std::min(feed.logit_rows, rest.size());
        pass_.push_back({sequences_[feed.sequence], tokens, std::min(wanted, tokens.size())});
        room -= tokens.size();
        if (room == 0) {
          run_pass();
          room = kPassRows;
        }
      }
    }
    if (!pass_.empty()) {
      run_pass();
    }
  }

  void run_pass() {
    transformer_.run(pass_, std::span(logits_).subspan(logit_count_));
    for (const Segment& segment : pass_) {
      logit_count_ += segment.logit_rows * shape_.vocabulary;
    }
    pass_.clear();
  }

  Architecture shape_;
  std::vector<base::MappedFile> files_;
  Weights weights_;
  kv::Format format_;
  std::vector<Caches> sequences_;
  std::vector<std::size_t> lengths_before_;
  std::vector<Segment> pass_;
  std::vector<float> logits_;
  std::size_t logit_count_ = 0;
  Transformer transformer_;
};

}  // namespace

std::unique_ptr<Runtime> load(const gguf::File& file, const Options& options) {
  const base::DefaultFloatMode mode;
  if (options.cancel != nullptr && *options.cancel) {
    throw Cancelled();
  }
  return std::make_unique<NativeRuntime>(file, options);
}

}  // namespace nextok::runtime::native
