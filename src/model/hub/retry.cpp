#include "model/hub/retry.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

namespace nextok::model::hub {
namespace {

using std::chrono::milliseconds;

constexpr unsigned kAttempts = 5;
constexpr milliseconds kFirstWait{250};
// The hub counts requests in windows of five minutes.
constexpr milliseconds kMaxWait{301'000};
constexpr milliseconds kPollInterval{50};

}  // namespace

void Retry::after(const Transient& failure) {
  const milliseconds backoff = kFirstWait * (1U << failures_);
  if (++failures_ == kAttempts) {
    throw Error(fmt::format("{} (tried {} times)", failure.what(), kAttempts));
  }
  const auto wait = std::clamp<milliseconds>(failure.wait(), backoff, kMaxWait);
  reporter_->announce_wait(fmt::format("{}; trying again in {} s", failure.what(),
                                       std::chrono::duration<double>(wait).count()));
  for (milliseconds waited{}; waited < wait; waited += kPollInterval) {
    if (reporter_->cancelled()) {
      throw Cancelled();
    }
    std::this_thread::sleep_for(kPollInterval);
  }
}

}  // namespace nextok::model::hub
