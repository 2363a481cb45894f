#include "lab/results/json_text.h"

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "core/fail.h"
#include "lab/results/text.h"

namespace ridgeline::lab {
namespace {

constexpr std::uintmax_t max_bytes = 1 << 30;
constexpr std::size_t max_depth = 100;
/// An object keeps its members in order, so each one is compared with all before it.
constexpr int max_members = 4096;
constexpr int max_values = 1 << 25;

/// Follows the punctuation outside strings. The parser's own callback would do, but with one it
/// searches a whole list after each item.
class LimitChecker {
 public:
  void see(char c) {
    if (c == '[' || c == '{') open();
    if ((c == ']' || c == '}') && !members_.empty()) members_.pop_back();
    if (c == ',') add_value();
    if (c == ':' && !members_.empty() && ++members_.back() > max_members) {
      fail<ValueError>("not a results file: an object has more than {} members", max_members);
    }
  }

 private:
  void open() {
    if (members_.size() == max_depth) {
      fail<ValueError>("not a results file: it nests more than {} levels deep", max_depth);
    }
    members_.push_back(0);
    add_value();
  }

  void add_value() {
    if (++values_ > max_values) fail<ValueError>("it has more than {} values", max_values);
  }

  std::vector<int> members_;  ///< of each open list or object
  int values_ = 0;
};

/// Google Benchmark writes NaN and Infinity, which JSON lacks.
std::size_t bare_word_length(std::string_view text) {
  for (const std::string_view word : {"NaN", "-NaN", "Infinity", "-Infinity"}) {
    if (text.front() == word.front() && text.starts_with(word)) return word.size();
  }
  return 0;
}

/// The text with null for each bare word. Throws ValueError if it is past a limit.
std::string checked_json(std::string_view text) {
  std::string json;
  json.reserve(text.size());
  LimitChecker limits;
  bool in_string = false;
  while (!text.empty()) {
    if (const std::size_t length = in_string ? 0 : bare_word_length(text); length > 0) {
      json += "null";
      text.remove_prefix(length);
      continue;
    }
    if (text.front() == '"') in_string = !in_string;
    if (!in_string) limits.see(text.front());
    const std::string_view piece = text.substr(0, text.front() == '\\' ? 2 : 1);
    json += piece;
    text.remove_prefix(piece.size());
  }
  return json;
}

}  // namespace

void check_results_size(std::uintmax_t bytes) {
  if (bytes > max_bytes) fail<ValueError>("it has more than the limit of {} bytes", max_bytes);
}

nlohmann::ordered_json parse_json(std::string_view text) {
  if (text.empty()) fail<ValueError>("it is empty");
  check_results_size(text.size());
  try {
    return nlohmann::ordered_json::parse(checked_json(text));
  } catch (const nlohmann::ordered_json::exception& error) {
    const std::string_view cause = error.what();
    fail<ValueError>("not valid JSON: {}", printable(cause.substr(cause.find("] ") + 2, 200)));
  }
}

}  // namespace ridgeline::lab
