#include "tokenizer/split/splitter.h"

#define PCRE2_CODE_UNIT_WIDTH 8  // NOLINT(readability-identifier-naming)
#include <fmt/format.h>
#include <pcre2.h>

#include <limits>
#include <new>
#include <string>

#include "nextok/error.h"

namespace nextok::tokenizer {
namespace {

// The patterns mean Unicode's white space by \s. PCRE2's has U+180E too.
std::string with_unicode_spaces(std::string_view pattern) {
  std::string out;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const std::string_view item = pattern.substr(at, pattern[at] == '\\' ? 2 : 1);
    at += item.size() - 1;
    if (item == R"(\s)" || item == R"(\S)") {
      out += item == R"(\s)" ? R"(\p{White_Space})" : R"(\P{White_Space})";
    } else {
      out += item;
    }
  }
  return out;
}

template <class Object>
Object* allocated(Object* object) {
  return object != nullptr ? object : throw std::bad_alloc();
}

}  // namespace

void FreeWithPcre2::operator()(pcre2_code* code) const { pcre2_code_free(code); }
void FreeWithPcre2::operator()(pcre2_match_context* context) const {
  pcre2_match_context_free(context);
}
void FreeWithPcre2::operator()(pcre2_match_data* data) const { pcre2_match_data_free(data); }

CompiledRule::CompiledRule(const SplitRule& rule, bool takes_shortcut)
    : context_(allocated(pcre2_match_context_create(nullptr))), takes_shortcut_(takes_shortcut) {
  // The default would end a match that backs out of a run of ten million spaces.
  pcre2_set_match_limit(context_.get(), std::numeric_limits<std::uint32_t>::max());
  for (const std::string_view given : rule) {
    if (given.empty()) {
      break;
    }
    const std::string pattern = with_unicode_spaces(given);
    int error = 0;
    PCRE2_SIZE offset = 0;
    patterns_.emplace_back(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()),
                                         pattern.size(), PCRE2_UTF, &error, &offset, nullptr));
    if (!patterns_.back()) {
      throw Error(fmt::format("PCRE2 gives error {} for {}; nextok needs 10.40, with Unicode",
                              error, pattern));
    }
    has_jit_ = has_jit_ && pcre2_jit_compile(patterns_.back().get(), PCRE2_JIT_COMPLETE) == 0;
  }
}

Splitter::Splitter(const CompiledRule& rule)
    : rule_(&rule), data_(allocated(pcre2_match_data_create(1, nullptr))) {}

Splitter::Match Splitter::find(std::size_t stage, std::string_view text) {
  const auto match = rule_->has_jit_ ? pcre2_jit_match : pcre2_match;
  const int result = match(rule_->patterns_[stage].get(), reinterpret_cast<PCRE2_SPTR>(text.data()),
                           text.size(), 0, PCRE2_NO_UTF_CHECK, data_.get(), rule_->context_.get());
  if (result == PCRE2_ERROR_NOMATCH) {
    return {text.size(), text.size()};
  }
  if (result < 0) {
    throw Error(fmt::format("PCRE2 gives error {} as it splits the text", result));
  }
  const PCRE2_SIZE* offsets = pcre2_get_ovector_pointer(data_.get());
  return {offsets[0], offsets[1]};
}

}  // namespace nextok::tokenizer
