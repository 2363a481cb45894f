#include "calls/matching.h"

#include "constants.h"
#include "values.h"

namespace ridgeline::python {

void Match::resolve(const OverloadSet& overloads, const CallArguments& arguments) {
  std::size_t size = 0;
  const auto add = [&](PyObject* object, const char* keyword) {
    if (size == objects.size()) [[unlikely]]
      fail<TypeError>("cannot take {} arguments", arguments.all().size());
    objects[size] = object;
    given_[size++] = {kinds_of(object), keyword};
  };
  for (std::size_t k = 0; k < arguments.positional; ++k) {
    add(arguments.objects[k], nullptr);
    if (k == 1 && given_[1].kinds == kinds::integer && takes_loose_ints(overloads)) {
      loose_ints_ = tuple_of({arguments.objects + 1, arguments.positional - 1});
      objects[1] = loose_ints_.ptr();
      given_[1].kinds = kinds::list;
      break;
    }
  }
  for (std::size_t k = 0; k < arguments.keyword_count(); ++k) {
    add(arguments.objects[arguments.positional + k],
        utf8(PyTuple_GET_ITEM(arguments.keywords, k)).data());
  }
  if (overloads.try_resolve({given_.data(), size}, *this)) [[likely]]
    return;
  overloads.refuse({given_.data(), size},
                   [&](std::size_t k) { return std::string(class_name(objects[k])); });
}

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
