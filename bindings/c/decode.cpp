#include <utility>

#include "nextok/decode/loops.h"
#include "reply_parts.h"

namespace nextok::c {
namespace {

Logits forward(const nextok_loop& loop, std::span<const Token> tokens) {
  nextok_logits row = {};
  if (loop.forward(loop.user, tokens.data(), tokens.size(), &row) == 0) {
    throw Error("the forward callback failed");
  }
  return logits_of(row);
}

class MaskCallback final : public Constraint {
 public:
  MaskCallback(nextok_mask_callback callback, void* user) : callback_(callback), user_(user) {}

  void restrict(const ReplySoFar& reply, AllowedTokens& allowed) override {
    const std::uint32_t* mask = nullptr;
    std::size_t words = 0;
    if (callback_(user_, reply.tokens.data(), reply.tokens.size(), &mask, &words) == 0) {
      throw Error("the mask callback failed");
    }
    if (mask != nullptr && words == 0) {
      refuse("the mask", "has no words");
    }
    if (mask != nullptr) {
      allowed.intersect({mask, words});
    }
  }

 private:
  nextok_mask_callback callback_;
  void* user_;
};

// The executor's destructor waits for a pass that is still running.
template <class Runner>
DecodeResult run(const nextok_loop& loop, const DecodeRequest& request, const CancelFlag& cancel) {
  if (cancel && *cancel) {
    throw Cancelled();
  }
  Runner executor([&](Token token) { return forward(loop, {&token, 1}); });
  DecodeResult result = decode(executor, forward(loop, request.prompt), request, callbacks_of(loop),
                               {.cancel = cancel.get()});
  executor.drain();
  return result;
}

nextok_reply* decode(const nextok_loop& loop) {
  if (loop.forward == nullptr) {
    refuse("forward", "is a null pointer");
  }
  std::vector<std::string> warnings;
  const DecodeRequest request = decode_request_of(loop, warnings);
  const CancelFlag cancel = flag_of(loop.cancel);
  Reply reply = {loop.pipelined != 0 ? run<WorkerExecutor>(loop, request, cancel)
                                     : run<InlineExecutor>(loop, request, cancel)};
  reply.prompt_tokens = loop.prompt_count;
  reply.evaluated_tokens = request.prompt.size() + reply.consumed;
  return new ReplyView(std::move(reply), warnings);
}

}  // namespace

std::shared_ptr<Constraint> mask_constraint(nextok_mask_callback mask, void* user) {
  return std::make_shared<MaskCallback>(mask, user);
}

}  // namespace nextok::c

namespace c = nextok::c;

nextok_status nextok_decode(const nextok_loop* loop, nextok_reply** out) {
  return c::guard_out(out,
                      [&] { return c::decode(c::options_of(&c::required(loop, "loop"), "loop")); });
}
