#include "lab/results/merge.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/fail.h"
#include "lab/results/text.h"

namespace ridgeline::lab {
namespace {

/// Of shards in order.
void check_numbers(const std::vector<ShardFile>& shards) {
  for (std::size_t i = 1; i < shards.size(); ++i) {
    const Shard a = shards[i - 1].results.shard;
    const Shard b = shards[i].results.shard;
    if (a.count != b.count) {
      fail<ValueError>("merge: {} is shard {}/{} but {} is shard {}/{}", shards[i - 1].path,
                       a.index, a.count, shards[i].path, b.index, b.count);
    }
    if (a == b) {
      fail<ValueError>("merge: {} and {} are both shard {}/{}", shards[i - 1].path, shards[i].path,
                       a.index, a.count);
    }
  }
}

/// "2, 5-7", for shards in order.
std::string missing_numbers(const std::vector<ShardFile>& shards) {
  std::vector<std::string> gaps;
  std::int64_t previous = 0;
  const auto reach = [&](std::int64_t index) {
    if (index == previous + 2) gaps.push_back(std::to_string(index - 1));
    if (index > previous + 2) gaps.push_back(fmt::format("{}-{}", previous + 1, index - 1));
    previous = index;
  };
  for (const ShardFile& shard : shards) reach(shard.results.shard.index);
  reach(std::int64_t{shards[0].results.shard.count} + 1);
  return fmt::format("{}", fmt::join(gaps, ", "));
}

void check_disjoint(const std::vector<ShardFile>& shards) {
  std::map<std::tuple<std::string, std::string, std::string>, const ShardFile*> owners;
  for (const ShardFile& shard : shards) {
    for (const Row& row : shard.results.rows) {
      const ShardFile* owner =
          owners.try_emplace({row.suite, row.tag, row.full_name()}, &shard).first->second;
      if (owner == &shard) continue;
      fail<ValueError>("merge: {} and {} both hold {}, so they are not shards of one sweep",
                       owner->path, shard.path, printable(row.full_name()));
    }
  }
}

}  // namespace

std::string machine_differences(const MachineDescription& a, const MachineDescription& b) {
  std::vector<std::string> differences;
  const Properties others = environment({.machine = b});
  for (const auto& [key, value] : environment({.machine = a})) {
    const auto other = std::ranges::find(others, key, &Properties::value_type::first);
    if (other == others.end() || other->second == value) continue;
    differences.push_back(printable(fmt::format("{}: {} vs {}", key, value, other->second)));
  }
  if (a.frequency_scaling != b.frequency_scaling) {
    differences.emplace_back("Frequency scaling: on in only one");
  }
  return fmt::format("{}", fmt::join(differences, "; "));
}

Merged merge_shards(std::vector<ShardFile> shards, bool allow_missing) {
  std::ranges::stable_sort(shards, {}, [](const ShardFile& s) { return s.results.shard.index; });
  check_numbers(shards);
  check_disjoint(shards);

  const ShardFile& first = shards.at(0);
  Merged merged{first.results};
  Results& whole = merged.results;
  whole.shard = {};
  whole.rows.clear();
  if (const std::string missing = missing_numbers(shards); !missing.empty()) {
    const std::string text =
        fmt::format("of {} shards, these are missing: {}", first.results.shard.count, missing);
    if (!allow_missing) fail<ValueError>("merge: {} (--allow-missing merges the rest)", text);
    merged.warnings.push_back(text);
    whole.interrupted = true;
  }

  for (const auto& [path, part] : shards) {
    whole.rows.insert(whole.rows.end(), part.rows.begin(), part.rows.end());
    whole.date = std::min(whole.date, part.date);
    whole.interrupted = whole.interrupted || part.interrupted;
    if (part.interrupted) merged.warnings.push_back(path + " is incomplete");
    if (part.library_version != whole.library_version) {
      merged.warnings.push_back(
          fmt::format("{} and {} are from different versions of Ridgeline", first.path, path));
    }

    // The nodes of a cluster have different names, which is no cause for a warning.
    MachineDescription machine = part.machine;
    machine.host_name = whole.machine.host_name;
    if (const std::string text = machine_differences(whole.machine, machine); !text.empty()) {
      merged.warnings.push_back(
          fmt::format("{} and {} ran on different machines: {}", first.path, path, text));
    } else if (whole.roofline.empty()) {
      whole.roofline = part.roofline;
    }
    if (const std::string text = machine_differences(whole.machine, part.machine); !text.empty()) {
      whole.notes.emplace_back(fmt::format("machine of shard {}", part.shard.index), text);
    }
    for (const auto& note : part.notes) {
      if (std::ranges::count(whole.notes, note) == 0) whole.notes.push_back(note);
    }
  }
  std::ranges::stable_sort(whole.rows, {}, &Row::position);
  return merged;
}

}  // namespace ridgeline::lab
