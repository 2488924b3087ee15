#include "engine/scheduler/page_counter.h"

#include <algorithm>
#include <span>
#include <utility>

namespace nextok::engine {

std::size_t PageCounter::pages_for(std::size_t tokens) const {
  return (tokens + paging_.tokens - 1) / paging_.tokens;
}

std::size_t PageCounter::growth(const Table& table, std::size_t tokens) const {
  const std::size_t copied = tokens != 0 && must_copy_last(table) ? 1 : 0;
  return (pages_for(table.tokens_ + tokens) - table.pages_.size() + copied) * paging_.bytes;
}

std::size_t PageCounter::count_in(const Table& table, const PageSet& set) const {
  return static_cast<std::size_t>(
      std::ranges::count_if(std::span(table.pages_).first(table.tokens_ / paging_.tokens),
                            [&](const auto& page) { return set.contains(page.get()); }));
}

void PageCounter::add_to(const Table& table, PageSet& set) const {
  for (const auto& page : std::span(table.pages_).first(table.tokens_ / paging_.tokens)) {
    set.insert(page.get());
  }
}

void PageCounter::resize(Table& table, std::size_t tokens) {
  if (tokens > table.tokens_ && must_copy_last(table)) {
    pop(table);
  }
  while (table.pages_.size() > pages_for(tokens)) {
    pop(table);
  }
  while (table.pages_.size() < pages_for(tokens)) {
    push(table, std::make_shared<Page>());
    ++pages_;
  }
  table.tokens_ = tokens;
}

void PageCounter::fork(const Table& from, Table& to) {
  resize(to, 0);
  for (const auto& page : from.pages_) {
    push(to, page);
  }
  to.tokens_ = from.tokens_;
}

void PageCounter::set_busy(Table& table, bool is_busy) {
  if (std::exchange(table.is_busy_, is_busy) != is_busy) {
    for (const auto& page : table.pages_) {
      count_busy_user(*page, is_busy);
    }
  }
}

bool PageCounter::must_copy_last(const Table& table) const {
  return table.tokens_ % paging_.tokens != 0 && table.pages_.back().use_count() > 1;
}

void PageCounter::push(Table& table, std::shared_ptr<Page> page) {
  table.pages_.push_back(std::move(page));
  if (table.is_busy_) {
    count_busy_user(*table.pages_.back(), true);
  }
}

void PageCounter::pop(Table& table) {
  if (table.is_busy_) {
    count_busy_user(*table.pages_.back(), false);
  }
  pages_ -= table.pages_.back().use_count() == 1 ? 1U : 0U;
  table.pages_.pop_back();
}

void PageCounter::count_busy_user(Page& page, bool is_added) {
  if (is_added) {
    busy_pages_ += page.busy_users++ == 0 ? 1U : 0U;
  } else {
    busy_pages_ -= --page.busy_users == 0 ? 1U : 0U;
  }
}

}  // namespace nextok::engine
