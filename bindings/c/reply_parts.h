#pragma once

// What nextok_decode and a nextok_generation have in common.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "nextok/decode/output_state.h"
#include "settings.h"
#include "views.h"

namespace nextok {
class Matcher;
}

struct nextok_matcher : nextok::c::Handle<nextok::c::Kind::matcher> {
  std::shared_ptr<nextok::Matcher> matcher;
  // Through this, the loops need not link the grammar library, which a core build lacks.
  std::function<std::shared_ptr<nextok::Constraint>()> for_a_loop;
};

namespace nextok::c {

std::shared_ptr<Constraint> mask_constraint(nextok_mask_callback mask, void* user);

// `Given` is a nextok_loop or a nextok_generation_options. The request is healed.
template <class Given>
DecodeRequest decode_request_of(const Given& given, std::vector<std::string>& warnings) {
  if (given.prompt_count == 0) {
    refuse("the prompt", "is empty");
  }
  const auto options = options_for<ReplySettings>(given.settings, "a token loop");
  warnings = options.check();
  DecodeRequest request = {.prompt = vector_of(given.prompt, given.prompt_count, "prompt"),
                           .sampling = options.template part<SamplingSettings>(),
                           .settings = options.template part<DecodeSettings>(),
                           .choice = given.choice};
  if (given.vocabulary != nullptr) {
    request.vocabulary = handle_of(given.vocabulary, "vocabulary").vocabulary;
  } else if (given.on_text != nullptr) {
    refuse("on_text", "needs a vocabulary");
  }
  if (given.mask != nullptr) {
    request.constraints.push_back(mask_constraint(given.mask, given.user));
  }
  if (given.matcher != nullptr) {
    request.constraints.push_back(handle_of(given.matcher, "matcher").for_a_loop());
  }
  heal(request);
  return request;
}

template <class Given>
DecodeCallbacks callbacks_of(const Given& given) {
  const auto keep_going = std::make_shared<bool>(true);
  DecodeCallbacks callbacks = {.should_continue = [keep_going] { return *keep_going; }};
  if (given.on_token != nullptr) {
    callbacks.on_token = [given, keep_going](Token token, const TokenRecord* record) {
      std::optional<RecordView> view;
      const nextok_record* shown = record != nullptr ? &view.emplace(*record) : nullptr;
      *keep_going = given.on_token(given.user, token, shown) != 0 && *keep_going;
    };
  }
  if (given.on_text != nullptr) {
    callbacks.on_text = [given, keep_going](const TextPiece& piece) {
      const std::string text(piece.text);
      const nextok_piece shown = piece_of(text, piece.region, piece.is_marker);
      *keep_going = given.on_text(given.user, &shown) != 0 && *keep_going;
    };
  }
  return callbacks;
}

}  // namespace nextok::c
