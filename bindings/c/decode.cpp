#include <utility>

#include "nextok/decode/loops.h"
#include "settings.h"
#include "views.h"

namespace nextok::c {
namespace {

Logits forward(const nextok_loop& loop, std::span<const Token> tokens) {
  nextok_logits row = {};
  if (loop.forward(loop.user, tokens.data(), tokens.size(), &row) == 0) {
    throw Error("the forward callback failed");
  }
  return logits_of(row);
}

DecodeCallbacks callbacks_of(const nextok_loop& loop, bool& keep_going) {
  DecodeCallbacks callbacks = {.should_continue = [&] { return keep_going; }};
  if (loop.on_token != nullptr) {
    callbacks.on_token = [&](Token token, const TokenRecord* record) {
      std::optional<RecordView> view;
      const nextok_record* shown = record != nullptr ? &view.emplace(*record) : nullptr;
      keep_going = loop.on_token(loop.user, token, shown) != 0 && keep_going;
    };
  }
  if (loop.on_text != nullptr) {
    callbacks.on_text = [&](const TextPiece& piece) {
      const std::string text(piece.text);
      const nextok_piece shown = piece_of(text, piece.region, piece.is_marker);
      keep_going = loop.on_text(loop.user, &shown) != 0 && keep_going;
    };
  }
  return callbacks;
}

// The executor's destructor waits for a pass that is still running.
template <class Runner>
DecodeResult run(const nextok_loop& loop, const DecodeRequest& request, const CancelFlag& cancel) {
  if (cancel && *cancel) {
    throw Cancelled();
  }
  Runner executor([&](Token token) { return forward(loop, {&token, 1}); });
  bool keep_going = true;
  DecodeResult result = decode(executor, forward(loop, request.prompt), request,
                               callbacks_of(loop, keep_going), {.cancel = cancel.get()});
  executor.drain();
  return result;
}

nextok_reply* decode(const nextok_loop& loop) {
  if (loop.forward == nullptr) {
    refuse("forward", "is a null pointer");
  }
  if (loop.prompt_count == 0) {
    refuse("the prompt", "is empty");
  }
  const auto options = options_for<ReplySettings>(loop.settings, "a token loop");
  const std::vector<std::string> warnings = options.check();
  DecodeRequest request = {.prompt = vector_of(loop.prompt, loop.prompt_count, "prompt"),
                           .sampling = options.part<SamplingSettings>(),
                           .settings = options.part<DecodeSettings>(),
                           .choice = loop.choice};
  if (loop.vocabulary != nullptr) {
    request.vocabulary = handle_of(loop.vocabulary, "vocabulary").vocabulary;
  } else if (loop.on_text != nullptr) {
    refuse("on_text", "needs a vocabulary");
  }
  heal(request);
  const CancelFlag cancel = flag_of(loop.cancel);
  Reply reply = {loop.pipelined != 0 ? run<WorkerExecutor>(loop, request, cancel)
                                     : run<InlineExecutor>(loop, request, cancel)};
  reply.prompt_tokens = loop.prompt_count;
  reply.evaluated_tokens = request.prompt.size() + reply.consumed;
  return new ReplyView(std::move(reply), warnings);
}

}  // namespace
}  // namespace nextok::c

namespace c = nextok::c;

nextok_status nextok_decode(const nextok_loop* loop, nextok_reply** out) {
  return c::guard_out(out,
                      [&] { return c::decode(c::options_of(&c::required(loop, "loop"), "loop")); });
}
