// Mutations that keep a file valid JSON, so that they reach what lies behind the parser.

#include <nlohmann/json.hpp>
#include <random>
#include <vector>

#include "fuzz/fuzzing.h"

namespace ridgeline::test {
namespace {

using Json = nlohmann::json;

constexpr std::string_view hard_values = R"([
  0, 1, -1, 2, 2147483647, -2147483648, 9223372036854775807, -9223372036854775808,
  0.5, -0.0, 1e-9, 5e-324, 1e-300, 1e300, 1.7976931348623157e308, -1.7976931348623157e308,
  "nan", "inf", "-inf", "", "cold", "failed", "skipped", "aggregate", "median", "s",
  "<a href=\"|\n\u0000", {"hex": "ff00c3"}, true, false, null, [], {}])";

void collect(Json& value, std::vector<Json*>& all) {
  all.push_back(&value);
  if (!value.is_structured()) return;
  for (Json& item : value) collect(item, all);
}

void mutate(Json& document, std::minstd_rand& random) {
  std::vector<Json*> all;
  collect(document, all);
  Json& value = *all[random() % all.size()];
  if (value.is_structured() && !value.empty()) {
    const auto item = std::next(value.begin(), static_cast<int>(random() % value.size()));
    if (value.is_array() && random() % 2 == 0) {
      value.push_back(Json(*item));
    } else {
      value.erase(item);
    }
  } else if (random() % 4 == 0) {
    value = Json(*all[random() % all.size()]);
  } else {
    static const Json choices = Json::parse(hard_values);
    value = choices[random() % choices.size()];
  }
}

}  // namespace
}  // namespace ridgeline::test

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t capacity, unsigned seed) {
  using namespace ridgeline::test;
  std::minstd_rand random(seed);
  if (random() % 2 == 0) return LLVMFuzzerMutate(data, size, capacity);
  Json document = Json::parse(as_text(data, size), nullptr, false);
  if (document.is_discarded()) return LLVMFuzzerMutate(data, size, capacity);
  mutate(document, random);
  return replace_input(document.dump(), data, size, capacity);
}
