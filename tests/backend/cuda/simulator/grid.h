// Running a kernel's threads, one at a time, with their barriers and shuffles.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "backend/cuda/simulator/memory.h"

namespace ridgeline::simulator {

struct Grid {
  const Memory& memory;
  int device;
  unsigned blocks;
  unsigned threads;
  std::span<const std::uint64_t> parameters;
};

/// Why a thread gave way.
struct Pause {
  enum class Kind : std::uint8_t { ended, barrier, shuffle_down };

  Kind kind = Kind::ended;
  std::uint32_t value = 0;
  std::uint32_t distance = 0;
};

class Program {
 public:
  virtual ~Program() = default;

  virtual std::size_t parameter_count() const = 0;
  virtual void start_block(const Grid& grid, unsigned block) = 0;
  /// After a shuffle, `shuffled` is its result.
  virtual Pause resume(unsigned thread, std::uint32_t shuffled) = 0;
  virtual void pass_barrier() {}
};

/// Two floats rounded to a half type, and packed.
inline std::uint32_t round_pair(std::uint16_t (*round)(float), float high, float low) {
  return std::uint32_t{round(high)} << 16 | round(low);
}

struct FailedAssertion : std::exception {};

/// Throws Misuse, or FailedAssertion.
void run(Program& program, const Grid& grid);

/// Interprets the PTX, and checks each access to memory.
std::unique_ptr<Program> from_ptx(const std::string& ptx);
/// Compiles the kernel's LLVM IR for the host.
std::unique_ptr<Program> from_ir(const std::string& ir);

}  // namespace ridgeline::simulator
