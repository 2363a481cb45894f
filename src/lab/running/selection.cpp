#include "lab/running/selection.h"

#include <fnmatch.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cctype>
#include <map>
#include <sstream>

#include "core/fail.h"
#include "core/nearest.h"
#include "lab/cases/contents.h"

namespace ridgeline::lab {
namespace {

using Cases = std::vector<SelectedCase>;

Cases all_cases(std::span<const Benchmark> benchmarks) {
  Cases cases;
  for (const Benchmark& benchmark : benchmarks) {
    suite_of(benchmark);
    for (const Config& config : benchmark.configs) {
      for (const std::string& op : benchmark.operators) {
        cases.push_back({&benchmark, &op, &config, case_name(op, config)});
      }
    }
  }
  if (cases.empty()) fail<ValueError>("this program has no benchmark");
  return cases;
}

/// Keeps the cases whose key is wanted, and requires each wanted value to be some case's key.
template <class Key>
void keep_matching(Cases& cases, std::string_view what, const std::vector<std::string>& wanted,
                   const Key& key_of) {
  if (wanted.empty()) return;
  std::vector<std::string> keys;
  for (const SelectedCase& one : cases) keys.push_back(key_of(one));
  for (const std::string& value : wanted) {
    if (std::ranges::count(keys, value) == 0) {
      fail<ValueError>("no {} \"{}\"; {}", what, value, core::suggest(value, keys));
    }
  }
  std::erase_if(cases,
                [&](const auto& one) { return std::ranges::count(wanted, key_of(one)) == 0; });
}

std::vector<std::string> unless_empty(const std::string& value) {
  return value.empty() ? std::vector<std::string>() : std::vector{value};
}

int letter(char character) { return std::tolower(static_cast<unsigned char>(character)); }

void keep_ranges(Cases& cases, const std::vector<std::string>& ranges) {
  if (ranges.empty()) return;
  for (const std::string& range : ranges) {
    const bool well_formed = range.size() == 1 || (range.size() == 3 && range[1] == '-');
    if (!well_formed || std::isalpha(letter(range.front())) == 0 ||
        letter(range.front()) > letter(range.back())) {
      fail<ValueError>("--operator-range takes first letters such as b,c-d, not \"{}\"", range);
    }
  }
  const std::string some_operator = *cases.front().op;
  std::erase_if(cases, [&](const SelectedCase& one) {
    const int first = letter((*one.op)[0]);
    return std::ranges::none_of(ranges, [&](const std::string& range) {
      return letter(range.front()) <= first && first <= letter(range.back());
    });
  });
  if (cases.empty()) {
    fail<ValueError>("no operator is in that --operator-range; one is \"{}\"", some_operator);
  }
}

void keep_patterns(Cases& cases, const std::vector<std::string>& patterns) {
  if (patterns.empty()) return;
  const auto matches = [](const SelectedCase& one, const std::string& pattern) {
    // Brackets stand for themselves, since names hold lists of sizes.
    const std::string glob = "*" + boost::replace_all_copy(pattern, "[", "\\[") + "*";
    return fnmatch(glob.c_str(), one.name.c_str(), 0) == 0;
  };
  for (const std::string& pattern : patterns) {
    if (std::ranges::any_of(cases, [&](const auto& one) { return matches(one, pattern); }))
      continue;
    fail<ValueError>("no selected case has \"{}\" in its name; one is \"{}\"", pattern,
                     cases.front().name);
  }
  std::erase_if(cases, [&](const SelectedCase& one) {
    return std::ranges::none_of(patterns, [&](const auto& it) { return matches(one, it); });
  });
}

void keep_device(Cases& cases, const std::string& device) {
  if (device.empty()) return;
  parse_device(device);
  keep_matching(cases, "selected case is for the device", {device}, [&](const SelectedCase& one) {
    const Value* own = one.config->find("device");
    return own == nullptr ? device : to_string(*own);
  });
}

/// A config may be listed under several tags, and runs once. Other cases of one name are an error.
void drop_repeats(Cases& cases) {
  std::map<std::string, SelectedCase> seen;
  std::erase_if(cases, [&](const SelectedCase& one) {
    const auto [first, is_new] = seen.emplace(one.name, one);
    if (!is_new && (first->second.benchmark != one.benchmark ||
                    first->second.config->attributes != one.config->attributes)) {
      fail<ValueError>("two cases are named \"{}\"", one.name);
    }
    return !is_new;
  });
}

}  // namespace

Cases select_cases(std::span<const Benchmark> benchmarks, const Filter& filter) {
  Cases cases = all_cases(benchmarks);
  const auto suite = [](const SelectedCase& one) { return suite_of(*one.benchmark); };
  for (const std::string& name : filter.suites) {
    const auto has_operator = [&](const SelectedCase& one) { return *one.op == name; };
    if (std::ranges::count(cases, name, suite) == 0 && std::ranges::any_of(cases, has_operator)) {
      fail<ValueError>("\"{0}\" is an operator, not a suite; use --operators {0}", name);
    }
  }
  keep_matching(cases, "suite is named", filter.suites, suite);
  keep_matching(cases, "operator is named", filter.operators,
                [](const auto& one) { return *one.op; });
  keep_ranges(cases, filter.operator_ranges);
  keep_matching(cases, "case is named", unless_empty(filter.test_name),
                [](const auto& one) { return one.name; });
  if (filter.test_name.empty() && filter.tag != "all") {
    keep_matching(cases, "selected case has the tag", unless_empty(filter.tag),
                  [](const auto& one) { return one.config->tag; });
  }
  keep_patterns(cases, filter.patterns);
  keep_device(cases, filter.device);
  std::erase_if(cases,
                [&](const auto& one) { return filter.forward_only && one.benchmark->backward; });
  if (cases.empty()) fail<ValueError>("--forward-only leaves no case");
  drop_repeats(cases);

  std::vector<std::string> suite_order = filter.suites;
  for (const Benchmark& benchmark : benchmarks) suite_order.push_back(suite_of(benchmark));
  std::ranges::stable_sort(cases, {}, [&](const SelectedCase& one) {
    return std::ranges::find(suite_order, suite(one));
  });
  for (std::size_t i = 0; i < cases.size(); ++i) cases[i].position = i;
  std::erase_if(cases, [&](const SelectedCase& one) {
    return one.position % filter.shard.count != filter.shard.index - 1;
  });
  return cases;
}

Shard parse_shard(const std::string& text) {
  std::istringstream stream(text);
  Shard shard;
  char slash = 0;
  stream >> shard.index >> slash >> shard.count;
  if (stream.fail() || !stream.eof() || slash != '/' || shard.index < 1 ||
      shard.index > shard.count) {
    fail<ValueError>("--shard takes i/n, with i from 1 to n, not \"{}\"", text);
  }
  return shard;
}

}  // namespace ridgeline::lab
