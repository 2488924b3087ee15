#include "nextok/engine/complete.h"

#include <utility>

#include "session.h"
#include "settings.h"

namespace nextok::c {
namespace {

class CandidateView : public nextok_candidate, Immovable {
 public:
  explicit CandidateView(Candidate given)
      : text_(std::move(given.text)),
        reply_(std::move(given.reply)),
        words_(std::move(given.words)) {
    for (const Word& word : words_) {
      pointers_.push_back(&views_.emplace_back(
          nextok_word{sizeof(nextok_word), word.text.c_str(), word.text.size(), word.confidence}));
    }
    static_cast<nextok_candidate&>(*this) = {.struct_size = sizeof(nextok_candidate),
                                             .text = text_.c_str(),
                                             .text_size = text_.size(),
                                             .confidence = given.confidence,
                                             .reply = &reply_,
                                             .words = pointers_.data(),
                                             .word_count = pointers_.size()};
  }

 private:
  std::string text_;
  ReplyView reply_;
  std::vector<Word> words_;
  std::deque<nextok_word> views_;
  std::vector<const nextok_word*> pointers_;
};

class CompletionView : public nextok_completion, Immovable {
 public:
  CompletionView(Completion given, std::vector<std::string> request_warnings)
      : warnings_(std::move(request_warnings)) {
    warnings_.insert(warnings_.end(), given.warnings.begin(), given.warnings.end());
    warning_pointers_ = pointers_to(warnings_);
    const std::size_t offered = given.candidates.size();
    for (std::vector<Candidate>* list : {&given.candidates, &given.withheld}) {
      for (Candidate& candidate : *list) {
        pointers_.push_back(&views_.emplace_back(std::move(candidate)));
      }
    }
    static_cast<nextok_completion&>(*this) = {.struct_size = sizeof(nextok_completion),
                                              .text = offered == 0 ? "" : views_.front().text,
                                              .candidates = pointers_.data(),
                                              .candidate_count = offered,
                                              .withheld = pointers_.data() + offered,
                                              .withheld_count = pointers_.size() - offered,
                                              .warnings = warning_pointers_.data(),
                                              .warning_count = warnings_.size()};
  }

 private:
  std::vector<std::string> warnings_;
  std::vector<const char*> warning_pointers_;
  std::deque<CandidateView> views_;
  std::vector<const nextok_candidate*> pointers_;
};

nextok_completion* complete(const Engine& engine, std::string_view text,
                            const nextok_complete_options& given, const StepCallback& on_step) {
  const CancelFlag cancel = flag_of(given.cancel);
  PreparedCompletion prepared = prepare_completion(
      engine.model(),
      {.suffix = given.suffix != nullptr ? std::optional<std::string>(given.suffix) : std::nullopt,
       .candidates = std::max<std::size_t>(given.candidates, 1),
       .min_confidence = given.min_confidence,
       .keep_end = given.keep_end != 0,
       .cancel = cancel.get(),
       .cache_scope = string_or(given.cache_scope)},
      options_for<Options>(given.settings, "autocomplete"));
  return new CompletionView(nextok::complete(engine, text, prepared.options, on_step),
                            std::move(prepared.warnings));
}

}  // namespace
}  // namespace nextok::c

namespace c = nextok::c;

nextok_status nextok_engine_complete(nextok_engine* engine, const char* text,
                                     const nextok_complete_options* options,
                                     nextok_step_callback on_step, void* user,
                                     nextok_completion** out) {
  return c::guard_out(out, [&] {
    const c::Session::CallGuard call(c::session_of(engine));
    return c::complete(call.engine(), c::string_of(text, "text"), c::options_of(options, "options"),
                       call.callback(on_step, user));
  });
}

void nextok_completion_free(nextok_completion* completion) {
  delete static_cast<c::CompletionView*>(completion);
}
