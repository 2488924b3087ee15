#pragma once

#include <optional>
#include <string>

#include "server/context.h"

namespace nextok::server {

// Reads the options that every generating route takes, which is all but a chat's. Refuses the
// fields of other servers that would change the reply, unless the route has read them.
void read_settings(const ReadContext& context, Options& options);

// The settings that a request with these options gets: its own, then the server's and the model's.
ReplySettings settings_in_effect(const Engine& engine, const RequestPolicy& policy,
                                 const Options& options);

// Whether a request's tokens get logprobs, by its own options or by the server's.
bool has_logprobs(const RequestPolicy& policy, const Options& options);

// For a route whose text includes the reasoning. There is nothing to hide, so its logprobs do too.
void reveal_reasoning_by_default(const RequestPolicy& policy, Options& options);

// The field `n`, which llama.cpp calls n_cmpl.
std::size_t read_choices(RequestBody& body);

// The field `suffix`. Editors send an empty one at the end of a file, whatever the model, so that
// counts as none if the model has no fill-in-the-middle tokens.
std::optional<std::string> read_suffix(const ReadContext& context);

}  // namespace nextok::server
