#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/utf8.h"
#include "grammar/matcher/frame.h"
#include "grammar/matcher/readings.h"

namespace nextok::grammar {

// Where a reply stands. Equal cursors allow the same bytes.
struct Cursor {
  Frame::State frame = 0;
  std::optional<std::uint32_t> part = {};
  Readings::State readings = Readings::kNone;
  base::PartialChar partial = {};
  bool drops_space = false;  // These two are as in ReplySoFar, for the bytes that are to come.
  std::size_t replayed = 0;

  auto operator<=>(const Cursor&) const = default;
};

// A cursor on its way through one token.
struct Walk {
  Cursor cursor;
  std::uint32_t inside = 0;  // The last so many bytes are the part's.
  std::uint64_t paths = 1;   // Bounds those that llama.cpp would try, up to a number too large.
  bool starts_part = false;
  bool is_unsure = false;

  [[nodiscard]] bool is_cheap() const { return paths <= kMostPaths; }

  static constexpr std::uint64_t kMostPaths = 16;
};

// Follows the bytes of one reply through a frame and a program.
class Follower {
 public:
  Follower(const Program& program, std::unique_ptr<Frame> frame)
      : readings_(program), frame_(std::move(frame)) {}

  Frame& frame() { return *frame_; }
  Readings& readings() { return readings_; }

  // False if the byte may not come next, and the walk is then of no use.
  bool step(Walk& walk, char byte) {
    Cursor& cursor = walk.cursor;
    if (std::exchange(cursor.drops_space, false) && byte == ' ') {
      return true;
    }
    if (cursor.replayed != 0) {
      --cursor.replayed;
      return true;
    }
    const Frame::Move move = frame_step(cursor.frame, byte);
    if (move.role == Frame::Role::refused || move.role == Frame::Role::outside) {
      walk = {.cursor = {.frame = move.to}};
      return move.role == Frame::Role::outside;
    }
    if (cursor.part != move.part) {
      walk = {.cursor = {.part = move.part}, .starts_part = true};
      follow(walk, readings_.start(move.part));
    }
    cursor.frame = move.to;
    ++walk.inside;
    walk.is_unsure = walk.is_unsure || move.role == Frame::Role::unsure;
    // llama.cpp would read the byte as it is, so it is asked no more about this part.
    walk.paths = move.is_delimiter ? Walk::kMostPaths + 1 : walk.paths;
    read(walk, move.is_delimiter ? '\0' : byte);
    return cursor.readings != Readings::kNone || move.role == Frame::Role::unsure;
  }

  bool may_end(const Cursor& cursor) {
    const Frame::Move move = frame_->end(cursor.frame);
    if (move.role == Frame::Role::refused || move.role == Frame::Role::outside) {
      return move.role == Frame::Role::outside;
    }
    return cursor.partial.missing == 0 &&
           readings_.is_whole(cursor.part == move.part ? cursor.readings
                                                       : readings_.start(move.part).to);
  }

 private:
  Frame::Move frame_step(Frame::State from, char byte) {
    if (from >= frame_moves_.size()) {
      frame_moves_.resize(from + 1);
    }
    std::optional<Frame::Move>& move = frame_moves_[from][static_cast<std::uint8_t>(byte)];
    if (!move) {
      move = frame_->step(from, byte);
    }
    return *move;
  }

  void read(Walk& walk, char byte) {
    Cursor& cursor = walk.cursor;
    const Range range = cursor.partial.take(byte)
                            ? Range{cursor.partial.lowest(), cursor.partial.highest()}
                            : Range{1, 0};
    if (cursor.partial.missing == 0 && range.first == range.last) {
      follow(walk, readings_.step(cursor.readings, range.first));
      cursor.partial = {};
    } else if (!readings_.goes_on(cursor.readings, range)) {
      cursor.readings = Readings::kNone;
      cursor.partial = {};
    }
  }

  void follow(Walk& walk, Readings::Move move) {
    walk.cursor.readings = move.to;
    const bool is_cheap = walk.is_cheap() && move.to != Readings::kNone &&
                          move.work <= kMostSmallWork && readings_.is_small(move.to);
    walk.paths = is_cheap ? walk.paths * move.merges : Walk::kMostPaths + 1;
  }

  Readings readings_;
  std::unique_ptr<Frame> frame_;
  std::vector<std::array<std::optional<Frame::Move>, 256>> frame_moves_;
};

}  // namespace nextok::grammar
