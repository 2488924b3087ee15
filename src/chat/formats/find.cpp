#include "chat/formats/find.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "chat/formats/derive.h"
#include "chat/formats/known_formats.h"
#include "chat/formats/writer.h"
#include "chat/prompt/probes.h"
#include "chat/reply/markers.h"
#include "nextok/error.h"

namespace nextok::chat {
namespace {

// The template is asked first, since a fine-tuned model may keep tokens that it no longer uses.
ReplyFormat known_reasoning(const FormatSources& sources) {
  const auto is_used = [&](const KnownFormat& known) {
    return sources.text.find(known.format.reasoning_open) != std::string_view::npos ||
           sources.text.find(known.format.reasoning_close) != std::string_view::npos;
  };
  const std::span<const KnownFormat> formats = reasoning_formats();
  auto found = std::ranges::find_if(formats, is_used);
  if (found == formats.end()) {
    found = std::ranges::find_if(formats, [&](const KnownFormat& known) {
      return sources.tokens.all.contains(known.format.reasoning_close) ||
             sources.tokens.all.contains(known.format.reasoning_open);
    });
  }
  return found == formats.end() ? ReplyFormat() : found->format;
}

ReplyFormat overlaid(ReplyFormat format, const ReplyFormat& over) {
  if (!over.reasoning_open.empty()) {
    format.reasoning_open = over.reasoning_open;
    format.reasoning_close = over.reasoning_close;
  }
  if (!over.answer_open.empty() || !over.markup.empty()) {
    format.answer_open = over.answer_open;
    format.markup = over.markup;
  }
  format.calls = over.calls ? over.calls : format.calls;
  return format;
}

class Finder {
 public:
  explicit Finder(const FormatSources& sources)
      : sources_(&sources), atoms_(sources.tokens.all), found_{known_reasoning(sources)} {
    if (sources.plain != nullptr) {
      samples_.emplace(*sources.with_tools, sources.tokens, atoms_);
    }
  }

  FoundFormat run() {
    const ReplyFormat stated = sources_->stated.value_or(ReplyFormat());
    find_framing();
    found_.format = overlaid(found_.format, stated);
    const std::string origin = stated.calls ? "stated" : find_calls();
    found_.format = overlaid(found_.format, stated);
    if (!found_.format.calls) {
      found_.format.calls = built_in_calls();
      found_.is_built_in = true;
    }
    if (sources_->stated) {
      check_stated(stated);
    }
    set_markers();
    summarise(sources_->stated && !stated.calls ? "stated, with calls " + origin : origin);
    return std::move(found_);
  }

 private:
  [[nodiscard]] bool holds_end_token(std::string_view text) const {
    return before_end_token(text, atoms_, sources_->tokens).has_value();
  }

  // A template that prints a whole message leaves the probe's own words in what is derived.
  [[nodiscard]] bool can_be_written(const ReplyFormat& format) const {
    return !fault_of(format) && std::ranges::none_of(texts_of(format), [this](const auto& text) {
      return holds_end_token(text) || text.find("PROBE_") != std::string::npos;
    });
  }

  void check_stated(const ReplyFormat& stated) const {
    for (const std::string& text : texts_of(stated)) {
      if (holds_end_token(text)) {
        throw InputError("reply_format",
                         fmt::format("reply_format: {:?} holds a token that ends a reply", text));
      }
    }
    if (!reads_own_calls(found_.format)) {
      throw InputError("reply_format",
                       "reply_format is ambiguous: a call that is written in it cannot be read "
                       "back. Check that no marker is the start of another, or of a value");
    }
  }

  void find_framing() {
    if (!samples_) {
      return;
    }
    ReplyFormat format = derive_framing(*samples_, found_.format);
    if (sources_->plain != sources_->with_tools) {
      format =
          overlaid(derive_framing(Samples(*sources_->plain, sources_->tokens, atoms_), {}), format);
    }
    if (can_be_written(format)) {
      found_.format = std::move(format);
    }
  }

  bool try_format(ReplyFormat format) {
    const bool is_right = can_be_written(format) && reads_back(samples_.value(), format);
    if (is_right) {
      found_.format = std::move(format);
    }
    return is_right;
  }

  // Returns where the format came from.
  std::string find_calls() {
    if (samples_ && samples_->chat_template().can().shows_calls) {
      for (const KnownFormat& known : formats_beyond_templates()) {
        if (try_format(overlaid(found_.format, known.format))) {
          return std::string(known.name);
        }
      }
      ReplyFormat format = found_.format;
      format.calls = derive_calls(*samples_, format);
      if (format.calls && try_format(std::move(format))) {
        return "derived from the chat template";
      }
    }
    if (samples_ && !samples_->chat_template().can().shows_tools) {
      return "built in, since the chat template has no tools";
    }
    if (samples_ && samples_->chat_template().can().shows_calls) {
      return "built in, since the chat template's calls could not be read back";
    }
    return find_calls_by_tags();
  }

  std::string find_calls_by_tags() {
    const ChatTemplate::Text offer =
        samples_ ? samples_->chat_template().probe({probe::question()}) : std::nullopt;
    for (const bool by_offer : {true, false}) {
      const auto is_known = [&](const std::string& marker) {
        return std::ranges::all_of(atoms_.tags(marker), [&](std::string_view tag) {
          return by_offer ? shows(offer, tag) : sources_->tokens.all.contains(tag);
        });
      };
      for (const KnownFormat& known : formats_by_tags()) {
        if (std::ranges::all_of(texts_of(known.format), is_known) && can_be_written(known.format)) {
          found_.format.calls = known.format.calls;
          return std::string(known.name);
        }
      }
    }
    return samples_ ? "built in, since the chat template writes no calls" : "built in";
  }

  // What the template writes inside an assistant's turn.
  [[nodiscard]] std::vector<std::string> texts_in_replies() const {
    if (!samples_) {
      return {};
    }
    const std::string answer =
        samples_->reply(probe::with(probe::answer(), "reasoning_content", probe::kReasoning));
    const std::string calls = samples_->reply(probe::calls());
    std::vector<std::string> texts;
    if (answer.find(probe::kAnswer) != std::string::npos) {
      texts.emplace_back(up_to(answer, probe::kAnswer));
    }
    if (calls.find(probe::kOtherValue) != std::string::npos) {
      texts.emplace_back(up_to(calls, probe::kOtherValue));
      texts.emplace_back(samples_->calls_end(after(calls, probe::kOtherValue)));
    }
    return texts;
  }

  void set_markers() {
    RegionMarkers& markers = found_.markers = region_markers(found_.format, atoms_);
    // A model that was never taught the built-in markers may write them about anything.
    if (found_.is_built_in && !sources_->tokens.all.contains(markers.tool_call_open) &&
        sources_->text.find(markers.tool_call_open) == std::string_view::npos) {
      markers.tool_call_open = markers.tool_call_close = "";
    }
    std::set<std::string> tokens;
    for (const auto& texts : {texts_of(found_.format), texts_in_replies()}) {
      for (const std::string& text : texts) {
        for (const std::string_view token : atoms_.special_tokens(text)) {
          tokens.emplace(token);
        }
      }
    }
    markers.tokens.assign(tokens.begin(), tokens.end());
  }

  void summarise(const std::string& origin) {
    const ReplyFormat& format = found_.format;
    const OrderedJson call = {{"function", {{"name", "f"}, {"arguments", {{"k", "v"}}}}}};
    std::string& summary = found_.summary = origin + ". A call: ";
    summary += trimmed(text_of(write_calls(format.calls.value(), OrderedJson::array({call}))));
    if (!format.reasoning_open.empty()) {
      summary += fmt::format(". Reasoning: {}...{}", format.reasoning_open, format.reasoning_close);
    }
    summary = replaced(summary, "\n", "\\n");
  }

  const FormatSources* sources_;
  Atoms atoms_;
  std::optional<Samples> samples_;
  FoundFormat found_;
};

}  // namespace

FoundFormat find_format(const FormatSources& sources) { return Finder(sources).run(); }

}  // namespace nextok::chat
