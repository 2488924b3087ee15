#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "decode/loop/budget.h"
#include "decode/text/stops.h"
#include "decode/text/white_space.h"
#include "engine/snapshot/snapshot.h"
#include "nextok/decode/text_stream.h"

namespace nextok::engine {
namespace {

// In version 1, stop strings also saw the white space after a closing marker.
bool stopped_after_marker(const DecodeRequest& request, std::span<const Token> tokens) {
  std::vector<std::string> stops = request.settings.stop;
  if (request.settings.stop_at_line_break) {
    stops.insert(stops.end(), decoding::kLineBreaks.begin(), decoding::kLineBreaks.end());
  }
  decoding::StopFinder finder({.stop = stops});
  TextStream text(request.vocabulary, {.region = request.first_region()});
  bool after_marker = false;
  bool stopped = false;
  for (const Token token : tokens) {
    stopped = false;
    for (const TextPiece& piece : text.push(token)) {
      if (piece.region != Region::visible) {
        after_marker = true;
        finder.restart();
      } else if (after_marker) {
        for (const char byte : piece.text) {
          stopped = finder.step(byte) != 0 || stopped;
        }
      }
    }
  }
  return stopped && std::cmp_greater(tokens.size(), request.settings.min_tokens);
}

}  // namespace

void upgrade_from_version_1(Transcript& transcript) {
  DecodeRequest& request = transcript.request;
  DecodeSettings& settings = request.settings;
  validate(settings);
  std::vector<Token> tokens(transcript.picks.size());
  std::ranges::transform(transcript.picks, tokens.begin(), &Picked::token);
  transcript.ended_early = transcript.ended_early || stopped_after_marker(request, tokens);

  // In version 1, the tokens that healing replays counted toward min_tokens and max_tokens.
  const auto replayed = static_cast<std::int64_t>(
      decoding::count_replayed(tokens, request.replay_bytes().size(), request.vocabulary));
  settings.min_tokens = std::max<std::int64_t>(0, settings.min_tokens - replayed);
  if (settings.max_tokens > replayed) {
    settings.max_tokens -= replayed;
  } else if (settings.max_tokens > 0) {
    transcript.ended_early = true;  // A budget of 0 would leave no room for its tokens.
  }
}

}  // namespace nextok::engine
