#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/byte_stream.h"
#include "engine/reply/transcript.h"
#include "engine/scheduler/slot.h"

// The format of docs/internals/formats.md.
namespace nextok::engine {

inline constexpr std::size_t kSnapshotHeaderSize = 72;

// The model, runtime and cache type that a snapshot's cache needs.
struct SnapshotOrigin {
  std::uint64_t fingerprint = 0;
  std::string runtime;
  std::string kv;
};

struct Snapshot {
  Transcript transcript;  // Without a vocabulary.
  std::size_t handed_out = 0;
  bool had_constraints = false;
  std::vector<Checkpoint> checkpoints = {};
  std::span<const std::byte> cache = {};  // The runtime's saved bytes, read in place.
  bool from_another_runtime = false;      // Then its cache and checkpoints are of no use here.
  std::uint64_t version = 0;              // The format version that it was read from.
};

// `snapshot.cache` must be empty: the `cache` stream is written in its place.
base::ByteStream write_snapshot(const Snapshot& snapshot, base::ByteStream cache,
                                const SnapshotOrigin& origin);

// These throw InputError with the cause. The first needs only the start of a snapshot, and returns
// whether it is from the same runtime.
bool check_snapshot_header(std::span<const std::byte> start, std::size_t whole_size,
                           const SnapshotOrigin& origin);
Snapshot read_snapshot(std::span<const std::byte> bytes, const SnapshotOrigin& origin);

// Version 1 has the same fields, but its replies ended by other rules. This adjusts a transcript,
// whose vocabulary must be set, so that the reply ends where it did.
void upgrade_from_version_1(Transcript& transcript);

}  // namespace nextok::engine
