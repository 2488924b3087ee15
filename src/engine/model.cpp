#include "engine/model.h"

#include <fmt/format.h>

#include <utility>

#include "engine/prompt/prompt.h"
#include "gguf/checks.h"
#include "model/source.h"
#include "model/template_tokens.h"
#include "nextok/error.h"
#include "nextok/json/options.h"
#include "runtime/load_tokenizer.h"
#include "tokenizer/read/read.h"

namespace nextok {
namespace engine {
namespace {

std::size_t read_trained_context(const gguf::File& file) {
  const std::string key = file.string("general.architecture").value_or("") + ".context_length";
  const std::int64_t length = file.integer(key).value_or(0);
  if (length <= 0) {
    throw InputError(fmt::format("model file {} gives no {}", file.path().string(), key));
  }
  return static_cast<std::size_t>(length);
}

gguf::File open_checked(const std::filesystem::path& path) {
  gguf::File file(path);
  gguf::check_metadata(file);
  return file;
}

ModelInfo read_info(const gguf::File& file, const model::Contents& contents,
                    const tokenizer::Pipeline& tokenizer,
                    const std::optional<std::string>& source) {
  return {.file = contents.files.front(),
          .trained_context = read_trained_context(file),
          .chat_template = source ? source : file.string("tokenizer.chat_template"),
          .bos = tokenizer.named().bos,
          .eos = tokenizer.named().eos,
          .pad = tokenizer.named().pad,
          .adds_bos = tokenizer.bos().has_value(),
          .can_infill = tokenizer.named().infill_prefix.has_value()};
}

chat::SpecialTokens special_tokens(const tokenizer::Pipeline& tokenizer) {
  chat::SpecialTokens tokens;
  for (Token token = 0; std::cmp_less(token, tokenizer.size()); ++token) {
    const gguf::TokenType type = tokenizer.type(token);
    if (tokenizer.ends_generation(token)) {
      tokens.ends.emplace(tokenizer.bytes(token));
    }
    if (type == gguf::TokenType::control || type == gguf::TokenType::user_defined ||
        tokenizer.ends_generation(token)) {
      tokens.all.emplace(tokenizer.bytes(token));
    }
  }
  return tokens;
}

std::optional<std::string> tool_use_template(const gguf::File& file, const EngineOptions& options) {
  return options.chat_template ? std::nullopt : file.string("tokenizer.chat_template.tool_use");
}

chat::RendererOptions read_templates(const gguf::File& file, const tokenizer::Pipeline& tokenizer,
                                     const ModelInfo& info, const EngineOptions& options) {
  chat::RendererOptions templates = {.source = info.chat_template};
  templates.tool_use_source = tool_use_template(file, options);
  templates.tokens = model::template_tokens_of(file, tokenizer);
  templates.special_tokens = special_tokens(tokenizer);
  if (options.reply_format) {
    templates.stated_format = chat::read_format(*options.reply_format);
  }
  return templates;
}

model::Reporter reporter_of(const EngineOptions& options) {
  return {.on_progress = options.on_progress,
          .on_warning = options.on_warning,
          .cancel = options.cancel,
          .on_wait = options.on_wait};
}

std::filesystem::path find_gguf(std::string_view name, const EngineOptions& options) {
  validate(options);
  std::optional<model::WeightType> weights;
  if (options.weights) {
    const model::WeightType wide =
        options.weights == "f16" ? model::WeightType::f16 : model::WeightType::f32;
    weights = options.weights == "q8_0" ? model::WeightType::q8_0 : wide;
  }
  return model::resolve(name, weights, reporter_of(options));
}

}  // namespace

ModelData::ModelData(const std::filesystem::path& gguf, const EngineOptions& options)
    : ModelData(open_checked(gguf), options) {}

ModelData::ModelData(const gguf::File& file, const EngineOptions& options)
    : contents_(model::read_contents(file)),
      card_(model::read_card(file)),
      tokenizer_(std::make_shared<const tokenizer::Pipeline>(runtime::load_tokenizer(file))),
      info_(read_info(file, contents_, *tokenizer_, options.chat_template)),
      chat_sources_{info_.chat_template.value_or(""), tool_use_template(file, options).value_or(""),
                    options.reply_format.value_or("")},
      renderer_(read_templates(file, *tokenizer_, info_, options)),
      vocabulary_(tokenizer_->vocabulary(renderer_.found().markers)),
      constraints_(vocabulary_, renderer_.found().format,
                   tokenizer::continuation_encoder(tokenizer_)) {
  info_.reply_format = renderer_.found().summary;
  json::read_options(std::as_const(card_.settings), settings_, Source::model);
  for (Token token = 0; std::cmp_less(token, tokenizer_->size()); ++token) {
    if (tokenizer_->is_suppressed(token) && vocabulary_.kind(token) == TokenKind::text) {
      card_.warnings.push_back(fmt::format(
          "the model's suppress_tokens has no effect on {}, which marks reasoning or a tool call",
          tokenizer_->bytes(token)));
    }
  }
}

}  // namespace engine

std::filesystem::path pull(std::string_view name, const EngineOptions& options) {
  // Opened, so that nobody is handed the path of a file that is not a whole GGUF.
  return gguf::File(engine::find_gguf(name, options)).path();
}

Tokenizer load_tokenizer(const std::filesystem::path& path) {
  return tokenizer::is_checkpoint(path) ? Tokenizer(path)
                                        : Tokenizer(runtime::load_tokenizer(gguf::File(path)));
}

Model::Model(std::string_view name, const EngineOptions& options)
    : data_(std::make_shared<engine::ModelData>(engine::find_gguf(name, options), options)) {
  for (const std::string& warning : data_->card().warnings) {
    engine::reporter_of(options).warn(warning);
  }
}

const ModelInfo& Model::info() const { return data_->info(); }

const Vocabulary& Model::vocabulary() const { return data_->vocabulary(); }

Tokenized Model::tokenize(std::string_view text, TokenizeOptions options) const {
  Tokenized made = {data_->tokenizer().encode(text, {.add_bos = options.add_bos,
                                                     .parse_special = options.parse_special,
                                                     .limits = {.cancel = options.cancel}})};
  engine::warn_of_lost_bytes(data_->tokenizer(), text, made);
  return made;
}

std::string Model::detokenize(std::span<const Token> tokens) const {
  return data_->tokenizer().decode(tokens);
}

}  // namespace nextok
