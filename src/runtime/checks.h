#pragma once

#include <cstddef>
#include <span>

#include "runtime/runtime.h"

// What every runtime checks before it changes anything. Each throws InputError.
namespace nextok::runtime {

void check_capacity(std::size_t sequences, std::size_t most_sequences, std::size_t context);
void check_sequence(const Runtime& runtime, std::size_t sequence);
void check_fits(const Runtime& runtime, std::size_t tokens);
void check_feeds(const Runtime& runtime, std::span<const Feed> feeds);
void check_trim(const Runtime& runtime, std::size_t sequence, std::size_t kept);

std::span<const float> logits_row(std::span<const float> rows, std::size_t vocabulary,
                                  std::size_t row);

// Options::threads, or one for each core that this process may run on.
std::size_t thread_count(const Options& options);

}  // namespace nextok::runtime
