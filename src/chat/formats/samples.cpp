#include "chat/formats/samples.h"

#include <algorithm>
#include <vector>

#include "chat/prompt/probes.h"

namespace nextok::chat {

std::string_view up_to(std::string_view text, std::string_view part) {
  return text.substr(0, text.find(part));
}

std::string_view after(std::string_view text, std::string_view part) {
  return text.substr(std::min(text.size(), up_to(text, part).size() + part.size()));
}

std::string_view after_framing(std::string_view reply, const ReplyFormat& format) {
  ReplyFormat framing = format;
  framing.calls.reset();
  const std::vector<std::string> markers = texts_of(framing);
  for (;;) {
    const auto marker = std::ranges::find_if(markers, [&](const std::string& each) {
      return !trimmed(each).empty() && trimmed(reply).starts_with(trimmed(each));
    });
    if (marker == markers.end()) {
      return reply;
    }
    reply = after(reply, trimmed(*marker));
  }
}

std::optional<std::string_view> before_end_token(std::string_view text, const Atoms& atoms,
                                                 const SpecialTokens& tokens) {
  for (const std::string_view token : atoms.special_tokens(text)) {
    if (tokens.ends.contains(token)) {
      return before(text, token);
    }
  }
  return std::nullopt;
}

Samples::Samples(const ChatTemplate& chat_template, const SpecialTokens& tokens, const Atoms& atoms)
    : template_(&chat_template),
      tokens_(&tokens),
      atoms_(&atoms),
      opening_(chat_template.probe_opening(false).value_or("")),
      thinking_opening_(chat_template.probe_opening(true).value_or("")),
      after_answer_(after(turn(probe::answer()), probe::kAnswer)),
      after_calls_(chat_template.can().shows_calls ? after(turn(probe::calls()), probe::kOtherValue)
                                                   : after_answer_) {}

std::string Samples::turn(const OrderedJson& message) const {
  return template_->probe_turn(message).value_or("");
}

std::string Samples::reply(const OrderedJson& message) const {
  const std::string text = turn(message);
  std::size_t start = atoms_->common_start(text, thinking_opening_).size();
  // A generation prompt may hold instructions that a past turn lacks. Its last tag is then the
  // clue.
  const std::string_view header = up_to(up_to(text, "PROBE_"), "probe_");
  const std::vector<std::string_view> tags = atoms_->tags(thinking_opening_);
  if (!tags.empty() && header.find(tags.back()) != std::string_view::npos) {
    start = std::max(start, header.find(tags.back()) + tags.back().size());
  }
  return text.substr(start);
}

// Where the vocabulary does not tell, a turn's end is what an answer and a call both end with, or
// else the last tag of each.
std::string_view Samples::without_turn_end(std::string_view text, std::string_view other) const {
  const std::string_view shared = atoms_->common_end(text, other);
  text.remove_suffix(shared.size());
  other.remove_suffix(shared.size());
  if (const std::optional<std::string_view> cut = before_end_token(text, *atoms_, *tokens_)) {
    return *cut;
  }
  const std::vector<std::string_view> tags = atoms_->tags(text);
  const bool has_own_end = atoms_->tags(shared).empty() && !tags.empty() &&
                           !atoms_->tags(after_answer_).empty() && !holds_end_token(other);
  return has_own_end ? before(text, tags.back()) : text;
}

std::string Samples::answer_end() const {
  const std::optional<std::string_view> cut = before_end_token(after_answer_, *atoms_, *tokens_);
  return std::string(atoms_->trim(cut ? *cut : without_turn_end(after_answer_, after_calls_)));
}

std::string_view Samples::calls_end(std::string_view text) const {
  return without_turn_end(text, after_answer_);
}

}  // namespace nextok::chat
