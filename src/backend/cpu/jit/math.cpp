#include "backend/cpu/jit/math.h"

#include <fmt/format.h>

#include "backend/cpu/jit/functions.h"
#include "backend/cpu/jit/sleef.h"
#include "codegen/math.h"

namespace ridgeline::cpu {
namespace {

using codegen::Lanes;
using ir::Primitive;

Lanes call_libm(std::string_view name, std::span<const Lanes> inputs) {
  const bool is_single = inputs.front().bits() == 32;
  return codegen::call_by_lane(fmt::format("{}{}", name, is_single ? "f" : ""), inputs);
}

Lanes call_library(const Target& target, Primitive function, std::span<const Lanes> inputs) {
  return target.has_sleef ? call_sleef(target, function, inputs)
                          : call_libm(info(function).name, inputs);
}

std::optional<Lanes> inlined(const Target& target, Primitive function,
                             std::span<const Lanes> inputs) {
  const Lanes x = inputs.front();
  const auto circular = [&](Lanes (*formula)(Lanes)) -> std::optional<Lanes> {
    if (x.bits() != 32) return std::nullopt;
    return formula(x).unless_rarely(x.abs() > functions::greatest_angle,
                                    [&] { return call_library(target, function, inputs); });
  };
  // clang-format off
  switch (function) {
    case Primitive::exp: return functions::exp(x);
    case Primitive::exp2: return functions::exp2(x);
    case Primitive::expm1: return functions::expm1(x);
    case Primitive::sinh: return functions::sinh(x);
    case Primitive::cosh: return functions::cosh(x);
    case Primitive::tanh: return functions::tanh(x);
    case Primitive::erf: return functions::erf(x);
    case Primitive::erfc: return functions::erfc(x);
    case Primitive::log: return functions::log(x);
    case Primitive::log2: return functions::log2(x);
    case Primitive::log10: return functions::log10(x);
    case Primitive::log1p: return functions::log1p(x);
    case Primitive::asin: return functions::asin(x);
    case Primitive::acos: return functions::acos(x);
    case Primitive::atan: return functions::atan(x);
    case Primitive::pow: return functions::pow(x, inputs[1]);
    case Primitive::atan2: return functions::atan2(x, inputs[1]);
    case Primitive::sin: return circular(functions::sin);
    case Primitive::cos: return circular(functions::cos);
    default: return std::nullopt;
  }
  // clang-format on
}

}  // namespace

Lanes emit_math(const Target& target, Primitive function, std::span<const Lanes> inputs) {
  if (const std::optional<std::string_view> name = codegen::libm_name(function))
    return call_libm(*name, inputs);
  const std::optional<Lanes> result =
      target.has_fma() ? inlined(target, function, inputs) : std::nullopt;
  return result ? *result : call_library(target, function, inputs);
}

}  // namespace ridgeline::cpu
