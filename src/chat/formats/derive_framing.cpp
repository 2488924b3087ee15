#include <algorithm>
#include <string>
#include <vector>

#include "chat/formats/derive.h"
#include "chat/prompt/probes.h"

namespace nextok::chat {
namespace {

using probe::kAnswer, probe::kReasoning;

// A turn with reasoning, before an answer or else before a call. It is empty if neither shows it.
std::string reasoning_turn(const Samples& samples) {
  for (const OrderedJson& message : {probe::answer(), probe::calls()}) {
    std::string turn = samples.turn(probe::with(message, "reasoning_content", kReasoning));
    if (turn.find(kReasoning) != std::string::npos) {
      return turn;
    }
  }
  return "";
}

// `start` is a turn up to its reasoning.
std::string_view opener_in(std::string_view start, std::string_view closer,
                           const Samples& samples) {
  const Atoms& atoms = samples.atoms();
  const std::string& plain = samples.opening(false);
  const std::size_t header = std::min(atoms.common_start(start, samples.opening(true)).size(),
                                      start.starts_with(plain) ? plain.size() : start.size());
  if (!trimmed(start.substr(header)).empty()) {
    return start.substr(header);
  }
  // The generation prompt opens the reasoning: in words that a past turn lacks, or by its last tag.
  const std::string_view more = std::string_view(samples.opening(true)).substr(header);
  if (!trimmed(more).empty() && more.find(closer) == std::string_view::npos) {
    return more;
  }
  const std::vector<std::string_view> tags = atoms.tags(start);
  const bool ends_with_tag = !tags.empty() && atoms.trim(from(start, tags.back())) == tags.back();
  return ends_with_tag ? tags.back() : "";
}

std::string as_marker(std::string_view text, const Atoms& atoms) {
  return std::string(atoms.trim_end(atoms.trim_header(text)));
}

// Returns what lies between the reasoning's closer and the answer.
std::string derive_reasoning(const Samples& samples, ReplyFormat& format) {
  const Atoms& atoms = samples.atoms();
  const std::string turn = reasoning_turn(samples);
  const bool has_answer = turn.find(kAnswer) != std::string::npos;
  const std::string_view rest = up_to(after(turn, kReasoning), has_answer ? kAnswer : probe::kTool);
  const std::vector<std::string_view> tags = atoms.tags(rest);
  if (tags.empty() && !has_answer) {
    return "";
  }
  const std::string_view closer = atoms.trim(tags.empty() ? rest : through(rest, tags.front()));
  const std::string opener = as_marker(opener_in(up_to(turn, kReasoning), closer, samples), atoms);
  if (closer.empty() || opener.empty()) {
    return "";
  }
  format.reasoning_open = opener;
  format.reasoning_close = closer;
  return has_answer ? std::string(after(rest, closer)) : "";
}

// Many templates never write past reasoning, but turn it off with an empty pair of markers.
void derive_reasoning_from_switch(const Samples& samples, ReplyFormat& format) {
  const std::string& on = samples.opening(true);
  const std::string& off = samples.opening(false);
  const std::vector<std::string_view> tags = samples.atoms().tags(off);
  if (on == off || tags.size() < 2) {
    return;
  }
  const std::string_view opener = tags[tags.size() - 2];
  const std::string pair = std::string(opener) + std::string(tags.back());
  if (opener != tags.back() && replaced(tags.back(), "/", "") == opener &&
      without_spaces(off).ends_with(pair)) {
    format.reasoning_open = opener;
    format.reasoning_close = tags.back();
  }
}

void add_answer_opener(std::string_view text, const Samples& samples, ReplyFormat& format) {
  text = after_framing(text, format);
  std::string opener = as_marker(text, samples.atoms());
  if (!opener.empty() && samples.atoms().tags(opener).empty()) {
    opener += after(text, opener);  // A bare word needs what ends it.
  }
  if (!opener.empty() && !samples.holds_end_token(opener)) {
    format.answer_open.push_back(opener);
  }
}

}  // namespace

void add_markup(std::string_view text, const Samples& samples, ReplyFormat& format) {
  const auto add = [&](std::string_view marker) {
    if (!samples.atoms().tags(marker).empty() && !samples.holds_end_token(marker) &&
        std::ranges::count(format.markup, marker) == 0) {
      format.markup.emplace_back(marker);
    }
  };
  // In channels, what closes the reasoning closes any other part too.
  if (!format.reasoning_close.empty() && trimmed(text).starts_with(format.reasoning_close)) {
    add(format.reasoning_close);
  }
  add(samples.atoms().trim(after_framing(text, format)));
}

ReplyFormat derive_framing(const Samples& samples, const ReplyFormat& known) {
  ReplyFormat format;
  const std::string before_answer = derive_reasoning(samples, format);
  if (format.reasoning_open.empty()) {
    derive_reasoning_from_switch(samples, format);
  }
  if (format.reasoning_open.empty()) {
    format = known;
  }
  if (const std::string reply = samples.reply(probe::answer());
      reply.find(kAnswer) != std::string::npos) {
    add_answer_opener(up_to(reply, kAnswer), samples, format);
  }
  add_markup(samples.answer_end(), samples, format);
  if (format.answer_open.empty()) {
    return format;
  }
  add_markup(up_to(before_answer, trimmed(format.answer_open.front())), samples, format);
  // Text before a call may have a channel of its own.
  if (const std::string reply = samples.reply(probe::with(probe::calls(), "content", kAnswer));
      reply.find(kAnswer) < reply.find(probe::kTool)) {
    add_answer_opener(up_to(reply, kAnswer), samples, format);
    if (trimmed(after(reply, kAnswer)).starts_with(format.reasoning_close)) {
      add_markup(format.reasoning_close, samples, format);
    }
  }
  return format;
}

}  // namespace nextok::chat
