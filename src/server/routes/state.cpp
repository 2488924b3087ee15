// A prompt's cache, kept as a file of the state folder.

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "server/generation.h"
#include "server/openai/openai.h"
#include "server/routes/routes.h"

namespace nextok::server {
namespace {

struct StateFile {
  std::string name;
  std::filesystem::path file;
};

bool is_plain_name(std::string_view name) {
  constexpr std::string_view kAllowed =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
  return !name.empty() && name.size() <= 64 && !name.starts_with('.') &&
         name.find_first_not_of(kAllowed) == std::string_view::npos;
}

StateFile named_state(RequestContext& context) {
  const std::optional<std::filesystem::path>& folder = context.service.options.state_dir;
  if (!folder) {
    throw HttpError(404, "the server keeps no states: it was started with no --state-dir");
  }
  context.body.text("model");
  const std::string name = context.body.text("name").value_or("");
  if (!is_plain_name(name)) {
    json::refuse({"name", "1 to 64 letters, digits, _, - and dots, the first not a dot"}, name);
  }
  return {name, *folder / context.key_id / (name + ".state")};
}

// The files saved under the request's name. Each API key has its own folder. Files at the top level
// were saved with no key, or by 0.1.0, which had one key at most. So a server with exactly one key
// sees those too, and a server with several does not.
std::vector<StateFile> saved_states(RequestContext& context) {
  std::vector<StateFile> states = {named_state(context)};
  const std::string name = states.front().name;
  if (context.service.options.access.api_keys.size() == 1) {
    const std::filesystem::path& own = states.front().file;
    states.push_back({name, own.parent_path().parent_path() / own.filename()});
  }
  std::erase_if(states, [](const StateFile& state) {
    std::error_code absent;
    return !std::filesystem::is_regular_file(state.file, absent);
  });
  if (states.empty()) {
    throw HttpError(404, fmt::format("name {:?} is of no saved state", name), "state_not_found");
  }
  return states;
}

// Hides the server's path from the client, by putting the state's name in its place.
std::string without_path(const Error& error, const StateFile& state) {
  std::string message = error.what();
  const std::string path = state.file.string();
  if (const std::size_t at = message.find(path); at != std::string::npos) {
    message.replace(at, path.size(), state.name);
  }
  return message;
}

// A state has no reply, so the settings of one are not read.
Request request_to_save(RequestContext& context) {
  RequestBody& body = context.body;
  OrderedJson* prompt = body.take("prompt");
  if ((prompt == nullptr) == (body.take("messages") == nullptr)) {
    throw InputError("a state needs either prompt or messages");
  }
  GenerateRequest request;
  // These keep the server's own defaults from refusing or cutting the prompt.
  request.options.set(&DecodeSettings::single_line, false)
      .set(&DecodeSettings::max_tokens, 0)
      .set(&DecodeSettings::min_tokens, 0)
      .set(&RequestOptions::keep_end, false);
  if (const std::optional<bool> cache_prompt = body.flag("cache_prompt")) {
    request.options.set(&RequestOptions::cache_prompt, *cache_prompt);
  }
  if (const std::optional<bool> parse_special = body.flag("parse_special")) {
    request.options.set(&RequestOptions::parse_special, *parse_special);
  }
  if (prompt != nullptr) {
    request.prompts.push_back(openai::take_prompt(*prompt));
  } else {
    body.read_options<ChatOptions>(request.options);
    request.prompts.emplace_back(body.take_json("messages"));
  }
  Request prefill = prepare_request(context, std::move(request)).request;
  prefill.sampling.reset();
  prefill.settings = {.max_tokens = 0};
  prefill.constraints = {};
  return prefill;
}

}  // namespace

HttpResponse save_state(RequestContext& context) {
  const StateFile state = named_state(context);
  const Request request = request_to_save(context);
  Sequence sequence = context.service.engine.sequence();
  sequence.feed(request);
  std::error_code ignored;  // save() reports a missing folder.
  std::filesystem::create_directory(state.file.parent_path(), ignored);
  try {
    sequence.save(state.file);
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    throw HttpError(500, without_path(error, state));
  }
  std::error_code deleted;  // Set if another request has just deleted the file.
  const std::uintmax_t bytes = std::filesystem::file_size(state.file, deleted);
  return post_response(
      context,
      {{"name", state.name}, {"tokens", sequence.tokens().size()}, {"bytes", deleted ? 0 : bytes}});
}

// The sequence is dropped on return, but its KV cache stays for prompts with the same prefix.
HttpResponse restore_state(RequestContext& context) {
  const StateFile state = saved_states(context).front();
  Sequence sequence = context.service.engine.sequence();
  try {
    sequence.restore(state.file, {},
                     {.cache_scope = cache_scope(context), .cancel = context.ticket->cancel()});
  } catch (const SnapshotError& error) {
    throw HttpError(400, without_path(error, state), "invalid_state");
  }
  return post_response(context, {{"name", state.name}, {"tokens", sequence.tokens().size()}});
}

HttpResponse delete_state(RequestContext& context) {
  const std::vector<StateFile> states = saved_states(context);
  for (const StateFile& state : states) {
    if (std::error_code error; !std::filesystem::remove(state.file, error) && error) {
      throw HttpError(500, fmt::format("cannot delete {}: {}", state.name, error.message()));
    }
  }
  return post_response(context, {{"name", states.front().name}});
}

}  // namespace nextok::server
