#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "decode/constraints/shortlist.h"
#include "nextok/decode/request.h"
#include "nextok/sampling/sampler.h"
#include "sampling/penalties/breaker_table.h"

namespace nextok::decoding {

// What follows from a request's settings and vocabulary, whatever its prompt and choice. It can
// take megabytes, so the replies of one request share it. Threads may too.
class SharedSettings {
 public:
  // Throws SettingError.
  explicit SharedSettings(const DecodeRequest& request);

  [[nodiscard]] const Sampler& sampler() const { return sampler_; }
  // The same bias and penalties, at temperature 0.
  [[nodiscard]] const Sampler& greedy_sampler() const;
  // Null if the settings allow none.
  [[nodiscard]] const Shortlist* shortlist() const { return shortlist_.get(); }

  // The tokens that end a reply, sorted.
  [[nodiscard]] std::span<const Token> enders() const { return enders_; }
  // Of settings that were set aside.
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  std::vector<std::string> warnings_;
  std::shared_ptr<const sampling::BreakerTable> breakers_;  // Null if DRY is off.
  Sampler sampler_;
  std::unique_ptr<const Shortlist> shortlist_;
  std::vector<Token> enders_;
  mutable std::once_flag greedy_made_;
  mutable std::optional<Sampler> greedy_;
};

// The same request, with a summary at most of its logprobs.
DecodeRequest without_records(DecodeRequest request);

}  // namespace nextok::decoding
