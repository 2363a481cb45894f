#include "backend/cpu/jit/sleef.h"

#include <fmt/format.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/Module.h>

#include <array>
#include <limits>
#include <numbers>

namespace ridgeline::cpu {
namespace {

using codegen::Lanes;
using ir::Primitive;

/// SLEEF's bound on the error, in tenths of an ULP. For float32 sin and cos we take the faster
/// variant, as PyTorch does.
std::string_view accuracy(Primitive function, bool single) {
  if (function == Primitive::erfc) return "u15";
  if (function == Primitive::hypot) return "u05";
  return single && (function == Primitive::sin || function == Primitive::cos) ? "u35" : "u10";
}

Lanes call(const Target& target, Primitive function, std::span<const Lanes> inputs) {
  codegen::Builder& b = *inputs.front().b;
  const int lanes = codegen::lanes_of(inputs.front().value);
  const bool single = inputs.front().bits() == 32;
  const int width = target.vector_bytes / (single ? 4 : 8);
  llvm::Type* const type =
      codegen::vector_of(inputs.front().value->getType()->getScalarType(), width);

  // The "finz" variants have the same bits on every processor with FMA, and "cinz" needs none.
  const std::string_view x86_sets[] = {"sse2", "avx2", "avx512f"};
  const std::string_view set =
      target.triple.starts_with("x86") ? x86_sets[target.vector_bytes / 32] : "advsimd";
  const std::string name = fmt::format("{}Sleef_{}inz_{}{}{}_{}{}", RIDGELINE_BUNDLED_PREFIX,
                                       target.has_fma() ? 'f' : 'c', info(function).name,
                                       single ? 'f' : 'd', width, accuracy(function, single), set);
  const llvm::SmallVector<llvm::Type*, 2> parameters(inputs.size(), type);
  const llvm::FunctionCallee callee = b.GetInsertBlock()->getModule()->getOrInsertFunction(
      name, llvm::FunctionType::get(type, parameters, false));

  llvm::SmallVector<llvm::Value*, 8> results;
  for (int first = 0; first < lanes; first += width) {
    llvm::SmallVector<llvm::Value*, 2> arguments;
    for (const Lanes& input : inputs) {
      arguments.push_back(codegen::shuffle(b, input.value, nullptr, width,
                                           [&](int i) { return (first + i) % lanes; }));
    }
    results.push_back(b.CreateCall(callee, arguments));
  }
  llvm::Value* const all = results.size() == 1 ? results[0] : llvm::concatenateVectors(b, results);
  return {&b, codegen::resize(b, all, lanes)};
}

}  // namespace

// Some of SLEEF's functions overflow before their results do. Far out, simpler formulas are exact.
Lanes call_sleef(const Target& target, Primitive function, std::span<const Lanes> inputs) {
  const Lanes x = inputs.front();
  const Lanes result = call(target, function, inputs);
  const auto of = [&](Primitive other, Lanes input) { return call(target, other, {&input, 1}); };
  constexpr double huge = 1e18;
  switch (function) {
    case Primitive::sinh:
    case Primitive::cosh:
      return result.unless_rarely(x.abs() > (x.bits() == 32 ? 88 : 709), [&] {
        const Lanes root = of(Primitive::exp, x.abs() * 0.5);
        const Lanes magnitude = root * 0.5 * root;
        return function == Primitive::sinh ? magnitude.with_sign_of(x) : magnitude;
      });
    case Primitive::asinh:
      return result.unless_rarely(x.abs() > huge, [&] {
        return (of(Primitive::log, x.abs()) + std::numbers::ln2).with_sign_of(x);
      });
    case Primitive::acosh:
      return result.unless_rarely(x > huge,
                                  [&] { return of(Primitive::log, x) + std::numbers::ln2; });
    case Primitive::pow: {
      if (x.bits() == 32) return result;
      const Lanes overflows = result.abs().equals(std::numeric_limits<double>::infinity());
      return result.unless_rarely(overflows & (x.abs() > 1) & !(inputs[1] < 1), [&] {
        const Lanes lesser = call(target, function, std::array{x.abs(), inputs[1] - 1});
        return (lesser * x.abs()).with_sign_of(result);
      });
    }
    case Primitive::lgamma:
      return result.unless_rarely(x > huge, [&] { return x * (of(Primitive::log, x) - 1); });
    case Primitive::log1p:
      return result.unless_rarely(x > huge, [&] { return of(Primitive::log, x); });
    default:
      return result;
  }
}

}  // namespace ridgeline::cpu
