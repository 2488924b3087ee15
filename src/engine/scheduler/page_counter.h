#pragma once

#include <cstddef>
#include <memory>
#include <unordered_set>
#include <vector>

#include "runtime/runtime.h"

namespace nextok::engine {

// Counts the memory of a runtime whose forks share pages, with each page counted once. It mirrors
// what the runtime does: a fork shares every page, and a write copies a page that is shared.
// Windows and recurrent state are counted for each slot, at the most that they can take.
class PageCounter {
 public:
  struct Page {
    std::size_t busy_users = 0;  // The busy slots that have this page.
  };
  using PageSet = std::unordered_set<const Page*>;

  // The pages of one slot.
  class Table {
    friend class PageCounter;

    std::vector<std::shared_ptr<Page>> pages_;
    std::size_t tokens_ = 0;
    bool is_busy_ = false;
  };

  explicit PageCounter(runtime::Paging paging) : paging_(paging) {}

  [[nodiscard]] const runtime::Paging& paging() const { return paging_; }
  [[nodiscard]] std::size_t bytes() const { return pages_ * paging_.bytes + own_bytes_; }
  // The bytes that no busy slot uses.
  [[nodiscard]] std::size_t idle_bytes() const {
    return (pages_ - busy_pages_) * paging_.bytes + own_bytes_ - busy_own_bytes_;
  }

  // The bytes that appending this many tokens would allocate.
  [[nodiscard]] std::size_t growth(const Table& table, std::size_t tokens) const;
  // These two take only the table's full pages, since appending to a shared page copies it.
  [[nodiscard]] std::size_t count_in(const Table& table, const PageSet& set) const;
  void add_to(const Table& table, PageSet& set) const;

  void resize(Table& table, std::size_t tokens);
  void fork(const Table& from, Table& to);
  void set_busy(Table& table, bool is_busy);

 private:
  [[nodiscard]] bool must_copy_last(const Table& table) const;
  void set_tokens(Table& table, std::size_t tokens);
  void push(Table& table, std::shared_ptr<Page> page);
  void pop(Table& table);
  void count_busy_user(Page& page, bool is_added);

  runtime::Paging paging_;
  std::size_t pages_ = 0;
  std::size_t busy_pages_ = 0;
  std::size_t own_bytes_ = 0;
  std::size_t busy_own_bytes_ = 0;
};

}  // namespace nextok::engine
