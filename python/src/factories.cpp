// Making tensors, and the generators that random ones draw from.
#include <nanobind/stl/string.h>

#include <random>
#include <vector>

#include "calls/gil.h"
#include "calls/invocation.h"
#include "calls/kernel.h"
#include "constants.h"
#include "module.h"
#include "ridgeline/factories.h"
#include "tracing/trace.h"

namespace ridgeline::python {
namespace {

using namespace nb::literals;

/// The keyword arguments that all factories have.
struct Options {
  std::optional<DType> dtype;
  Device device;
  bool device_is_given;

  Options(nb::handle given_dtype, nb::handle given_device)
      : device_is_given(!given_device.is_none()) {
    if (!given_dtype.is_none()) dtype = require(dtype_of(given_dtype), "dtype", given_dtype);
    if (!given_device.is_none()) device = require(device_of(given_device), "device", given_device);
  }

  Overflow overflow() const { return dtype == DType::uint64 ? Overflow::wraps : Overflow::refused; }
  DType dtype_or_float() const { return dtype.value_or(DType::float32); }

 private:
  template <class T>
  static T require(std::optional<T> value, std::string_view name, nb::handle given) {
    if (!value) fail<TypeError>("{0} must be a {0}, but is {1}", name, class_name(given));
    return *value;
  }
};

Generator& generator_or_default(nb::handle object) {
  if (is_tracing()) {
    fail<RuntimeError>(
        "inside fuse, Python cannot read these numbers, and their generator is that of the call");
  }
  Generator* const generator = optional_generator(object);
  return generator != nullptr ? *generator : default_generator();
}

/// Reads lists of lists of numbers.
class Nested {
 public:
  Nested(nb::handle data, Overflow overflow) : overflow_(overflow) { read(data, 0); }

  Tensor to_tensor(const Options& options) const {
    return tensor(values_, options.dtype, options.device).view(sizes_);
  }

 private:
  void read(nb::handle item, std::size_t depth) {
    const bool is_list = kinds_of(item) == kinds::list || PyRange_Check(item.ptr());
    const nb::tuple items = is_list ? items_of(item) : nb::tuple();
    if (!shape_is_known_) {
      if (is_list) sizes_.push_back(static_cast<std::int64_t>(items.size()));
      shape_is_known_ = items.empty();
      core::check_sizes(sizes_);
    }
    if (is_list != (depth < sizes_.size()) ||
        (is_list && static_cast<std::int64_t>(items.size()) != sizes_[depth])) {
      fail<ValueError>("the lists are ragged: the first items give the shape {}",
                       to_string(sizes_));
    }
    if (!is_list) values_.push_back(number_of(item, overflow_));
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    for (const nb::handle inner : items) read(inner, depth + 1);
  }

  Dims sizes_;
  bool shape_is_known_ = false;
  std::vector<Scalar> values_;
  Overflow overflow_;
};

Tensor copy_of_array(nb::handle array, const Options& options) {
  const Family family = *family_of(array);
  Invocation invocation(1);
  core::in_context("tensor", [&] { invocation.add(array, kinds::tensor); });
  const Tensor source = invocation.arguments().front().tensor();
  std::optional<cuda::StreamScope> stream;
  if (family == Family::torch && source.device() != Device{}) {
    stream.emplace(source.device(), torch::current_stream(source.device()));
  }
  const WithoutGil copying;
  const Tensor converted = source.to(options.dtype.value_or(source.dtype()))
                               .to(options.device_is_given ? options.device : source.device());
  return converted.data() == source.data() ? converted.clone() : converted;
}

/// Inside `fuse`, each call of the kernel gets a copy of its own, as each eager call would.
nb::object as_new(Tensor tensor) {
  nb::object object = wrap(std::move(tensor));
  if (!is_tracing()) return object;
  PyObject* const argument = object.ptr();
  return intercept(*ops::find_overloads("clone", Style::function), {&argument, 1});
}

/// Defines `name(dtype, device, ...)`. `read` takes the options and the other arguments, and gives
/// the work to do without the GIL.
template <class... Handles, class Read>
void define(nb::module_& module, const char* name, Read read) {
  module.def(
      name,
      [name, read](nb::handle dtype, nb::handle device, Handles... arguments) {
        const auto make =
            core::in_context(name, [&] { return read(Options(dtype, device), arguments...); });
        return as_new([&] {
          const WithoutGil making;
          return make();
        }());
      },
      nb::arg().none(), nb::arg().none(),
      (static_cast<void>(sizeof(Handles)), nb::arg().none())...);
}

template <Tensor (*Make)(Ints, DType, Device)>
auto constant(Options options, nb::handle size) {
  return
      [=, sizes = ints_of(size)] { return Make(sizes, options.dtype_or_float(), options.device); };
}

template <Tensor (*Make)(Ints, DType, Device, Generator&)>
auto random(Options options, nb::handle size, nb::handle generator) {
  return [=, sizes = ints_of(size), &source = generator_or_default(generator)] {
    return Make(sizes, options.dtype_or_float(), options.device, source);
  };
}

std::uint64_t unsigned_of(nb::handle value) {
  return core::in_context("Generator", [&] { return integer_of(value, Overflow::wraps); });
}

void bind_generator(nb::module_& module) {
  nb::class_<Generator> type(module, "Generator",
                             "A seed and an offset into its stream of random numbers.\n\n"
                             "Each use advances the offset by its number of elements.",
                             nb::is_final());
  type.attr("__module__") = "ridgeline";
  type.def(
          "__init__",
          [](Generator* self, nb::handle seed, nb::handle offset) {
            std::random_device entropy;
            new (self)
                Generator(seed.is_none() ? std::uniform_int_distribution<std::uint64_t>()(entropy)
                                         : unsigned_of(seed),
                          unsigned_of(offset));
          },
          "seed"_a = nb::none(), "offset"_a = 0)
      .def(
          "manual_seed",
          [](nb::handle_t<Generator> self, nb::handle seed, nb::handle offset) {
            Generator* const generator = optional_generator(self);
            const std::uint64_t start = unsigned_of(offset);
            // This also numbers forked children afresh.
            if (generator == &default_generator()) manual_seed(unsigned_of(seed));
            generator->manual_seed(unsigned_of(seed), start);
            return nb::borrow(self);
          },
          "seed"_a, "offset"_a = 0, "Sets the seed and the offset, and returns this generator.")
      .def("initial_seed", &Generator::seed, "The seed.")
      .def("get_offset", &Generator::offset, "How many numbers of the stream have been used.")
      .def("__reduce__", [](const Generator& self) {
        return nb::make_tuple(nb::type<Generator>(), nb::make_tuple(self.seed(), self.offset()));
      });
  module.attr("default_generator") = nb::cast(default_generator(), nb::rv_policy::reference);
}

}  // namespace

void bind_factories(nb::module_& module) {
  using nb::handle;
  bind_generator(module);
  define<handle>(module, "empty", constant<empty>);
  define<handle>(module, "zeros", constant<zeros>);
  define<handle>(module, "ones", constant<ones>);
  define<handle, handle>(module, "rand", random<rand>);
  define<handle, handle>(module, "randn", random<randn>);
  define<handle, handle>(module, "empty_strided", [](Options options, handle size, handle stride) {
    return [=, sizes = ints_of(size), strides = ints_of(stride)] {
      return empty_strided(sizes, strides, options.dtype_or_float(), options.device);
    };
  });
  define<handle, handle>(module, "full", [](Options options, handle size, handle value) {
    return [=, sizes = ints_of(size), number = number_of(value, options.overflow())] {
      return full(sizes, number, options.dtype, options.device);
    };
  });
  define<handle, handle, handle>(
      module, "arange", [](Options options, handle start, handle end, handle step) {
        return [=, from = number_of(start), to = number_of(end), by = number_of(step)] {
          return arange(from, to, by, options.dtype, options.device);
        };
      });
  define<handle, handle, handle, handle>(
      module, "randint",
      [](Options options, handle low, handle high, handle size, handle generator) {
        return [=, from = integer_of(low), to = integer_of(high), sizes = ints_of(size),
                &source = generator_or_default(generator)] {
          return randint(from, to, sizes, options.dtype.value_or(DType::int64), options.device,
                         source);
        };
      });
  module.def(
      "tensor",
      [](handle dtype, handle device, handle data) {
        const Options options = core::in_context("tensor", [&] { return Options(dtype, device); });
        if (family_of(data)) return as_new(copy_of_array(data, options));
        return as_new(core::in_context("tensor", [&] {
                        return Nested(data, options.overflow());
                      }).to_tensor(options));
      },
      nb::arg().none(), nb::arg().none(), nb::arg().none());
  module.def(
      "from_dlpack",
      [](handle array) {
        return wrap(core::in_context("from_dlpack", [&] { return share(array); }));
      },
      nb::arg().none());
}

}  // namespace ridgeline::python
