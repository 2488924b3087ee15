#include "runtime/evaluate.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "support/random.h"

namespace nextok::test {
namespace {

using runtime::Feed;
using runtime::Runtime;

constexpr std::size_t kSlots = 4;

// Takes one sequence to the end of its tokens, by a different route for each seed.
class Wanderer {
 public:
  Wanderer(std::filesystem::path gguf, const std::string& kv, std::uint64_t seed)
      : gguf_(std::move(gguf)),
        options_{.sequences = kSlots, .runtime = "native", .kv = kv, .draft_head = true},
        random_(seed) {
    restart();
  }

  void expect(std::span<const Token> tokens, const LogitRows& expected) {
    for (std::size_t turn = 0; position() < tokens.size(); ++turn) {
      const auto size = random_.one_of<std::size_t>({1, 1, 2, 3, 4, 5, 7, 8, 9, 17, 40});
      const std::size_t count = std::min(size, tokens.size() - position());
      const Feed feed{slot_, tokens.subspan(position(), count), 1 + random_.below(count)};
      std::size_t row = step_among_neighbours(feed);
      for (std::size_t at = position() - feed.logit_rows; at < position(); ++at) {
        const std::span<const float> logits = runtime_->logits(row++);
        ASSERT_EQ(std::memcmp(logits.data(), expected[at].data(), logits.size_bytes()), 0)
            << "at position " << at << ", in a step of " << count << " on " << runtime_->summary();
      }
      disturb(turn, tokens);
    }
  }

 private:
  std::size_t position() const { return runtime_->length(slot_); }

  std::vector<Token> noise(std::size_t most) {
    return random_tokens(1 + random_.below(most), runtime_->vocabulary_size(), random_.bits());
  }

  void restart() {
    options_.threads = options_.threads % 3 + 1;
    runtime_ = runtime::load(gguf_, options_);
  }

  // Returns the first of the feed's rows.
  std::size_t step_among_neighbours(const Feed& own) {
    std::vector<std::vector<Token>> others(kSlots);
    std::vector<Feed> feeds;
    std::size_t rows_before = 0;
    for (std::size_t slot = 0; slot < kSlots; ++slot) {
      if (slot == slot_) {
        feeds.push_back(own);
      } else if (random_.one_in(3)) {
        others[slot] = noise(5);
        feeds.push_back({slot, others[slot], random_.below(2)});
        rows_before += slot < slot_ ? feeds.back().logit_rows : 0;
      }
    }
    runtime_->forward(feeds);
    return rows_before;
  }

  void disturb(std::size_t turn, std::span<const Token> tokens) {
    const std::size_t kept = position();
    const std::size_t next_slot = (slot_ + 1) % kSlots;
    if (turn % 4 == 0) {
      const std::vector<std::byte> saved = runtime_->save(slot_);
      restart();
      runtime_->load(slot_ = next_slot, saved);
    } else if (turn % 4 == 1) {
      runtime_->fork(slot_, next_slot);
      runtime_->trim(slot_, std::max(kept / 2, runtime_->shortest_trim(slot_)));
      evaluate(*runtime_, noise(2), std::exchange(slot_, next_slot));
    } else if (turn % 4 == 2) {
      evaluate(*runtime_, noise(4), slot_);
      runtime_->trim(slot_, kept);
    } else if (const std::size_t back = random_.below(kept - runtime_->shortest_trim(slot_) + 1);
               back <= 80) {
      runtime_->trim(slot_, kept - back);
      const Feed again = {slot_, tokens.subspan(kept - back, back), 0};
      runtime_->forward({&again, 1});
    }
    ASSERT_EQ(position(), kept);
  }

  std::filesystem::path gguf_;
  runtime::Options options_;
  Random random_;
  std::unique_ptr<Runtime> runtime_;
  std::size_t slot_ = 0;
};

}  // namespace

std::vector<Token> random_tokens(std::size_t count, std::size_t vocabulary, std::uint64_t seed) {
  Random random(seed);
  std::vector<Token> tokens(count);
  std::ranges::generate(tokens, [&] { return static_cast<Token>(random.below(vocabulary)); });
  return tokens;
}

LogitRows evaluate(Runtime& runtime, std::span<const Token> tokens, std::size_t sequence) {
  const Feed feed{sequence, tokens, tokens.size()};
  runtime.forward({&feed, 1});
  LogitRows rows;
  for (std::size_t row = 0; row < tokens.size(); ++row) {
    rows.emplace_back(runtime.logits(row).begin(), runtime.logits(row).end());
  }
  return rows;
}

double distance(const LogitRows& actual, const LogitRows& expected) {
  double error = 0;
  double size = 0;
  for (std::size_t row = 0; row < expected.size(); ++row) {
    for (std::size_t id = 0; id < expected[row].size(); ++id) {
      error += std::pow(actual.at(row).at(id) - expected[row][id], 2);
      size += std::pow(expected[row][id], 2);
    }
  }
  return std::sqrt(error / size);
}

void expect_exact(const std::filesystem::path& gguf, const std::string& kv,
                  std::span<const Token> tokens) {
  const LogitRows expected =
      evaluate(*runtime::load(gguf, {.threads = 1, .runtime = "native", .kv = kv}), tokens);
  ASSERT_GT(distance({expected.front()}, {expected.back()}), 0.01);
  Wanderer(gguf, kv, tokens.size() + kv.size()).expect(tokens, expected);
}

}  // namespace nextok::test
