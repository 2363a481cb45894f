#include "calls/matching.h"

#include "constants.h"

namespace ridgeline::python {

nb::handle result_type(const ir::Schema& op) {
  if (!op.has(ir::trait::returns_pair) || (op.name() != "max" && op.name() != "min")) return {};
  static nb::handle types[2];
  nb::handle& type = types[op.name() == "max" ? 0 : 1];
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
