// The static library of an exported kernel.
//
//   NAME.o          the C functions, the tables of each level, and the weights
//   NAME.LEVEL.o    the loops for one processor level
//   NAME.runtime.o  our code that runs tables, which was compiled when Ridgeline was built
#pragma once

#include "backend/cpu/jit/target.h"
#include "embed/run/tables.h"

namespace ridgeline::embed {

/// One parameter of the kernel's C function. The workspace and the threads follow these.
enum class Parameter : std::uint8_t { pointer, size, real, integer, flag };

struct Library {
  struct Level {
    int number;
    cpu::Target target;
    std::span<const Word> tables;
    std::span<const cpu::CodeSpec> functions;
  };
  struct Weight {
    std::string_view bytes;
    std::int64_t first;  ///< where among those its first element lies
  };

  std::string name;
  std::vector<Parameter> parameters{};
  std::vector<Level> levels{};  ///< from the highest down
  std::vector<Weight> weights{};
  // Enough for every level.
  std::int64_t shared_bytes = 0;
  std::int64_t thread_bytes = 0;
};

/// The bytes of libNAME.a. They depend on nothing but `library` and this build of Ridgeline.
std::string archive(const Library& library);

}  // namespace ridgeline::embed
