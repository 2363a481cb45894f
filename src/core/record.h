// Records: trees of plain structs in one array of 64-bit words.
//
// A record holds no pointer, so it can be copied, or put in an object file, and read where it lies.
#pragma once

#include <cstdint>
#include <cstring>
#include <ranges>
#include <span>
#include <type_traits>
#include <vector>

namespace ridgeline::core {

/// What a record may hold. It has no padding, so equal records have equal words.
template <class T>
concept Recordable = std::has_unique_object_representations_v<T> && sizeof(T) % 8 == 0;

template <Recordable T>
inline constexpr std::size_t words_in = sizeof(T) / 8;

/// Stands for some neighbouring structs in the same record.
template <class T>
struct List {
  std::int64_t packed = 0;  ///< the position of the first word, and in the low half the count

  std::int64_t first_word() const { return packed >> 32; }
  std::size_t size() const { return static_cast<std::uint32_t>(packed); }
  bool empty() const { return size() == 0; }
};

/// Borrows the words.
struct Record {
  const std::int64_t* words = nullptr;

  template <class T>
  const T& root() const {
    return *reinterpret_cast<const T*>(words);
  }
  template <class T>
  std::span<const T> operator[](List<T> list) const {
    return {reinterpret_cast<const T*>(words + list.first_word()), list.size()};
  }
};

/// Writes a record from its leaves up.
class RecordWriter {
 public:
  /// Leaves room for a root of that type.
  template <Recordable Root>
  static RecordWriter for_root() {
    constexpr std::size_t usual_words = 128;
    RecordWriter writer;
    writer.words_.reserve(usual_words);
    writer.words_.resize(words_in<Root>);
    return writer;
  }

  template <std::ranges::sized_range Items, Recordable T = std::ranges::range_value_t<Items>>
  List<T> add(const Items& items) {
    const std::size_t first = words_.size();
    const std::size_t count = std::ranges::size(items);
    if (count == 0) return {};
    words_.resize(first + count * words_in<T>);
    std::int64_t* next = &words_[first];
    for (const T& item : items) {
      std::memcpy(next, &item, sizeof item);
      next += words_in<T>;
    }
    return {static_cast<std::int64_t>(first << 32 | count)};
  }
  template <Recordable T>
  List<T> add_one(const T& item) {
    return add(std::span(&item, 1));
  }

  template <Recordable Root>
  std::vector<std::int64_t> finish(const Root& root) && {
    std::memcpy(words_.data(), &root, sizeof root);
    return std::move(words_);
  }

 private:
  std::vector<std::int64_t> words_;
};

}  // namespace ridgeline::core
