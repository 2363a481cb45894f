#include "core/loaded_files.h"

#include <link.h>

#include <algorithm>
#include <filesystem>

namespace ridgeline::core {

std::vector<std::string> loaded_files(std::initializer_list<std::string_view> parts) {
  std::vector<std::string> paths;
  const auto add = [](dl_phdr_info* object, std::size_t /*size*/, void* found) {
    static_cast<std::vector<std::string>*>(found)->emplace_back(object->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(add, &paths);
  std::erase_if(paths, [&](const std::string& path) {
    const std::string name = std::filesystem::path(path).filename();
    const auto is_in_name = [&](std::string_view part) {
      return name.find(part) != std::string::npos;
    };
    return !name.empty() && std::ranges::none_of(parts, is_in_name);
  });
  return paths;
}

}  // namespace ridgeline::core
