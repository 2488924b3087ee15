#include "bindings/python/engine.h"

#include <nanobind/stl/optional.h>

#include <algorithm>
#include <memory>

#include "bindings/python/keywords.h"
#include "bindings/python/module.h"
#include "bindings/python/task.h"

// What nextok/engine.py stands on. Each call that may take long returns a Task, which Python owns.
namespace nextok::python {

template <>
struct Keyword<JsonValue> {
  static constexpr std::string_view kValid = "JSON values";
  static std::string annotation() { return "Json"; }
  static std::optional<JsonValue> read(nb::handle value) {
    nb::object text;
    try {
      text = nb::module_::import_("json").attr("dumps")(value, nb::arg("allow_nan") = false);
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_TypeError) && !error.matches(PyExc_ValueError)) {
        throw;
      }
      return std::nullopt;
    }
    return JsonValue::parse(read_text(text, "JSON"));
  }
};

namespace {

CancelFlag new_flag() { return std::make_shared<std::atomic<bool>>(false); }

Task* start(const CancelFlag& cancel, Task::Work work) {
  return new Task(std::move(work), [cancel] { *cancel = true; });
}

struct Loaded {
  CancelFlag load_cancelled;  // It must outlive the engine.
  Engine engine;
};

// Its events are warnings, (task, done, total) for progress, and last the engine.
Task* load(const nb::bytes& path, const nb::dict& given) {
  const CancelFlag cancel = new_flag();
  return start(cancel,
               [cancel, model = std::string(path.c_str(), path.size()),
                options = to_engine_options(read_keywords<LoadOptions>(given))](
                   Task& task) mutable -> Task::Event {
                 options.cancel = cancel.get();
                 options.on_warning = [&task](std::string_view message) {
                   task.post([text = std::string(message)] { return to_str(text); });
                 };
                 options.on_progress = [&task](std::string_view name, std::uint64_t done,
                                               std::uint64_t total) {
                   task.post([text = std::string(name), done, total]() -> nb::object {
                     return nb::make_tuple(to_str(text), done, total);
                   });
                 };
                 return [loaded = Loaded{cancel, Engine(model, options)}] {
                   return nb::cast(Loaded(loaded));
                 };
               });
}

// `prompt` is a list of messages, raw text or token ids.
Prompt read_prompt(nb::handle prompt, bool is_chat) {
  if (is_chat) {
    std::optional<JsonValue> messages = Keyword<JsonValue>::read(prompt);
    if (!messages) {
      throw InputError("messages", must_be("messages", Keyword<JsonValue>::kValid, prompt));
    }
    return std::move(*messages);
  }
  if (nb::isinstance<nb::str>(prompt)) {
    return RawPrompt{read_text(prompt, "prompt")};
  }
  return read_tokens(prompt, "prompt");
}

PreparedRequest read_request(const Loaded& self, nb::handle prompt, bool is_chat, nb::handle n,
                             nb::handle prompt_logprobs, const nb::dict& keywords) {
  GenerateRequest request = {.options = read_keywords<Options>(keywords),
                             .choices = read_uint32(n, "n")};
  request.prompts.push_back(read_prompt(prompt, is_chat));
  PreparedRequest prepared = without_gil([&] { return prepare(self.engine, std::move(request)); });
  if (!prompt_logprobs.is_none()) {
    prepared.request.prompt_logprobs = read_uint32(prompt_logprobs, "prompt_logprobs");
  }
  return prepared;
}

Task::Event run_stream(ReplyStream& stream, Task* step_listener) {
  std::vector<ChatMessage> messages;
  std::vector<Reply> replies = stream.run([&](std::size_t /*index*/, const ReplyEvent& event) {
    if (const auto* picked = std::get_if<event::Picked>(&event); picked && step_listener) {
      step_listener->post([step = *picked->step] { return step_result(step); });
    } else if (const auto* finish = std::get_if<event::Finish>(&event); finish && finish->message) {
      messages.push_back(*finish->message);
    }
  });
  return [replies = std::move(replies), messages = std::move(messages)] {
    return to_list(replies, [&](const Reply& reply) {
      nb::object made = reply_result(reply);
      if (!messages.empty()) {
        made.attr("message") = message_result(messages[reply.choice]);
      }
      return made;
    });
  };
}

// Its events are the steps, if they are wanted, and last the list of replies.
Task* generate(const Loaded& self, PreparedRequest prepared, bool wants_steps) {
  const CancelFlag cancel = new_flag();
  prepared.request.cancel = cancel.get();
  const auto stream =
      without_gil([&] { return std::make_shared<ReplyStream>(self.engine, std::move(prepared)); });
  return start(cancel, [alive = self.load_cancelled, stream, wants_steps](Task& task) {
    return run_stream(*stream, wants_steps ? &task : nullptr);
  });
}

// Its events are the steps, if they are wanted, and last the completion.
Task* complete_text(const Loaded& self, nb::handle text, nb::handle suffix, nb::handle candidates,
                    double min_confidence, const nb::dict& keywords, bool wants_steps) {
  const CancelFlag cancel = new_flag();
  PreparedCompletion prepared = prepare_completion(
      self.engine.model(),
      {.suffix = suffix.is_none() ? std::nullopt : std::optional(read_text(suffix, "suffix")),
       .candidates = read_uint32(candidates, "candidates"),
       .min_confidence = min_confidence,
       .cancel = cancel.get()},
      read_keywords<Options>(keywords));
  return start(cancel,
               [self, wants_steps, prepared = std::move(prepared),
                typed = read_text(text, "text")](Task& task) -> Task::Event {
                 Completion completion =
                     complete(self.engine, typed, prepared.options, [&](const Step& step) {
                       if (wants_steps) {
                         task.post([step] { return step_result(step); });
                       }
                       return true;
                     });
                 completion.warnings.insert(completion.warnings.begin(), prepared.warnings.begin(),
                                            prepared.warnings.end());
                 return
                     [completion = std::move(completion)] { return completion_result(completion); };
               });
}

// Its only event is the scores.
Task* score_texts(const Loaded& self, nb::handle prompt, bool is_chat, nb::handle candidates,
                  const nb::dict& keywords) {
  const CancelFlag cancel = new_flag();
  ScoreRequest request = {.prompt = read_prompt(prompt, is_chat),
                          .options = read_keywords<Options>(keywords),
                          .cancel = cancel.get()};
  const std::optional<nb::list> texts = as_list(candidates);
  if (!texts) {
    throw InputError("candidates", must_be("candidates", "a list of strings", candidates));
  }
  for (const nb::handle text : *texts) {
    request.candidates.push_back(read_text(text, "a candidate"));
  }
  return start(cancel, [self, request = std::move(request)](Task& /*task*/) -> Task::Event {
    const PreparedScores prepared =
        prepare_scores(self.engine.model(), request, {.context = self.engine.info().context});
    return [scores = score(self.engine, prepared), warnings = prepared.warnings] {
      return scores_result(scores, warnings);
    };
  });
}

// Keywords that would fail every prompt are refused at once.
nb::object start_batch(const Loaded& self, const nb::dict& keywords) {
  read_keywords<Options>(keywords).check();
  return to_batch(self.load_cancelled, self.engine);
}

// scripts/python_settings.py writes the types of the keywords from this.
nb::dict describe_settings() {
  return to_dict({{"sampling", describe_options<SamplingSettings>()},
                  {"decode", describe_options<DecodeSettings>()},
                  {"request", describe_options<RequestOptions, ChatOptions>()},
                  {"engine", describe_options<EngineOptions, DraftChoice>()}});
}

nb::object info_of(const Loaded& self) {
  const EngineInfo& info = self.engine.info();
  return make_result("EngineInfo", {{"runtime", to_str(info.runtime)},
                                    {"summary", to_str(info.summary)},
                                    {"kv", to_str(info.kv)},
                                    {"context", nb::int_(info.context)},
                                    {"parallel", nb::int_(info.parallel)},
                                    {"row_size", nb::int_(info.row_size)},
                                    {"drafts", nb::bool_(info.draft.source != DraftSource::none)}});
}

nb::object counters_of(const Loaded& self) {
  const EngineCounters now = self.engine.counters();
  return make_result("Counters", {{"steps", nb::int_(now.steps)},
                                  {"evaluated_tokens", nb::int_(now.evaluated_tokens)},
                                  {"cached_tokens", nb::int_(now.cached_tokens)},
                                  {"generated_tokens", nb::int_(now.generated_tokens)},
                                  {"running", nb::int_(now.running)},
                                  {"waiting", nb::int_(now.waiting)}});
}

nb::object tokenize(const Loaded& self, nb::handle text, bool add_bos, bool parse_special) {
  const std::string bytes = read_text(text, "text");
  return to_list(
      without_gil([&] { return self.engine.tokenize(bytes, {add_bos, parse_special}); }));
}

}  // namespace

void bind_engine(nb::module_& module) {
  nb::class_<Task>(module, "Task").def("next", &Task::next).def("close", &Task::close);
  module.def("describe_settings", describe_settings);
  nb::class_<PreparedRequest>(module, "Request")
      .def_prop_ro("warnings", [](const PreparedRequest& self) { return to_list(self.warnings); })
      .def_prop_ro("settings", [](const PreparedRequest& self) {
        return write_keywords(*self.request.sampling, self.request.settings);
      });
  bind_sequence(module);
  bind_batch(module);
  nb::class_<Loaded>(module, "Model")
      .def_static("load", load)
      .def("info", info_of)
      .def("counters", counters_of)
      .def("defaults", [](const Loaded& self) { return write_keywords(self.engine.defaults()); })
      .def("vocabulary", [](const Loaded& self) { return self.engine.vocabulary(); })
      .def("tokenize", tokenize)
      .def("request", read_request, nb::arg("prompt").none(), nb::arg("is_chat"), nb::arg("n"),
           nb::arg("prompt_logprobs").none(), nb::arg("options"))
      .def("generate", generate)
      .def("batch", start_batch)
      .def("score", score_texts, nb::arg("prompt").none(), nb::arg("is_chat"),
           nb::arg("candidates").none(), nb::arg("options"))
      .def("complete", complete_text, nb::arg("text"), nb::arg("suffix").none(),
           nb::arg("candidates"), nb::arg("min_confidence"), nb::arg("options"),
           nb::arg("wants_steps"))
      .def("sequence", [](const Loaded& self) {
        return to_sequence(self.load_cancelled, self.engine.sequence());
      });
}

}  // namespace nextok::python
