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

// A request and the tokens picked for it so far, from which the state of its reply can be rebuilt.
// It is what a fork copies and a snapshot holds.
struct Transcript {
  DecodeRequest request;          // Healed and seeded, with no constraints.
  std::size_t prompt_tokens = 0;  // Before healing.
  DraftOptions draft;
  std::vector<Picked> picks;       // With the end token, if one came.
  bool ended_early = false;        // The caller stopped it.
  std::size_t dropped_tokens = 0;  // By keep_end. Only reported, and not saved in a snapshot.
};

// A request's sampling settings, which all its prompts and choices share.
struct SharedSampling {
  // Throws SettingError.
  explicit SharedSampling(const DecodeRequest& request)
      : settings(request.sampling), prepared(std::make_shared<decoding::SharedSettings>(request)) {}

  SamplingSettings settings;
  std::shared_ptr<const decoding::SharedSettings> prepared;  // The sampler and its tables.
};

// The part of a Transcript that the choices of one prompt share, so that it is stored once.
struct ReplyStart {
  std::shared_ptr<const SharedSampling> sampling;
  DecodeRequest request;  // Its own sampling settings are blank: see `sampling`.
  std::size_t prompt_tokens = 0;
  DraftOptions draft;
  std::size_t dropped_tokens = 0;
};

// A reply's Transcript without the copying; converting it makes the copy. `request` is that of the
// ReplyStart, so it lacks the reply's choice and sampling settings, which whole_request() adds.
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
