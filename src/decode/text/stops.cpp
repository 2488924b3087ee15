#include "decode/text/stops.h"

#include <algorithm>

#include "nextok/error.h"

namespace nextok::decoding {

void check_strings(std::string_view setting, std::span<const std::string> strings) {
  for (const std::string& string : strings) {
    if (string.empty()) {
      throw SettingError(setting, std::string(setting) + " has an empty string");
    }
    if (!base::is_utf8(string)) {
      throw SettingError(setting, std::string(setting) + " has the string '" +
                                      base::to_utf8(string) + "', which is not UTF-8");
    }
  }
}

StopFinder::StopFinder(const TextOptions& options)
    : words_left_(std::max<std::size_t>(options.max_words, 1) - 1),
      start_(options.before.size()),
      offset_(start_) {
  check_strings("stop", options.stop);
  for (const std::string& stop : options.stop) {
    watches_.push_back({.matcher = Matcher(stop)});
  }
  if (options.max_words != 0) {
    words_.emplace();
  }
  if (options.stop_at_sentence_end) {
    SentenceFinder& sentences = sentences_.emplace();
    const std::string before = base::to_utf8(options.before);
    for (std::string_view rest = before; !rest.empty();) {
      sentences.step(base::take_char(rest), start_);
    }
  }
}

std::size_t StopFinder::step(char byte) {
  std::size_t longest = 0;
  for (auto& [matcher, matched] : watches_) {
    matched = matcher.next(matched, byte);
    if (matcher.found(matched)) {
      longest = std::max<std::size_t>(longest, matched);
    }
  }
  if ((sentences_ || words_) && char_.take(byte) && char_.missing == 0) {
    longest = std::max(longest, step_char(char_.value, char_.length));
  }
  return longest;
}

std::size_t StopFinder::step_char(char32_t code, std::size_t size) {
  offset_ += size;
  std::size_t longest = sentences_ ? bytes_after(sentences_->step(code, offset_)) : 0;
  if (const std::size_t end = words_ ? words_->step(code, offset_ - size, offset_) : 0; end != 0) {
    if (words_left_ == 0) {
      longest = std::max(longest, offset_ - std::max(end, start_));
    } else {
      --words_left_;
    }
  }
  return longest;
}

std::size_t StopFinder::pending() const {
  std::size_t longest = sentences_ ? bytes_after(sentences_->open_end()) : 0;
  if (words_ && words_left_ == 0 && words_->open_end() != 0) {
    longest = std::max(longest, offset_ - std::max(words_->open_end(), start_));
  }
  for (const Watch& watch : watches_) {
    longest = std::max<std::size_t>(longest, watch.matched);
  }
  return longest;
}

void StopFinder::restart() {
  for (Watch& watch : watches_) {
    watch.matched = 0;
  }
  start_ = offset_;
}

std::string_view StopFinder::found(std::size_t length) const {
  const auto watch = std::ranges::find_if(watches_, [&](const Watch& each) {
    return each.matched == length && each.matcher.found(each.matched);
  });
  return watch != watches_.end() ? watch->matcher.pattern() : std::string_view();
}

bool StopFinder::is_stop(std::string_view text) const {
  return std::ranges::any_of(watches_,
                             [&](const Watch& watch) { return watch.matcher.pattern() == text; });
}

}  // namespace nextok::decoding
