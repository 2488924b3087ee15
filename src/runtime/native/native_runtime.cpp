#include "runtime/native/native_runtime.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "base/check_settings.h"
#include "base/file.h"
#include "base/float_mode.h"
#include "runtime/checks.h"
#include "runtime/native/families/families.h"
#include "runtime/native/saved_sequence.h"
#include "runtime/native/transformer.h"
#include "runtime/native/unsupported.h"
#include "runtime/saved_state.h"

namespace nextok::runtime::native {
namespace {

constexpr std::size_t kMaxSequences = 4096;

DraftHead read_separate_head(const gguf::File& model_file, const Model& model,
                             const std::filesystem::path& path, std::size_t context,
                             std::vector<base::MappedFile>& mapped) {
  const gguf::File file(path);
  Model own = read_model(file, context, mapped);
  if (!own.draft_head ||
      file.string("general.architecture") != model_file.string("general.architecture") ||
      own.width != model.width || own.layers != model.layers ||
      own.vocabulary != model.vocabulary) {
    throw InputError(fmt::format("the draft head {} is for another model", path.string()));
  }
  return std::move(*own.draft_head);
}

Model load_model(const gguf::File& file, const Options& options,
                 std::vector<base::MappedFile>& mapped) {
  const std::size_t context = options.paged_context != 0 ? options.paged_context : options.context;
  Model model = read_model(file, context, mapped);
  if (model.stack.blocks.empty()) {
    throw InputError(fmt::format("{} holds only a draft head: give it as draft, beside its model",
                                 file.path().string()));
  }
  if (!options.draft_head_file.empty()) {
    model.draft_head = read_separate_head(file, model, options.draft_head_file, context, mapped);
  } else if (!options.draft_head) {
    model.draft_head.reset();
  }
  return model;
}

StateOptions state_options(const Model& model, const Options& options) {
  if (options.kv == "q8_0" || options.kv == "q4_0") {
    throw Unsupported("kv " + options.kv);
  }
  const kv::Type type = kv::parse_type(options.kv);
  const std::size_t context = options.context != 0 ? options.context : model.trained_context;
  check_capacity(options.sequences, kMaxSequences, context);
  return {.cache_type = type,
          .rotate = options.kv_rotate && kv::is_affine(type),
          .context = options.paged_context != 0
                         ? std::min<std::size_t>(options.paged_context, INT32_MAX)
                         : context,
          .rollback = std::min<std::size_t>(options.rollback, INT32_MAX)};
}

class NativeRuntime final : public Runtime {
 public:
  NativeRuntime(const gguf::File& file, const Options& options)
      : model_(load_model(file, options, files_)),
        options_(state_options(model_, options)),
        empty_(model_, options_),
        sequences_(options.sequences, empty_),
        transformer_(model_, thread_count(options), options.cancel, active_kernels()) {
    std::ranges::for_each(files_, &base::MappedFile::read_ahead);
  }

  std::string_view name() const override { return "native"; }

  std::string summary() const override {
    const Kernels& kernels = active_kernels();
    return fmt::format("native ({}{}{}, threads {}, kv {})", kernels.name,
                       kernels.extension.empty() ? "" : " with ", kernels.extension,
                       transformer_.threads(), cache_type());
  }

  std::string_view cache_type() const override { return kv::name(options_.cache_type); }

  std::optional<std::string> arithmetic() const override {
    return fmt::format("native, kv {}{}{}", cache_type(), options_.rotate ? ", rotated" : "",
                       model_.has_long_rope ? ", long rope" : "");
  }

  std::size_t sequences() const override { return sequences_.size(); }
  std::size_t vocabulary_size() const override { return model_.vocabulary; }
  std::size_t context() const override { return options_.context; }
  std::optional<Paging> paging() const override { return empty_.paging(); }

  std::size_t add_sequence() override {
    sequences_.push_back(empty_);
    return sequences_.size() - 1;
  }

  std::size_t length(std::size_t sequence) const override { return at(sequence).length(); }

  void forward(std::span<const Feed> feeds) override {
    check_feeds(*this, feeds);
    const base::DefaultFloatMode mode;
    std::size_t rows = 0;
    lengths_before_.clear();
    for (const Feed& feed : feeds) {
      rows += feed.logit_rows;
      lengths_before_.push_back(length(feed.sequence));
    }
    drafts_.reset();
    logit_count_ = 0;
    logits_.resize(std::max(logits_.size(), rows * model_.vocabulary));
    try {
      evaluate(feeds);
    } catch (...) {
      logit_count_ = 0;
      for (std::size_t index = 0; index < feeds.size(); ++index) {
        SequenceState& sequence = sequences_[feeds[index].sequence];
        const std::size_t before = lengths_before_[index];
        sequence.trim(before >= sequence.shortest_trim() ? before : 0);
      }
      throw;
    }
  }

  std::span<const float> logits(std::size_t row) const override {
    return logits_row(std::span(logits_).first(logit_count_), model_.vocabulary, row);
  }

  void for_each(std::size_t items, const std::function<void(std::size_t)>& body) override {
    transformer_.pool().for_each_to_end(items, body);
  }

  bool can_trim() const override { return true; }
  std::size_t shortest_trim(std::size_t sequence) const override {
    return at(sequence).shortest_trim();
  }

  void trim(std::size_t sequence, std::size_t kept) override {
    check_trim(*this, sequence, kept);
    sequences_[sequence].trim(kept);
  }

  void fork(std::size_t from, std::size_t to) override {
    check_sequence(*this, to);
    sequences_[to] = at(from);
  }

  std::size_t cache_bytes(std::size_t sequence) const override { return at(sequence).bytes(); }

  base::ByteStream freeze(std::size_t sequence) const override {
    return seal_state(state_label(), freeze_sequence(at(sequence)));
  }

  void load(std::size_t sequence, std::span<const std::byte> saved) override {
    check_sequence(*this, sequence);
    SequenceState loaded = empty_;
    load_sequence(open_state(state_label(), saved), loaded);
    check_fits(*this, loaded.length());
    sequences_[sequence] = std::move(loaded);
  }

  bool has_draft_head() const override { return model_.draft_head.has_value(); }

  void begin_drafts(std::size_t sequence) override {
    drafts_.reset();
    if (has_draft_head() && length(sequence) != 0) {
      drafts_ = Transformer::begin_drafts(at(sequence));
    }
  }

  std::span<const float> draft(Token token) override {
    base::check_token(token, model_.vocabulary);
    if (!drafts_) {
      return {};
    }
    const base::DefaultFloatMode mode;
    draft_logits_.resize(model_.vocabulary);
    transformer_.draft(*drafts_, token, draft_logits_);
    return draft_logits_;
  }

 private:
  const SequenceState& at(std::size_t sequence) const {
    check_sequence(*this, sequence);
    return sequences_[sequence];
  }

  std::string state_label() const {
    return label_state(*this, model_.layers, model_.width,
                       fmt::format("{}{}", model_.has_long_rope ? " long rope" : "",
                                   has_draft_head() ? " draft head" : ""));
  }

  void evaluate(std::span<const Feed> feeds) {
    std::size_t room = kMaxPassTokens;
    pass_.clear();
    for (const Feed& feed : feeds) {
      for (std::span<const Token> rest = feed.tokens; !rest.empty();) {
        const std::span<const Token> tokens = rest.first(std::min(room, rest.size()));
        rest = rest.subspan(tokens.size());
        const std::size_t wanted = feed.logit_rows - std::min(feed.logit_rows, rest.size());
        pass_.push_back({&sequences_[feed.sequence], tokens, std::min(wanted, tokens.size())});
        room -= tokens.size();
        if (room == 0) {
          run_pass();
          room = kMaxPassTokens;
        }
      }
    }
    if (!pass_.empty()) {
      run_pass();
    }
  }

  void run_pass() {
    transformer_.run(pass_, std::span(logits_).subspan(logit_count_));
    for (const Chunk& chunk : pass_) {
      logit_count_ += chunk.logit_rows * model_.vocabulary;
    }
    pass_.clear();
  }

  std::vector<base::MappedFile> files_;
  Model model_;
  StateOptions options_;
  SequenceState empty_;
  std::vector<SequenceState> sequences_;
  std::vector<std::size_t> lengths_before_;
  std::vector<Chunk> pass_;
  std::vector<float> logits_;
  std::size_t logit_count_ = 0;
  std::optional<Transformer::Drafts> drafts_;
  std::vector<float> draft_logits_;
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
