// A bounded cache whose values stay for as long as anybody holds them.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>

namespace ridgeline::core {

/// Once the values' weights add up to more than the limit, the least recently used that nobody
/// holds are dropped. It takes no lock.
template <class Key, class Value>
class SharedCache {
 public:
  explicit SharedCache(std::size_t limit) : limit_(limit) {}

  std::int64_t size() const { return std::ssize(entries_); }
  std::int64_t misses() const { return misses_; }

  void set_limit(std::size_t limit) {
    limit_ = limit;
    evict();
  }

  template <class Make>
  std::shared_ptr<const Value> find_or(const Key& wanted, const Make& make,
                                       std::size_t weight = 1) {
    if (const auto found = entries_.find(wanted); found != entries_.end()) {
      by_age_.splice(by_age_.end(), by_age_, found->second.age);
      return found->second.value;
    }
    std::shared_ptr<const Value> value = make();
    ++misses_;
    auto& [key, entry] = *entries_.emplace(wanted, Entry{value, weight, {}}).first;
    entry.age = by_age_.insert(by_age_.end(), &key);
    weight_ += weight;
    evict();
    return value;
  }

  /// Null if no value has the property.
  template <class Predicate>
  const Key* key_where(const Predicate& holds) const {
    for (const auto& [key, entry] : entries_) {
      if (holds(*entry.value)) return &key;
    }
    return nullptr;
  }

 private:
  using Ages = std::list<const Key*>;
  struct Entry {
    std::shared_ptr<const Value> value;
    std::size_t weight;
    Ages::iterator age;
  };

  void evict() {
    for (auto it = by_age_.begin(); weight_ > limit_ && it != by_age_.end();) {
      const auto entry = entries_.find(**it);
      if (entry->second.value.use_count() > 1) {
        ++it;
        continue;
      }
      it = by_age_.erase(it);
      weight_ -= entry->second.weight;
      entries_.erase(entry);
    }
  }

  std::size_t limit_;
  std::size_t weight_ = 0;
  std::map<Key, Entry> entries_;
  Ages by_age_;
  std::int64_t misses_ = 0;
};

}  // namespace ridgeline::core
