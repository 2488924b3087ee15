#include <algorithm>
#include <string>
#include <vector>

#include "chat/formats/derive.h"
#include "chat/prompt/probes.h"
#include "grammar/automata/chars.h"

namespace nextok::chat {
namespace {

using grammar::take_prefix;
using probe::kKey, probe::kOtherKey, probe::kOtherValue, probe::kValue;

bool is_number(std::string_view atom) {
  return std::ranges::all_of(atom, [](char byte) { return byte >= '0' && byte <= '9'; });
}

std::string_view trim_end(std::string_view text) { return Atoms().trim_end(text); }

bool take_suffix(std::string_view& text, std::string_view suffix) {
  const bool has_it = text.ends_with(suffix);
  text.remove_suffix(has_it ? suffix.size() : 0);
  return has_it;
}

// The texts around the two keys and the two strings of each call in a probe.
struct Gaps {
  std::vector<std::string> around;  // Before each call's first key, and after the last value.
  std::string after_key;
  std::string after_value;  // Up to the second key.
};

class CallDeriver {
 public:
  CallDeriver(const Samples& samples, ReplyFormat& format)
      : samples_(&samples), atoms_(&samples.atoms()), format_(&format) {}

  std::optional<CallFormat> run() {
    // A call may be a turn of its own, after an empty answer.
    const std::string_view turn_end = atoms_->trim(samples_->after_answer());
    if (atoms_->trim_start(samples_->reply(probe::calls())).starts_with(turn_end)) {
      add_markup(turn_end, *samples_, *format_);
    }
    const OrderedJson arguments = probe::arguments();
    const bool is_parallel = samples_->chat_template().can().shows_parallel_calls;
    Gaps gaps = gaps_of(is_parallel ? probe::calls({arguments, arguments}) : probe::calls());
    if (gaps.around.size() != (is_parallel ? 3 : 2)) {
      return std::nullopt;
    }
    gaps.around.back() = std::string(samples_->calls_end(gaps.around.back()));
    if (is_parallel) {
      const Gaps of_three = gaps_of(probe::calls({arguments, arguments, arguments}));
      find_indexes(gaps.around, of_three.around.size() == 4 ? of_three.around[2] : "");
    }
    derive_arguments(gaps);
    if (!cut_arguments(gaps.around)) {
      return std::nullopt;
    }
    split(gaps.around);
    return calls_;
  }

 private:
  [[nodiscard]] Gaps gaps_of(const OrderedJson& message) const {
    std::string text(after_framing(samples_->reply(message), *format_));
    for (std::size_t index = 0; index < message["tool_calls"].size(); ++index) {
      text = replaced(text, probe::id(index), kIdPlace);
    }
    text = replaced(replaced(text, probe::kTool, kNamePlace), probe::kOtherTool, kNamePlace);
    Gaps gaps = {.around = {},
                 .after_key = std::string(up_to(after(text, kKey), kValue)),
                 .after_value = std::string(up_to(after(text, kValue), kOtherKey))};
    std::string_view rest = text;
    for (; rest.find(kKey) != std::string_view::npos && rest.find(kOtherValue) != std::string::npos;
         rest = after(rest, kOtherValue)) {
      gaps.around.emplace_back(up_to(rest, kKey));
    }
    gaps.around.emplace_back(rest);
    return gaps;
  }

  // A number that differs between the second call and the third counts the calls. The first call's
  // is as far from its arguments.
  void find_indexes(std::vector<std::string>& around, std::string_view before_third) const {
    const std::vector<std::string_view> third = atoms_->split(before_third);
    for (std::string* text : {&around.front(), &around[1]}) {
      const std::vector<std::string_view> own = atoms_->split(*text);
      std::string made;
      for (std::size_t at = 0; at < own.size(); ++at) {
        const std::size_t from_end = own.size() - at;
        const std::string_view other =
            from_end <= third.size() ? third[third.size() - from_end] : "-";
        made += own[at] != other && is_number(own[at]) && is_number(other) ? kIndexPlace : own[at];
      }
      *text = std::move(made);
    }
  }

  // What follows the key, to the end of the call, where its value is this.
  [[nodiscard]] std::string after_key_of(const OrderedJson& value) const {
    return std::string(after(samples_->reply(probe::calls({probe::arguments(value)})), kKey));
  }

  void derive_arguments(const Gaps& gaps) {
    ArgumentFormat& arguments = calls_.arguments;
    const std::string before_key = without_spaces(gaps.around.front());
    const std::string after_key = without_spaces(gaps.after_key);
    if (before_key.ends_with("{\"") && after_key == R"(":")") {
      arguments.syntax = Syntax::json;
      key_start_ = quote_ = "\"";
    } else if (before_key.ends_with('(') && (after_key == "=\"" || after_key == "='")) {
      arguments.syntax = Syntax::python;
      quote_ = after_key.substr(1);
      const std::string quoted = "PROBE" + quote_ + "QUOTE";
      arguments.unescaped_quotes = after_key_of(quoted).find(quote_ + quoted) != std::string::npos;
    } else if (before_key.ends_with('{') && after_key.starts_with(':')) {
      arguments.syntax = Syntax::bare_keys;
      arguments.quote_open = trimmed(after(gaps.after_key, ":"));
      arguments.quote_close = quote_ = gaps.after_value.substr(0, gaps.after_value.rfind(','));
    } else {
      derive_tagged(gaps);
    }
  }

  void derive_tagged(const Gaps& gaps) {
    ArgumentFormat& arguments = calls_.arguments;
    arguments.syntax = Syntax::tagged;
    constexpr int kNumber = 70707;
    const std::string of_number = after_key_of(kNumber);
    const std::string closer(up_to(of_number, std::to_string(kNumber)));
    arguments.json_strings = gaps.after_key == closer + '"';
    arguments.key_close = {closer};
    if (!arguments.json_strings && gaps.after_key != closer) {  // The tag states the type.
      arguments.string_key_close = gaps.after_key;
      add_typed_closers(atoms_->split(closer).size());
    }
    quote_ = atoms_->trim_end(atoms_->common_start(gaps.after_value, gaps.around.back()));
    arguments.value_close = quote_.substr(arguments.json_strings && !quote_.empty() ? 1 : 0);
    arguments.key_open = gaps.after_value.substr(quote_.size());
    key_start_ = atoms_->trim_start(arguments.key_open);
    // A string that is hard to tell from its tags may be in quotes, such as CDATA.
    const std::string hard = "PROBE<\n>&HARD";
    const std::string of_hard = after_key_of(hard);
    if (!arguments.json_strings && of_hard.find(hard) != std::string::npos) {
      arguments.quote_open = after(up_to(of_hard, hard), gaps.after_key);
      arguments.quote_close = up_to(after(of_hard, hard), arguments.value_close);
    }
  }

  void add_typed_closers(std::size_t size) {
    std::vector<std::string>& closers = calls_.arguments.key_close;
    for (const OrderedJson& value : {OrderedJson(0.5), OrderedJson(true), OrderedJson(),
                                     OrderedJson::array({1}), OrderedJson{{"k", 1}}}) {
      const std::string text = after_key_of(value);
      const std::vector<std::string_view> atoms = atoms_->split(text);
      const std::string closer(atoms.size() > size ? before(text, atoms[size]) : "");
      if (!closer.empty() && closer != calls_.arguments.string_key_close &&
          std::ranges::count(closers, closer) == 0) {
        closers.push_back(closer);
      }
    }
  }

  // Takes what belongs to the arguments off the texts around them.
  bool cut_arguments(std::vector<std::string>& around) const {
    const std::string_view opener = first_byte(calls_.arguments.syntax);
    const std::string_view closer = opener == "(" ? ")" : "}";
    for (std::size_t index = 0; index < around.size(); ++index) {
      std::string_view text = around[index];
      bool is_cut = index == 0 || take_prefix(text, quote_);
      if (index != 0 && !opener.empty()) {
        text = atoms_->trim_start(text);
        is_cut = is_cut && take_prefix(text, closer);
      }
      if (index + 1 != around.size()) {
        is_cut = is_cut && take_suffix(text, key_start_);
        text = trim_end(text);
        is_cut = is_cut && take_suffix(text, opener);
      }
      if (!is_cut) {
        return false;
      }
      around[index] = std::string(text);
    }
    return true;
  }

  // A call's head is what the first and the second call both end with, and its tail is what both
  // are followed by.
  void split(const std::vector<std::string>& around) {
    const std::string& first = around.front();
    const std::string& last = around.back();
    if (around.size() == 2) {
      calls_.heads = {first};
      calls_.tail = last;
      return;
    }
    std::string_view between = around[1];
    const std::string head(atoms_->common_end(between, first));
    between.remove_suffix(head.size());
    calls_.heads = {head};
    calls_.open = first.substr(0, first.size() - head.size());
    calls_.tail = atoms_->common_start(last, between);
    calls_.close = last.substr(calls_.tail.size());
    calls_.separator = between.substr(calls_.tail.size());
    // Where each call is a channel of its own, they are no list.
    if (!format_->answer_open.empty() && trimmed(calls_.open + calls_.close).empty() &&
        !atoms_->tags(*calls_.separator).empty()) {
      add_markup(*calls_.separator, *samples_, *format_);
      calls_.separator = "";
    }
  }

  const Samples* samples_;
  const Atoms* atoms_;
  ReplyFormat* format_;
  CallFormat calls_;
  std::string key_start_;  // What comes just before the first key,
  std::string quote_;      // and just after the last string.
};

}  // namespace

std::optional<CallFormat> derive_calls(const Samples& samples, ReplyFormat& format) {
  return CallDeriver(samples, format).run();
}

}  // namespace nextok::chat
