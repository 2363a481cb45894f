#include "cli/operator_examples.h"

#include "ridgeline/ops.h"

namespace ridgeline::cli {
namespace {

/// One index for each position along dimension 1.
Tensor line(const Tensor& index) { return index.select(0, 0).select(1, 0); }

using T = const Tensor&;

constexpr OperatorExample examples[] = {
    {"gather", [](T a, T, T i) { return gather(a, -1, i); }},
    {"take", [](T a, T, T i) { return take(a, i); }},
    {"index_select", [](T a, T, T i) { return index_select(a, 1, line(i)); }},
    {"embedding", [](T a, T, T i) { return embedding(a.select(0, 0), i.select(2, 0)); }},
    {"index", [](T a, T, T i) { return index(a, {i.select(2, 0), line(i).select(0, 0)}); }},
    {"nll_loss", [](T a, T, T i) { return nll_loss(a, i.select(1, 0)); }},
    {"index_put", [](T a, T b, T i) { return index_put(a, {Tensor(), line(i)}, b, true); }},
    {"index_copy_", [](T a, T b, T i) { return index_copy_(a, 1, line(i), b); }},
    {"index_add_", [](T a, T b, T i) { return index_add_(a, 1, line(i), b); }},
    {"scatter", [](T a, T b, T i) { return scatter(a, -1, i, b); }},
    {"scatter_add", [](T a, T b, T i) { return scatter_add(a, 0, i, b); }},
    {"scatter_reduce", [](T a, T b, T i) { return scatter_reduce(a, 1, i, b, "amax"); }},
    {"cumsum", [](T a, T, T) { return cumsum(a, -1); }},
    {"cumprod", [](T a, T, T) { return cumprod(a, 0); }},
    {"cummax", [](T a, T, T) { return cummax(a, 1).first; }},
    {"pad", [](T a, T, T) { return pad(a, {1, 2, 2, 1}, "replicate"); }},
    {"roll", [](T a, T, T) { return roll(a, {1, -3}, {0, 2}); }},
    {"diff", [](T a, T, T) { return diff(a); }},
    {"max_pool2d", [](T a, T, T) { return max_pool2d(a, 3, 2, 1); }},
    {"avg_pool2d", [](T a, T, T) { return avg_pool2d(a, 3, 1, 1); }},
    {"adaptive_avg_pool2d", [](T a, T, T) { return adaptive_avg_pool2d(a, 7); }},
    {"interpolate", [](T a, T, T) { return interpolate(a, 33, "linear"); }}};

}  // namespace

std::span<const OperatorExample> operator_examples() { return examples; }

}  // namespace ridgeline::cli
