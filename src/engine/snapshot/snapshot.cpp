#include "engine/snapshot/snapshot.h"

#include <fmt/format.h>

#include <algorithm>
#include <concepts>
#include <string_view>
#include <utility>
#include <variant>

#include "base/hash.h"
#include "engine/snapshot/wire.h"
#include "nextok/error.h"

namespace nextok::engine {
namespace wire {
inline namespace {  // Inline, so that argument-dependent lookup from wire.h finds these.

template <class Value, class Plain>
concept MaybeConst = std::same_as<std::remove_const_t<Value>, Plain>;

// The values of an enum are part of the format.
Draw last_of(Reader& /*wire*/, Draw /*type*/) { return Draw::gumbel; }
LogprobLevel last_of(Reader& /*wire*/, LogprobLevel /*type*/) { return LogprobLevel::tokens; }
Region last_of(Reader& /*wire*/, Region /*type*/) { return Region::tool_call; }
DraftSource last_of(Reader& /*wire*/, DraftSource /*type*/) { return DraftSource::mtp; }
DraftMode last_of(Reader& /*wire*/, DraftMode /*type*/) { return DraftMode::rejection; }

void fields(auto& wire, MaybeConst<TokenBias> auto& value) { wire(value.token, value.bias); }

void fields(auto& wire, MaybeConst<TokenLogprob> auto& value) { wire(value.token, value.logprob); }

void fields(auto& wire, MaybeConst<Logprobs> auto& value) {
  wire(value.logprob, value.entropy, value.margin, value.top);
}

void fields(auto& wire, MaybeConst<Picked> auto& value) {
  wire(value.token, value.end_was_best, value.has_logprobs);
  if (value.has_logprobs) {
    wire(value.raw, value.policy);
  }
}

// Settings go by name, so a release that has more of them still reads these.
template <class Field, class Settings>
void settings(Writer& wire, std::span<const Setting<Field>> table, const Settings& values) {
  wire(table.size());
  for (const Setting<Field>& setting : table) {
    std::visit([&](auto field) { wire(std::string(setting.name), values.*field); }, setting.field);
  }
}

template <class Field, class Settings>
void settings(Reader& wire, std::span<const Setting<Field>> table, Settings& values) {
  std::size_t count = 0;
  for (wire(count); count != 0; --count) {
    std::string name;
    wire(name);
    const auto setting = std::ranges::find(table, name, &Setting<Field>::name);
    if (setting == table.end()) {
      throw InputError(
          fmt::format("it has the setting {:?}, which this release lacks", name.substr(0, 64)));
    }
    std::visit([&](auto field) { wire(values.*field); }, setting->field);
  }
}

void fields(Writer& wire, const Checkpoint& value) {
  wire(value.length, std::span<const std::byte>(*value.state));
}

void fields(Reader& wire, Checkpoint& value) {
  std::span<const std::byte> state;
  wire(value.length, state);
  value.state = std::make_shared<std::vector<std::byte>>(state.begin(), state.end());
}

void fields(auto& wire, MaybeConst<Snapshot> auto& value) {
  auto& transcript = value.transcript;
  auto& request = transcript.request;
  auto& draft = transcript.draft;
  settings(wire, sampling_settings(), request.sampling);
  settings(wire, decode_settings(), request.settings);
  wire(draft.source, draft.mode, draft.tokens, draft.adapts);
  wire(request.choice, request.region, request.starts_text, request.replay, value.had_constraints);
  wire(transcript.prompt_tokens, request.prompt);
  wire(transcript.picks, value.handed_out, transcript.ended_early);
  wire(value.checkpoints, value.cache);
}

}  // namespace
}  // namespace wire

namespace {

constexpr std::string_view kMagic = "NEXTOKSS";
constexpr std::uint64_t kVersion = 2;
constexpr std::size_t kNameSize = 16;
constexpr std::size_t kChecksumSize = sizeof(std::uint64_t);

std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}

bool checksum_matches(std::span<const std::byte> bytes) {
  std::uint64_t sum = 0;
  wire::Reader(bytes.last(kChecksumSize))(sum);
  return sum == base::hash(bytes.first(bytes.size() - kChecksumSize));
}

std::vector<std::byte> header_of(std::size_t size, const SnapshotOrigin& origin) {
  wire::Writer wire;
  wire.append(bytes_of(kMagic));
  wire(kVersion, size, origin.fingerprint);
  for (std::string name : {origin.runtime, origin.kv}) {
    name.resize(kNameSize);
    wire.append(bytes_of(name));
  }
  wire(base::hash(wire.bytes()));
  return wire.bytes();
}

std::string_view read_name(wire::Reader& wire) {
  const std::string_view name = wire.text(kNameSize);
  return name.substr(0, name.find('\0'));
}

void check_name(std::string_view what, std::string_view name, std::string_view wanted) {
  if (name != wanted) {
    throw InputError(
        fmt::format("it was made with the {} {:?}, and this engine has {:?}", what, name, wanted));
  }
}

void check_consistency(const Snapshot& snapshot) {
  const Transcript& transcript = snapshot.transcript;
  std::size_t length = 0;
  const bool ascend = std::ranges::all_of(snapshot.checkpoints, [&](const Checkpoint& each) {
    return std::exchange(length, each.length) < each.length;
  });
  if (!ascend || snapshot.handed_out > transcript.picks.size() ||
      !transcript.request.sampling.seed) {
    throw InputError("it is damaged: its fields contradict each other");
  }
}

}  // namespace

base::ByteStream write_snapshot(const Snapshot& snapshot, base::ByteStream cache,
                                const SnapshotOrigin& origin) {
  wire::Writer wire;
  std::vector<std::byte>& head = wire.bytes();
  head.resize(kSnapshotHeaderSize);
  wire(snapshot);
  head.resize(head.size() - sizeof cache.size);  // The last field is the cache, after its size.
  wire(cache.size);
  const std::size_t size = head.size() + cache.size + kChecksumSize;
  std::ranges::copy(header_of(size, origin), head.begin());
  return {size, [head = std::move(head), cache = std::move(cache)](const base::ByteSink& sink) {
            const std::uint64_t sum = base::write_hashed(head, cache, sink);
            sink(std::as_bytes(std::span(&sum, 1)));
          }};
}

bool check_snapshot_header(std::span<const std::byte> start, std::size_t whole_size,
                           const SnapshotOrigin& origin) {
  const std::size_t compared = std::min(start.size(), kMagic.size());
  if (!std::ranges::equal(start.first(compared), bytes_of(kMagic).first(compared))) {
    throw InputError("it is not a nextok snapshot");
  }
  if (start.size() < kSnapshotHeaderSize || whole_size < kSnapshotHeaderSize + kChecksumSize) {
    throw InputError(fmt::format("it is cut short, at {} bytes", whole_size));
  }
  wire::Reader wire(start.subspan(kMagic.size()));
  std::uint64_t version = 0;
  std::size_t size = 0;
  std::uint64_t fingerprint = 0;
  wire(version, size, fingerprint);
  if (!checksum_matches(start.first(kSnapshotHeaderSize))) {
    throw InputError("it is damaged: the checksum of its header does not match");
  }
  if (version < 1 || version > kVersion) {
    throw InputError(
        fmt::format("its format is version {}, and this release reads 1 to {}", version, kVersion));
  }
  if (size != whole_size) {
    throw InputError(fmt::format("it is {}: it has {} bytes, and was written with {}",
                                 whole_size < size ? "cut short" : "damaged", whole_size, size));
  }
  if (fingerprint != origin.fingerprint) {
    throw InputError(
        fmt::format("it was made with another model: its fingerprint is {:016x}, not {:016x}",
                    fingerprint, origin.fingerprint));
  }
  // A file moves from llama.cpp to the native runtime when that learns to run it.
  const std::string_view runtime = read_name(wire);
  if (runtime != "llamacpp" || origin.runtime != "native") {
    check_name("runtime", runtime, origin.runtime);
  }
  check_name("cache type", read_name(wire), origin.kv);
  return runtime == origin.runtime;
}

Snapshot read_snapshot(std::span<const std::byte> bytes, const SnapshotOrigin& origin) {
  const bool same_runtime = check_snapshot_header(bytes, bytes.size(), origin);
  if (!checksum_matches(bytes)) {
    throw InputError("it is damaged: its checksum does not match");
  }
  wire::Reader wire(bytes.first(bytes.size() - kChecksumSize).subspan(kSnapshotHeaderSize));
  Snapshot snapshot;
  wire(snapshot);
  if (wire.remaining() != 0) {
    throw InputError("it is damaged: there are bytes after its last field");
  }
  check_consistency(snapshot);
  wire::Reader(bytes.subspan(kMagic.size()))(snapshot.version);
  snapshot.from_another_runtime = !same_runtime;
  return snapshot;
}

}  // namespace nextok::engine
