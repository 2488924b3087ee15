// GET /props, from which llama.cpp's clients learn the context and the chat template.

#include "server/llama/routes.h"
#include "server/llama/settings.h"
#include "server/settings.h"

namespace nextok::server::llama {

HttpResponse props(RequestContext& context) {
  const Service& service = context.service;
  const Engine& engine = service.engine;
  const ModelInfo& model = engine.model().info();
  const auto text_of = [&](std::optional<Token> token) {
    return token ? engine.vocabulary().bytes(*token) : std::string_view();
  };
  return {json::dump(
      {{"default_generation_settings",
        {{"n_ctx", engine.info().context},
         {"params", params_json(settings_in_effect(service.engine, service.policy, {}))}}},
       {"total_slots", engine.info().parallel},
       {"model_alias", service.options.model_name},
       // The folder is none of a client's business.
       {"model_path", model.file.filename().string()},
       {"modalities", {{"vision", false}, {"audio", false}}},
       {"chat_template", model.chat_template.value_or("")},
       {"bos_token", text_of(model.bos)},
       {"eos_token", text_of(model.eos)}})};
}

}  // namespace nextok::server::llama
