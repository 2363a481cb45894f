// The subcommands that work on results files.
#pragma once

#include <iosfwd>
#include <span>
#include <string>

namespace CLI {
class App;
}

namespace ridgeline::lab {

/// Where a subcommand prints, and where it leaves its exit status. It must outlive the parse.
struct CommandContext {
  std::ostream& out;
  std::ostream& err;
  /// Left alone on success. `compare` sets 1 for a regression.
  int exit_status = 0;

  void warn(std::span<const std::string> warnings) const;
};

// Each subcommand runs as a callback inside `app.parse`. Bad input throws ridgeline::Error, which
// the caller prints and turns into exit status 2.

void add_compare_command(CLI::App& app, CommandContext& context);
void add_merge_command(CLI::App& app, CommandContext& context);
void add_report_command(CLI::App& app, CommandContext& context);

}  // namespace ridgeline::lab
