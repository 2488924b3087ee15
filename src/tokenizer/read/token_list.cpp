#include "tokenizer/read/token_list.h"

#include <fmt/format.h>

#include <utility>

#include "json/file.h"
#include "tokenizer/read/read.h"

namespace nextok::tokenizer {
namespace {

// Sixteen times the largest published vocabulary. One damaged id must not size an allocation.
constexpr std::size_t kMaxTokens = std::size_t{1} << 22U;

}  // namespace

TokenList::TokenList(std::string origin, std::size_t size, std::string dispensable)
    : origin_(std::move(origin)),
      size_(size),
      dispensable_(std::move(dispensable)),
      texts_(size),
      types_(size, TokenType::unused) {}

void TokenList::refuse_id(std::string_view text, const std::string& id) const {
  throw InputError(fmt::format("{}: the token {:.64?} has the id {}, but {} {}", origin_, text, id,
                               size_ != 0 ? "vocab_size is" : "ids must be from 0 to below",
                               size_ != 0 ? size_ : kMaxTokens));
}

void TokenList::set(std::int64_t id, std::string_view text, TokenType type) {
  const auto index = static_cast<std::size_t>(id);
  if (index >= (size_ != 0 ? size_ : kMaxTokens)) {
    refuse_id(text, std::to_string(id));
  }
  if (text.empty()) {
    throw Unsupported(fmt::format("the tokenizer's token {}, which is empty", id));
  }
  if (index >= texts_.size()) {
    texts_.resize(index + 1);
    types_.resize(index + 1, TokenType::unused);
  }
  if (!texts_[index].empty() && texts_[index] != text) {
    throw InputError(fmt::format("{}: the tokens {:.64?} and {:.64?} share the id {}", origin_,
                                 texts_[index], text, id));
  }
  texts_[index] = text;
  types_[index] = type;
}

void TokenList::check_one_id(std::string_view text, Token token) const {
  if (const auto found = added_.find(text); found != added_.end() && found->second != token) {
    throw InputError(fmt::format("{}: the token {:.64?} has two ids, {} and {}", origin_, text,
                                 token, found->second));
  }
}

void TokenList::add(const json::Json& id, const json::Json& token, int normalized_options) {
  const std::string_view text = added_texts_.emplace_back(token_text(token));
  const auto has = [&](const char* option) { return json::member(token, option) == true; };
  if (has("single_word")) {
    throw Unsupported(
        fmt::format("the tokenizer's added token {:.64?}, which has single_word set", text));
  }
  if (!id.is_number_integer()) {
    refuse_id(text, json::excerpt(id));
  }
  if (size_ != 0 && !text.empty() && text == dispensable_ && !token_at(id)) {
    return;
  }
  set(id.get<std::int64_t>(), text,
      has("special") || has("control") ? TokenType::control : TokenType::user_defined);
  check_one_id(text, id.get<Token>());
  added_.emplace(text, id.get<Token>());
  options_[id.get<Token>()] = (has("lstrip") ? kStripsLeft : 0) |
                              (has("rstrip") ? kStripsRight : 0) |
                              (has("normalized") ? normalized_options : 0);
}

void TokenList::mark_special(const std::string& text) {
  if (const std::optional<Token> token = find(text)) {
    types_[static_cast<std::size_t>(*token)] = TokenType::control;
  }
}

std::optional<Token> TokenList::find(std::string_view text) {
  if (const auto found = added_.find(text); found != added_.end()) {
    return found->second;
  }
  if (text.empty()) {
    return std::nullopt;
  }
  if (all_.empty()) {
    all_.reserve(texts_.size());
    for (std::size_t id = 0; id < texts_.size(); ++id) {
      all_.emplace(texts_[id], static_cast<Token>(id));
    }
  }
  const auto found = all_.find(text);
  return found == all_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Token> TokenList::token_at(const json::Json& id) const {
  const bool is_valid = id.is_number_integer() && id.get<std::uint64_t>() < texts_.size();
  return is_valid ? std::optional(id.get<Token>()) : std::nullopt;
}

void TokenList::write(Definition& out) const {
  out.origin = origin_;
  out.spellings.reserve(texts_.size());
  for (std::size_t id = 0; id < texts_.size(); ++id) {
    check_one_id(texts_[id], static_cast<Token>(id));
    out.spellings.push_back(texts_[id]);
  }
  out.types = types_;
  for (const auto& [token, options] : options_) {
    out.added_options[token] = options;
  }
  std::erase_if(out.added_options, [](const auto& entry) { return entry.second == 0; });
}

}  // namespace nextok::tokenizer
