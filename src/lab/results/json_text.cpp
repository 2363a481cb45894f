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

  std::size_t depth() const { return members_.size(); }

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

struct Survey {
  std::vector<std::string_view> bare_words;
  std::string_view member;  ///< the text of the object that was asked for, if there is one
};

/// Throws ValueError if the text is past a limit.
Survey survey(std::string_view text, std::string_view member) {
  Survey found;
  LimitChecker limits;
  std::string_view last_string;
  std::size_t member_start = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') {
      const std::size_t start = ++i;
      while (i < text.size() && text[i] != '"') i += text[i] == '\\' ? 2 : 1;
      last_string = text.substr(start, i - start);
    } else if (const std::size_t length = bare_word_length(text.substr(i)); length > 0) {
      found.bare_words.push_back(text.substr(i, length));
      i += length - 1;
    } else {
      if (text[i] == '{' && limits.depth() == 1) member_start = last_string == member ? i : 0;
      limits.see(text[i]);
      if (text[i] == '}' && limits.depth() == 1 && member_start > 0)
        found.member = text.substr(member_start, i + 1 - member_start);
    }
  }
  return found;
}

/// `words` are parts of `text`, in order.
std::string with_nulls(std::string_view text, const std::vector<std::string_view>& words) {
  std::string json;
  const char* rest = text.begin();
  for (const std::string_view word : words) {
    json.append(rest, word.begin()).append("null");
    rest = word.end();
  }
  return json.append(rest, text.end());
}

}  // namespace

void check_results_size(std::uintmax_t bytes) {
  if (bytes > max_bytes) fail<ValueError>("it has more than the limit of {} bytes", max_bytes);
}

nlohmann::ordered_json parse_json(std::string_view text, const std::string& sufficient_member) {
  if (text.empty()) fail<ValueError>("it is empty");
  check_results_size(text.size());
  using Json = nlohmann::ordered_json;
  const auto [bare_words, member] = survey(text, sufficient_member);
  try {
    if (!bare_words.empty()) return Json::parse(with_nulls(text, bare_words));
    if (member.empty() || !Json::accept(text)) return Json::parse(text);
    Json document;
    document[sufficient_member] = Json::parse(member);
    return document;
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    fail<ValueError>("not valid JSON: {}", printable(cause.substr(cause.find("] ") + 2, 200)));
  }
}

}  // namespace ridgeline::lab
