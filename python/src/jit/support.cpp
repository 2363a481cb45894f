#include "jit/support.h"

#include "arrays/numpy.h"

namespace ridgeline::python::jit {
namespace {

const Support* loaded = nullptr;

}  // namespace

const Support& support() { return *loaded; }

void load_support() {
  if (loaded != nullptr) return;
  numpy::load();
  const nb::module_ module = nb::module_::import_("ridgeline._jit.support");
  const auto get = [&](const char* name) { return nb::object(module.attr(name)).release(); };
  const auto get_all = [&](const char* name) {
    std::unordered_set<PyObject*> objects;
    for (const nb::handle item : get(name)) objects.insert(item.ptr());
    return objects;
  };
  loaded = new Support{get("Translation"),          get("describe"),
                       get("raises_for_floats"),    get("ERROR_STATE"),
                       get_all("HARMLESS"),         get_all("HARMLESS_TYPES"),
                       get_all("CONVERSIONS"),      get_all("LAYOUT_FUNCTIONS"),
                       get_all("READING_FUNCTIONS")};
}

}  // namespace ridgeline::python::jit
