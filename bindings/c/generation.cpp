#include "nextok/decode/generation.h"

#include <array>
#include <utility>

#include "reply_parts.h"

namespace nextok::c {
namespace {

class CallbackDrafter final : public Drafter {
 public:
  CallbackDrafter(nextok_drafter callback, void* user, const std::size_t& limit)
      : callback_(callback), user_(user), limit_(&limit) {}

  void draft(DraftWindow& window) override {
    std::array<Token, kMaxDraftTokens> drafts = {};
    std::size_t count = 0;
    const std::span<const Token> tokens = window.tokens();
    if (callback_(user_, tokens.data(), tokens.size(), drafts.data(), *limit_, &count) == 0) {
      throw Error("the drafter callback failed");
    }
    if (count > *limit_) {
      refuse("the drafter", "gave more drafts than the limit of " + std::to_string(*limit_));
    }
    for (std::size_t at = 0; at < count && window.wants_more(); ++at) {
      window.offer(drafts.at(at), 0);
    }
  }

 private:
  nextok_drafter callback_;
  void* user_;
  const std::size_t* limit_;
};

class Stepper {
 public:
  explicit Stepper(const nextok_generation_options& given)
      : request_(decode_request_of(given, warnings_)),
        prompt_count_(given.prompt_count),
        max_drafts_(given.draft_tokens != 0 ? given.draft_tokens : Speculation().tokens),
        generation_(
            request_, callbacks_of(given),
            {.drafter = given.drafter != nullptr ? std::make_shared<CallbackDrafter>(
                                                       given.drafter, given.user, draft_limit_)
                                                 : lookup_drafter(),
             .tokens = max_drafts_,
             .adapts = given.always_draft == 0}),
        pending_(request_.prompt) {}

  const nextok_generation_state* draft(std::size_t limit, std::size_t sequences) {
    const Call call(*this);
    if (limit != 0 && draft_count_ == 0) {
      draft_limit_ = std::min(limit, max_drafts_);
      const std::span<const Token> drafts = generation_.draft(limit, sequences);
      pending_.insert(pending_.end(), drafts.begin(), drafts.end());
      draft_count_ = drafts.size();
    }
    return state(0);
  }

  const nextok_generation_state* step(std::span<const nextok_logits> given) {
    const Call call(*this);
    std::vector<Logits> rows;
    std::ranges::transform(given, std::back_inserter(rows), logits_of);
    const std::size_t kept = generation_.step(rows);
    evaluated_ += pending_.size();
    pending_.assign(generation_.finished() ? 0 : 1, generation_.last_token());
    return state(std::exchange(draft_count_, 0) - kept + generation_.rewind());
  }

  nextok_reply* finish() {
    const Call call(*this);
    has_ended_ = true;
    Reply reply = {generation_.finish()};
    reply.prompt_tokens = prompt_count_;
    reply.evaluated_tokens = evaluated_;
    return new ReplyView(std::move(reply), warnings_);
  }

 private:
  // Refuses a call from a callback, or after the end.
  class Call : Immovable {
   public:
    explicit Call(Stepper& stepper) : stepper_(&stepper) {
      if (stepper.has_ended_ || stepper.is_in_call_) {
        refuse("the generation", stepper.has_ended_ ? "has given its reply" : "is in another call");
      }
      stepper.is_in_call_ = true;
    }
    ~Call() { stepper_->is_in_call_ = false; }

   private:
    Stepper* stepper_;
  };

  const nextok_generation_state* state(std::size_t rejected) {
    return &(state_ = {.struct_size = sizeof state_,
                       .pending = pending_.data(),
                       .pending_count = pending_.size(),
                       .row_count = draft_count_ + 1,
                       .rejected = rejected,
                       .finished = generation_.finished() ? 1 : 0});
  }

  std::vector<std::string> warnings_;
  DecodeRequest request_;
  std::size_t prompt_count_;
  std::size_t max_drafts_;
  std::size_t draft_limit_ = 0;  // Of the current call.
  Generation generation_;
  std::vector<Token> pending_;
  std::size_t draft_count_ = 0;
  std::size_t evaluated_ = 0;
  bool is_in_call_ = false;
  bool has_ended_ = false;
  nextok_generation_state state_ = {};
};

}  // namespace
}  // namespace nextok::c

namespace c = nextok::c;

struct nextok_generation : c::Handle<c::Kind::generation> {
  explicit nextok_generation(const nextok_generation_options& options) : stepper(options) {}

  c::Stepper stepper;
};

nextok_status nextok_generation_new(const nextok_generation_options* options,
                                    nextok_generation** out) {
  return c::guard_out(out, [&] {
    return new nextok_generation(c::options_of(&c::required(options, "options"), "options"));
  });
}

void nextok_generation_free(nextok_generation* generation) { c::free_handle(generation); }

nextok_status nextok_generation_draft(nextok_generation* generation, size_t limit, size_t sequences,
                                      const nextok_generation_state** out) {
  return c::guard_out(
      out, [&] { return c::handle_of(generation, "generation").stepper.draft(limit, sequences); });
}

nextok_status nextok_generation_step(nextok_generation* generation, const nextok_logits* rows,
                                     size_t row_count, const nextok_generation_state** out) {
  return c::guard_out(out, [&] {
    return c::handle_of(generation, "generation").stepper.step(c::span_of(rows, row_count, "rows"));
  });
}

nextok_status nextok_generation_finish(nextok_generation* generation, nextok_reply** out) {
  return c::guard_out(out, [&] { return c::handle_of(generation, "generation").stepper.finish(); });
}
