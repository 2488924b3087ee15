#include "nextok/decode/loops.h"

#include <memory>
#include <optional>

#include "bindings/python/arrays.h"
#include "bindings/python/keywords.h"
#include "bindings/python/module.h"
#include "bindings/python/results.h"
#include "nextok/decode/generation.h"
#include "nextok/decode/speculative_loop.h"

// The loops run without the GIL, and each callback takes it.
namespace nextok::python {
namespace {

class CallbackMask final : public Constraint {
 public:
  // The caller keeps the function alive.
  explicit CallbackMask(nb::handle function) : function_(function) {}

  void restrict(const ReplySoFar& reply, AllowedTokens& allowed) override {
    const nb::gil_scoped_acquire gil;
    const nb::object mask = function_(to_list(reply.tokens));
    if (mask.is_none()) {
      return;
    }
    const MaskRows rows(mask);
    if (rows.count() != 1 || rows.width() > mask_words(allowed.size())) {
      throw InputError("a mask for " + std::to_string(allowed.size()) +
                       " logits must be one row of at most " +
                       std::to_string(mask_words(allowed.size())) + " words, not " +
                       std::to_string(rows.count()) + " of " + std::to_string(rows.width()));
    }
    words_.assign(rows[0].begin(), rows[0].end());
    allowed.intersect(words_);
  }

 private:
  nb::handle function_;
  std::vector<std::uint32_t> words_;
};

// A healed request, and the warnings that its keywords got.
struct LoopRequest {
  LoopRequest(nb::handle prompt, const Vocabulary* vocabulary, nb::handle mask, nb::handle choice,
              const nb::dict& keywords)
      : request{.prompt = read_tokens(prompt, "prompt"),
                .vocabulary = vocabulary == nullptr ? Vocabulary() : *vocabulary,
                .choice = read_uint32(choice, "choice")} {
    const auto options = read_keywords<ReplySettings>(keywords);
    warnings = options.check();
    request.sampling = options.part<SamplingSettings>();
    request.settings = options.part<DecodeSettings>();
    if (nb::hasattr(mask, "_constraint")) {
      request.constraints.push_back(
          nb::cast<SharedConstraint>(mask.attr("_constraint")()).constraint);
    } else if (!mask.is_none()) {
      request.constraints.push_back(std::make_shared<CallbackMask>(mask));
    }
    heal(request);
    issue_warnings(warnings);
  }

  [[nodiscard]] nb::object reply(DecodeResult result) const {
    issue_warnings(result.warnings);
    result.warnings.insert(result.warnings.begin(), warnings.begin(), warnings.end());
    return to_result(result);
  }

  DecodeRequest request;
  std::vector<std::string> warnings;
};

// The caller's forward pass. Its rows stay valid until the next call.
class CallbackModel {
 public:
  explicit CallbackModel(nb::handle forward) : forward_(forward) {}

  // The logits after each of the last `wanted` tokens.
  std::span<const Logits> run(std::span<const Token> tokens, std::size_t wanted) {
    const nb::gil_scoped_acquire gil;
    array_.reset();
    array_.emplace(forward_(to_list(tokens)), "the result of forward");
    rows_ = array_->all();
    if (rows_.size() != wanted && (rows_.size() != tokens.size() || tokens.empty())) {
      throw InputError("forward was given " + std::to_string(tokens.size()) +
                       " tokens, and returned " + std::to_string(rows_.size()) + " rows of logits");
    }
    return std::span(rows_).last(wanted);
  }

  Logits prefill(const DecodeRequest& request) { return run(request.prompt, 1).front(); }

  Forward stepper() {
    return [this](Token token) { return run({&token, 1}, 1).front(); };
  }

 private:
  nb::handle forward_;
  std::optional<LogitRows> array_;
  std::vector<Logits> rows_;
};

// It also checks for Ctrl-C, since no other Python code may run on this thread.
std::function<bool()> continue_callback(nb::handle should_continue) {
  return [should_continue] {
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) {
      nb::raise_python_error();
    }
    return should_continue.is_none() || static_cast<bool>(nb::bool_(nb::handle(should_continue())));
  };
}

std::function<void(Token)> token_callback(nb::handle on_token) {
  return [on_token](Token token) {
    if (!on_token.is_none()) {
      const nb::gil_scoped_acquire gil;
      on_token(token);
    }
  };
}

DecodeCallbacks callbacks_of(const Vocabulary* vocabulary, nb::handle on_token, nb::handle on_text,
                             nb::handle should_continue) {
  DecodeCallbacks callbacks = {.should_continue = continue_callback(should_continue)};
  callbacks.on_token = [call = token_callback(on_token)](Token token, const TokenRecord*) {
    call(token);
  };
  if (!on_text.is_none()) {
    if (vocabulary == nullptr) {
      throw InputError("on_text needs a vocabulary");
    }
    callbacks.on_text = [on_text](const TextPiece& piece) {
      const nb::gil_scoped_acquire gil;
      on_text(to_str(piece.text));
    };
  }
  return callbacks;
}

nb::object run_decode(nb::handle forward, nb::handle prompt, const Vocabulary* vocabulary,
                      nb::handle mask, nb::handle choice, nb::handle on_token, nb::handle on_text,
                      nb::handle should_continue, bool threaded, const nb::kwargs& keywords) {
  const LoopRequest loop(prompt, vocabulary, mask, choice, keywords);
  const DecodeCallbacks callbacks = callbacks_of(vocabulary, on_token, on_text, should_continue);
  CallbackModel model(forward);
  const Logits first = model.prefill(loop.request);
  const auto run_on = [&](HostExecutor&& executor) {
    DecodeResult result = decode(executor, first, loop.request, callbacks);
    executor.drain();
    return result;
  };
  return loop.reply(without_gil([&] {
    return threaded ? run_on(WorkerExecutor(model.stepper()))
                    : run_on(InlineExecutor(model.stepper()));
  }));
}

nb::object run_stateful(nb::handle forward, nb::handle prompt, const Vocabulary* vocabulary,
                        nb::handle mask, nb::handle choice, nb::handle on_token,
                        nb::handle should_continue, const nb::kwargs& keywords) {
  const LoopRequest loop(prompt, vocabulary, mask, choice, keywords);
  const StatefulHooks hooks = {.did_sample_token = token_callback(on_token),
                               .should_continue = continue_callback(should_continue)};
  CallbackModel model(forward);
  const Logits first = model.prefill(loop.request);
  return to_list(
      without_gil([&] { return decode_stateful(model.stepper(), first, loop.request, hooks); }));
}

nb::object run_speculative(nb::handle forward, nb::handle drop_last, nb::handle prompt,
                           const Vocabulary* vocabulary, nb::handle mask, nb::handle choice,
                           nb::handle on_token, nb::handle on_text, nb::handle should_continue,
                           nb::handle draft_mode, nb::handle draft_tokens, bool draft_adapts,
                           const nb::kwargs& keywords) {
  const LoopRequest loop(prompt, vocabulary, mask, choice, keywords);
  const DecodeCallbacks callbacks = callbacks_of(vocabulary, on_token, on_text, should_continue);
  const Speculation speculation = {.drafter = lookup_drafter(),
                                   .mode = read_draft_mode(draft_mode),
                                   .tokens = read_uint32(draft_tokens, "draft_tokens"),
                                   .adapts = draft_adapts};
  CallbackModel model(forward);
  const Logits first = model.prefill(loop.request);
  const WindowModel window = {
      .forward = [&](std::span<const Token> tokens) { return model.run(tokens, tokens.size()); },
      .drop_last =
          [drop_last](std::size_t count) {
            const nb::gil_scoped_acquire gil;
            drop_last(count);
          }};
  return loop.reply(without_gil(
      [&] { return decode_speculative(window, first, loop.request, speculation, callbacks); }));
}

// Cache.trim(n) keeps n tokens, so a callback of that name would be wired to it by mistake.
void refuse_trim(const nb::args& /*args*/, nb::handle /*trim*/, const nb::kwargs& /*keywords*/) {
  throw nb::type_error(
      "decode_speculative() takes drop_last, not trim: drop_last(n) forgets the last n tokens");
}

// A Generation, with the text that its steps have made.
class PyGeneration {
 public:
  PyGeneration(nb::handle prompt, const Vocabulary* vocabulary, nb::handle mask, nb::handle choice,
               const nb::kwargs& keywords)
      : mask_(nb::borrow(mask)),
        loop_(prompt, vocabulary, mask, choice, keywords),
        generation_(loop_.request,
                    {.on_text = [this](const TextPiece& piece) { text_ += piece.text; }}) {}

  [[nodiscard]] nb::object prompt() const { return to_list(loop_.request.prompt); }

  bool finished() {
    const BorrowGuard borrow(borrows_, BorrowGuard::Kind::read);
    return generation_.finished();
  }

  Token step(nb::handle logits) {
    const LogitRows array(logits);
    const std::vector<Logits> rows = array.all();
    const BorrowGuard borrow(borrows_, BorrowGuard::Kind::write);
    without_gil([&] { generation_.step(rows); });
    return generation_.last_token();
  }

  std::size_t rewind() {
    const BorrowGuard borrow(borrows_, BorrowGuard::Kind::write);
    return generation_.rewind();
  }

  nb::object take_text() {
    const BorrowGuard borrow(borrows_, BorrowGuard::Kind::write);
    return to_str(std::exchange(text_, {}));
  }

  nb::object finish() {
    const BorrowGuard borrow(borrows_, BorrowGuard::Kind::write);
    if (!result_) {
      result_ = generation_.finish();
    }
    return loop_.reply(*result_);
  }

 private:
  nb::object mask_;
  LoopRequest loop_;
  std::string text_;
  Generation generation_;
  std::optional<DecodeResult> result_;
  int borrows_ = 0;
};

}  // namespace

void bind_loops(nb::module_& module) {
  const nb::class_<SharedConstraint> constraint(module, "_Constraint");
  nb::class_<PyGeneration>(module, "Generation")
      .def(nb::init<nb::handle, const Vocabulary*, nb::handle, nb::handle, const nb::kwargs&>(),
           nb::arg("prompt"), nb::kw_only(), none_arg("vocabulary"), none_arg("mask"),
           nb::arg("choice") = 0, nb::arg("settings"))
      .def_prop_ro("prompt", &PyGeneration::prompt)
      .def_prop_ro("finished", &PyGeneration::finished)
      .def("step", &PyGeneration::step, nb::arg("logits"))
      .def("rewind", &PyGeneration::rewind)
      .def("take_text", &PyGeneration::take_text)
      .def("finish", &PyGeneration::finish);
  module.def("decode", run_decode, nb::arg("forward"), nb::arg("prompt"), nb::kw_only(),
             none_arg("vocabulary"), none_arg("mask"), nb::arg("choice") = 0, none_arg("on_token"),
             none_arg("on_text"), none_arg("should_continue"), nb::arg("threaded") = false,
             nb::arg("settings"));
  module.def("decode_stateful", run_stateful, nb::arg("forward"), nb::arg("prompt"), nb::kw_only(),
             none_arg("vocabulary"), none_arg("mask"), nb::arg("choice") = 0, none_arg("on_token"),
             none_arg("should_continue"), nb::arg("settings"));
  module.def("decode_speculative", run_speculative, nb::arg("forward"), nb::arg("drop_last"),
             nb::arg("prompt"), nb::kw_only(), none_arg("vocabulary"), none_arg("mask"),
             nb::arg("choice") = 0, none_arg("on_token"), none_arg("on_text"),
             none_arg("should_continue"), nb::arg("draft_mode") = "match",
             nb::arg("draft_tokens") = Speculation().tokens, nb::arg("draft_adapts") = true,
             nb::arg("settings"));
  module.def("decode_speculative", refuse_trim, nb::arg("args"), nb::arg("trim"), nb::arg("kwargs"),
             nb::sig("def decode_speculative(*args, trim, **kwargs) -> typing.NoReturn"));
}

}  // namespace nextok::python
