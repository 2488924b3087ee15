#include "engine/scheduler/page_counter.h"

#include <algorithm>
#include <span>
#include <utility>

namespace nextok::engine {

std::size_t PageCounter::growth(const Table& table, std::size_t tokens) const {
  const std::size_t copied = tokens != 0 && must_copy_last(table) ? 1 : 0;
  return (paging_.pages_for(table.tokens_ + tokens) - table.pages_.size() + copied) *
             paging_.bytes +
         paging_.own_bytes(table.tokens_ + tokens) - paging_.own_bytes(table.tokens_);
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
  while (table.pages_.size() > paging_.pages_for(tokens)) {
    pop(table);
  }
  while (table.pages_.size() < paging_.pages_for(tokens)) {
    push(table, std::make_shared<Page>());
    ++pages_;
  }
  set_tokens(table, tokens);
}

void PageCounter::fork(const Table& from, Table& to) {
  resize(to, 0);
  for (const auto& page : from.pages_) {
    push(to, page);
  }
  set_tokens(to, from.tokens_);
}

void PageCounter::set_busy(Table& table, bool is_busy) {
  if (std::exchange(table.is_busy_, is_busy) != is_busy) {
    for (const auto& page : table.pages_) {
      count_busy_user(*page, is_busy);
    }
    const std::size_t own = paging_.own_bytes(table.tokens_);
    busy_own_bytes_ = is_busy ? busy_own_bytes_ + own : busy_own_bytes_ - own;
  }
}

bool PageCounter::must_copy_last(const Table& table) const {
  return table.tokens_ % paging_.tokens != 0 && table.pages_.back().use_count() > 1;
}

void PageCounter::set_tokens(Table& table, std::size_t tokens) {
  const std::size_t before = paging_.own_bytes(std::exchange(table.tokens_, tokens));
  own_bytes_ = own_bytes_ - before + paging_.own_bytes(tokens);
  if (table.is_busy_) {
    busy_own_bytes_ = busy_own_bytes_ - before + paging_.own_bytes(tokens);
  }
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
