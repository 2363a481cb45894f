#include "lab/results/merge.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "core/fail.h"
#include "lab/results/notes.h"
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

void check_one_sweep(const std::vector<ShardFile>& shards) {
  for (const auto& [note, fault] : {std::pair{sweep_note, "are not shards of one sweep"},
                                    {commit_note, "are from different commits"}}) {
    const ShardFile* first = nullptr;
    for (const ShardFile& shard : shards) {
      // A commit's first word is its hash. Checkouts may differ in what they have changed.
      const auto key = [name = note](const ShardFile& one) {
        const std::string_view text = note_of(one.results, name);
        return name == commit_note ? text.substr(0, text.find(' ')) : text;
      };
      if (key(shard).empty()) continue;
      if (first == nullptr) first = &shard;
      if (key(shard) == key(*first)) continue;
      fail<ValueError>("merge: {} and {} {}: {} vs {}", first->path, shard.path, fault,
                       printable(key(*first)), printable(key(shard)));
    }
  }
}

}  // namespace

Merged merge_shards(std::vector<ShardFile> shards, bool allow_missing) {
  std::ranges::stable_sort(shards, {}, [](const ShardFile& s) { return s.results.shard.index; });
  check_numbers(shards);
  check_one_sweep(shards);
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
    if (const std::string text = version_differences(first.results, part); !text.empty()) {
      merged.warnings.push_back(
          fmt::format("{} and {} used different versions: {}", first.path, path, text));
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
