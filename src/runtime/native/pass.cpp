#include "runtime/native/pass.h"

#include <utility>

#include "runtime/native/row_steps.h"

namespace nextok::runtime::native {

Pass::Pass(std::size_t width, float norm_epsilon, std::size_t threads,
           const std::atomic<bool>* cancel, const Kernels& kernels)
    : width_(width),
      norm_epsilon_(norm_epsilon),
      kernels_(kernels),
      linear_(kernels),
      pool_(threads, cancel) {}

void Pass::begin(std::span<const Segment> segments, std::span<const Token> tokens) {
  segments_.assign(segments.begin(), segments.end());
  tokens_.assign(tokens.begin(), tokens.end());
  positions_.clear();
  for (Segment& segment : segments_) {
    segment.first_row = positions_.size();
    for (std::size_t index = 0; index < segment.rows; ++index) {
      positions_.push_back(segment.position + index);
    }
  }
  for (Activations* each : {&stream_, &input_, &output_}) {
    each->reshape(rows(), width_);
  }
  for (Angles& angles : angles_) {
    angles.rope = nullptr;
  }
  residual_ = nullptr;
  output_bias_ = {};
  has_embedded_ = false;
  scratch_taken_ = 0;
}

void Pass::enter(std::size_t index, const Residual& residual, bool ends_history) {
  block_ = index;
  ends_history_ = ends_history;
  previous_ = std::exchange(residual_, &residual);
  scratch_taken_ = 0;
}

void Pass::keep_embedded() {
  embedded_.reshape(rows(), width_);
  std::copy_n(stream_[0].data(), rows() * stream_.stride(), embedded_[0].data());
  has_embedded_ = true;
}

Activations& Pass::scratch(std::size_t width, std::size_t rows) {
  if (scratch_taken_ == scratch_.size()) {
    scratch_.emplace_back();
  }
  Activations& taken = scratch_[scratch_taken_++];
  taken.reshape(rows, width);
  return taken;
}

Activations& Pass::angles(const Rope& rope) {
  auto found = std::ranges::find(angles_, &rope, &Angles::rope);
  if (found != angles_.end()) {
    return found->rows;
  }
  found = std::ranges::find(angles_, nullptr, &Angles::rope);
  Angles& made = found != angles_.end() ? *found : angles_.emplace_back();
  made.rows.reshape(rows(), rope.rotated());
  for_each_row([&](std::size_t row) { rope.fill_angles(positions_[row], made.rows[row]); });
  made.rope = &rope;
  return made.rows;
}

void Pass::project_input(std::span<const Product> products) {
  project(products, [this](std::size_t row) { return make_input(row); });
  output_bias_ = {};
}

const float* Pass::make_input(std::size_t row) {
  const std::span<float> stream = stream_[row];
  if (previous_ != nullptr) {
    const std::span<float> output = output_[row];
    add(output_bias_, output);
    if (!previous_->output_norm.empty()) {
      rms_norm(output, previous_->output_norm, norm_epsilon_, output);
    }
    scale(previous_->output_scale, output);
    add(output, stream);
    scale(previous_->stream_scale, stream);
  }
  if (residual_->input_norm.empty()) {
    std::ranges::copy(stream, input_[row].begin());
  } else {
    rms_norm(stream, residual_->input_norm, norm_epsilon_, input_[row]);
  }
  return input_[row].data();
}

void Pass::drop_unneeded_rows(std::initializer_list<Activations*> carried) {
  if (!ends_history_) {
    return;
  }
  std::size_t kept = 0;
  for (Segment& segment : segments_) {
    const std::size_t dropped = segment.rows - segment.logit_rows;
    const std::size_t from = segment.first_row + dropped;
    const auto move_up = [&](Activations* rows) {
      for (std::size_t index = 0; from != kept && index < segment.logit_rows; ++index) {
        std::ranges::copy((*rows)[from + index], (*rows)[kept + index].begin());
      }
    };
    std::ranges::for_each(carried, move_up);
    move_up(&stream_);
    if (has_embedded_) {
      move_up(&embedded_);
    }
    for (Angles& angles : angles_) {
      if (angles.rope != nullptr) {
        move_up(&angles.rows);
      }
    }
    for (std::size_t index = 0; index < segment.logit_rows; ++index) {
      tokens_[kept + index] = tokens_[from + index];
      positions_[kept + index] = positions_[from + index];
    }
    segment.position += dropped;
    segment.rows = segment.logit_rows;
    segment.first_row = kept;
    kept += segment.rows;
  }
  tokens_.resize(kept);
  positions_.resize(kept);
}

}  // namespace nextok::runtime::native
