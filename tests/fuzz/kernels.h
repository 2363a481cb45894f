// What the fuzzers of graphs require of any text.
#pragma once

#include <functional>
#include <string_view>

#include "ridgeline/kernel.h"

namespace ridgeline::test {

/// `read` must refuse `text` with a typed error, or give a kernel that compiles and runs as the
/// reference interpreter does. Otherwise this ends the process.
void check_graph_text(std::string_view text, const std::function<Kernel()>& read);

}  // namespace ridgeline::test
