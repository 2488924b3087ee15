#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

namespace nextok::base {

// Keeps the values that were used last, up to a total size. Threads may share it.
template <class Key, class Value>
class LruCache {
 public:
  explicit LruCache(std::size_t max_bytes) : max_bytes_(max_bytes) {}

  // On a miss, `make` gives a Value, which has bytes(). It runs with no lock held, so two threads
  // may both make the same.
  template <class Make>
  std::shared_ptr<const Value> get(const Key& key, const Make& make) {
    if (std::shared_ptr<const Value> found = find(key)) {
      return found;
    }
    auto value = std::make_shared<const Value>(make());
    const std::scoped_lock lock(mutex_);
    if (value->bytes() <= max_bytes_ && !places_.contains(key)) {
      bytes_ += value->bytes();
      places_[key] = entries_.emplace(entries_.begin(), key, value);
    }
    for (; bytes_ > max_bytes_; entries_.pop_back()) {
      bytes_ -= entries_.back().second->bytes();
      places_.erase(entries_.back().first);
    }
    return value;
  }

 private:
  using Entries = std::list<std::pair<Key, std::shared_ptr<const Value>>>;

  std::shared_ptr<const Value> find(const Key& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = places_.find(key);
    if (found == places_.end()) {
      return nullptr;
    }
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->second;
  }

  std::size_t max_bytes_;
  std::mutex mutex_;
  Entries entries_;  // The most recent comes first.
  std::map<Key, typename Entries::iterator> places_;
  std::size_t bytes_ = 0;
};

}  // namespace nextok::base
