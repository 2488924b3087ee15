#include "engine/model.h"

#include <fmt/format.h>

#include <utility>

#include "chat/formats/markers.h"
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

chat::RendererOptions read_templates(const gguf::File& file, const tokenizer::Pipeline& tokenizer,
                                     const ModelInfo& info, bool is_replaced) {
  chat::RendererOptions templates = {
      .source = info.chat_template.value_or(""),
      .tool_use_source =
          is_replaced ? std::nullopt : file.string("tokenizer.chat_template.tool_use"),
      .tokens = model::template_tokens_of(file, tokenizer)};
  templates.markers = chat::find_markers(model::added_tokens(tokenizer),
                                         templates.source + templates.tool_use_source.value_or(""));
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

ModelData::ModelData(const std::filesystem::path& gguf,
                     const std::optional<std::string>& chat_template)
    : ModelData(open_checked(gguf), chat_template) {}

ModelData::ModelData(const gguf::File& file, const std::optional<std::string>& chat_template)
    : contents_(model::read_contents(file)),
      card_(model::read_card(file)),
      tokenizer_(std::make_shared<const tokenizer::Pipeline>(runtime::load_tokenizer(file))),
      info_(read_info(file, contents_, *tokenizer_, chat_template)),
      templates_(read_templates(file, *tokenizer_, info_, chat_template.has_value())),
      vocabulary_(tokenizer_->vocabulary(templates_.markers, chat::inner_markers())),
      constraints_(vocabulary_, templates_.markers, tokenizer::continuation_encoder(tokenizer_)) {
  json::read_options(std::as_const(card_.settings), settings_, Source::model);
  for (Token token = 0; std::cmp_less(token, tokenizer_->size()); ++token) {
    if (tokenizer_->is_suppressed(token) && vocabulary_.kind(token) == TokenKind::text) {
      card_.warnings.push_back(fmt::format(
          "the model's suppress_tokens has no effect on {}, which marks reasoning or a tool call",
          tokenizer_->bytes(token)));
    }
  }
}

const chat::PromptRenderer& ModelData::renderer() const {
  if (!info_.chat_template) {
    throw InputError("the model has no chat template; give it one, or use a raw prompt");
  }
  std::call_once(templates_parsed_, [this] {
    try {
      renderer_.emplace(templates_);
    } catch (const InputError& error) {
      template_error_ = error.what();
    }
  });
  if (!renderer_) {
    throw InputError(template_error_);
  }
  return *renderer_;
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
    : data_(std::make_shared<engine::ModelData>(engine::find_gguf(name, options),
                                                options.chat_template)) {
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
