// One of the two programs of `compare --run`: how it serves, and how it is driven.
//
// Both ends are here, since they are one protocol. They may be from different builds of Ridgeline.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lab/commands/outputs.h"
#include "lab/running/sweep.h"

namespace ridgeline::lab {

/// In the compared program, in place of its sweep. `results` has no rows yet.
[[noreturn]] void serve_turns(std::span<const SelectedCase> cases, const SweepOptions& sweep,
                              Results results, const OutputPaths& outputs,
                              std::span<const std::string> inputs);

/// A case in one setting is known by the full name that a row of no implementation would have.
class Side {
 public:
  /// Its process has died, and the open case must start over.
  struct Died {};

  Side(std::string command, double timeout) : command_(std::move(command)), timeout_(timeout) {}

  /// Starts a fresh process, and returns at once.
  void restart();
  /// Waits until it is ready. Throws ValueError if the command is no lab program.
  void await_greeting();

  // These are known from the first greeting on.

  const std::vector<std::string>& cases() const { return names_; }
  bool has(const std::string& name) const { return cases_.contains(name); }
  const OutputPaths& outputs() const { return outputs_; }
  /// Its program, and any other files that it reads.
  const std::vector<std::string>& inputs() const { return inputs_; }

  // The next three throw Died. A later `open` then gives a failed row to whatever was to blame.

  /// Returns the case's rows, with no times.
  std::vector<Row> open(const std::string& name);
  /// The seconds of a call, unless the implementation has failed. The turn starts on `processor`.
  std::optional<double> take_turn(const std::string& implementation, int processor);
  /// Checks the case again, and returns its rows with the times of the turns.
  std::vector<Row> close();

  /// Adds the rows of one more process.
  void keep(const std::string& name, std::vector<Row> rows);
  /// All that has been kept.
  Results results() const;

 private:
  struct Entry {
    Row whole;
    std::size_t index = 0;
    Message deaths{};  ///< the last note and the cause of each
    std::vector<Row> rows{};
  };

  Message ask(const Message& request);

  std::string command_;
  double timeout_;
  std::unique_ptr<Process> process_;
  bool has_greeted_ = false;
  Results described_;
  OutputPaths outputs_;
  std::vector<std::string> inputs_;
  std::vector<std::string> names_;
  std::map<std::string, Entry> cases_;
  Entry* open_ = nullptr;
  std::map<std::string, std::vector<double>> turns_;  ///< of the open case, by implementation
};

}  // namespace ridgeline::lab
