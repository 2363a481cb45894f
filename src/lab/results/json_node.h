// Reading JSON with errors that say where.
#pragma once

#include <cmath>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "lab/results/formats.h"

namespace ridgeline::lab {

using Json = nlohmann::ordered_json;

/// A value and its path, such as "benchmarks[3].name". Whatever does not fit throws ValueError.
struct JsonNode {
  const Json& value;
  std::string path{};

  [[noreturn]] void expected(std::string_view what) const {
    const std::string found = value.is_structured() ? value.type_name() : value.dump(-1, ' ', true);
    fail<ValueError>("{}: expected {}, found {:.40}", path, what, found);
  }

  std::string path_of(const char* key) const { return path.empty() ? key : path + "." + key; }

  std::optional<JsonNode> find(const char* key) const {
    if (!value.is_object()) expected("an object");
    if (!value.contains(key)) return {};
    return JsonNode{value[key], path_of(key)};
  }

  JsonNode at(const char* key) const {
    if (auto member = find(key)) return *member;
    fail<ValueError>("{} is missing", path_of(key));
  }

  std::vector<JsonNode> items() const {
    if (!value.is_array()) expected("a list");
    std::vector<JsonNode> nodes;
    for (const Json& item : value)
      nodes.push_back({item, fmt::format("{}[{}]", path, nodes.size())});
    return nodes;
  }

  template <class T>
  T as() const {
    if constexpr (std::is_same_v<T, std::string>) {
      if (!value.is_string()) expected("text");
    } else if constexpr (std::is_same_v<T, bool>) {
      if (!value.is_boolean()) expected("true or false");
    } else if constexpr (std::is_same_v<T, double>) {
      if (!value.is_number()) expected("a number");
    } else if (value.is_number_float()) {  // Some tools write 2 back as 2.0.
      const auto number = value.get<double>();
      if (number != std::trunc(number) || std::abs(number) > 0x1p53 ||
          !std::in_range<T>(static_cast<std::int64_t>(number))) {
        expected("a whole number");
      }
    } else {
      const bool fits =
          value.is_number_unsigned()
              ? std::in_range<T>(value.get<std::uint64_t>())
              : value.is_number_integer() && std::in_range<T>(value.get<std::int64_t>());
      if (!fits) expected("a whole number");
    }
    return value.get<T>();
  }

  template <class T>
  T get(const char* key, const T& fallback = {}) const {
    const std::optional<JsonNode> member = find(key);
    return member ? member->as<T>() : fallback;
  }
};

/// Writes the items of a list as they come, each on a line.
class ListWriter {
 public:
  ListWriter(std::string_view key, const Sink& sink) : sink_(sink) {
    sink_(fmt::format("\"{}\": [", key));
  }
  void add(const Json& item) {
    sink_(std::exchange(is_empty_, false) ? "\n  " : ",\n  ");
    sink_(item.dump());
  }
  void finish() const { sink_("\n]"); }

 private:
  const Sink& sink_;
  bool is_empty_ = true;
};

/// The members "context" and "benchmarks" of a Google Benchmark file.
void write_google_benchmark(const Results& results, const Sink& sink);
Results from_google_benchmark(const JsonNode& document);

}  // namespace ridgeline::lab
