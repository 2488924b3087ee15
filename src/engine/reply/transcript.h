#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "decode/shared_settings.h"
#include "nextok/decode/pick_state.h"
#include "nextok/decode/request.h"
#include "nextok/engine/options.h"

namespace nextok::engine {

// All that a reply so far can be built again from: what a fork copies and a snapshot holds.
struct Transcript {
  DecodeRequest request;          // Healed and seeded, with no constraints.
  std::size_t prompt_tokens = 0;  // Before healing.
  DraftOptions draft;
  std::vector<Picked> picks;  // With the end token, if one came.
  bool ended_early = false;
  std::size_t dropped_tokens = 0;  // Only to be reported, and no part of a snapshot.
};

// A request's sampling settings, which all its prompts and choices share.
struct SharedSampling {
  // Throws SettingError.
  explicit SharedSampling(const DecodeRequest& request)
      : given(request.sampling), made(std::make_shared<decoding::SharedSettings>(request)) {}

  SamplingSettings given;
  std::shared_ptr<const decoding::SharedSettings> made;
};

// Where a reply starts, which the choices of one prompt share.
struct ReplyStart {
  std::shared_ptr<const SharedSampling> sampling;
  DecodeRequest request;  // With the default sampling settings.
  std::size_t prompt_tokens = 0;
  DraftOptions draft;
  std::size_t dropped_tokens = 0;
};

// Reads a reply's transcript in place, and converts to a copy of it. `request` is that of the
// ReplyStart, so it has neither the reply's choice nor its sampling settings.
struct TranscriptView {
  const DecodeRequest& request;
  const SamplingSettings& sampling;
  std::uint32_t choice;
  std::size_t prompt_tokens;
  const DraftOptions& draft;
  const std::vector<Picked>& picks;
  bool ended_early;
  std::size_t dropped_tokens;

  [[nodiscard]] DecodeRequest whole_request() const {
    DecodeRequest whole = request;
    whole.sampling = sampling;
    whole.choice = choice;
    return whole;
  }

  operator Transcript() const {  // NOLINT(google-explicit-constructor): it stands in for one.
    return {whole_request(), prompt_tokens, draft, picks, ended_early, dropped_tokens};
  }
};

}  // namespace nextok::engine
