#include <utility>

#include "request.h"
#include "session.h"
#include "settings.h"

namespace c = nextok::c;

struct nextok_engine : c::Handle<c::Kind::engine> {
  std::mutex mutex;
  std::shared_ptr<c::Session> session;
};

namespace nextok::c {
namespace {

void log_llama(LogLevel level, const std::string& line) {
  static_assert(static_cast<int>(LogLevel::error) == NEXTOK_LOG_ERROR);
  guard([&] { log(static_cast<nextok_log_level>(level), line); });
}

// A field that is 0 or null is not given.
EngineOptions read_load_options(const nextok_load_options& given) {
  EngineOptions options = to_engine_options(options_for<LoadOptions>(given.settings, "loading"));
  const auto take = [](std::size_t value, std::size_t& option) {
    option = value != 0 ? value : option;
  };
  options.runtime = string_or(given.runtime, options.runtime);
  options.kv = string_or(given.kv, options.kv);
  take(given.context, options.context);
  take(given.batch, options.prefill_chunk);
  take(given.parallel, options.parallel);
  take(given.threads, options.threads);
  take(given.idle_cache_bytes, options.idle_cache_bytes);
  take(given.cache_memory, options.cache_memory);
  if (given.gpu_layers < 0 || (given.gpu_layers != 0 && given.cpu_only != 0)) {
    throw SettingError(std::string("gpu_layers must be ") +
                       (given.cpu_only != 0 ? "0 with cpu_only" : "0 or more") + ", not " +
                       std::to_string(given.gpu_layers));
  }
  if (given.gpu_layers != 0 || given.cpu_only != 0) {
    options.gpu_layers = given.gpu_layers;
  }
  options.draft_model = string_or(given.draft_model, options.draft_model);
  if (const DraftSource source = enum_of(given.draft, DraftSource::mtp, "draft");
      source != DraftSource::automatic) {
    options.draft.source = source;
  }
  take(given.draft_tokens, options.draft.tokens);
  if (given.on_progress != nullptr) {
    options.on_progress = [given](std::string_view task, std::uint64_t done, std::uint64_t total) {
      given.on_progress(given.user, std::string(task).c_str(), done, total);
    };
  }
  options.on_warning = [](std::string_view text) { log(NEXTOK_LOG_WARNING, std::string(text)); };
  return options;
}

void load(nextok_engine& handle, std::string_view name, const EngineOptions& options) {
  const auto session = std::make_shared<Session>();
  const Session::CallGuard call(session, true);
  {
    const std::scoped_lock lock(handle.mutex);
    if (handle.session && !handle.session->is_unloaded()) {
      refuse("engine", "has a model already: unload it first");
    }
    handle.session = session;
  }
  listen_to_llama(log_llama);
  try {
    session->load(name, options);
  } catch (...) {
    session->unload();
    throw;
  }
}

}  // namespace

std::shared_ptr<Session> session_of(nextok_engine* engine) {
  const std::scoped_lock lock(handle_of(engine, "engine").mutex);
  return engine->session;
}

}  // namespace nextok::c

using CallGuard = c::Session::CallGuard;

nextok_status nextok_engine_new(nextok_engine** out) {
  return c::guard_out(out, [] { return new nextok_engine; });
}

nextok_status nextok_engine_load(nextok_engine* engine, const char* model,
                                 const nextok_load_options* options) {
  return c::guard([&] {
    c::load(c::handle_of(engine, "engine"), c::string_of(model, "model"),
            c::read_load_options(c::options_of(options, "options")));
  });
}

nextok_status nextok_engine_unload(nextok_engine* engine) {
  return c::guard([&] {
    if (const std::shared_ptr<c::Session> session = c::session_of(engine)) {
      session->unload();
    }
  });
}

void nextok_engine_free(nextok_engine* engine) {
  if (c::is_handle(engine)) {
    nextok_engine_unload(engine);
  }
  c::free_handle(engine);
}

nextok_status nextok_engine_info(nextok_engine* engine, const nextok_model_info** out) {
  return c::guard_out(out, [&] { return &CallGuard(c::session_of(engine)).session().info(); });
}

nextok_status nextok_engine_tokenize(nextok_engine* engine, const char* text, nextok_bool add_bos,
                                     nextok_bool parse_special, nextok_tokens** out) {
  return c::guard_out(out, [&] {
    const CallGuard call(c::session_of(engine));
    return c::new_tokens(
        call.engine().tokenize(c::string_of(text, "text"), {add_bos != 0, parse_special != 0}));
  });
}

nextok_status nextok_engine_generate(nextok_engine* engine, const nextok_request* request,
                                     nextok_step_callback on_step, void* user, nextok_reply** out) {
  return c::guard_out(out, [&] {
    const CallGuard call(c::session_of(engine));
    const c::ReadRequest read = c::read_request(call.engine(), request);
    return new c::ReplyView(call.engine().generate(read.request, call.callback(on_step, user)),
                            read.warnings);
  });
}

nextok_status nextok_engine_prefill(nextok_engine* engine, const nextok_request* request,
                                    nextok_reply** out) {
  return c::guard_out(out, [&] {
    const CallGuard call(c::session_of(engine));
    const c::ReadRequest read = c::read_request(call.engine(), request);
    return new c::ReplyView(call.engine().prefill(read.request), read.warnings);
  });
}
