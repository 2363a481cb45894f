// The operators that extend, rotate or slide along a tensor's dimensions.

#include "ops/padding.h"

#include "ops/definitions/prelude.h"
#include "ops/indexed.h"

namespace ridgeline::ops {
namespace {

enum class Mode : std::uint8_t { constant, reflect, replicate, circular };

/// A list of amounts, which has a pair for each of the last dimensions, from the last one back.
struct Amounts {
  Amounts(const Dims& pad, const Dims& input)
      : before(input.size(), 0), after(before), sizes(input) {
    if (pad.size() % 2 != 0 || pad.size() > 2 * input.size()) {
      fail<ValueError>("the padding {} must have a pair for each of some dimensions of shape {}",
                       to_string(pad), to_string(input));
    }
    for (std::size_t i = 0; i < pad.size() / 2; ++i) {
      const std::size_t d = input.size() - 1 - i;
      before[d] = pad[2 * i];
      after[d] = pad[2 * i + 1];
      if (__builtin_add_overflow(sizes[d], before[d], &sizes[d]) ||
          __builtin_add_overflow(sizes[d], after[d], &sizes[d]) || sizes[d] < 0 ||
          std::min(before[d], after[d]) < -(std::int64_t{1} << 58)) {
        fail<ValueError>("the padding {} gives no valid size for shape {}", to_string(pad),
                         to_string(input));
      }
    }
    core::check_sizes(sizes);
  }

  Dims before;
  Dims after;
  Dims sizes;  ///< of the result
};

Value pad_constant(Call& call) {
  const TensorValue& input = call.tensor("input");
  const Dims pad = call.ints("pad");
  const Amounts amounts(pad, input.layout.sizes);
  const Value filler = call.has("value") ? fill_value(call, "value", input.dtype) : Number{0};
  const bool only_cuts = std::ranges::all_of(pad, [](std::int64_t it) { return it <= 0; });
  const Layout layout =
      only_cuts ? layout_like({amounts.sizes, input.layout.strides}, MemoryFormat::preserve)
                : Layout{amounts.sizes,
                         core::dense_strides(amounts.sizes, suggested_format(input.layout))};
  return pad_with(call, input, amounts.before, layout, filler);
}

/// The input's own indices come first. `before` and `after` may be negative.
Segments segments_for(Mode mode, std::int64_t size, std::int64_t before, std::int64_t after) {
  if (mode == Mode::circular && std::min(before, after) < 0) {
    // What is cut goes first, and the rest wraps around.
    const std::int64_t cut = std::max<std::int64_t>(-before, 0);
    Segments segments = segments_for(mode, size - cut + std::min<std::int64_t>(after, 0),
                                     before + cut, std::max<std::int64_t>(after, 0));
    for (Segment& it : segments) it.from += cut;
    return segments;
  }
  const std::int64_t most = mode == Mode::reflect ? size - 1 : size;
  if (size < 1 || (mode != Mode::replicate && std::max(before, after) > most))
    fail<ValueError>("a dimension of size {} is too small for the padding [{}, {}]", size, before,
                     after);
  Segments segments{{before, size, 0}, {0, before, size - before}, {before + size, after, 0}};
  if (mode == Mode::reflect)
    segments = {segments[0], {0, before, before, -1}, {before + size, after, size - 2, -1}};
  if (mode == Mode::replicate)
    segments = {segments[0], {0, before, 0, 0}, {before + size, after, size - 1, 0}};
  for (Segment& it : segments) {
    const std::int64_t skipped = std::max<std::int64_t>(-it.to, 0);
    it = {it.to + skipped, std::min(it.count, before + size + after - it.to) - skipped,
          it.from + skipped * it.step, it.step};
  }
  return segments;
}

/// For the modes that take their values from the input.
struct Extension {
  Extension(Mode mode, const Dims& pad, const Layout& input) {
    // Each dimension triples the number of parts.
    constexpr std::size_t most_dims = 3;
    if (pad.size() > 2 * most_dims)
      fail<ValueError>("only constant padding takes more than {} dimensions", most_dims);
    const Amounts amounts(pad, input.sizes);
    for (std::size_t d = input.sizes.size() - pad.size() / 2; d < input.sizes.size(); ++d)
      segments.push_back(segments_for(mode, input.sizes[d], amounts.before[d], amounts.after[d]));
    const bool keeps_format = mode != Mode::circular && input.rank() == std::ssize(segments) + 2;
    format = keeps_format ? suggested_format(input) : MemoryFormat::contiguous;
    sizes = amounts.sizes;
  }

  std::vector<Segments> segments;
  Dims sizes;
  MemoryFormat format;
};

Value extend(Call& call, Mode mode) {
  const TensorValue& input = call.tensor("input");
  const Extension extension(mode, call.ints("pad"), input.layout);
  TensorValue result = call.allocate(
      {extension.sizes, core::dense_strides(extension.sizes, extension.format)}, input.dtype);
  for_each_part(result, input, extension.segments,
                [&](const TensorValue& to, const TensorValue& from) { call.assign(to, from); });
  return result;
}

template <Mode Which>
Value extend_by(Call& call) {
  return extend(call, Which);
}

Value pad(Call& call) {
  const auto mode =
      static_cast<Mode>(call.choice("mode", {"constant", "reflect", "replicate", "circular"}));
  if (mode == Mode::constant) return pad_constant(call);
  if (call.has("value") && call.numbers().pin(call.number("value")).to_bool())
    fail<ValueError>("only constant padding takes a value");
  return extend(call, mode);
}

/// The gradient of the middle, to which each border's is added.
template <Mode Which>
Value extend_backward(Call& call) {
  const TensorValue& gradient = call.tensor("grad_output");
  const Layout& input = call.tensor("input").layout;
  const Dims pad = call.ints("pad");
  const Extension extension(Which, pad, input);
  require_shape(gradient, extension.sizes, "grad_output");
  Dims cuts = Amounts(pad, input.sizes).before;
  for (std::int64_t& it : cuts) it = -it;
  TensorValue result =
      pad_with(call, gradient, cuts, layout_like(input, extension.format), Number{0});
  const auto has_middle = [](const Segments& it) { return it.front().count > 0; };
  bool is_middle = std::ranges::all_of(extension.segments, has_middle);
  for_each_part(
      gradient, result, extension.segments, [&](const TensorValue& from, const TensorValue& to) {
        if (std::exchange(is_middle, false)) return;
        const TensorValue target = without_repeats(to);
        Dims repeated;
        for (std::int64_t d = 0; d < input.rank(); ++d) {
          if (target.layout.sizes[d] != to.layout.sizes[d]) repeated.push_back(d);
        }
        const Value part =
            repeated.empty() ? from : call.invoke("sum", {from, make_list(repeated), Number{true}});
        call.assign(target, call.invoke("add", {target, part}));
      });
  return result;
}

Value roll(Call& call) {
  const TensorValue& input = call.tensor("input");
  const Dims shifts = call.ints("shifts");
  Dims dims = call.has("dims") ? call.ints("dims") : Dims();
  const bool is_flat = dims.empty();
  if (is_flat) dims = {0};
  if (shifts.size() != dims.size())
    fail<ValueError>("there are {} shifts for {} dimensions", shifts.size(), dims.size());
  TensorValue result = is_flat ? flattened(call, input) : input;
  const Dims sizes = result.layout.sizes;
  Dims total(sizes.size(), 0);
  for (std::size_t i = 0; i < dims.size(); ++i) {
    const std::int64_t d = core::existing_dim(dims[i], std::ssize(sizes));
    if (sizes[d] > 0) total[d] = (total[d] + shifts[i] % sizes[d] + sizes[d]) % sizes[d];
  }
  // Each dimension doubles the number of parts, so one copy rolls only a few.
  constexpr int dims_per_copy = 3;
  do {
    std::vector<Segments> segments(sizes.size());
    for (std::size_t d = 0, taken = 0; d < sizes.size() && taken < dims_per_copy; ++d) {
      const std::int64_t shift = std::exchange(total[d], 0);
      if (shift == 0) continue;
      segments[d] = {{shift, sizes[d] - shift, 0}, {0, shift, sizes[d] - shift}};
      ++taken;
    }
    const TensorValue source = std::exchange(
        result,
        call.allocate(layout_like(result.layout, suggested_format(result.layout)), input.dtype));
    for_each_part(result, source, segments,
                  [&](const TensorValue& to, const TensorValue& from) { call.assign(to, from); });
  } while (std::ranges::any_of(total, std::identity()));
  return is_flat ? with_layout(result, core::contiguous_layout(input.layout.sizes)) : result;
}

Value diff(Call& call) {
  const std::int64_t dim =
      core::existing_dim(call.integer("dim"), call.tensor("input").layout.rank());
  const std::int64_t order = call.integer("n");
  // Each order is a statement.
  constexpr std::int64_t highest_order = 1 << 12;
  if (order < 0 || order > highest_order)
    fail<ValueError>("n is {}, but must be from 0 to {}", order, highest_order);
  if (order == 0) return call.clone(call.tensor("input"));
  std::vector<Value> parts{call["prepend"], call["input"], call["append"]};
  std::erase_if(parts, std::mem_fn(&Value::is_none));
  TensorValue result =
      (parts.size() == 1 ? parts[0] : call.invoke("cat", {make_list(parts), Number{dim}})).tensor();
  for (std::int64_t i = 0; i < order; ++i) {
    const std::int64_t count = std::max<std::int64_t>(result.layout.sizes[dim] - 1, 0);
    result = call.invoke(result.dtype == DType::bool_ ? "logical_xor" : "sub",
                         {stepped(result, dim, 1, count), stepped(result, dim, 0, count)})
                 .tensor();
  }
  return result;
}

Layout windows_of(Call& call, const Layout& input) {
  const std::int64_t dim = core::wrap_dim(call.integer("dimension"), input.rank());
  const std::int64_t size = call.integer("size");
  const std::int64_t step = call.integer("step");
  const std::int64_t length = input.rank() > 0 ? input.sizes[dim] : 1;
  if (size < 0 || size > length || step < 1)
    fail<ValueError>("windows of size {} at steps of {} do not fit a dimension of size {}", size,
                     step, length);
  Layout layout = input;
  layout.sizes.push_back(size);
  layout.strides.push_back(input.rank() > 0 ? input.strides[dim] : 1);
  if (input.rank() > 0) {
    layout.sizes[dim] = (length - size) / step + 1;
    layout.strides[dim] *= layout.sizes[dim] > 1 ? step : 1;
  }
  core::check_sizes(layout.sizes);
  return layout;
}

Value unfold(Call& call) {
  return with_layout(call.tensor("input"), windows_of(call, call.tensor("input").layout));
}

Value unfold_backward(Call& call) {
  const TensorValue& gradient = call.tensor("grad_output");
  const Layout layout = core::contiguous_layout(call.ints("input_sizes"));
  const Layout windows = windows_of(call, layout);
  require_shape(gradient, windows.sizes, "grad_output");
  TensorValue result = call.copy(Number{0}, layout, gradient.dtype);
  if (core::numel(windows.sizes) == 0) return result;
  const std::int64_t dim = core::wrap_dim(call.integer("dimension"), layout.rank());
  const std::int64_t size = call.integer("size");
  const std::int64_t step = call.integer("step");
  if (step >= size || windows.sizes[dim] == 1) {
    call.assign(with_layout(result, windows), gradient);
    return result;
  }
  const Dims each{windows.sizes[dim], size};
  const TensorValue places = call.allocate(core::contiguous_layout(each), DType::int64);
  StatementBuilder statement = call.loop(each);
  statement.write(places, statement.position({step, 1}));
  const std::int64_t last = layout.rank() - 1;
  const TensorValue values = flatten_last(call, moved_last(moved_last(gradient, dim), last), 2);
  Scatter::along(moved_last(result, dim), last, laid_along(flattened(call, places), last, last + 1),
                 values)
      .run(call, Reduction::sum);
  return result;
}

}  // namespace

extern const Definitions padding_operators = {
    {"pad(Tensor input, Ints pad, Text mode='constant', Number? value=None)",
     "the last dimensions extended: with a 'constant', or by 'reflect', 'replicate' or 'circular'",
     0, pad},
    {"constant_pad_nd(Tensor input, Ints pad, Number value=0)", "pad with a constant", 0,
     pad_constant},
    {"reflection_pad1d|reflection_pad2d|reflection_pad3d(Tensor input, Ints pad)", "", is_internal,
     extend_by<Mode::reflect>},
    {"replication_pad1d|replication_pad2d|replication_pad3d(Tensor input, Ints pad)", "",
     is_internal, extend_by<Mode::replicate>},
    {"reflection_pad1d_backward|reflection_pad2d_backward|reflection_pad3d_backward(Tensor "
     "grad_output, Tensor input, Ints pad)",
     "", is_internal, extend_backward<Mode::reflect>},
    {"replication_pad1d_backward|replication_pad2d_backward|replication_pad3d_backward(Tensor "
     "grad_output, Tensor input, Ints pad)",
     "", is_internal, extend_backward<Mode::replicate>},
    {"roll(Tensor input, Dims shifts, Dims? dims=None)",
     "the elements rotated along some dimensions, or in row-major order", 0, roll},
    {"diff(Tensor input, Int n=1, Int dim=-1, Tensor? prepend=None, Tensor? append=None)",
     "each element less the one before it, n times over", 0, diff},
    {"unfold(Tensor input, Int dimension, Int size, Int step)",
     "the windows along one dimension, with their elements as a new last one", is_view, unfold},
    {"unfold_backward(Tensor grad_output, Ints input_sizes, Int dimension, Int size, Int step)", "",
     is_internal, unfold_backward},
};

}  // namespace ridgeline::ops
