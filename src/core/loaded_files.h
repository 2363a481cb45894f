// The shared libraries that this process has loaded.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace ridgeline::core {

/// The paths of those whose names contain one of `parts`, since wheels bring copies with names such
/// as libgomp-a34b3233.so.1. An empty path stands for the program, which may have one linked in.
std::vector<std::string> loaded_files(std::initializer_list<std::string_view> parts);

}  // namespace ridgeline::core
