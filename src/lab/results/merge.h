// Putting the shards of a sweep back together.
#pragma once

#include <string>
#include <vector>

#include "ridgeline/lab/results.h"

namespace ridgeline::lab {

struct ShardFile {
  std::string path;
  Results results;
};

struct Merged {
  Results results;
  std::vector<std::string> warnings{};
};

/// Takes one file or more. Throws ValueError unless they are the shards of one sweep, each once.
/// With `allow_missing`, an absent shard only marks the results as incomplete.
Merged merge_shards(std::vector<ShardFile> shards, bool allow_missing);

}  // namespace ridgeline::lab
