// What PTX's instructions compute. The approximate ones are exact here.

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <limits>

#include "backend/cuda/simulator/grid.h"
#include "backend/cuda/simulator/ptx.h"
#include "core/half.h"

namespace ridgeline::simulator::ptx {
namespace {

using Bits = std::uint64_t;
__extension__ using Wide = __int128;

[[noreturn]] void refuse(const Instruction& it) {
  throw Misuse(
      fmt::format("this {}.{}{} is not simulated", opcodes[it.opcode], it.type.kind, it.type.bits));
}

/// Exact, since a double holds every value of the narrower types.
double to_real(Bits bits, Type type) {
  if (type.bits == 16) return core::from_float16(bits);
  if (type.bits == 32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  return std::bit_cast<double>(bits);
}

template <class Number>
Bits from_number(Number value, Type type) {
  if (type.bits == 16) return core::to_float16(static_cast<float>(value));
  if (type.bits == 32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  return std::bit_cast<Bits>(static_cast<double>(value));
}

Wide to_integer(Bits bits, Type type) {
  bits = as_type(bits, type);
  return type.kind == 's' ? Wide{static_cast<std::int64_t>(bits)} : Wide{bits};
}

template <class Number>
bool compare(const Instruction& it, Number a, Number b, bool unordered) {
  if (it.has("nan") || it.has("num")) return it.has("nan") == unordered;
  if (unordered) {
    return it.has("equ") || it.has("neu") || it.has("ltu") || it.has("leu") || it.has("gtu") ||
           it.has("geu");
  }
  if (it.has("eq") || it.has("equ")) return a == b;
  if (it.has("ne") || it.has("neu")) return a != b;
  if (it.has("lt") || it.has("ltu")) return a < b;
  if (it.has("le") || it.has("leu")) return a <= b;
  if (it.has("gt") || it.has("gtu")) return a > b;
  if (it.has("ge") || it.has("geu")) return a >= b;
  refuse(it);
}

Bits convert(const Instruction& it, Bits a) {
  const Type to = it.type;
  if (it.source_type.kind != 'f') {
    const Wide whole = to_integer(a, it.source_type);
    return to.kind == 'f' ? from_number(whole, to) : as_type(static_cast<Bits>(whole), to);
  }
  if (it.has("rz") || it.has("ftz") ||
      (to.bits == 16 && it.source_type.bits == 64 && to.kind == 'f'))
    refuse(it);
  double real = to_real(a, it.source_type);
  if (it.has("rni")) real = std::nearbyint(real);
  if (it.has("rzi")) real = std::trunc(real);
  if (it.has("rmi")) real = std::floor(real);
  if (it.has("rpi")) real = std::ceil(real);
  if (to.kind == 'f') return from_number(real, to);
  const Wide end = Wide{1} << (to.bits - (to.kind == 's' ? 1 : 0));
  const Wide whole = std::isnan(real) ? 0 : static_cast<Wide>(std::clamp(real, -0x1p65, 0x1p65));
  return static_cast<Bits>(std::clamp<Wide>(whole, to.kind == 's' ? -end : 0, end - 1));
}

template <class Real>
Real add_toward_zero(Real a, Real b) {
  const Real sum = a + b;
  if (std::isinf(sum) && std::isfinite(a) && std::isfinite(b)) return std::nextafter(sum, Real{0});
  const Real taken = sum - a;
  const Real error = (a - (sum - taken)) + (b - taken);
  return (sum > 0 ? error < 0 : error > 0) ? std::nextafter(sum, Real{0}) : sum;
}

template <class Real>
Real on_reals(const Instruction& it, Real a, Real b, Real c) {
  if (it.has("rz")) return it.opcode == op("add") ? add_toward_zero(a, b) : (refuse(it), a);
  // Without a rounding of its own, the driver may contract it with its neighbours.
  const bool may_contract =
      it.opcode == op("add") || it.opcode == op("sub") || it.opcode == op("mul");
  if (may_contract && !it.has("rn")) refuse(it);
  // clang-format off
  switch (it.opcode) {
    case op("add"): return a + b;
    case op("sub"): return a - b;
    case op("mul"): return a * b;
    case op("fma"): return std::fma(a, b, c);
    case op("div"): return a / b;
    case op("abs"): return std::abs(a);
    case op("neg"): return -a;
    case op("min"): return std::fmin(a, b);
    case op("max"): return std::fmax(a, b);
    case op("sqrt"): return std::sqrt(a);
    case op("rsqrt"): return 1 / std::sqrt(a);
    case op("rcp"): return 1 / a;
    case op("ex2"): return std::exp2(a);
    case op("lg2"): return std::log2(a);
    default: refuse(it);
  }
  // clang-format on
}

template <class Real>
Bits on_real_bits(const Instruction& it, Bits a, Bits b, Bits c) {
  const auto flushed = [&](Real value) {
    const bool flushes = it.has("ftz") && std::abs(value) < std::numeric_limits<Real>::min();
    return flushes ? std::copysign(Real{0}, value) : value;
  };
  const auto input = [&](Bits bits) { return flushed(static_cast<Real>(to_real(bits, it.type))); };
  if (it.opcode == op("setp")) {
    return compare(it, input(a), input(b), std::isunordered(input(a), input(b)));
  }
  return from_number(flushed(on_reals(it, input(a), input(b), input(c))), it.type);
}

Bits multiply(const Instruction& it, Wide a, Wide b) {
  __extension__ const auto product = static_cast<unsigned __int128>(a) * b;
  return static_cast<Bits>(it.has("hi") ? product >> it.type.bits : product);
}

Bits with_carry(const Instruction& it, Bits a, Bits b, bool& carry) {
  const bool subtracts = it.opcode == op("sub") || it.opcode == op("subc");
  const bool takes = it.opcode == op("addc") || it.opcode == op("subc") || it.opcode == op("madc");
  const Type plain{'u', it.type.bits * (it.has("wide") ? 2 : 1)};
  const Wide other = to_integer(b, plain) + (takes && carry ? 1 : 0);
  const Wide result = to_integer(a, plain) + (subtracts ? -other : other);
  if (it.has("cc")) carry = (result >> plain.bits) != 0;
  return static_cast<Bits>(result);
}

Bits on_integers(const Instruction& it, Bits a_bits, Bits b_bits, Bits c, bool& carry) {
  const Wide a = to_integer(a_bits, it.type);
  const Wide b = to_integer(b_bits, it.type);
  const std::uint32_t count = std::min<std::uint32_t>(b_bits, it.type.bits);
  if (b == 0 && (it.opcode == op("div") || it.opcode == op("rem"))) throw Misuse("a zero divisor");
  // clang-format off
  switch (it.opcode) {
    case op("add"): case op("addc"): case op("sub"): case op("subc"):
      return with_carry(it, a_bits, b_bits, carry);
    case op("mad"): case op("madc"): return with_carry(it, multiply(it, a, b), c, carry);
    case op("mul"): return multiply(it, a, b);
    case op("div"): return a / b;
    case op("rem"): return a % b;
    case op("abs"): return a < 0 ? -a : a;
    case op("neg"): return -a;
    case op("min"): return std::min(a, b);
    case op("max"): return std::max(a, b);
    case op("and"): return a & b;
    case op("or"): return a | b;
    case op("xor"): return a ^ b;
    case op("not"): return ~a;
    case op("shl"): return count == 64 ? 0 : a_bits << count;
    case op("shr"): return a >> count;
    case op("bfe"): return as_type(a >> count, {it.type.kind, static_cast<int>(c)});
    case op("clz"): return it.type.bits - std::bit_width(static_cast<Bits>(a));
    case op("setp"): return compare(it, a, b, false);
    default: refuse(it);
  }
  // clang-format on
}

}  // namespace

Bits evaluate(const Instruction& it, Bits a, Bits b, Bits c, bool& carry) {
  if (it.opcode == op("selp")) return (c & 1) != 0 ? a : b;
  if (it.opcode == op("copysign")) {
    const Bits sign = Bits{1} << (it.type.bits - 1);
    return (a & sign) | (b & ~sign);
  }
  if (it.opcode == op("shf")) return (b << 32 | as_type(a, it.type)) << (c % 32) >> 32;
  if (it.opcode == op("cvt") && (it.has("f16x2") || it.has("bf16x2"))) {
    return round_pair(it.has("f16x2") ? core::to_float16 : core::to_bfloat16, to_real(a, it.type),
                      to_real(b, it.type));
  }
  if (it.opcode == op("cvt")) return convert(it, a);
  if (it.type.kind != 'f') return on_integers(it, a, b, c, carry);
  if (it.type.bits == 16) refuse(it);
  return it.type.bits == 32 ? on_real_bits<float>(it, a, b, c) : on_real_bits<double>(it, a, b, c);
}

}  // namespace ridgeline::simulator::ptx
