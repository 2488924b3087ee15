#include "runtime/native/layers/delta_state.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "runtime/native/layers/saved_bytes.h"

namespace nextok::runtime::native {
namespace {

// Checkpoints are kept at multiples of this length. For Qwen3.5, one takes as much memory as the
// inputs of 40 tokens, and repeating 64 updates takes less time than a decode step.
constexpr std::size_t kSpacing = 64;

}  // namespace

DeltaState::DeltaState(std::size_t matrix_floats, std::size_t input_width, std::size_t reach,
                       std::size_t rollback)
    : matrix_bytes_(matrix_floats * sizeof(float)),
      rollback_(rollback),
      zeros_(matrix_bytes_),
      inputs_(input_width, reach, rollback + kSpacing),
      checkpoints_{{0, zeros_}} {}

DeltaState::Update DeltaState::begin(std::size_t count) {
  const std::size_t start = length();
  const std::size_t end = start + count;
  const std::size_t oldest = (end - std::min(end, rollback_)) / kSpacing * kSpacing;
  const std::size_t resumed = checkpoints_.back().length;
  // Drafts and keystrokes tend to come back to where they began, so that gets a checkpoint too.
  const bool marks_start = count > 1 || resumed != start || was_trimmed_;
  was_trimmed_ = false;
  const auto is_wanted = [&](std::size_t at) {
    return at >= oldest && (at % kSpacing == 0 || (at == start) == marks_start);
  };

  Update update = {.from = reinterpret_cast<const float*>(checkpoints_.back().matrices.data())};
  for (Checkpoint& checkpoint : checkpoints_) {
    if (!is_wanted(checkpoint.length)) {
      // A fork on another thread may release shared matrices while they are being read.
      if (checkpoint.length == resumed && checkpoint.matrices.is_shared()) {
        update.start.matrices = std::move(checkpoint.matrices);
      } else {
        recycle(std::move(checkpoint.matrices));
      }
    }
  }
  std::erase_if(checkpoints_, [&](const Checkpoint& each) { return !is_wanted(each.length); });
  update.start.length = resumed;
  for (std::size_t at = resumed + 1; at <= end; ++at) {
    if (at == end || (at >= oldest && (at % kSpacing == 0 || at == start))) {
      kv::Page& matrices = update.stops.emplace_back(Checkpoint{at, take_page()}).matrices;
      update.to.push_back(reinterpret_cast<float*>(matrices.writable()));
    }
  }
  return update;
}

void DeltaState::commit(Update update, const Segment& segment, Activations& fresh) {
  std::ranges::move(update.stops, std::back_inserter(checkpoints_));
  inputs_.append(segment, fresh, checkpoints_.front().length);
  spare_.resize(std::min<std::size_t>(spare_.size(), 1));
}

void DeltaState::recycle(kv::Page page) {
  if (!page.is_shared()) {
    spare_.push_back(std::move(page));
  }
}

// The latest comes first, so that a decode step updates its matrices in place.
kv::Page DeltaState::take_page() {
  if (spare_.empty()) {
    return kv::Page(matrix_bytes_);
  }
  kv::Page page = std::move(spare_.back());
  spare_.pop_back();
  return page;
}

std::unique_ptr<LayerState> DeltaState::fork() const {
  auto copy = std::make_unique<DeltaState>(*this);
  copy->spare_.clear();
  return copy;
}

std::size_t DeltaState::shortest_trim() const {
  return checkpoints_.empty() ? SIZE_MAX
                              : std::max(checkpoints_.front().length, inputs_.shortest_trim());
}

void DeltaState::trim(std::size_t length) {
  was_trimmed_ = was_trimmed_ || length != inputs_.length();
  inputs_.trim(length);
  if (length == 0) {
    checkpoints_.assign(1, {0, zeros_});
    spare_.clear();
  }
  for (; checkpoints_.back().length > length; checkpoints_.pop_back()) {
    recycle(std::move(checkpoints_.back().matrices));
  }
}

std::size_t DeltaState::saved_size() const {
  return sizeof(std::uint64_t) + matrix_bytes_ + inputs_.saved_size();
}

// The later checkpoints follow from the oldest and the inputs.
void DeltaState::save(std::ostream& out) const {
  const Checkpoint& oldest = checkpoints_.front();
  write_numbers<std::uint64_t>(out, std::array<std::uint64_t, 1>{oldest.length});
  write_numbers<std::byte>(out, {oldest.matrices.data(), matrix_bytes_});
  inputs_.save(out);
}

void DeltaState::load(std::istream& in) {
  std::uint64_t at = 0;
  kv::Page matrices(matrix_bytes_);
  read_numbers<std::uint64_t>(in, {&at, 1});
  read_numbers<std::byte>(in, {matrices.writable(), matrix_bytes_});
  inputs_.load(in);
  if (at % kSpacing != 0 || at > length() || at < inputs_.shortest_trim()) {
    throw InputError("the saved state is damaged: a layer's checkpoint does not fit its tokens");
  }
  checkpoints_.assign(1, {at, std::move(matrices)});
}

std::size_t DeltaState::bytes() const {
  return length() == 0 ? 0 : checkpoints_.size() * matrix_bytes_ + inputs_.bytes();
}

// Besides the regular checkpoints, there are the current matrices and those from a step's start.
void DeltaState::count_in(Paging& paging) const {
  inputs_.count_in(paging);
  paging.recent_bytes += whole_parts(paging.tokens, kSpacing) * matrix_bytes_;
  paging.state_bytes += 2 * matrix_bytes_;
}

}  // namespace nextok::runtime::native
