#include "runtime/native/layers/recent_rows.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "runtime/native/layers/saved_bytes.h"

namespace nextok::runtime::native {

void RecentRows::append(const Segment& segment, Activations& fresh) {
  const std::size_t end = length() + segment.rows;
  append(segment, fresh, end - std::min(end, rollback_));
}

void RecentRows::append(const Segment& segment, Activations& fresh, std::size_t shortest) {
  const std::size_t start = length();
  const std::size_t first = std::max(first_, shortest - std::min(shortest, reach_));
  const auto freed = static_cast<std::ptrdiff_t>(std::min(first, start) - first_);
  rows_.erase(rows_.begin(), rows_.begin() + freed);
  first_ = first;
  for (std::size_t index = std::max(first, start) - start; index < segment.rows; ++index) {
    const std::span<const float> values = fresh[segment.first_row + index].first(width_);
    rows_.push_back(std::make_shared<const std::vector<float>>(values.begin(), values.end()));
  }
}

std::unique_ptr<LayerState> RecentRows::fork() const { return std::make_unique<RecentRows>(*this); }

std::size_t RecentRows::shortest_trim() const { return first_ == 0 ? 0 : first_ + reach_; }

void RecentRows::trim(std::size_t length) {
  first_ = std::min(first_, length);
  rows_.resize(length - first_);
}

std::size_t RecentRows::saved_size() const { return 2 * sizeof(std::uint64_t) + bytes(); }

void RecentRows::save(std::ostream& out) const {
  write_numbers<std::uint64_t>(out, std::array<std::uint64_t, 2>{first_, rows_.size()});
  for (const auto& values : rows_) {
    write_numbers<float>(out, *values);
  }
}

// Memory is taken only for what has been read, so a false count cannot exhaust it.
void RecentRows::load(std::istream& in) {
  std::array<std::uint64_t, 2> header = {};
  read_numbers<std::uint64_t>(in, header);
  const auto [first, count] = header;
  if (first > INT32_MAX || (first != 0 && count < reach_)) {
    throw InputError("the saved state is damaged: a layer lacks its last tokens");
  }
  first_ = first;
  while (rows_.size() < count) {
    std::vector<float> values(width_);
    read_numbers<float>(in, values);
    rows_.push_back(std::make_shared<const std::vector<float>>(std::move(values)));
  }
}

std::size_t RecentRows::bytes() const { return rows_.size() * width_ * sizeof(float); }

void RecentRows::count_in(Paging& paging) const {
  paging.recent_bytes += paging.tokens * width_ * sizeof(float);
  paging.recent_pages = std::max(paging.recent_pages, paging.pages_for(rollback_));
  paging.state_bytes += reach_ * width_ * sizeof(float);
}

}  // namespace nextok::runtime::native
