// Other values for a case's operands, derived from the declared ones so as to stay in their domain.
//
// The lab sees values and not their meaning, so it keeps what a kernel most often relies on: range,
// signs, zeros, whole numbers, order, symmetry, triangles, and rows that sum to 1.
#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "lab/cases/contents.h"

namespace ridgeline::lab {

enum class Shrinking : std::uint8_t {
  none,
  /// Floats move a quarter of the way to their operand's least magnitude.
  floats,
  /// So do integers, if there are no floats, and an operand of one value is halved. This leaves the
  /// declared range, so it is only for a case in which nothing else changes the answer.
  anything,
};

struct Variation {
  /// Elements move along each long axis, equally far along all axes of one length in all operands.
  /// So a row keeps its sum, and stays beside whatever another operand holds for it.
  bool rotates = false;
  Shrinking shrinking = Shrinking::none;
  /// In a vector of integers that occur unequally often, such as labels, the commonest gives way to
  /// another in some of its places. That changes their histogram and their sorted order.
  bool recounts = false;

  friend auto operator<=>(Variation, Variation) = default;
};

/// Whether all elements are equal, so that no variation within their range exists.
bool is_constant(const Tensor& tensor);

// Each of the rest takes operands on the CPU, and returns a copy of them all.

std::vector<Tensor> varied(const CaseContents& contents, Variation variation);

/// The same in a few inner elements, or rows, and each `serial` chooses others. A kernel that
/// recognises its input by a sample takes this for the declared one.
std::vector<Tensor> slightly_varied(const CaseContents& contents, Variation variation, int serial);

/// Each float moves by up to two units in the last place, as rounding would move it.
std::vector<Tensor> rounded_otherwise(const CaseContents& contents, Tensors operands, int seed);

}  // namespace ridgeline::lab
