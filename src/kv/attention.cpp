#include "nextok/kv/attention.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "base/check_settings.h"
#include "base/float_mode.h"
#include "kv/describe.h"
#include "kv/query_block.h"

namespace nextok::kv {
namespace {

void check(const Queries& work) {
  if (work.cache == nullptr) {
    throw InputError("attention needs a cache, not null");
  }
  if (dynamic_cast<const HostCache*>(work.cache) == nullptr) {
    throw InputError(
        "attention reads the pages of a HostCache, and this cache is of another class");
  }
  const Format& format = work.cache->format();
  const Shape& shape = work.queries.shape;
  if (shape.head_size != format.head_size || shape.heads == 0 || shape.heads % format.heads != 0) {
    throw InputError("queries must have a multiple of " + std::to_string(format.heads) +
                     " heads of " + std::to_string(format.head_size) + " channels, not " +
                     describe(shape));
  }
  if (work.output.shape != shape) {
    throw InputError("output must be " + describe(shape) + ", not " + describe(work.output.shape));
  }
  if (const std::size_t held = work.cache->offset(work.row); shape.tokens > held) {
    throw InputError("there are queries for " + std::to_string(shape.tokens) +
                     " tokens, and the row holds " + std::to_string(held) + "; append them first");
  }
  if (shape.tokens != 0 && (work.queries.data == nullptr || work.output.data == nullptr)) {
    throw InputError("queries and output must not be null");
  }
  if (work.scale && !std::isfinite(*work.scale)) {
    throw InputError("scale must be finite, not " + base::number_text(*work.scale));
  }
}

struct Block {
  QueryBlock queries;
  std::size_t pieces;  // 1, or the number of its spans.
  std::size_t first_piece;
  std::size_t first_partial;  // If it is in pieces.
};

constexpr std::size_t kNoPiece = ~std::size_t{0};

// An item of work is a piece, and those that follow it because they read the same pages.
struct Piece {
  std::size_t block;
  std::size_t span;
  std::size_t room = 0;  // For the queries of followers.
  std::size_t next = kNoPiece;
};

}  // namespace

struct Attention::State {
  std::vector<Queries> work;
  std::vector<Block> blocks;
  std::vector<Piece> pieces;
  std::vector<std::size_t> items;
  std::vector<float> partials;
  std::vector<std::atomic<std::size_t>> pieces_done;  // For each block.

  // A prompt has blocks enough for every thread, and its longest go first. A decoding step has one
  // block a head, so each span of it is an item.
  void add(const Queries& queries, const Row& row, std::size_t& partial_floats) {
    const Format& format = queries.cache->format();
    const Shape& shape = queries.queries.shape;
    const std::size_t count = shape.tokens * (shape.heads / format.heads);
    const std::size_t limit = QueryBlock::limit(format.head_size);
    for (std::size_t end = round_up(count, limit); end != 0; end -= limit) {
      const std::size_t first = end - limit;
      for (std::size_t head = 0; head < format.heads; ++head) {
        const QueryBlock block(queries, row, head, first, std::min(limit, count - first));
        const std::size_t spans = count <= limit ? block.spans() : 1;
        add_pieces(block, spans, limit);
        blocks.push_back({block, spans, pieces.size() - spans, partial_floats});
        partial_floats += spans > 1 ? spans * block.partial_floats() : 0;
      }
    }
  }

  // Forks of one prompt then load each of its keys once for all their queries.
  void add_pieces(const QueryBlock& block, std::size_t spans, std::size_t limit) {
    const auto can_follow = [&](const Block& other, std::size_t span) {
      return spans > 1 && span < other.pieces &&
             pieces[other.first_piece + span].room >= block.size() &&
             block.shares(other.queries, span);
    };
    const auto kin =
        std::ranges::find_if(blocks, [&](const Block& other) { return can_follow(other, 0); });
    for (std::size_t span = 0; span < spans; ++span) {
      Piece piece = {.block = blocks.size(), .span = span};
      if (kin != blocks.end() && can_follow(*kin, span)) {
        Piece& leader = pieces[kin->first_piece + span];
        leader.room -= block.size();
        piece.next = std::exchange(leader.next, pieces.size());
      } else {
        piece.room = spans > 1 ? limit - block.size() : 0;
        items.push_back(pieces.size());
      }
      pieces.push_back(piece);
    }
  }
};

Attention::Attention() : state_(std::make_unique<State>()) {}
Attention::Attention(Attention&& other) noexcept = default;
Attention& Attention::operator=(Attention&& other) noexcept = default;
Attention::~Attention() = default;

void Attention::plan(std::span<const Queries> work) {
  state_->items.clear();
  state_->blocks.clear();
  state_->pieces.clear();
  std::ranges::for_each(work, check);
  active_kernels();  // A bad NEXTOK_SIMD throws here, not on the caller's threads.
  state_->work.assign(work.begin(), work.end());
  std::size_t partial_floats = 0;
  for (const Queries& queries : state_->work) {
    const auto& cache = static_cast<const HostCache&>(*queries.cache);
    state_->add(queries, cache.rows_[queries.row], partial_floats);
  }
  state_->partials.resize(std::max(state_->partials.size(), partial_floats));
  if (state_->pieces_done.size() < state_->blocks.size()) {
    state_->pieces_done = std::vector<std::atomic<std::size_t>>(state_->blocks.capacity());
  }
  for (std::size_t i = 0; i < state_->blocks.size(); ++i) {
    state_->pieces_done[i].store(0, std::memory_order_relaxed);
  }
}

std::size_t Attention::items() const { return state_->items.size(); }

void Attention::run(std::size_t item) const {
  if (item >= items()) {
    throw InputError("item must be below " + std::to_string(items()) + ", not " +
                     std::to_string(item));
  }
  const base::DefaultFloatMode mode;
  State& plan = *state_;
  const std::size_t first = plan.items[item];
  if (const Block& block = plan.blocks[plan.pieces[first].block]; block.pieces == 1) {
    block.queries.run_whole();
    return;
  }
  const std::size_t span = plan.pieces[first].span;
  std::array<QueryBlock::Share, kMaxBlockQueries> shares;
  std::size_t count = 0;
  for (std::size_t at = first; at != kNoPiece; at = plan.pieces[at].next) {
    const Block& block = plan.blocks[plan.pieces[at].block];
    shares[count++] = {&block.queries,
                       &plan.partials[block.first_partial + span * block.queries.partial_floats()]};
  }
  QueryBlock::run_span(std::span(shares).first(count), span);
  // Whichever piece of a block ends last merges them all, so the caller's threads meet only once.
  for (std::size_t at = first; at != kNoPiece; at = plan.pieces[at].next) {
    const std::size_t index = plan.pieces[at].block;
    const Block& block = plan.blocks[index];
    if (plan.pieces_done[index].fetch_add(1, std::memory_order_acq_rel) + 1 == block.pieces) {
      block.queries.finish(&plan.partials[block.first_partial]);
    }
  }
}

void attend(const Queries& work) {
  Attention attention;
  attention.plan({&work, 1});
  for (std::size_t item = 0; item < attention.items(); ++item) {
    attention.run(item);
  }
}

}  // namespace nextok::kv
