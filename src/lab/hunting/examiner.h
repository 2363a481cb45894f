// Running one trial, in a process that may die.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "lab/hunting/trial.h"
#include "lab/running/worker.h"

namespace ridgeline::lab {

enum class Aim : std::uint8_t { wrong, slow };

struct HuntOptions {
  Aim aim = Aim::wrong;
  /// A layout is slow if it takes this many times as long as the operands as declared.
  double slowdown = 3;
  int threads = 0;
  Clock* clock = nullptr;
};

struct Judgement {
  /// A trial is refused if its set-up or its reference fails, which blames no implementation.
  enum class Kind : std::uint8_t { passed, refused, wrong, slow };

  Kind kind = Kind::passed;
  std::string message{};
};

/// What a trial's set-up declares.
struct Outline {
  struct Operand {
    std::string name;
    std::int64_t rank = 0;
    bool written = false;
  };

  Judgement judgement{};
  bool checked = false;  ///< it has a reference or a checker
  std::vector<Operand> operands{};
  std::vector<std::string> implementations{};
};

class Examiner {
 public:
  /// In a worker process this does not return.
  Examiner(std::span<const Benchmark> benchmarks, HuntOptions options, Isolation isolation);

  Outline outline(const Trial& trial);
  /// A slow hunt also finds wrong results, since it checks before it times.
  Judgement examine(const Trial& trial, const std::string& implementation);

 private:
  Message handle(const Message& request, const Announce& announce) const;
  Reply ask(const Trial& trial, const std::string& implementation);

  std::span<const Benchmark> benchmarks_;
  HuntOptions options_;
  Worker worker_;
};

}  // namespace ridgeline::lab
