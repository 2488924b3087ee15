#include "bindings/python/engine.h"

#include <nanobind/stl/optional.h>

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>

#include "bindings/python/keywords.h"
#include "bindings/python/module.h"
#include "bindings/python/task.h"
#include "engine/open.h"
#include "engine/prompt/prompt.h"
#include "engine/reply/structured.h"
#include "engine/scheduler/reply_group.h"

// What nextok/engine.py stands on. Each call that may take long returns a Task, which Python owns.
namespace nextok::python {
namespace {

Flag new_flag() { return std::make_shared<std::atomic<bool>>(false); }

Task* start(const Flag& cancel, Task::Work work) {
  return new Task(std::move(work), [cancel] { *cancel = true; });
}

struct Loaded {
  Flag load_cancelled;  // It must outlive the engine.
  Engine engine;
  std::optional<Chat> chat = {};  // Made on first use, since a model may have no template.
};

void read_option(const nb::dict& given, const char* name, std::size_t& out) {
  if (const nb::object value = given[name]; !value.is_none()) {
    const std::optional<std::int64_t> number = as_integer(value);
    if (!number || *number < 0) {
      throw SettingError(must_be(name, "an integer, 0 or more", value));
    }
    out = static_cast<std::size_t>(*number);
  }
}

EngineOptions read_options(const nb::dict& given) {
  EngineOptions options = {.runtime = read_text(given["runtime"], "runtime"),
                           .kv = read_text(given["kv"], "kv"),
                           .draft = {.mode = read_draft_mode(given["draft_mode"])}};
  read_option(given, "threads", options.threads);
  read_option(given, "context", options.context);
  read_option(given, "parallel", options.parallel);
  read_option(given, "idle_cache_bytes", options.idle_cache_bytes);
  read_option(given, "cache_memory", options.cache_memory);
  read_option(given, "prefill_chunk", options.prefill_chunk);
  read_option(given, "draft_tokens", options.draft.tokens);
  if (!nb::try_cast(given["gpu_layers"], options.gpu_layers)) {
    throw SettingError(must_be("gpu_layers", "an integer", given["gpu_layers"]));
  }
  if (!given["chat_template"].is_none()) {
    options.chat_template = read_text(given["chat_template"], "chat_template");
  }
  if (const std::string draft = read_text(given["draft"], "draft"); draft == "none") {
    options.draft.source = DraftSource::none;
  } else if (draft == "lookup") {
    options.draft.source = DraftSource::lookup;
  } else if (draft.empty()) {
    throw SettingError("draft must be auto, none, lookup or a model, and is empty");
  } else if (draft != "auto") {
    options.draft_model = draft;
  }
  return options;
}

// Its events are warnings, (task, done, total) for progress, and last the engine.
Task* load(const nb::bytes& path, const nb::dict& given) {
  const Flag cancel = new_flag();
  return start(cancel,
               [cancel, model = std::string(path.c_str(), path.size()),
                options = read_options(given)](Task& task) mutable -> Task::Event {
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

ChatTurn turn_for(Loaded& self, nb::handle prompt, bool is_chat) {
  if (!nb::isinstance<nb::str>(prompt)) {
    return {.request = {.prompt = read_tokens(prompt, "prompt")}};
  }
  const std::string text = read_text(prompt, "prompt");
  if (is_chat) {
    if (!self.chat) {
      self.chat.emplace(self.engine);
    }
    return without_gil([&] { return self.chat->turn_from_json(text); });
  }
  engine::Prompt raw =
      without_gil([&] { return engine::raw_prompt(*engine::share_model(self.engine), text); });
  return {.request = {.prompt = std::move(raw.tokens)}, .warnings = std::move(raw.warnings)};
}

// `prompt` is token ids, raw text, or the JSON of a chat's fields. For the first two,
// `raw_answer` may be the JSON of the fields that hold the answer.
Prepared prepare(Loaded& self, nb::handle prompt, bool is_chat, nb::handle raw_answer,
                 nb::handle prompt_logprobs, bool keep_end, nb::handle keep_start,
                 const nb::dict& keywords) {
  ChatTurn turn = turn_for(self, prompt, is_chat);
  if (!raw_answer.is_none()) {
    const std::string fields = read_text(raw_answer, "raw_answer");
    turn.request.constraints = without_gil([&] {
      return engine::read_structure(engine::model_of(self.engine), json::parse_ordered(fields),
                                    turn.warnings);
    });
  }
  SamplingSettings sampling = self.engine.defaults();
  for (std::string& warning : read_keywords(keywords, sampling, &turn.request.settings)) {
    turn.warnings.push_back(std::move(warning));
  }
  turn.request.sampling = Sampler(sampling).settings();  // The ids of tool calls need the seed.
  turn.request.keep_end = keep_end;
  turn.request.keep_start = read_uint32(keep_start, "keep_start");
  if (!prompt_logprobs.is_none()) {
    turn.request.prompt_logprobs = read_uint32(prompt_logprobs, "prompt_logprobs");
  }
  return {std::move(turn)};
}

Task::Event run_batch(engine::ReplyGroup& batch, const ChatTurn& turn, std::uint32_t choices,
                      Task* follower) {
  std::vector<ChatReader> readers;
  for (std::uint32_t choice = 0; turn.format && choice < choices; ++choice) {
    readers.push_back(turn.reader(*turn.request.sampling->seed, choice));
  }
  std::vector<Reply> replies = batch.run([&](std::size_t choice, const Step& step) {
    if (turn.format) {
      readers[choice].read(step);
    }
    if (follower != nullptr) {
      follower->post([step] { return step_result(step); });
    }
    return true;
  });
  std::vector<ChatMessage> messages;
  for (ChatReader& reader : readers) {
    reader.finish();
    std::ranges::copy(reader.warnings(), std::back_inserter(replies[messages.size()].warnings));
    messages.push_back(reader.message());
  }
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
Task* generate(const Loaded& self, const Prepared& prepared, nb::handle n, bool wants_steps) {
  const Flag cancel = new_flag();
  const std::uint32_t choices = read_uint32(n, "n");
  ChatTurn turn = prepared.turn;
  turn.request.cancel = cancel.get();
  const auto batch = without_gil([&] {
    return std::make_shared<engine::ReplyGroup>(self.engine, std::span(&turn.request, 1), choices);
  });
  return start(cancel, [alive = self.load_cancelled, batch, turn = std::move(turn), choices,
                        wants_steps](Task& task) {
    return run_batch(*batch, turn, choices, wants_steps ? &task : nullptr);
  });
}

Task* complete_text(const Loaded& self, nb::handle text, nb::handle suffix, nb::handle candidates,
                    double min_confidence, bool keep_end, nb::handle cache_scope,
                    const nb::dict& keywords) {
  const Flag cancel = new_flag();
  CompleteOptions options = {.candidates = read_uint32(candidates, "candidates"),
                             .min_confidence = min_confidence,
                             .keep_end = keep_end,
                             .sampling = self.engine.defaults(),
                             .cancel = cancel.get(),
                             .cache_scope = read_text(cache_scope, "cache_scope")};
  if (!suffix.is_none()) {
    options.suffix = read_text(suffix, "suffix");
  }
  const auto warnings = read_keywords(keywords, *options.sampling, &options.settings);
  return start(
      cancel,
      [self, options, warnings, typed = read_text(text, "text")](Task& /*task*/) -> Task::Event {
        Completion completion = complete(self.engine, typed, options);
        completion.warnings.insert(completion.warnings.begin(), warnings.begin(), warnings.end());
        return [completion = std::move(completion)] { return completion_result(completion); };
      });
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
  nb::class_<Prepared>(module, "Request")
      .def("choose_cache",
           [](Prepared& self, nb::handle scope, nb::handle cache_prompt) {
             self.turn.request.cache_scope = read_text(scope, "cache_scope");
             if (!nb::try_cast(cache_prompt, self.turn.request.cache_prompt)) {
               throw SettingError(must_be("cache_prompt", "True or False", cache_prompt));
             }
           })
      .def_prop_ro("warnings", [](const Prepared& self) { return to_list(self.turn.warnings); })
      .def_prop_ro("settings", [](const Prepared& self) {
        return write_keywords(*self.turn.request.sampling, &self.turn.request.settings);
      });
  bind_sequence(module);
  nb::class_<Loaded>(module, "Model")
      .def_static("load", load)
      .def("info", info_of)
      .def("counters", counters_of)
      .def("defaults",
           [](const Loaded& self) { return write_keywords(self.engine.defaults(), nullptr); })
      .def("vocabulary", [](const Loaded& self) { return self.engine.vocabulary(); })
      .def("tokenize", tokenize)
      .def("request", prepare, nb::arg("prompt"), nb::arg("is_chat"), nb::arg("raw_answer").none(),
           nb::arg("prompt_logprobs").none(), nb::arg("keep_end"), nb::arg("keep_start"),
           nb::arg("settings"))
      .def("generate", generate)
      .def("complete", complete_text, nb::arg("text"), nb::arg("suffix").none(),
           nb::arg("candidates"), nb::arg("min_confidence"), nb::arg("keep_end"),
           nb::arg("cache_scope"), nb::arg("settings"))
      .def("sequence", [](const Loaded& self) {
        return to_sequence(self.load_cancelled, self.engine.sequence());
      });
}

}  // namespace nextok::python
