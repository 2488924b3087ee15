#pragma once

#include <cstddef>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

namespace nextok::base {

// Many short strings in one buffer. A vocabulary has up to a million, and a std::string for each
// would take most of the time of loading it.
class StringList {
 public:
  using value_type = std::string_view;

  class Iterator {
   public:
    using iterator_category = std::forward_iterator_tag;
    using value_type = std::string_view;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    Iterator(const StringList* list, std::size_t index) : list_(list), index_(index) {}

    std::string_view operator*() const { return (*list_)[index_]; }
    Iterator& operator++() {
      ++index_;
      return *this;
    }
    Iterator operator++(int) { return {list_, index_++}; }
    bool operator==(const Iterator&) const = default;

   private:
    const StringList* list_ = nullptr;
    std::size_t index_ = 0;
  };

  StringList() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  StringList(const std::vector<std::string>& strings) {
    for (const std::string& each : strings) {
      push_back(each);
    }
  }

  // Memory that is reserved and never used costs nothing, so this errs on the large side.
  void reserve(std::size_t count) {
    starts_.reserve(count + 1);
    bytes_.reserve(32 * count);
  }

  void push_back(std::string_view text) {
    bytes_ += text;
    starts_.push_back(bytes_.size());
  }

  [[nodiscard]] std::size_t size() const { return starts_.size() - 1; }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] std::string_view operator[](std::size_t index) const {
    return {bytes_.data() + starts_[index], starts_[index + 1] - starts_[index]};
  }

  [[nodiscard]] Iterator begin() const { return {this, 0}; }
  [[nodiscard]] Iterator end() const { return {this, size()}; }

 private:
  std::string bytes_;
  std::vector<std::size_t> starts_ = {0};
};

}  // namespace nextok::base
