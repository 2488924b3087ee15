#include "nextok/tokenizer.h"

#include <utility>

#include "gguf/file.h"
#include "tokenizer/pipeline.h"
#include "tokenizer/read/read.h"

namespace nextok {

Tokenizer::Tokenizer(const std::filesystem::path& path)
    : Tokenizer(tokenizer::Pipeline(tokenizer::is_checkpoint(path)
                                        ? tokenizer::read_checkpoint(path)
                                        : tokenizer::read_gguf(gguf::File(path)))) {}

Tokenizer::Tokenizer(tokenizer::Pipeline pipeline)
    : pipeline_(std::make_shared<tokenizer::Pipeline>(std::move(pipeline))) {}

std::size_t Tokenizer::size() const { return pipeline_->size(); }

std::vector<Token> Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  std::vector<Token> tokens = pipeline_->encode(text, {.add_bos = options.add_special,
                                                       .parse_special = options.parse_special,
                                                       .limits = {.cancel = options.cancel}});
  if (options.add_special) {
    tokens.insert(tokens.begin(), pipeline_->prepended().begin(), pipeline_->prepended().end());
    tokens.insert(tokens.end(), pipeline_->appended().begin(), pipeline_->appended().end());
  }
  return tokens;
}

std::string Tokenizer::decode(std::span<const Token> tokens) const {
  return pipeline_->decode(tokens);
}

std::optional<Token> Tokenizer::bos() const { return pipeline_->named().bos; }

std::optional<Token> Tokenizer::eos() const { return pipeline_->named().eos; }

Vocabulary Tokenizer::vocabulary(const RegionMarkers& markers) const {
  return pipeline_->vocabulary(markers);
}

std::function<std::vector<Token>(std::string_view)> Tokenizer::continuation_encoder() const {
  return tokenizer::continuation_encoder(pipeline_);
}

}  // namespace nextok
