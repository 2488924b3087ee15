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
#include "kv/attention/query_block.h"
#include "kv/describe.h"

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
  if (const std::size_t stored = work.cache->offset(work.row); shape.tokens > stored) {
    throw InputError("there are queries for " + std::to_string(shape.tokens) +
                     " tokens, and the row holds " + std::to_string(stored) +
                     "; append them first");
  }
  if (const std::size_t first = work.cache->offset(work.row) - shape.tokens;
      shape.tokens != 0 && window_start(format, first) < work.cache->first_stored(work.row)) {
    throw InputError("the window of the query at position " + std::to_string(first) +
                     " has been freed; attend after each append");
  }
  if (shape.tokens != 0 && (work.queries.data == nullptr || work.output.data == nullptr)) {
    throw InputError("queries and output must not be null");
  }
  if (work.scale && !std::isfinite(*work.scale)) {
    throw InputError("scale must be finite, not " + base::number_text(*work.scale));
  }
}

// A block of queries, and the tasks that it is split into.
struct Block {
  QueryBlock queries;
  std::size_t tasks;  // 1, or the number of its spans.
  std::size_t first_task;
  std::size_t first_partial;  // Its offset into `partials`, if it has several tasks.

  // The number of its task for a span, counted from its first. It wraps around for an earlier span.
  [[nodiscard]] std::size_t task_for(std::size_t span) const { return span - queries.first_span(); }
};

constexpr std::size_t kNoTask = ~std::size_t{0};

// One block's work on one span of keys, or on all spans if the block is not split. Tasks that read
// the same pages form a linked list behind a leader, and each list is one item of work.
struct Task {
  std::size_t block;
  std::size_t span;
  std::size_t room = 0;  // In a leader: how many more queries its list can take.
  std::size_t next = kNoTask;
};

}  // namespace

struct Attention::State {
  std::vector<Queries> work;
  std::vector<Block> blocks;
  std::vector<Task> tasks;
  std::vector<std::size_t> items;
  std::vector<float> partials;
  std::vector<std::atomic<std::size_t>> tasks_done;  // For each block.

  // A prompt has enough blocks to keep every thread busy, so each is one task, the longest first. A
  // decoding step has only one block for each head, so that block is split by span.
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
        add_tasks(block, spans, limit);
        blocks.push_back({block, spans, tasks.size() - spans, partial_floats});
        partial_floats += spans > 1 ? spans * block.partial_floats() : 0;
      }
    }
  }

  // Adds a block's tasks, each behind a leader that reads the same pages if there is one. That way,
  // forks of one prompt load each of its keys once for all their queries.
  void add_tasks(const QueryBlock& block, std::size_t spans, std::size_t limit) {
    const auto can_follow = [&](const Block& other, std::size_t span) {
      return spans > 1 && other.task_for(span) < other.tasks &&
             tasks[other.first_task + other.task_for(span)].room >= block.size() &&
             block.shares(other.queries, span);
    };
    // A window usually begins inside its first span, which then cannot be shared.
    const std::size_t first = block.first_span();
    const auto sharer = std::ranges::find_if(blocks, [&](const Block& other) {
      return can_follow(other, first) || can_follow(other, first + 1);
    });
    for (std::size_t span = first; span < first + spans; ++span) {
      Task task = {.block = blocks.size(), .span = span};
      if (sharer != blocks.end() && can_follow(*sharer, span)) {
        Task& leader = tasks[sharer->first_task + sharer->task_for(span)];
        leader.room -= block.size();
        task.next = std::exchange(leader.next, tasks.size());
      } else {
        task.room = spans > 1 ? limit - block.size() : 0;
        items.push_back(tasks.size());
      }
      tasks.push_back(task);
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
  state_->tasks.clear();
  std::ranges::for_each(work, check);
  active_kernels();  // A bad NEXTOK_SIMD throws here, not on the caller's threads.
  state_->work.assign(work.begin(), work.end());
  std::size_t partial_floats = 0;
  for (const Queries& queries : state_->work) {
    const auto& cache = static_cast<const HostCache&>(*queries.cache);
    state_->add(queries, cache.rows_[queries.row], partial_floats);
  }
  state_->partials.resize(std::max(state_->partials.size(), partial_floats));
  if (state_->tasks_done.size() < state_->blocks.size()) {
    state_->tasks_done = std::vector<std::atomic<std::size_t>>(state_->blocks.capacity());
  }
  for (std::size_t i = 0; i < state_->blocks.size(); ++i) {
    state_->tasks_done[i].store(0, std::memory_order_relaxed);
  }
}

std::size_t Attention::items() const { return state_->items.size(); }

void Attention::run(std::size_t item) const {
  if (item >= items()) {
    throw InputError("item must be below " + std::to_string(items()) + ", not " +
                     std::to_string(item));
  }
  const base::DefaultFloatMode mode;
  State& state = *state_;
  const std::size_t first = state.items[item];
  if (const Block& block = state.blocks[state.tasks[first].block]; block.tasks == 1) {
    block.queries.run_whole();
    return;
  }
  const std::size_t span = state.tasks[first].span;
  std::array<QueryBlock::SpanOutput, kMaxBlockQueries> outputs;
  std::size_t count = 0;
  for (std::size_t at = first; at != kNoTask; at = state.tasks[at].next) {
    const Block& block = state.blocks[state.tasks[at].block];
    outputs[count++] = {&block.queries,
                        &state.partials[block.first_partial +
                                        block.task_for(span) * block.queries.partial_floats()]};
  }
  QueryBlock::run_span(std::span(outputs).first(count), span);
  // The last of a block's tasks to finish merges the results, so the caller needs no second pass.
  for (std::size_t at = first; at != kNoTask; at = state.tasks[at].next) {
    const std::size_t index = state.tasks[at].block;
    const Block& block = state.blocks[index];
    if (state.tasks_done[index].fetch_add(1, std::memory_order_acq_rel) + 1 == block.tasks) {
      block.queries.finish(&state.partials[block.first_partial]);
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
