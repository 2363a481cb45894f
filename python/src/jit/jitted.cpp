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

/// After calls that gained nothing, the next few like them are not watched. That rest grows each
/// time, and ends, since a function may come to do more.
class Rests {
 public:
  bool skips(std::uint64_t magnitudes) {
    const auto rest = std::ranges::find(rests_, magnitudes, &Rest::magnitudes);
    if (rest == rests_.end() || rest->calls_left == 0) return false;
    --rest->calls_left;
    return true;
  }

  void note(std::uint64_t magnitudes, Session& session) {
    int losses = 1;
    const auto rest = std::ranges::find(rests_, magnitudes, &Rest::magnitudes);
    if (rest != rests_.end()) {
      losses += rest->losses;
      rests_.erase(rest);
    }
    if (session.has_recorded() && !session.budget().has_lost_by_planning()) return;
    const int counted = losses - (session.has_recorded() ? calls_to_plan : 0);
    const int length = counted > 0 ? 1 << 2 * std::min(counted - 1, 4) : 0;
    if (rests_.size() == most_kept) rests_.erase(rests_.begin());
    rests_.push_back({magnitudes, std::min(losses, 2 * calls_to_plan), length});
  }

 private:
  struct Rest {
    std::uint64_t magnitudes;
    int losses;  ///< in a row
    int calls_left;
  };

  /// Planning pays once sizes recur. After this many calls it is clear that they keep changing.
  static constexpr int calls_to_plan = 5;
  /// Each call looks through them all.
  static constexpr std::size_t most_kept = 64;

  std::vector<Rest> rests_;
};

class Jitted {
 public:
  nb::object call(nb::handle self, const CallArguments& given) { return run(self, given, {}); }

  /// See Session for `log`.
  nb::object run(nb::handle self, const CallArguments& given, nb::handle log) {
    static const nb::handle wrapped = PyUnicode_InternFromString("__wrapped__");
    static const nb::handle entry = PyUnicode_InternFromString("_function");
    const nb::object callable = self.attr(wrapped);
    const auto run_plainly = [&] { return NumpyCall{callable, given, Effect::unknown}.run(); };
    const auto function_to_watch = [&] {
      nb::object function = self.attr(entry);
      return PyFunction_Check(function.ptr()) && !is_tracing() ? std::move(function) : nb::object();
    };
    if (auto* const outer = static_cast<Watcher*>(Listener::current())) {
      const nb::object function = function_to_watch();
      if (function && !log && outer->session().is_in_watched_code())
        return outer->run_nested(callable, function, given, codes_);
      outer->session().suspend(callable);
    }
    const std::uint64_t magnitudes = magnitudes_of(given);
    if (!log && rests_.skips(magnitudes)) return run_plainly();
    const nb::object function = function_to_watch();
    if (!function || !Listener::is_possible()) return run_plainly();

    const auto watcher = std::make_unique<Watcher>(codes_, log);
    nb::object result = watcher->run(callable, function, given);
    rests_.note(magnitudes, watcher->session());
    return result;
  }

 private:
  CodeCache codes_;
  Rests rests_;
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
                                         keywords.empty() ? nullptr : keywords.ptr()};
               return Type::of(self).run(self, given, log);
             });
  module.attr("Jitted") = type;
}

}  // namespace ridgeline::python
