#include "lab/shell.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cctype>
#include <string_view>

namespace ridgeline::lab {

std::string shell_command(std::span<const std::string> words) {
  const auto is_plain = [](unsigned char character) {
    return std::isalnum(character) != 0 ||
           std::string_view("_-+=.,/:").find(character) != std::string_view::npos;
  };
  std::string command;
  for (const std::string& word : words) {
    if (!command.empty()) command += ' ';
    const bool plain = !word.empty() && std::ranges::all_of(word, is_plain);
    command += plain ? word : fmt::format("'{}'", boost::replace_all_copy(word, "'", "'\\''"));
  }
  return command;
}

}  // namespace ridgeline::lab
