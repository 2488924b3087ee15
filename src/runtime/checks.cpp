#include "runtime/checks.h"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <thread>
#include <utility>
#include <vector>

#include "base/check_settings.h"
#include "nextok/error.h"

namespace nextok::runtime {

void check_capacity(std::size_t sequences, std::size_t most_sequences, std::size_t context) {
  if (sequences == 0 || sequences > most_sequences) {
    throw InputError(
        fmt::format("sequences must be from 1 to {}, not {}", most_sequences, sequences));
  }
  const std::size_t limit = std::numeric_limits<std::int32_t>::max() / sequences;
  if (context == 0 || context > limit) {
    throw InputError(fmt::format("context must be from 1 to {}, not {}", limit, context));
  }
}

void check_sequence(const Runtime& runtime, std::size_t sequence) {
  if (sequence >= runtime.sequences()) {
    throw InputError(fmt::format("sequence {} is not below {}", sequence, runtime.sequences()));
  }
}

void check_fits(const Runtime& runtime, std::size_t tokens) {
  if (tokens > runtime.context()) {
    throw InputError(
        fmt::format("{} tokens do not fit in the context of {}", tokens, runtime.context()));
  }
}

void check_feeds(const Runtime& runtime, std::span<const Feed> feeds) {
  const std::size_t vocabulary = runtime.vocabulary_size();
  std::vector<bool> seen(runtime.sequences());
  for (const Feed& feed : feeds) {
    check_fits(runtime, runtime.length(feed.sequence) + feed.tokens.size());
    if (seen[feed.sequence]) {
      throw InputError(fmt::format("sequence {} is fed twice in one step", feed.sequence));
    }
    seen[feed.sequence] = true;
    if (feed.logit_rows > feed.tokens.size()) {
      throw InputError(fmt::format("{} tokens cannot give {} rows of logits", feed.tokens.size(),
                                   feed.logit_rows));
    }
    for (const Token token : feed.tokens) {
      base::check_token(token, vocabulary);
    }
  }
}

void check_trim(const Runtime& runtime, std::size_t sequence, std::size_t kept) {
  const std::size_t length = runtime.length(sequence);
  const std::size_t shortest = runtime.can_trim() ? runtime.shortest_trim(sequence) : length;
  if (kept > length || (kept != 0 && kept < shortest)) {
    throw InputError(
        fmt::format("sequence {} cannot be trimmed from {} tokens to {}", sequence, length, kept));
  }
}

std::span<const float> logits_row(std::span<const float> rows, std::size_t vocabulary,
                                  std::size_t row) {
  if (const std::size_t count = rows.size() / vocabulary; row >= count) {
    throw InputError(fmt::format("row {} is not among the last step's {}", row, count));
  }
  return rows.subspan(row * vocabulary, vocabulary);
}

std::size_t thread_count(const Options& options) {
  constexpr std::size_t kMaxThreads = 512;  // ggml's limit.
  if (options.threads > kMaxThreads) {
    throw InputError(
        fmt::format("threads must be at most {}, not {}", kMaxThreads, options.threads));
  }
  if (options.threads != 0) {
    return options.threads;
  }
  std::size_t cores = std::thread::hardware_concurrency();
#ifdef __linux__
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    cores = static_cast<std::size_t>(CPU_COUNT(&allowed));
  }
#endif
  return std::clamp<std::size_t>(cores, 1, kMaxThreads);
}

}  // namespace nextok::runtime
