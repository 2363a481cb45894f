// `_C.Jitted`, the base of `ridgeline.jit`'s results: it decides whether a call is worth watching.

#include <bit>

#include "calls/vectorcall.h"
#include "jit/stand_in_type.h"
#include "jit/support.h"
#include "jit/watcher.h"
#include "module.h"
#include "tracing/trace.h"

namespace ridgeline::python {
namespace jit {
namespace {

/// Equal for calls whose arrays and ints have about the same sizes, and whose options are the same.
std::uint64_t magnitudes_of(const CallArguments& given) {
  std::uint64_t hash = given.positional;
  for (PyObject* const it : given.all()) {
    auto word =
        reinterpret_cast<std::uintptr_t>(it == Py_True ? it : static_cast<void*>(Py_TYPE(it)));
    if (is_plain(it)) {
      word += std::bit_width(static_cast<std::uint64_t>(size_of(it)));
    } else if (PyLong_CheckExact(it)) {
      int excess = 0;
      word += std::bit_width(static_cast<std::uint64_t>(PyLong_AsLongLongAndOverflow(it, &excess)));
    } else if (PyUnicode_CheckExact(it)) {
      word += PyObject_Hash(it);
    }
    hash = core::mix(hash, word);
  }
  return hash;
}

class Jitted {
 public:
  nb::object call(nb::handle self, const CallArguments& given) { return run(self, given, {}); }

  /// See Session for `log`.
  nb::object run(nb::handle self, const CallArguments& given, nb::handle log) {
    static const nb::handle wrapped = PyUnicode_InternFromString("__wrapped__");
    static const nb::handle entry = PyUnicode_InternFromString("_function");
    const nb::object callable = self.attr(wrapped);
    const auto run_plainly = [&] { return NumpyCall{callable, given, Effect::unknown}.run(); };
    auto* const outer = static_cast<Watcher*>(Listener::current());
    const std::uint64_t magnitudes = magnitudes_of(given);
    if (outer == nullptr && !log && std::ranges::count(small_calls_, magnitudes) > 0)
      return run_plainly();

    const nb::object function = self.attr(entry);
    const bool is_watchable = PyFunction_Check(function.ptr()) && !is_tracing();
    if (outer != nullptr) {
      if (is_watchable && !log && outer->session().is_in_watched_code())
        return outer->run_nested(callable, function, given, codes_);
      outer->session().suspend(callable);
      if (!log && std::ranges::count(small_calls_, magnitudes) > 0) return run_plainly();
    }
    if (!is_watchable || !Listener::is_possible()) return run_plainly();

    Watcher watcher(codes_, log);
    nb::object result = watcher.run(callable, function, given);
    if (!log && !watcher.session().has_met_large_work()) {
      if (small_calls_.size() == max_small_calls) small_calls_.erase(small_calls_.begin());
      small_calls_.push_back(magnitudes);
    }
    return result;
  }

 private:
  /// Each call looks through them all.
  static constexpr std::size_t max_small_calls = 64;

  CodeCache codes_;
  /// The magnitudes of calls that had only small arrays. Calls like them are no longer watched.
  std::vector<std::uint64_t> small_calls_;
};

using Type = VectorcallType<Jitted>;
PyTypeObject* jitted_type = nullptr;

}  // namespace

bool is_jitted(nb::handle callable) { return PyObject_TypeCheck(callable.ptr(), jitted_type); }

}  // namespace jit

void bind_jitted(nb::module_& module) {
  using jit::Type;
  const auto create = [](PyTypeObject* subtype, PyObject* /*arguments*/, PyObject* /*keywords*/) {
    return guarded([&] {
      jit::load_support();
      jit::load_stand_in_type();
      return Type::create({}, subtype).release().ptr();
    });
  };
  const nb::handle type =
      Type::make("ridgeline._C.Jitted", Py_TPFLAGS_BASETYPE,
                 {slot(Py_tp_new, +create), slot(Py_tp_descr_get, bind_if_method)});
  jit::jitted_type = reinterpret_cast<PyTypeObject*>(type.ptr());
  add_method(type, "_run_logged",
             [](nb::handle self, const nb::list& log, const nb::tuple& objects,
                const nb::tuple& keywords) {
               const CallArguments given{items_in(objects).data(), objects.size() - keywords.size(),
                                         keywords.size() > 0 ? keywords.ptr() : nullptr};
               return Type::of(self).run(self, given, log);
             });
  module.attr("Jitted") = type;
}

}  // namespace ridgeline::python
