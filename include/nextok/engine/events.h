#pragma once

// A reply as a stream of events, which a front end only has to put into its own words:
//
//   Start, then for each token any of BlockStart, BlockDelta and BlockEnd and then Picked, then
//   the last of those block events, and Finish.

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "nextok/chat.h"
#include "nextok/engine/prepare.h"

namespace nextok {

// What an event refers to lasts until the callback returns.
namespace event {

struct Start {};

// A run of reasoning, of the answer or of one call's arguments. One block is open at a time. The
// reply to a prompt that is not messages is one visible block, markers and all.
struct Block {
  Region region = Region::visible;
  std::size_t call = 0;  // For a call: its index in the message.

  bool operator==(const Block&) const = default;
};

struct BlockStart {
  Block block;
  std::string_view call_id = {};
  std::string_view call_name = {};
};

struct BlockDelta {
  Block block;
  std::string_view text;  // Whole UTF-8, and not empty.
};

struct BlockEnd {
  Block block;
};

// A token, with its logprobs. It comes after the block events that it made final.
struct Picked {
  const Step* step;
  // What it adds to the reply's text, whether or not that is held back yet. A token that repeats
  // the prompt under token_healing adds less than it spells.
  std::string_view new_bytes;
  // Its text may begin a marker or a call, which only the next tokens can tell. Its record then
  // says `visible` either way.
  bool is_unsettled = false;
};

struct Finish {
  const Reply* reply;          // With the counts of tokens, the finish_reason and the warnings.
  const ChatMessage* message;  // Null unless the prompt was messages.
  bool called_tools = false;   // As ChatReader::called_tools().
};

}  // namespace event

using ReplyEvent = std::variant<event::Start, event::BlockStart, event::BlockDelta, event::BlockEnd,
                                event::Picked, event::Finish>;

// Turns the steps of one reply into its events. ReplyStream does this for you; use a reader with a
// Sequence. One thread uses it at a time.
class ReplyReader {
 public:
  using Callback = std::function<void(const ReplyEvent& event)>;

  // `index` is the prompt's times `choices`, plus the choice. It calls `on_event` with Start.
  ReplyReader(const PreparedRequest& prepared, std::size_t index, Callback on_event);
  ReplyReader(const ReplyReader&) = delete;
  ReplyReader(ReplyReader&& other) noexcept;
  ReplyReader& operator=(const ReplyReader&) = delete;
  ReplyReader& operator=(ReplyReader&& other) noexcept;
  ~ReplyReader();

  void read(const Step& step);

  // Call it once, however the reply ended. The reply gains a warning for each call that is broken.
  void finish(Reply& reply);

 private:
  class State;

  std::unique_ptr<State> state_;
};

// All the replies to a request, decoded as one batch.
class ReplyStream {
 public:
  // `index` is as for a ReplyReader.
  using Callback = std::function<void(std::size_t index, const ReplyEvent& event)>;

  // Throws InputError for all that can be refused before any work, and starts none.
  ReplyStream(const Engine& engine, PreparedRequest prepared);
  ReplyStream(const ReplyStream&) = delete;
  ReplyStream(ReplyStream&& other) noexcept;
  ReplyStream& operator=(const ReplyStream&) = delete;
  ReplyStream& operator=(ReplyStream&& other) noexcept;
  ~ReplyStream();

  // Call it once. `on_event` runs on this thread. The Finish events come last, in order. An error
  // in one reply, or from the callback, ends them all.
  std::vector<Reply> run(const Callback& on_event = {});

  // For the callback: ends a reply after this token, by `length`, with the cause in a warning.
  void cut(std::size_t index, std::string cause);

 private:
  class State;

  std::unique_ptr<State> state_;
};

// Of the replies to one request. A prompt counts once, however many choices it has.
struct Usage {
  std::size_t prompt_tokens = 0;
  std::size_t cached_tokens = 0;
  std::size_t completion_tokens = 0;
  std::size_t reasoning_tokens = 0;  // Of the completion_tokens.
};

struct Timings {
  double prefill_ms = 0;  // Until the first token's row, any wait for a cache included.
  double decode_ms = 0;   // From there to the last token.
  double tokens_per_second = 0;
  double sample_us_per_token = 0;
};

Usage usage_of(std::span<const Reply> replies);
Timings timings_of(std::span<const Reply> replies);

// Each figure under the name of its member, for a report.
std::map<std::string, double> by_name(const Timings& timings);

}  // namespace nextok
