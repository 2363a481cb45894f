// The `ridgeline` command.
#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "cli/graph_file.h"

namespace ridgeline::cli {

/// `words` starts with the command's name. Returns the exit status. `bench` and `fuzz` start this
/// process's own command line again, which must lead back to the same call, unless `--in-process`.
int run(std::vector<std::string> words, std::ostream& out, std::ostream& err,
        ExportedReader read_exported = {});

}  // namespace ridgeline::cli
