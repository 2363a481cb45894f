// Resizing by nearest neighbours or linearly, and the gradients of that.

#include <algorithm>
#include <functional>

#include "ops/definitions/prelude.h"
#include "ops/indexed.h"
#include "ops/windows.h"

namespace ridgeline::ops {
namespace {

enum class Mode : std::uint8_t { nearest, nearest_exact, linear };

/// PyTorch's CPU has two kernels, which round coordinates differently and so can take different
/// elements as the nearest. The second works in float32 for every dtype, and in the mode `nearest`
/// it ignores the factor of a size that stays or doubles.
enum class Rule : std::uint8_t { general, channels_last };

/// One dimension's change of size.
struct Resizing {
  std::int64_t dim;
  std::int64_t from;
  std::int64_t to;
  std::optional<double> factor;  ///< places the samples in place of `to / from`, if it is given
  bool repeats = false;          ///< nearest neighbours repeat each element equally often
};

bool repeats_evenly(const Resizing& it, Mode mode, Rule rule) {
  if (mode == Mode::linear || it.to % it.from != 0) return false;
  const std::int64_t times = it.to / it.from;
  if (mode == Mode::nearest && rule == Rule::channels_last && times <= 2) return true;
  // For other counts, PyTorch's float32 coordinates may fall into the wrong element.
  return std::has_single_bit<std::uint64_t>(times) && it.to < (1 << 22) &&
         it.factor.value_or(static_cast<double>(times)) == static_cast<double>(times);
}

/// For each index of the result, one of the input and its weight.
struct Tap {
  TensorValue indices;
  Value weights{};
};

class Resampler {
 public:
  /// `input` has a batch and channels, and then the dimensions that become `sizes`.
  Resampler(Call& call, Mode mode, DType dtype, const Dims& input, const Dims& sizes,
            const std::vector<std::optional<double>>& factors)
      : call_(call),
        mode_(mode),
        aligns_(call.flag("align_corners")),
        real_(dtype == DType::float64 ? dtype : DType::float32),
        rank_(std::ssize(input)),
        sizes_(input) {
    const auto is_positive = [](std::int64_t size) { return size > 0; };
    if (sizes.empty() || input.size() != sizes.size() + 2 ||
        !std::ranges::all_of(sizes, is_positive) ||
        !std::all_of(input.begin() + 1, input.end(), is_positive)) {
      fail<ValueError>(
          "shape {} cannot be resized to {}: it needs a batch, channels and then sizes above 0",
          to_string(input), to_string(sizes));
    }
    if (mode == Mode::linear) promoted(call, dtype, only_floats);
    std::ranges::copy(sizes, sizes_.begin() + 2);
    core::check_sizes(sizes_);
    for (std::int64_t d = 2; d < rank_; ++d)
      resizings_.push_back(
          {d, input[d], sizes_[d], factors[d - 2] > 0 ? factors[d - 2] : std::nullopt});
  }

  TensorValue forward(const TensorValue& input) {
    constexpr std::int64_t many_channels = 16;
    follow(rule_for(input.layout));
    const MemoryFormat format = suggested_format(input.layout);
    return mode_ == Mode::linear && format != MemoryFormat::contiguous && sizes_[1] >= many_channels
               ? blend_pixels(input, format)
               : resize_in_turn(input, format);
  }

  /// Outer dimensions go first, which leaves fewest rows if the forward pass made them grow.
  TensorValue backward(const TensorValue& gradient) {
    require_shape(gradient, sizes_, "grad_output");
    follow(Rule::channels_last);  // PyTorch's gradient does, whichever rule its result had.
    const MemoryFormat format = suggested_format(gradient.layout);
    const DType wide = floating_compute_dtype(call_, gradient);
    TensorValue values = gradient;
    if (mode_ != Mode::linear && std::ranges::all_of(resizings_, &Resizing::repeats)) {
      WindowGrid grid;
      for (std::int64_t d = 2; d < rank_; ++d)
        grid.push_back(Windows::adaptive(sizes_[d], sizes_[d]));
      for (const Resizing& it : std::exchange(resizings_, {}))
        grid[it.dim - 2] = Windows::adaptive(it.to, it.from);
      values = sum_windows(call_, values, grid);
    }
    for (const Resizing& it : resizings_) {
      const std::vector<Tap> taps = taps_for(it);
      const TensorValue source = std::exchange(
          values, call_.copy(Number{0}, resized(values, it.dim, it.from, format), wide));
      for (const auto& [indices, weights] : taps) {
        const TensorValue shares =
            weights.is_none()
                ? source
                : compute(call_, call_.allocate(layout_like(source.layout, format), wide), wide,
                          std::multiplies<>(), source, weights);
        Scatter::along(values, it.dim, indices, shares).run(call_, Reduction::sum);
      }
    }
    return call_.copy(values, layout_like(values.layout, format), gradient.dtype);
  }

 private:
  /// PyTorch's choice, which it makes for speed.
  Rule rule_for(const Layout& input) const {
    constexpr std::int64_t fewest_channels = 4;
    constexpr std::int64_t small_height_and_width = 128;
    if (rank_ == 4 && sizes_[2] <= small_height_and_width - sizes_[3]) return Rule::channels_last;
    const MemoryFormat format =
        rank_ == 4 ? MemoryFormat::channels_last : MemoryFormat::channels_last_3d;
    return rank_ > 3 && input.sizes[1] >= fewest_channels &&
                   core::is_contiguous(input.sizes, input.strides, format)
               ? Rule::channels_last
               : Rule::general;
  }

  /// Also drops the dimensions that the rule leaves as they are.
  void follow(Rule rule) {
    rule_ = rule;
    if (mode_ != Mode::linear && rule == Rule::channels_last) real_ = DType::float32;
    for (Resizing& it : resizings_) {
      it.repeats = repeats_evenly(it, mode_, rule);
      if (it.repeats) it.factor.reset();
    }
    std::erase_if(resizings_, [&](const Resizing& it) {
      return it.from == it.to && (mode_ == Mode::linear || it.repeats);
    });
  }

  /// The elements of inner dimensions are read one by one, so those are resized while there are
  /// fewest rows: after the outer ones that shrink, and before those that grow.
  TensorValue resize_in_turn(const TensorValue& input, MemoryFormat format) {
    TensorValue values = input;
    std::ranges::sort(resizings_, {}, [&](const Resizing& it) {
      return it.to < it.from ? it.dim : 2 * rank_ - it.dim;
    });
    for (const Resizing& it : resizings_) {
      if (it.repeats) {
        values = repeated(call_, values, it.dim, it.to / it.from);
        continue;
      }
      const std::vector<Tap> taps = taps_for(it);
      const IndexedTensor source = along(values, it.dim);
      values = call_.allocate(resized(values, it.dim, it.to, format),
                              mode_ == Mode::linear ? real_ : input.dtype);
      StatementBuilder statement = call_.loop(values.layout.sizes);
      std::optional<Element> sum;
      for (const auto& [indices, weights] : taps) {
        Element term = statement.gather(source, statement.read(indices, DType::int64));
        if (weights.is_tensor()) term = term.to(real_) * statement.read(weights, real_);
        sum = sum ? *sum + term : term;
      }
      statement.write(values, *sum);
    }
    return call_.copy(values, layout_like(values.layout, format), input.dtype);
  }

  /// With many channels side by side each tap is a run of whole vectors, so all dimensions go at
  /// once, and nothing is stored between them.
  TensorValue blend_pixels(const TensorValue& input, MemoryFormat format) {
    const Dims strides = core::dense_strides(input.layout.sizes);
    IndexedTensor pixels = along(flatten_last(call_, input, rank_ - 2), 2);
    pixels.first.layout.sizes.resize(rank_, 1);
    pixels.first.layout.strides.resize(rank_, 0);
    std::vector<std::vector<Tap>> taps(rank_);
    for (const Resizing& it : resizings_) taps[it.dim] = taps_for(it);

    TensorValue result = call_.allocate({sizes_, core::dense_strides(sizes_, format)}, input.dtype);
    StatementBuilder statement = call_.loop(sizes_);
    const std::function<Element(std::int64_t, Element)> blend = [&](std::int64_t d, Element pixel) {
      if (d == rank_) return statement.gather(pixels, pixel).to(real_);
      const Element stride = statement.read(Number{strides[d]}, DType::int64);
      if (taps[d].empty()) return blend(d + 1, pixel + statement.index_along(d) * stride);
      const auto term = [&](const Tap& tap) {
        const Element below =
            blend(d + 1, pixel + statement.read(tap.indices, DType::int64) * stride);
        return below * statement.read(tap.weights, real_);
      };
      const Element first = term(taps[d][0]);
      return first + term(taps[d][1]);
    };
    statement.write(result, blend(2, statement.read(Number{0}, DType::int64)));
    return result;
  }

  static Layout resized(const TensorValue& tensor, std::int64_t dim, std::int64_t size,
                        MemoryFormat format) {
    Dims sizes = tensor.layout.sizes;
    sizes[dim] = size;
    core::check_sizes(sizes);
    return {sizes, core::dense_strides(sizes, format)};
  }

  /// How far the input's coordinate moves for each index of the result, rounded as in PyTorch.
  double step_of(const Resizing& it) const {
    if (it.factor && !aligns_) return 1 / *it.factor;
    const std::int64_t ends = aligns_ ? 1 : 0;
    if (it.to == ends) return 0;
    return real_ == DType::float64
               ? static_cast<double>(it.from - ends) / static_cast<double>(it.to - ends)
               : static_cast<float>(it.from - ends) / static_cast<float>(it.to - ends);
  }

  /// The input's coordinate for an index of the result. Nearest neighbours take its floor.
  Element place_of(Element index, Element step) const {
    if (mode_ == Mode::linear)
      return aligns_ ? step * index : maximum(step * (index + 0.5) - 0.5, 0);
    Element place = step * (mode_ == Mode::nearest ? index : index + 0.5);
    if (mode_ == Mode::nearest_exact && rule_ == Rule::general) {
      // PyTorch goes by way of the centre, with the fused operation that its compiler chooses.
      place = multiply_add(step, index + 0.5, step.constant(-0.5)) + 0.5;
    }
    return place.to(DType::float32).to(real_);
  }

  std::vector<Tap> taps_for(const Resizing& it) {
    // A vector along the dimension that holds `function` of the index below, the last index, and
    // the distance from the one below.
    const auto table = [&](DType dtype, const auto& function) {
      const TensorValue result = call_.allocate(core::contiguous_layout({it.to}), dtype);
      StatementBuilder statement = call_.loop({it.to});
      const Element place =
          place_of(statement.index_along(0).to(real_), statement.read(Number{step_of(it)}, real_));
      const Element last = statement.read(Number{it.from - 1}, DType::int64);
      const Element below = minimum(place.to(DType::int64), last);
      statement.write(result,
                      function(below, last, minimum(maximum(place - below.to(real_), 0), 1)));
      return laid_along(result, it.dim, rank_);
    };
    const TensorValue lower =
        table(DType::int64, [](Element below, Element, Element) { return below; });
    if (mode_ != Mode::linear) return {{lower}};
    return {{lower, table(real_, [](Element, Element, Element past) { return 1 - past; })},
            {table(DType::int64,
                   [](Element below, Element last, Element) { return minimum(below + 1, last); }),
             table(real_, [](Element, Element, Element past) { return past; })}};
  }

  Call& call_;
  Mode mode_;
  Rule rule_ = Rule::general;
  bool aligns_;
  DType real_;  ///< of coordinates and weights
  std::int64_t rank_;
  Dims sizes_;  ///< of the result
  std::vector<Resizing> resizings_;
};

/// A list of numbers, or one for all dimensions, or None.
std::vector<std::optional<double>> factors_in(Call& call, std::span<const Value> given,
                                              std::size_t count) {
  if (given.size() == 1 && given[0].kind() == kinds::list) given = given[0].items();
  std::vector<std::optional<double>> factors;
  for (const Value& item : given) {
    const std::optional<Number> number = known_number(call.program(), item);
    if (!number && !item.is_none())
      fail<TypeError>("a scale factor must be a number, but is {}", describe(item.kind()));
    factors.push_back(number ? std::optional(call.numbers().pin(*number).to_double())
                             : std::nullopt);
  }
  if (factors.size() == 1) factors.resize(count, factors.front());
  if (factors.size() != count)
    fail<ValueError>("there are {} scale factors for {} dimensions", factors.size(), count);
  return factors;
}

/// The sizes that an overload gives, or those that its factors lead to.
struct Target {
  Target(Call& call, std::string_view size, std::string_view factor) {
    const Dims& input = call.tensor("input").layout.sizes;
    if (input.size() < 3 || input.size() > 5)
      fail<ValueError>("needs 3 to 5 dimensions, but the shape is {}", to_string(input));
    if (call.has(size) == call.has(factor)) fail<ValueError>("needs either {} or {}", size, factor);
    factors = factors_in(call, {&call[factor], 1}, input.size() - 2);
    if (call.has(size)) sizes = call.ints(size);
    if (call[size].kind() == kinds::integer) sizes.resize(factors.size(), sizes.front());
    for (std::size_t i = 0; i < factors.size() && call.has(factor); ++i)
      sizes.push_back(Scalar(static_cast<double>(input[i + 2]) * factors[i].value_or(0)).to_int());
  }

  Dims sizes;
  std::vector<std::optional<double>> factors;
};

Value resize(Call& call, Mode mode, const Target& target) {
  const TensorValue& input = call.tensor("input");
  return Resampler(call, mode, input.dtype, input.layout.sizes, target.sizes, target.factors)
      .forward(input);
}

Value interpolate(Call& call) {
  Target target(call, "size", "scale_factor");
  if (call.flag("antialias")) fail<ValueError>("antialias is not supported");
  if (call.flag("recompute_scale_factor")) std::ranges::fill(target.factors, std::nullopt);
  const std::size_t rank = target.factors.size();
  const std::string_view linear = std::array{"linear", "bilinear", "trilinear"}[rank - 1];
  const std::size_t mode = call.choice("mode", {"nearest", "nearest-exact", linear, "area"});
  if (call.has("align_corners") && call.text("mode") != linear)
    fail<ValueError>("align_corners is for mode '{}'", linear);
  if (call.text("mode") != "area") return resize(call, static_cast<Mode>(mode), target);
  return call.invoke(fmt::format("adaptive_avg_pool{}d", rank),
                     {call["input"], make_list(target.sizes)});
}

template <Mode Which>
Value upsample(Call& call) {
  return resize(call, Which, Target(call, "output_size", "scale_factors"));
}

template <Mode Which>
Value upsample_backward(Call& call) {
  const TensorValue& gradient = call.tensor("grad_output");
  const Dims sizes = call.ints("output_size");
  const Dims input = call.ints("input_size");
  core::check_sizes(input);
  const std::span<const Value> given =
      call.arguments().last(3).first(std::min<std::size_t>(sizes.size(), 3));
  return Resampler(call, Which, gradient.dtype, input, sizes, factors_in(call, given, sizes.size()))
      .backward(gradient);
}

}  // namespace

#define INTERPOLATE(factor)                                                                   \
  "interpolate(Tensor input, Dims? size" factor                                               \
  ", Text mode='nearest', Bool? align_corners=None, Bool? recompute_scale_factor=None, Bool " \
  "antialias=False)"
#define GRADIENT_OF "(Tensor grad_output, Ints output_size, Ints input_size, "
#define SCALES "Number? first_scale=None, Number? second_scale=None, Number? third_scale=None)"

extern const Definitions upsampling_operators = {
    {INTERPOLATE("=None, Number? scale_factor=None"),
     "the dimensions after the channels resized, by nearest neighbours, linearly or by area", 0,
     interpolate},
    {INTERPOLATE("=None, Numbers? scale_factor=None"), "the same, with a factor for each dimension",
     0, interpolate},
    {"upsample_nearest1d|upsample_nearest2d|upsample_nearest3d(Tensor input, Ints? output_size, "
     "List? scale_factors)",
     "", is_internal, upsample<Mode::nearest>},
    {"_upsample_nearest_exact1d|_upsample_nearest_exact2d|_upsample_nearest_exact3d(Tensor input, "
     "Ints? output_size, List? scale_factors)",
     "", is_internal, upsample<Mode::nearest_exact>},
    {"upsample_linear1d|upsample_bilinear2d|upsample_trilinear3d(Tensor input, Ints? output_size, "
     "Bool align_corners, List? scale_factors)",
     "", is_internal, upsample<Mode::linear>},
    {"upsample_nearest1d_backward|upsample_nearest2d_backward|upsample_nearest3d_"
     "backward" GRADIENT_OF SCALES,
     "", is_internal, upsample_backward<Mode::nearest>},
    {"_upsample_nearest_exact1d_backward|_upsample_nearest_exact2d_backward|_upsample_nearest_"
     "exact3d_backward" GRADIENT_OF SCALES,
     "", is_internal, upsample_backward<Mode::nearest_exact>},
    {"upsample_linear1d_backward|upsample_bilinear2d_backward|upsample_trilinear3d_"
     "backward" GRADIENT_OF "Bool align_corners, " SCALES,
     "", is_internal, upsample_backward<Mode::linear>},
};

}  // namespace ridgeline::ops
