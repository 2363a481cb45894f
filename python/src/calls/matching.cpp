#include "calls/matching.h"

#include "module.h"

namespace ridgeline::python {

void Match::resolve_anew(const Remembered& form, Remembered& place) {
  std::vector<ops::Given> given(std::bit_width(form.kinds) / 4);
  const std::size_t positional = given.size() - (form.keywords ? nb::len(form.keywords) : 0);
  for (std::size_t k = 0; k < given.size(); ++k) {
    given[k].kinds = kinds_[k];
    if (k >= positional) given[k].keyword = utf8(PyTuple_GET_ITEM(form.keywords, k - positional));
  }
  ops::Match::operator=(form.overloads->resolve(
      given, [&](std::size_t k) { return std::string(class_name(objects[k])); }));
  const nb::object replaced = nb::steal(place.keywords);
  place = {form.overloads, form.kinds, Py_XNewRef(form.keywords), *this};
}

nb::handle result_type(const ir::Schema& op) {
  constexpr std::array<std::string_view, 4> names{"max", "min", "cummax", "cummin"};
  const auto* const found = std::ranges::find(names, op.name());
  if (!op.has(ir::trait::returns_pair) || found == names.end()) return {};
  static std::array<nb::handle, names.size()> types;
  nb::handle& type = types[found - names.begin()];
  if (!type) {
    const std::string name = fmt::format("{}_result", op.name());
    const nb::object named_tuple = nb::module_::import_("collections").attr("namedtuple");
    type =
        named_tuple(name.c_str(), "values indices", nb::arg("module") = "ridgeline._C").release();
    own_module().attr(name.c_str()) = type;  // Pickle looks for it there.
  }
  return type;
}

}  // namespace ridgeline::python
