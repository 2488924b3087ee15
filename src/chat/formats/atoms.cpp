#include "chat/formats/atoms.h"

#include <algorithm>
#include <utility>

#include "chat/formats/format.h"

namespace nextok::chat {
namespace {

constexpr std::size_t kMaxTagBytes = 64;

// 0 if the text does not start with a tag.
std::size_t tag_size(std::string_view text) {
  text = text.substr(0, kMaxTagBytes);
  const bool is_angled = text.starts_with('<');
  if ((!is_angled && !text.starts_with('[')) || text.starts_with("< ")) {
    return 0;
  }
  const std::size_t end = is_angled ? text.find_first_of("<>\t\r\n{", 1)
                                    : text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_/ ", 1);
  return end != std::string_view::npos && end > 1 && text[end] == (is_angled ? '>' : ']') ? end + 1
                                                                                          : 0;
}

bool is_blank_atom(std::string_view atom) { return atom.size() == 1 && is_space(atom[0]); }

}  // namespace

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_space(text.front())) {
    text.remove_prefix(1);
  }
  while (!text.empty() && is_space(text.back())) {
    text.remove_suffix(1);
  }
  return text;
}

std::string without_spaces(std::string_view text) {
  std::string result(text);
  std::erase_if(result, is_space);
  return result;
}

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

Atoms::Atoms(Tokens special_tokens) : tokens_(std::move(special_tokens)) {
  // Some tokenizers add runs of white space, which mark nothing.
  std::erase_if(tokens_, [](const std::string& token) { return trimmed(token).size() < 2; });
  for (const std::string& token : tokens_) {
    token_sizes_.insert(token.size());
  }
}

std::size_t Atoms::token_size(std::string_view text) const {
  const auto next = tokens_.lower_bound(text.substr(0, 2));
  if (next == tokens_.end() || !next->starts_with(text.substr(0, 2))) {
    return 0;
  }
  const auto size = std::ranges::find_if(token_sizes_, [&](std::size_t each) {
    return each <= text.size() && tokens_.contains(text.substr(0, each));
  });
  return size == token_sizes_.end() ? 0 : *size;
}

std::size_t Atoms::atom_size(std::string_view text) const {
  if (const std::size_t size = std::max(token_size(text), tag_size(text)); size != 0) {
    return size;
  }
  for (const std::string_view place : {kNamePlace, kIdPlace, kIndexPlace}) {
    if (text.starts_with(place)) {
      return place.size();
    }
  }
  const auto continues = [&](char byte) {
    return is_word_byte(text[0]) ? is_word_byte(byte)
                                 : (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
  };
  return static_cast<std::size_t>(std::find_if_not(text.begin() + 1, text.end(), continues) -
                                  text.begin());
}

std::vector<std::string_view> Atoms::split(std::string_view text) const {
  std::vector<std::string_view> atoms;
  while (!text.empty()) {
    text.remove_prefix(atoms.emplace_back(text.substr(0, atom_size(text))).size());
  }
  return atoms;
}

bool Atoms::is_tag(std::string_view atom) const {
  return tag_size(atom) != 0 || tokens_.contains(atom);
}

std::vector<std::string_view> Atoms::tags(std::string_view text) const {
  std::vector<std::string_view> atoms = split(text);
  std::erase_if(atoms, [this](std::string_view atom) { return !is_tag(atom); });
  return atoms;
}

std::vector<std::string_view> Atoms::special_tokens(std::string_view text) const {
  std::vector<std::string_view> found;
  while (!text.empty()) {
    const std::size_t size = token_size(text);
    found.insert(found.end(), size == 0 ? 0 : 1, text.substr(0, size));
    text.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return found;
}

std::string_view Atoms::common_start(std::string_view text, std::string_view other) const {
  const std::vector<std::string_view> own = split(text);
  const std::vector<std::string_view> others = split(other);
  const auto differs = std::ranges::mismatch(own, others).in1;
  return differs == own.end() ? text : before(text, *differs);
}

std::string_view Atoms::common_end(std::string_view text, std::string_view other) const {
  const std::vector<std::string_view> own = split(text);
  const std::vector<std::string_view> others = split(other);
  const auto differs =
      std::mismatch(own.rbegin(), own.rend(), others.rbegin(), others.rend()).first;
  return differs == own.rend() ? text : text.substr(through(text, *differs).size());
}

std::string_view Atoms::trim_start(std::string_view text) const {
  const std::vector<std::string_view> atoms = split(text);
  const auto first = std::ranges::find_if_not(atoms, is_blank_atom);
  return first == atoms.end() ? text.substr(text.size()) : from(text, *first);
}

std::string_view Atoms::trim_end(std::string_view text) const {
  const std::vector<std::string_view> atoms = split(text);
  const auto last = std::find_if_not(atoms.rbegin(), atoms.rend(), is_blank_atom);
  return last == atoms.rend() ? text.substr(0, 0) : through(text, *last);
}

}  // namespace nextok::chat
