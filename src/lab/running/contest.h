// One case's implementations, checked and timed against each other and the roof.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "lab/cases/verifier.h"
#include "lab/timing/rounds.h"
#include "lab/timing/threads.h"

namespace ridgeline::lab {

/// While one lives, the process has the case's thread count. An implementation that is wrong or
/// throws a std::exception gets a failed row, and the others go on.
class Contest {
 public:
  /// Makes the checks that come before any timing.
  Contest(const Case& declared, const MeasureOptions& options, Supervision supervision = {});
  Contest(const Contest&) = delete;
  Contest& operator=(const Contest&) = delete;

  /// Times the rounds, with checks between and after them.
  void run();

  /// After `run`: the seconds of a call in one more turn, unless the implementation has failed.
  std::optional<double> take_turn(std::string_view implementation);
  /// Checks all the implementations once more, as after such turns.
  void check_again();

  std::vector<Row> rows() const;

 private:
  using Time = std::chrono::steady_clock;

  struct Contender {
    Subject subject;
    std::size_t row;
    detail::Bound bound{};
    Turn turn{};
    int checks = 0;  ///< of its timed call
  };

  /// Unwinds from the rounds, whose times no longer stand.
  struct StartOver {};

  void admit(const Implementation& implementation, std::size_t row);
  void time_all();
  void record(const Contender& contender, const Measurement& times, Traffic traffic, double roof);
  Timer timer_for(Contender& contender);
  void after_turn(Contender& contender, int round);
  void check_inputs(Contender& contender);
  void check(Contender& contender);
  void check_thoroughly(Contender& contender);
  void check_wear(Contender& contender);
  void check_memory(Contender& contender);
  /// Turns an exception into a failed row and a StartOver.
  template <class Body>
  auto on_behalf_of(const Contender& contender, std::string_view when, const Body& body);
  bool has_failed(const Contender& contender) const;

  CaseContents contents_;
  MeasureOptions options_;
  Supervision supervision_;
  std::vector<Row> rows_;
  ThreadCount threads_;
  std::optional<Verifier> verifier_;
  /// The last is in use. The threads of a failed implementation may still write to earlier ones.
  std::vector<std::unique_ptr<Workspace>> workspaces_;
  std::vector<Contender> contenders_;
  Time::time_point rounds_start_;
  Time::duration spent_checking_{};
};

}  // namespace ridgeline::lab
