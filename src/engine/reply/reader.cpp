// Turns one reply's steps into events.

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "engine/chat/turn.h"
#include "engine/reply/layout.h"
#include "nextok/engine/events.h"

namespace nextok {

decoding::TextStart engine::text_start(const Request& request, const std::vector<Token>& prompt,
                                       const Vocabulary& vocabulary) {
  DecodeRequest healed = {
      .prompt = prompt, .vocabulary = vocabulary, .starts_text = request.starts_text};
  if (request.settings.token_healing) {
    healed.sampling = request.sampling.value_or(SamplingSettings());
    healed.settings = request.settings;
    heal(healed);
  }
  return decoding::text_start_of(healed);
}

class ReplyReader::State {
 public:
  State(const PreparedRequest& prepared, std::size_t index, Callback on_event)
      : layout_(prepared.layout), on_event_(std::move(on_event)) {
    if (!layout_ || index >= layout_->starts.size() * prepared.choices) {
      throw InputError("a reader needs a reply of a request that prepare() has made");
    }
    const decoding::TextStart& start = layout_->starts[index / prepared.choices];
    replayed_ = start.replayed;
    drops_space_ = start.drops_space;
    if (layout_->format) {
      const auto& sampling = prepared.request.sampling;
      parser_ = engine::make_parser(layout_->format, prepared.prompts.front(),
                                    sampling ? sampling->seed.value_or(0) : 0,
                                    static_cast<std::uint32_t>(index));
    }
    on_event_(event::Start());
  }

  void read(const Step& step) {
    for (const StepText& piece : step.pieces) {
      add({.text = piece.text, .region = piece.region, .is_marker = piece.is_marker});
    }
    on_event_(event::Picked{&step, new_bytes(step.token), parser_ && parser_->is_unsettled()});
  }

  void finish(Reply& reply) {
    // A reply that was stopped has text that no step delivered.
    if (text_size_ < reply.text.size()) {
      add({.text = std::string_view(reply.text).substr(text_size_), .region = region_});
    }
    if (parser_) {
      parser_->finish(engine::has_stopped(reply.finish_reason));
      report(parser_->take_delta());
      std::ranges::copy(parser_->warnings(), std::back_inserter(reply.warnings));
    }
    close_block();
    on_event_(event::Finish{&reply, parser_ ? &parser_->message() : nullptr,
                            parser_ && parser_->called_tools()});
  }

 private:
  void add(const TextPiece& piece) {
    text_size_ += piece.text.size();
    region_ = piece.region;
    if (!parser_) {
      grow({}, piece.text);
      return;
    }
    parser_->push(piece);
    report(parser_->take_delta());
  }

  void report(const ChatDelta& delta) {
    grow({Region::reasoning}, delta.reasoning_content);
    // Content beside a call comes before its start, or after the end of one that is open.
    const bool is_in_call = open_ && open_->region == Region::tool_call;
    grow({}, is_in_call ? std::string_view() : delta.content);
    for (const ToolCallDelta& call : delta.tool_calls) {
      const event::Block block = {Region::tool_call, call.index};
      open_block({block, call.id, call.name});
      grow(block, call.arguments);
    }
    grow({}, is_in_call ? delta.content : std::string_view());
  }

  void grow(const event::Block& block, std::string_view text) {
    if (!text.empty()) {
      open_block({block});
      on_event_(event::BlockDelta{block, text});
    }
  }

  void open_block(const event::BlockStart& start) {
    if (open_ != start.block) {
      close_block();
      open_ = start.block;
      on_event_(start);
    }
  }

  void close_block() {
    if (const std::optional<event::Block> block = std::exchange(open_, std::nullopt)) {
      on_event_(event::BlockEnd{*block});
    }
  }

  std::string_view new_bytes(Token token) {
    std::string_view bytes = layout_->vocabulary.text(token);
    if (!bytes.empty() && std::exchange(drops_space_, false) && bytes.front() == ' ') {
      bytes.remove_prefix(1);
    }
    const std::size_t skipped = std::min(replayed_, bytes.size());
    replayed_ -= skipped;
    return bytes.substr(skipped);
  }

  std::shared_ptr<const engine::ReplyLayout> layout_;
  Callback on_event_;
  std::unique_ptr<chat::ReplyParser> parser_;  // Null for a raw prompt.
  std::optional<event::Block> open_;
  std::size_t text_size_ = 0;
  Region region_ = Region::visible;  // Of the last text.
  std::size_t replayed_ = 0;         // Bytes of the prompt that the reply has yet to repeat.
  bool drops_space_ = false;         // The first token's leading space is no part of the text.
};

ReplyReader::ReplyReader(const PreparedRequest& prepared, std::size_t index, Callback on_event)
    : state_(std::make_unique<State>(prepared, index, std::move(on_event))) {}
ReplyReader::ReplyReader(ReplyReader&& other) noexcept = default;
ReplyReader& ReplyReader::operator=(ReplyReader&& other) noexcept = default;
ReplyReader::~ReplyReader() = default;

void ReplyReader::read(const Step& step) { state_->read(step); }

void ReplyReader::finish(Reply& reply) { state_->finish(reply); }

}  // namespace nextok
