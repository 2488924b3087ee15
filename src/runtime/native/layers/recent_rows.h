#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "runtime/native/pass.h"

namespace nextok::runtime::native {

// One row of floats for each of a sequence's last tokens, for a layer that reads a few tokens back.
// Forks share the rows, which never change.
class RecentRows final : public LayerState {
 public:
  // A token needs the rows of the `reach` tokens before it.
  RecentRows(std::size_t width, std::size_t reach, std::size_t rollback)
      : width_(width), reach_(reach), rollback_(rollback) {}

  // The row of a stored token, or of one that is still in `fresh`, among the segment's rows.
  [[nodiscard]] const float* row(std::size_t position, const Segment& segment,
                                 Activations& fresh) const {
    return position < length() ? stored(position).data()
                               : fresh[segment.first_row + position - length()].data();
  }
  [[nodiscard]] std::span<const float> stored(std::size_t position) const {
    return *rows_[position - first_];
  }

  // Stores a segment's rows, and frees those that the rollback no longer needs.
  void append(const Segment& segment, Activations& fresh);
  // The same, but keeps what a trim to `shortest` needs.
  void append(const Segment& segment, Activations& fresh, std::size_t shortest);

  [[nodiscard]] std::unique_ptr<LayerState> fork() const override;
  [[nodiscard]] std::size_t length() const override { return first_ + rows_.size(); }
  [[nodiscard]] std::size_t shortest_trim() const override;
  void trim(std::size_t length) override;
  [[nodiscard]] std::size_t saved_size() const override;
  void save(std::ostream& out) const override;
  void load(std::istream& in) override;
  [[nodiscard]] std::size_t bytes() const override;
  void count_in(Paging& paging) const override;

 private:
  std::size_t width_;
  std::size_t reach_;
  std::size_t rollback_;
  std::size_t first_ = 0;  // The position of rows_[0].
  std::vector<std::shared_ptr<const std::vector<float>>> rows_;
};

}  // namespace nextok::runtime::native
