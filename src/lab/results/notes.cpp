#include "lab/results/notes.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "lab/results/text.h"
#include "lab/shell.h"

namespace ridgeline::lab {
namespace {

namespace fs = std::filesystem;

/// The commit's hash, and whether tracked files differ from it. Empty outside a checkout.
std::string commit_in(const fs::path& folder) {
  const std::string git =
      shell_command(std::array<std::string, 4>{"git", "--no-optional-locks", "-C", folder});
  const std::string command = fmt::format(
      "exec 2>/dev/null; {0} rev-parse --verify --quiet HEAD && {0} status --porcelain -uno", git);
  std::FILE* const pipe = popen(command.c_str(), "re");
  if (pipe == nullptr) return "";
  std::array<char, 128> start{};
  const std::string output(start.data(), std::fread(start.data(), 1, start.size(), pipe));
  pclose(pipe);
  const std::string hash = output.substr(0, output.find('\n'));
  return output.size() > hash.size() + 1 ? hash + " with changes" : hash;
}

std::vector<std::string> differences_between(const Properties& some, const Properties& others) {
  std::vector<std::string> differences;
  for (const auto& [key, value] : some) {
    const auto other = std::ranges::find(others, key, &Properties::value_type::first);
    if (other == others.end() || other->second == value) continue;
    differences.push_back(printable(fmt::format("{}: {} vs {}", key, value, other->second)));
  }
  return differences;
}

Properties versions_of(const Results& results) {
  Properties versions = results.notes;
  std::erase_if(versions, [](const auto& note) {
    return std::ranges::count(std::array{command_note, commit_note, sweep_note, caches_note},
                              note.first) > 0;
  });
  if (!results.library_version.empty()) versions.emplace_back("Ridgeline", results.library_version);
  return versions;
}

}  // namespace

std::string_view note_of(const Results& results, std::string_view name) {
  const auto note = std::ranges::find(results.notes, name, &Properties::value_type::first);
  return note == results.notes.end() ? std::string_view() : note->second;
}

void note_commit(Results& results, const fs::path& program) {
  std::error_code absent;
  const fs::path file = fs::canonical(program, absent);
  std::string commit = absent ? "" : commit_in(file.parent_path());
  if (commit.empty()) {
    commit = commit_in(".");
    if (!commit.empty()) commit += " (in the working folder)";
  }
  if (!commit.empty()) results.notes.emplace_back(commit_note, commit);
}

std::string version_differences(const Results& a, const Results& b) {
  return fmt::format("{}", fmt::join(differences_between(versions_of(a), versions_of(b)), "; "));
}

std::string machine_differences(const MachineDescription& a, const MachineDescription& b) {
  std::vector<std::string> differences =
      differences_between(environment({.machine = a}), environment({.machine = b}));
  if (a.frequency_scaling != b.frequency_scaling) {
    differences.emplace_back("Frequency scaling: on in only one");
  }
  return fmt::format("{}", fmt::join(differences, "; "));
}

}  // namespace ridgeline::lab
