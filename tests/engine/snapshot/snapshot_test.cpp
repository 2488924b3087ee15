#include <gtest/gtest.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/hash.h"
#include "engine/fake_model.h"
#include "engine/fingerprint.h"
#include "engine/replies.h"
#include "engine/snapshot/snapshot.h"
#include "engine/snapshot/snapshot_file.h"
#include "support/expect_error.h"
#include "support/random.h"
#include "support/scratch_folder.h"

namespace nextok::test {
namespace {

using Bytes = std::vector<std::byte>;

void put(Bytes& bytes, std::size_t offset, std::uint64_t value) {
  std::memcpy(&bytes.at(offset), &value, sizeof value);
}

// Makes the size and both checksums right again, as a forger would.
void reseal(Bytes& bytes) {
  put(bytes, 16, bytes.size());
  for (const std::size_t end : {engine::kSnapshotHeaderSize - 8, bytes.size() - 8}) {
    put(bytes, end, base::hash(std::span(bytes).first(end)));
  }
}

// Healed, and with a stop string whose start is often held back.
Request intricate_request() {
  Request request = fake_request(fake_text(40, 1) + " th", 30);
  request.sampling->seed.reset();
  request.sampling->logit_bias = {{5, 1.5}};
  request.settings.token_healing = true;
  for (const char letter : kFakeAlphabet.substr(0, 13)) {
    request.settings.stop.push_back({letter, '!'});
  }
  return request;
}

TEST(Hash, IsXxh64) {
  const auto of = [](std::string_view text, std::uint64_t seed = 0) {
    return base::hash(std::as_bytes(std::span(text)), seed);
  };
  EXPECT_EQ(of(""), 0xEF46DB3751D8E999);
  EXPECT_EQ(of("abc"), 0x44BC2CF5AD770999);
  EXPECT_EQ(of(std::string(79, 'x'), 5), 0xF97643515F4108AE);
}

TEST(Hash, IsTheSameInAnyPieces) {
  Random random(1);
  for (std::size_t size = 0; size < 200; ++size) {
    Bytes bytes(size);
    std::ranges::generate(bytes, [&] { return static_cast<std::byte>(random.below(256)); });
    base::RunningHash running;
    for (std::span<const std::byte> rest = bytes; !rest.empty();) {
      const std::size_t count = std::min<std::size_t>(rest.size(), random.below(70));
      running.add(rest.first(count));
      rest = rest.subspan(count);
    }
    EXPECT_EQ(running.value(), base::hash(bytes)) << size;
  }
}

TEST(Fingerprint, SeesEveryBlockOnAnyNumberOfThreads) {
  Bytes file((std::size_t{9} << 20U) + 5);
  const std::array<std::span<const std::byte>, 1> files = {file};
  const std::uint64_t plain = engine::fingerprint_of(files, 1);
  EXPECT_EQ(engine::fingerprint_of(files, 3), plain);
  for (const std::size_t at : {std::size_t{0}, file.size() / 2, file.size() - 1}) {
    file[at] = std::byte{1};
    EXPECT_NE(engine::fingerprint_of(files, 2), plain);
    file[at] = {};
  }
}

TEST(Snapshot, ContinuesExactlyFromEveryToken) {
  for (const bool can_trim : {true, false}) {
    for (const DraftOptions& draft : {DraftOptions(), fixed_drafts(DraftSource::model),
                                      fixed_drafts(DraftSource::model, 3, DraftMode::rejection)}) {
      for (std::size_t tokens = 0; tokens <= 30; ++tokens) {
        const auto make = [&] {
          return fake_engine({.can_trim = can_trim}, {.draft_model = "other"});
        };
        Request request = intricate_request();
        request.draft = draft;
        request.draft->source = draft.adapts ? DraftSource::none : draft.source;
        std::string text;
        Sequence original = started(make(), request, tokens, &text);
        const Bytes saved = original.save();
        EXPECT_EQ(original.snapshot_size(), saved.size());
        const Engine other = make();
        Sequence restored = other.sequence();
        restored.restore(saved);
        EXPECT_EQ(restored.tokens(), original.tokens());
        if (const std::optional<Step> step = restored.next()) {
          EXPECT_EQ(step->record, original.next().value().record);
          text += step->text;
        }
        EXPECT_LE(other.counters().evaluated_tokens, draft.adapts ? 1 : 1 + draft.tokens);
        const Reply reply = restored.run(append_to(text));
        ASSERT_TRUE(same_reply(reply, original.run())) << tokens;
        EXPECT_EQ(text, reply.text);
      }
    }
  }
}

TEST(Snapshot, HoldsACacheThatWasEvictedAndItsCheckpoints) {
  const Engine engine = fake_engine({.can_trim = false}, {.parallel = 1});
  const Request request = fake_request(fake_text(200, 1));
  const Sequence sequence = started(engine, request, 5);
  engine.generate(fake_request("the cat"));
  Sequence restored = fake_engine({.can_trim = false}).sequence();
  restored.restore(sequence.save());
  restored.feed(request);
  const Reply reply = restored.run();
  EXPECT_TRUE(same_reply(reply, fake_reference(request)));
  EXPECT_GE(reply.cached_tokens, request.prompt.size() - 8);
}

TEST(Snapshot, IsTheOnlyReasonToFingerprintTheWeights) {
  int fingerprints = 0;
  const Engine engine = fake_engine({.on_fingerprint = [&] { ++fingerprints; }});
  Sequence sequence = started(engine, fake_request("the cat"), 3);
  sequence.fork().run();
  EXPECT_EQ(fingerprints, 0);
  sequence.restore(sequence.save());
  EXPECT_EQ(fingerprints, 1);
}

TEST(Snapshot, NeedsItsConstraintsAgain) {
  const Engine engine = fake_engine();
  Request request = fake_request("the cat");
  request.constraints = [] { return std::vector<std::shared_ptr<Constraint>>(); };
  const Bytes saved = started(engine, request, 3).save();
  Sequence restored = engine.sequence();
  EXPECT_TRUE(throws<SnapshotError>([&] { restored.restore(saved); }, {"constraints"}));
  restored.restore(saved, request.constraints);
  EXPECT_TRUE(same_reply(restored.run(), fake_reference(request)));
}

TEST(Snapshot, NeedsItsDraftModelOnlyToGoOnUnderRejection) {
  Request request = fake_request("the cat");
  request.draft = fixed_drafts(DraftSource::model, 3, DraftMode::rejection);
  Sequence original = started(fake_engine({}, {.draft_model = "other"}), request, 3);
  Sequence restored = fake_engine().sequence();
  EXPECT_TRUE(throws<SnapshotError>([&] { restored.restore(original.save()); }, {"draft model"}));
  original.run();
  restored.restore(original.save());
  EXPECT_EQ(restored.tokens(), original.tokens());
}

// A sequence in mid-reply on an engine of one cache, which no refusal may change.
class Refusal : public testing::Test {
 protected:
  void TearDown() override {
    EXPECT_TRUE(same_reply(sequence_.run(), fake_reference(request_)));
    EXPECT_EQ(engine_.counters().evaluated_tokens, request_.prompt.size() + 23);
  }

  template <class Source>
  testing::AssertionResult refuses(const Source& source,
                                   std::initializer_list<std::string_view> parts) {
    return throws<SnapshotError>([&] { sequence_.restore(source); }, parts);
  }

  static Bytes saved(const FakeModel& model = {}, const Request& request = intricate_request()) {
    return started(fake_engine(model), request, 4).save();
  }

 private:
  Engine engine_ = fake_engine({}, {.parallel = 1});
  Request request_ = fake_request("the cat");
  Sequence sequence_ = started(engine_, request_, 3);
};

TEST_F(Refusal, OfASnapshotCutAnywhere) {
  const Bytes bytes = saved();
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    ASSERT_TRUE(refuses(std::span(bytes).first(size), {"cut short"})) << size;
  }
}

TEST_F(Refusal, OfASnapshotWithAnyByteChanged) {
  Bytes bytes = saved();
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    bytes[at] ^= std::byte{0x10};
    ASSERT_TRUE(refuses(bytes, {at < 8 ? "not a nextok snapshot" : "damaged"})) << at;
    bytes[at] ^= std::byte{0x10};
  }
}

TEST_F(Refusal, OfAnotherModelOrVersionOrALongerContext) {
  EXPECT_TRUE(refuses(saved({.weights = 2}), {"another model"}));
  EXPECT_TRUE(refuses(saved({.context = 2048}, fake_request(std::string(600, 'a'))),
                      {"601 tokens", "context of 512"}));
  EXPECT_TRUE(refuses(saved({.context = 2048}, fake_request(std::string(509, 'a'))),
                      {"the prompt and the reply", "context of 512"}));
  Bytes bytes = saved();
  put(bytes, 8, 3);
  reseal(bytes);
  EXPECT_TRUE(refuses(bytes, {"version 3"}));
}

TEST_F(Refusal, OfAFileThatIsMissingOrHugeOrAFolder) {
  const ScratchFolder folder;
  EXPECT_TRUE(refuses(folder / "absent", {"absent", "No such file"}));
  EXPECT_TRUE(refuses(folder / ".", {"not a regular file"}));
  started(fake_engine(), intricate_request(), 4).save(folder / "huge");
  std::filesystem::resize_file(folder / "huge", std::uintmax_t{1} << 40U);
  EXPECT_TRUE(refuses(folder / "huge", {"damaged", "1099511627776 bytes"}));
}

TEST(SnapshotFile, IsReplacedWholeOrNotAtAll) {
  const ScratchFolder folder;
  const Engine engine = fake_engine();
  const Request request = fake_request("the cat");
  started(engine, request, 3).save(folder / "state");

  rlimit limit = {};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit tight = {.rlim_cur = 100, .rlim_max = limit.rlim_max};
  const Sequence other = started(engine, fake_request("abc"), 9);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  const auto failed = throws<Error>([&] { other.save(folder / "state"); }, {"cannot write"});
  setrlimit(RLIMIT_FSIZE, &limit);
  static_cast<void>(std::signal(SIGXFSZ, handler));
  EXPECT_TRUE(failed);
  EXPECT_TRUE(throws<InputError>([&] { other.save(folder / "no/state"); }, {"no/state"}));
  EXPECT_TRUE(throws<InputError>([&] { other.save(folder / "."); }, {"not a regular file"}));

  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder / "."), {}), 1);
  Sequence restored = engine.sequence();
  restored.restore(folder / "state");
  EXPECT_TRUE(same_reply(restored.run(), fake_reference(request)));
}

TEST(SnapshotFile, KeepsItsBytesWhileAWriterEmptiesIt) {
  const ScratchFolder folder;
  const std::filesystem::path path = folder / "state";
  const engine::SnapshotOrigin origin = {.runtime = "fake", .kv = "tokens"};
  const Bytes saved = base::collect(
      engine::write_snapshot({}, base::stream_of(Bytes(20000, std::byte{7})), origin));
  engine::write_atomically(path, base::stream_of(saved));
  const base::MappedFile copy = engine::read_snapshot_file(path, origin);
  const base::File opened(path, "it");
  std::filesystem::resize_file(path, 0);
  EXPECT_TRUE(std::ranges::equal(copy.bytes(), saved));
  EXPECT_TRUE(throws<InputError>([&] { return base::MappedFile::copy_of(opened); }, {"cut short"}));
}

void mutate(Bytes& bytes, Random& random) {
  const std::size_t body = bytes.size() - engine::kSnapshotHeaderSize - 16;
  const std::size_t at = engine::kSnapshotHeaderSize + random.below(body);
  const auto place = bytes.begin() + static_cast<std::ptrdiff_t>(at);
  switch (random.below(5)) {
    case 0:
      put(bytes, at, random.one_of<std::uint64_t>({0, 1, 1U << 31U, 1ULL << 40U, ~0ULL}));
      break;
    case 1:
      bytes.erase(place, place + 1 + static_cast<std::ptrdiff_t>(random.below(8)));
      break;
    case 2:
      bytes.insert(place, 1 + random.below(8), std::byte{1});
      break;
    default:
      *place ^= static_cast<std::byte>(1U << random.below(8));
  }
}

// The checksums are mended, so that the damage reaches the fields behind them.
TEST(SnapshotFuzz, EndsInARefusalOrAUsableSequence) {
  const Engine engine = fake_engine({.can_trim = false});
  Request request = intricate_request();
  request.sampling->seed = 1;
  request.settings.max_tokens = 6;
  const Bytes saved = started(engine, request, 3).save();
  Random random(1);
  int refused = 0;
  int finished = 0;
  for (int round = 0; round < 10000; ++round) {
    Bytes bytes = saved;
    for (std::size_t count = 1 + random.below(2); count != 0; --count) {
      mutate(bytes, random);
    }
    reseal(bytes);
    Sequence sequence = engine.sequence();
    try {
      sequence.restore(bytes);
    } catch (const SnapshotError&) {
      ++refused;
      ASSERT_TRUE(sequence.tokens().empty());
      continue;
    }
    try {
      sequence.next();
      sequence.fork().finish();
      ++finished;
    } catch (const LogitsError&) {
      continue;  // The settings that it now has leave no token.
    }
  }
  EXPECT_GT(refused, 1000);
  EXPECT_GT(finished, 1000);
}

}  // namespace
}  // namespace nextok::test
