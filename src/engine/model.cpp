#include "engine/model.h"

#include <fmt/format.h>

#include <utility>

#include "chat/formats/markers.h"
#include "model/vocabulary.h"
#include "nextok/error.h"

namespace nextok::engine {
namespace {

std::size_t read_trained_context(const model::GgufFile& file) {
  const std::string key = file.string("general.architecture").value_or("") + ".context_length";
  const std::int64_t length = file.integer(key).value_or(0);
  if (length <= 0) {
    throw InputError(fmt::format("model file {} gives no {}", file.path().string(), key));
  }
  return static_cast<std::size_t>(length);
}

}  // namespace

Model::Model(const std::filesystem::path& gguf) : Model(gguf, std::nullopt) {}

Model::Model(const std::filesystem::path& gguf, const std::optional<std::string>& chat_template)
    : Model(model::GgufFile(gguf), chat_template) {}

Model::Model(const model::GgufFile& file, const std::optional<std::string>& chat_template)
    : contents_(model::read_contents(file)),
      card_(model::read_card(file)),
      tokenizer_(file, card_.end_tokens),
      tool_template_(chat_template ? std::nullopt
                                   : file.string("tokenizer.chat_template.tool_use")),
      chat_template_(chat_template ? chat_template : file.string("tokenizer.chat_template")),
      template_tokens_(model::template_tokens_of(file, tokenizer_)),
      markers_(chat::find_markers(model::added_tokens(tokenizer_),
                                  chat_template_.value_or("") + tool_template_.value_or(""))),
      vocabulary_(model::vocabulary_of(tokenizer_, markers_, chat::inner_markers())),
      trained_context_(read_trained_context(file)),
      constraints_(vocabulary_, markers_, tokenizer_.llama()) {
  for (Token token = 0; std::cmp_less(token, tokenizer_.size()); ++token) {
    if (tokenizer_.is_suppressed(token) && vocabulary_.kind(token) == TokenKind::text) {
      card_.warnings.push_back(fmt::format(
          "the model's suppress_tokens has no effect on {}, which marks reasoning or a tool call",
          tokenizer_.bytes(token)));
    }
  }
}

}  // namespace nextok::engine
