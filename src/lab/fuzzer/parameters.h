// Checking and drawing the Fuzzer's parameters.
#pragma once

#include <span>

#include "lab/fuzzer/random_state.h"
#include "ridgeline/lab/fuzzer.h"

namespace ridgeline::lab {

/// A parameter's value before aliases are resolved.
using ParameterDraw = decltype(Choice::value);

/// Throws ValueError unless a parameter has this name.
std::size_t index_of(std::span<const FuzzedParameter> parameters, std::string_view name);

void check_parameters(std::span<const FuzzedParameter> parameters);

ParameterDraw sample(const FuzzedParameter& parameter, RandomState& random);

ParameterValues resolve_aliases(std::span<const FuzzedParameter> parameters,
                                std::span<const ParameterDraw> draws);

}  // namespace ridgeline::lab
