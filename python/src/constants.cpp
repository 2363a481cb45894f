#include "constants.h"

#include <nanobind/stl/string.h>
#include "tracing/trace.h"

#include <array>
#include <string>

#include "arrays/numpy.h"
#include "core/layout.h"
#include "errors.h"

namespace ridgeline::python {
namespace {

using namespace nb::literals;

/// One object for each value, which pickles as its name in `ridgeline`.
template <class Enum>
struct Named {
  Enum value;
  std::string name;
};

using core::memory_format_names;

std::array<nb::handle, all_dtypes.size()> dtype_objects;
std::array<nb::handle, std::size(memory_format_names)> memory_format_objects;

template <class Enum>
nb::class_<Named<Enum>> bind_named(nb::module_& module, const char* name, const char* doc) {
  nb::class_<Named<Enum>> type(module, name, doc, nb::is_final());
  type.attr("__module__") = "ridgeline";
  return type.def("__repr__", [](const Named<Enum>& self) { return "ridgeline." + self.name; })
      .def("__reduce__", [](const Named<Enum>& self) { return self.name; });
}

template <class Enum>
nb::handle add_named(nb::module_& module, Enum value, std::string_view name) {
  const std::string text(name);
  const nb::handle object = nb::cast(Named<Enum>{value, text}).release();
  module.attr(text.c_str()) = object;
  return object;
}

void bind_device(nb::module_& module) {
  nb::class_<Device> type(module, "device", "Where a tensor's memory lives.", nb::is_final());
  type.attr("__module__") = "ridgeline";
  type.def(
          "__init__",
          [](Device* self, nb::handle spelling) {
            const std::optional<Device> device = device_of(spelling);
            if (!device) fail<TypeError>("device: needs a str, not {}", class_name(spelling));
            new (self) Device(*device);
          },
          "type"_a)
      .def_prop_ro("type",
                   [](Device self) { return self.type == DeviceType::cpu ? "cpu" : "cuda"; })
      .def_prop_ro("index",
                   [](Device self) {
                     return self.type == DeviceType::cpu ? nb::none() : nb::cast(+self.index);
                   })
      .def("__str__", [](Device self) { return name(self); })
      .def("__repr__", [](Device self) { return fmt::format("device('{}')", name(self)); })
      .def(
          "__eq__", [](Device self, Device other) { return self == other; }, nb::is_operator())
      .def("__hash__", [](Device self) { return static_cast<int>(self.type) << 8 | self.index; })
      .def("__reduce__", [](Device self) {
        return nb::make_tuple(nb::type<Device>(), nb::make_tuple(name(self)));
      });
}

}  // namespace

void bind_constants(nb::module_& module) {
  bind_named<DType>(module, "dtype", "The type of a tensor's elements.")
      .def_prop_ro("itemsize", [](const Named<DType>& self) { return itemsize(self.value); })
      .def_prop_ro("is_floating_point",
                   [](const Named<DType>& self) { return is_floating_point(self.value); });
  for (const DType dtype : all_dtypes) {
    dtype_objects[static_cast<std::size_t>(dtype)] = add_named(module, dtype, name(dtype));
  }
  bind_named<MemoryFormat>(module, "memory_format", "An order of dimensions in memory.");
  for (std::size_t i = 0; i < memory_format_objects.size(); ++i)
    memory_format_objects[i] =
        add_named(module, static_cast<MemoryFormat>(i), memory_format_names[i]);
  bind_device(module);
}

nb::handle dtype_object(DType dtype) { return dtype_objects[static_cast<std::size_t>(dtype)]; }

nb::object device_object(Device device) { return nb::cast(device); }

nb::handle memory_format_object(MemoryFormat format) {
  return memory_format_objects[static_cast<std::size_t>(format)];
}

std::optional<DType> dtype_of(nb::handle object) {
  if (object.type().is(dtype_objects.front().type())) {
    return nb::inst_ptr<Named<DType>>(object)->value;
  }
  if (class_name(object) == "torch.dtype") return parse_dtype(text_of(object));
  if (object.is(nb::handle(&PyFloat_Type))) return DType::float64;
  if (object.is(nb::handle(&PyLong_Type))) return DType::int64;
  if (object.is(nb::handle(&PyBool_Type))) return DType::bool_;
  return numpy::dtype_of(object);
}

std::optional<Device> device_of(nb::handle object) {
  if (nb::isinstance<Device>(object)) return nb::cast<Device>(object);
  if (!nb::isinstance<nb::str>(object) && class_name(object) != "torch.device") return {};
  const std::string text = text_of(object);
  if (text == "cuda" && is_tracing()) current_tracer().attr("guard_current_device")();
  return parse_device(text);
}

std::optional<MemoryFormat> memory_format_of(nb::handle object) {
  if (nb::isinstance<Named<MemoryFormat>>(object)) {
    return nb::inst_ptr<Named<MemoryFormat>>(object)->value;
  }
  if (class_name(object) != "torch.memory_format") return {};
  const std::string text = text_of(object);
  for (std::size_t i = 0; i < memory_format_objects.size(); ++i) {
    if (text.ends_with(memory_format_names[i])) return static_cast<MemoryFormat>(i);
  }
  return {};
}

}  // namespace ridgeline::python
