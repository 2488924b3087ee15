#include "decode/speculation/lookup_drafter.h"

#include <optional>
#include <span>
#include <utility>

#include "decode/speculation/suffix_index.h"
#include "nextok/error.h"

namespace nextok {
namespace {

using decoding::SuffixIndex;

struct SharedPrompt {
  std::size_t size = 0;
  std::weak_ptr<const SuffixIndex> index = {};
};

class LookupDrafter final : public Drafter {
 public:
  LookupDrafter(std::shared_ptr<SharedPrompt> prompt, std::size_t shortest_match)
      : prompt_(std::move(prompt)), shortest_match_(shortest_match) {}

  void start() override { index_.reset(); }

  void draft(DraftWindow& window) override {
    SuffixIndex& index = index_ ? *index_ : index_.emplace(first_index(window.tokens()));
    if (window.tokens().size() < index.size()) {
      throw InputError("a lookup drafter serves one generation at a time, and this one has two");
    }
    for (const Token token : window.tokens().subspan(index.size())) {
      index.push(token);
    }
    const auto [length, end] = index.longest_match();
    // The copy may run into the drafts themselves, which continues a short cycle.
    for (std::size_t i = 0; length >= shortest_match_ && window.wants_more(); ++i) {
      window.offer(window.tokens()[end + i], length + i);
    }
  }

 private:
  SuffixIndex first_index(std::span<const Token> tokens) {
    if (!prompt_) {
      return {};
    }
    if (auto shared = prompt_->index.lock()) {
      return SuffixIndex(std::move(shared));
    }
    auto made = std::make_shared<SuffixIndex>();
    for (const Token token : tokens.first(prompt_->size)) {
      made->push(token);
    }
    prompt_->index = made;
    return SuffixIndex(std::move(made));
  }

  std::shared_ptr<SharedPrompt> prompt_;  // Or null.
  std::size_t shortest_match_;
  std::optional<SuffixIndex> index_;
};

}  // namespace

std::shared_ptr<Drafter> lookup_drafter() { return std::make_shared<LookupDrafter>(nullptr, 1); }

std::function<std::shared_ptr<Drafter>()> decoding::lookup_drafters(std::size_t prompt_size,
                                                                    std::size_t shortest_match) {
  return [prompt = std::make_shared<SharedPrompt>(SharedPrompt{prompt_size}), shortest_match] {
    return std::make_shared<LookupDrafter>(prompt, shortest_match);
  };
}

}  // namespace nextok
