#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nextok/decode/pick_state.h"
#include "nextok/decode/records.h"
#include "nextok/decode/request.h"
#include "nextok/decode/text_stream.h"

namespace nextok {

enum class FinishReason : std::uint8_t {
  length,       // max_tokens or max_reply_length was reached.
  end_token,    // An end token, or one of stop_token_ids.
  stop_string,  // Or the end of a line, a sentence or the last of max_words.
  caller,       // should_continue said no.
};

std::string_view to_string(FinishReason reason);

// Each is optional. For each token they are called in this order, on the caller's thread.
struct DecodeCallbacks {
  // Gets the raw logits and the mask of each pick, including that of an end token. Unlike the other
  // callbacks it runs on the thread that picks, so it may see a token past a stop. It is not called
  // for a pick on a device.
  RowObserver on_row = {};
  // The record is null unless logprob_level is `tokens`.
  std::function<void(Token token, const TokenRecord* record)> on_token = {};
  // For each piece that the token completes, and at the end for what was held back.
  std::function<void(const TextPiece& piece)> on_text = {};
  std::function<bool()> should_continue = {};
};

struct DecodeResult {
  std::vector<Token> tokens;  // Without the end token.
  std::string text;
  // When healing a prompt that ends inside a character, the text starts with that whole character.
  // This many of its bytes are in the prompt already.
  std::size_t replaced_bytes = 0;
  FinishReason finish_reason = FinishReason::length;
  std::optional<Token> end_token;
  // How many tokens the model was given after the prompt. It may be one less than `tokens` holds,
  // or more: trim the cache to what you keep.
  std::size_t consumed = 0;
  std::size_t drafted = 0;
  std::size_t accepted = 0;
  std::uint64_t seed = 0;
  std::optional<LogprobReport> logprobs;
  std::vector<std::string> warnings;
  std::chrono::nanoseconds picking_time = {};
  // How many of the first `tokens` only repeat what token healing took off the prompt. They do not
  // count towards max_tokens.
  std::size_t replayed_tokens = 0;
  std::size_t reasoning_tokens = 0;  // Those of `tokens` in that region, with its markers.
  std::string stop_string = {};      // The one that ended the reply, if any did.
};

// The half of a generation that advances as each token is confirmed: the text, the stop strings,
// the logprob records and the callbacks. One thread uses it at a time.
class OutputState {
 public:
  // Throws SettingError.
  OutputState(const DecodeRequest& request, DecodeCallbacks callbacks);
  OutputState(const OutputState&) = delete;
  OutputState(OutputState&& other) noexcept;
  OutputState& operator=(const OutputState&) = delete;
  OutputState& operator=(OutputState&& other) noexcept;
  ~OutputState();

  // How many more tokens the reply may take, or 0 once it has finished. Tokens that only repeat
  // what token healing took off the prompt are not counted.
  [[nodiscard]] std::size_t room() const;

  // Appends the next token and runs the callbacks. Throws InputError if room() is 0.
  void confirm(const Picked& picked);

  // Delivers the text that was held back. Call it once, last.
  DecodeResult finish(const PickState& picks);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace nextok
