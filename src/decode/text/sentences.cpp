#include "decode/text/sentences.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "decode/text/words.h"

namespace nextok::decoding {
namespace {

using Chars = std::u32string_view;

constexpr Chars kMarks = U".!?\u2026\u061F\u06D4\u0964\u0965";
constexpr Chars kWideMarks = U"\u3002\uFF01\uFF1F\uFF61";  // No space follows these.
constexpr Chars kClosers = U"\"')]*_\u2019\u201C\u201D\u00AB\u00BB\u300D\u300F\uFF09";
constexpr Chars kDigits = U"0123456789";
constexpr std::size_t kLongestAbbreviation = 8;

// These go before a name, so a capital after them says nothing.
constexpr auto kTitles = std::to_array<Chars>(
    {U"Capt", U"Col", U"Dr",  U"Fr", U"Gen", U"Gov", U"Hon",  U"Lt",  U"Messrs", U"Mlle",
     U"Mme",  U"Mr",  U"Mrs", U"Ms", U"Mt",  U"Mx",  U"Prof", U"Rep", U"Rev",    U"Sen",
     U"Sgt",  U"Sra", U"St",  U"cf", U"dr",  U"mr",  U"mrs",  U"v",   U"viz",    U"vs"});

// These may also be a sentence's last word. They are matched in either case.
constexpr auto kAbbreviations = std::to_array<Chars>(
    {U"a.m", U"al",  U"approx", U"ave", U"ca",  U"ch",  U"co",   U"corp", U"dept", U"eq",
     U"esp", U"est", U"etc",    U"fig", U"ft",  U"inc", U"incl", U"jr",   U"lb",   U"ltd",
     U"max", U"min", U"no",     U"oz",  U"p.m", U"pp",  U"sec",  U"sr",   U"tel",  U"vol"});
// The same, but only with a capital: "sat" and "sun" are words.
constexpr auto kDates = std::to_array<Chars>(
    {U"Jan", U"Feb", U"Mar", U"Apr",  U"Jun", U"Jul", U"Aug",  U"Sep",   U"Sept", U"Oct", U"Nov",
     U"Dec", U"Mon", U"Tue", U"Tues", U"Wed", U"Thu", U"Thur", U"Thurs", U"Fri",  U"Sat", U"Sun"});

bool has(Chars chars, char32_t code) { return chars.find(code) != Chars::npos; }

bool is_capital(char32_t code) { return code >= 'A' && code <= 'Z'; }

// Past ASCII the case is not known, and a letter is taken for a capital.
bool may_start_sentence(char32_t code) {
  return (code < 'a' || code > 'z') && !has(kDigits, code) && !has(U"(:=", code);
}

// As in "e.g", "U.S" and "Ph.D", but not in "3.14" or "example.com".
bool is_dotted_abbreviation(Chars word) {
  const std::size_t dot = word.find('.');
  return dot <= 2 && word.size() - word.rfind('.') == 2 &&
         word.find_first_of(kDigits) == Chars::npos;
}

}  // namespace

std::size_t SentenceFinder::step(char32_t code, std::size_t end) {
  const bool is_open = end_ != 0;
  const bool is_mark = has(kMarks, code) || has(kWideMarks, code);
  std::size_t ended = 0;
  if (is_open && !has_space_ && has(kClosers, code)) {
    end_ = end;
    // As in: "Stop!" he said.
    needs_ = is_exclaimed_ ? std::max(needs_, Needs::space_and_capital) : needs_;
  } else if (is_open && kind_of(code) == CharKind::space) {
    has_space_ = true;
    ended = needs_ <= Needs::space || code == '\n' || code == '\r' ? std::exchange(end_, 0) : 0;
  } else {
    const bool ends =
        has_space_ ? needs_ == Needs::space_and_capital && !is_mark && may_start_sentence(code)
                   : needs_ == Needs::nothing && !is_mark;
    ended = ends ? end_ : 0;
    end_ = is_mark ? end : 0;
    has_space_ = false;
    is_exclaimed_ = code == '!' || code == '?';
    needs_ = is_mark ? needs_of(code) : needs_;
  }
  remember(code);
  return ended;
}

SentenceFinder::Needs SentenceFinder::needs_of(char32_t mark) const {
  if (has(kWideMarks, mark)) {
    return Needs::nothing;
  }
  // An ellipsis may be a pause, and a mark that stands alone may be an operator.
  if (mark == U'\u2026' || (mark == '.' && last_ == '.') || kind_of(last_) == CharKind::space) {
    return Needs::space_and_capital;
  }
  if (mark != '.' || word_.empty()) {
    return Needs::space;
  }
  std::u32string lower = word_;
  std::ranges::transform(lower, lower.begin(), [](char32_t code) -> char32_t {
    return is_capital(code) ? code | 0x20U : code;
  });
  if (std::ranges::count(kAbbreviations, lower) != 0 || std::ranges::count(kDates, word_) != 0 ||
      word_ == U"p") {
    return Needs::space_and_capital;
  }
  const bool is_initial = word_.size() == 1 && is_capital(word_[0]) && word_ != U"I";
  const bool is_list_number =
      word_starts_line_ && word_.size() <= 2 && word_.find_first_not_of(kDigits) == Chars::npos;
  return is_initial || is_list_number || is_dotted_abbreviation(word_) ||
                 std::ranges::count(kTitles, word_) != 0
             ? Needs::line_break
             : Needs::space;
}

void SentenceFinder::remember(char32_t code) {
  // With its apostrophe, the end of "Tom's" is not taken for a word of its own.
  if (kind_of(code) == CharKind::letter || (!word_.empty() && has(U".'\u2019", code))) {
    word_.erase(0, word_.size() > kLongestAbbreviation ? 1 : 0);
    word_ += code;
  } else {
    word_starts_line_ = code == '\n' || (word_starts_line_ && word_.empty() && has(U" \t#*", code));
    word_.clear();
  }
  last_ = code;
}

}  // namespace nextok::decoding
