// The input is a snapshot of a tiny model. Its size and checksums are put right first, so that
// damage reaches the fields behind them.

#include "engine/snapshot/snapshot.h"

#include <cstring>

#include "base/hash.h"
#include "fuzz/fuzz.h"
#include "nextok/engine.h"
#include "runtime/tiny_model.h"

namespace nextok::fuzz {
namespace {

const Engine& tiny_engine() {
  static const test::TinyModel model;
  static const Engine engine(model.path().string(), {.threads = 1, .context = 32});
  return engine;
}

void reseal(std::span<std::byte> bytes) {
  const auto put = [&](std::size_t offset, std::uint64_t value) {
    std::memcpy(&bytes[offset], &value, sizeof value);
  };
  put(16, bytes.size());
  for (const std::size_t end : {engine::kSnapshotHeaderSize - 8, bytes.size() - 8}) {
    put(end, base::hash(bytes.first(end)));
  }
}

}  // namespace

std::vector<std::string> seeds() {
  Request plain = tiny_engine().request("b");
  plain.sampling->seed = 1;
  Request intricate = plain;
  intricate.sampling->logit_bias = {{5, 1.5}};
  intricate.settings.max_tokens = 2;
  intricate.settings.stop = {"b!", "é"};
  intricate.settings.token_healing = true;
  intricate.settings.logprob_level = LogprobLevel::tokens;
  std::vector<std::string> snapshots;
  for (const Request& request : {plain, intricate}) {
    Sequence sequence = tiny_engine().sequence();
    sequence.feed(request);
    for (int step = 0; step < 3; ++step) {
      const std::vector<std::byte> bytes = sequence.save();
      snapshots.emplace_back(reinterpret_cast<const char*>(bytes.data()), bytes.size());
      sequence.next();
    }
  }
  return snapshots;
}

void run(std::string_view input) {
  const auto given = std::as_bytes(std::span(input));
  std::vector<std::byte> bytes(given.begin(), given.end());
  if (bytes.size() >= engine::kSnapshotHeaderSize + 8) {
    reseal(bytes);
  }
  Sequence sequence = tiny_engine().sequence();
  try {
    sequence.restore(bytes);
  } catch (const Error& error) {
    require(dynamic_cast<const SnapshotError*>(&error) != nullptr, "a refusal is a SnapshotError");
    require(sequence.tokens().empty(), "a refusal leaves the sequence as it was");
    throw;
  }
  Sequence copy = tiny_engine().sequence();
  copy.restore(sequence.save());
  require(copy.tokens() == sequence.tokens(), "a restored sequence saves its tokens again");
  sequence.next();
  sequence.finish();
}

}  // namespace nextok::fuzz
