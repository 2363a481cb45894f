// `compare --run`: timing two programs in turns, in one fresh pair of processes after another.
#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "lab/compare/pairs.h"
#include "lab/compare/side.h"

namespace ridgeline::lab {

struct PairedOptions {
  /// Seconds, after which no case is started. If absent: a minute, or ten pairs if that is longer.
  std::optional<double> time_limit{};
  /// Seconds after which a case's set-up and checks, or one turn, count as a hang.
  double timeout = 60;
};

class PairedRun {
 public:
  /// Starts both commands. Throws ValueError if one is no lab program, or Interrupted.
  PairedRun(const std::array<std::string, 2>& commands, ComparisonOptions comparison,
            PairedOptions options);

  const std::array<Side, 2>& sides() const { return sides_; }

  using Observer = std::function<void(int pair, int step, int steps, const std::string& name)>;
  /// Goes on until each row is decided or the time is up. Throws Interrupted, and keeps what it
  /// has.
  void run(const Observer& starting);

  /// The runs are the sides' results.
  Comparison comparison(const Results& old_run, const Results& new_run) const;

 private:
  /// A case's rows that both sides have timed, by full name.
  using Shifts = std::map<std::string, std::vector<double>>;

  void start_pair();
  void measure(const std::string& name);
  void measure_once(const std::string& name);
  bool is_open(const std::string& name, const std::string& row) const;
  std::vector<std::string> open_cases() const;
  double elapsed() const;

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  ComparisonOptions comparison_;
  PairedOptions options_;
  std::array<Side, 2> sides_;
  std::vector<std::string> cases_;        ///< of either side
  std::map<std::string, Shifts> shifts_;  ///< of each case that has been measured
  std::size_t compared_rows_ = 1;         ///< in the first pair
  int pairs_ = 0;
  bool is_time_up_ = false;
};

}  // namespace ridgeline::lab
