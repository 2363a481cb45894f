// The part of PTX that LLVM emits for our kernels and for libdevice. Anything else is refused.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ridgeline::simulator::ptx {

// clang-format off
inline constexpr std::string_view opcodes[] = {
    "ld", "st", "mov", "bra", "call", "ret", "bar", "shfl", "cvt", "setp", "selp", "add", "addc",
    "sub", "subc", "mul", "mad", "madc", "fma", "div", "rem", "abs", "neg", "min", "max", "and",
    "or", "xor", "not", "shl", "shr", "bfe", "clz", "sqrt", "rsqrt", "rcp", "ex2", "lg2", "cvta",
    "copysign", "shf"};
inline constexpr std::string_view modifiers[] = {
    "param", "local", "shared", "global", "nc", "volatile", "v2", "v4", "uni", "sync", "down", "lo",
    "hi", "wide", "cc", "rn", "rz", "rni", "rzi", "rmi", "rpi", "approx", "ftz", "eq", "ne", "lt",
    "le", "gt", "ge", "equ", "neu", "ltu", "leu", "gtu", "geu", "nan", "num",
    "f16x2", "bf16x2", "l", "wrap"};
// clang-format on

consteval int op(std::string_view name) {
  const auto* const found = std::ranges::find(opcodes, name);
  return found != std::end(opcodes) ? static_cast<int>(found - opcodes) : throw name;
}

/// A set of one modifier.
struct Modifier {
  consteval Modifier(const char* name) {
    const auto* const found = std::ranges::find(modifiers, name);
    bit = found != std::end(modifiers) ? std::uint64_t{1} << (found - modifiers) : throw name;
  }
  std::uint64_t bit;
};

struct Type {
  char kind = 0;  ///< 'b', 'u', 's' or 'f'; a predicate is "b1"
  int bits = 0;
};

/// A register's value plus a constant. Register 0 is always 0.
struct Operand {
  std::uint32_t slot = 0;
  std::uint64_t constant = 0;
};

/// The first registers of each function.
enum Special : std::uint32_t { zero, thread_index, block_index, special_count };

struct Instruction {
  int opcode = 0;
  std::uint64_t modifier_bits = 0;
  Type type;
  Type source_type;  ///< of `cvt`
  /// In order, with lists flattened. A variable is its offset, a label or a function its position.
  std::vector<Operand> operands;
  bool starts_with_list = false;
  std::uint32_t guard = 0;  ///< a predicate's register, unless 0
  bool guard_negated = false;

  bool has(Modifier modifier) const { return (modifier_bits & modifier.bit) != 0; }
};

/// Each parameter of a call takes this much of its function's private memory.
inline constexpr std::size_t parameter_bytes = 16;

struct Function {
  std::string name;
  bool is_kernel = false;
  std::size_t parameter_count = 0;  ///< the result's included, which comes first
  std::size_t private_bytes = 0;    ///< the parameters, then local variables
  std::size_t register_count = special_count;
  std::vector<Instruction> code{};
};

/// Set in the address of a module's constant, whose other bits are its offset.
inline constexpr std::uint64_t constant_bit = std::uint64_t{1} << 61;

struct Module {
  std::vector<Function> functions;
  std::vector<std::byte> constants;
  std::size_t shared_bytes = 0;
};

/// Throws Misuse.
Module parse(std::string_view text);

/// The result of any instruction that only computes, from the bits of its inputs.
std::uint64_t evaluate(const Instruction& instruction, std::uint64_t a, std::uint64_t b,
                       std::uint64_t c, bool& carry);

/// The low bits that the type has, extended as its sign asks.
inline std::uint64_t as_type(std::uint64_t value, Type type) {
  const int unused = 64 - type.bits;
  if (type.kind == 's') return static_cast<std::int64_t>(value << unused) >> unused;
  return value << unused >> unused;
}

}  // namespace ridgeline::simulator::ptx
