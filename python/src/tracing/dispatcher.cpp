// The warm path of a fused function. On a miss it asks its subclass, in Python, for a kernel.

#include <algorithm>

#include "calls/frame.h"
#include "calls/kernel.h"
#include "calls/vectorcall.h"
#include "tracing/trace.h"
#include "values.h"

namespace ridgeline::python {
namespace {

template <class T>
using List = boost::container::small_vector<T, 12>;

/// The kinds of argument whose values may change without another trace.
constexpr Kinds variable_kinds = kinds::tensor | kinds::integer | kinds::floating;

/// What a trace depends on. Each argument gives its type, and an array also its dtype, rank and
/// device.
struct Key {
  List<std::uintptr_t> words;
  List<nb::handle> fixed;  ///< the keywords' names, and the other arguments, which count by value
};

/// Stricter than ==, for which 1, 1.0 and True are the same.
bool are_equal(nb::handle a, nb::handle b) {
  if (a.is(b)) return true;
  if (!a.type().is(b.type())) return false;
  if (!PyTuple_Check(a.ptr())) return a.equal(b);
  const auto items = [](nb::handle tuple) {
    return std::span(PySequence_Fast_ITEMS(tuple.ptr()), PyTuple_GET_SIZE(tuple.ptr()));
  };
  return std::ranges::equal(items(a), items(b), are_equal);
}

struct Entry {
  Key key;
  nb::object kept;  ///< the objects that the key points to
  Kernel kernel;
  nb::object rebuild;  ///< null, or what turns the kernel's result into the function's
};

class Dispatcher {
 public:
  nb::object call(nb::handle self, const Given& given) {
    if (is_tracing()) [[unlikely]]
      return forward(self.attr("__wrapped__"), given);
    Frame frame(given.all().size());
    Key key;
    Generator* generator = nullptr;
    std::size_t i = 0;
    try {
      for (; i < given.all().size(); ++i) add(given, i, frame, key, generator);
    } catch (const Error&) {
      core::rethrow_in_context(fmt::format("{}: argument {}", utf8(self.attr("__name__")), i + 1));
    }
    if (given.keyword_count() > 0) key.fixed.emplace_back(given.keywords);

    // Our own reference, since another thread may drop the entry while this one runs.
    const std::shared_ptr<const Entry> entry = find(self, given, key);
    nb::object result = frame.run(runtime::KernelImpl::of(entry->kernel), generator);
    return entry->rebuild ? entry->rebuild(result) : result;
  }

 private:
  static constexpr std::size_t max_entries = 64;

  static nb::object forward(nb::handle function, const Given& given) {
    return checked(
        PyObject_Vectorcall(function.ptr(), given.objects, given.positional, given.keywords));
  }

  [[gnu::always_inline]] static void add(const Given& given, std::size_t i, Frame& frame, Key& key,
                                         Generator*& generator) {
    PyObject* const object = given.objects[i];
    auto word = reinterpret_cast<std::uintptr_t>(Py_TYPE(object));
    if (const Kinds kind = kinds_of(object); (kind & variable_kinds) != 0) [[likely]] {
      frame.add(object, kind);
      if (kind == kinds::tensor) {
        const core::Signature tensor =
            core::TensorImpl::of(frame.arguments().back().tensor())->signature;
        word = word << 12 | static_cast<std::uintptr_t>(tensor.dtype) << 8 | tensor.rank;
        if (tensor.device != Device{}) key.words.push_back(tensor.device.index);
      }
    } else if (i >= given.positional && generator_of(object) != nullptr) {
      generator = generator_of(object);
    } else {
      key.fixed.emplace_back(object);
    }
    key.words.push_back(word);
  }

  std::shared_ptr<const Entry> find(nb::handle self, const Given& given, const Key& key) {
    // By position, since comparing may run Python code that changes the list.
    for (std::size_t i = entries_.size(); i-- > 0;) {
      if (i >= entries_.size() || entries_[i]->key.words != key.words) continue;
      std::shared_ptr<const Entry> entry = entries_[i];
      if (std::ranges::equal(entry->key.fixed, key.fixed, are_equal)) return entry;
    }
    return insert(self, given, key);
  }

  [[gnu::noinline]] std::shared_ptr<const Entry> insert(nb::handle self, const Given& given,
                                                        const Key& key) {
    const nb::object found = forward(self.attr("_kernel_for"), given);
    nb::list kept;
    for (const nb::handle object : key.fixed) kept.append(object);
    for (const nb::handle object : given.all()) kept.append(object.type());
    const nb::object rebuild = found[1];
    auto entry = std::make_shared<const Entry>(key, kept, kernel_of(found[0]),
                                               rebuild.is_none() ? nb::object() : rebuild);
    std::shared_ptr<const Entry> oldest;
    if (entries_.size() == max_entries) {
      oldest = std::move(entries_.front());
      entries_.erase(entries_.begin());
    }
    entries_.push_back(entry);
    return entry;
  }

  std::vector<std::shared_ptr<const Entry>> entries_;
};

}  // namespace

void bind_dispatcher(nb::module_& module) {
  using Type = VectorcallType<Dispatcher>;
  const auto create = [](PyTypeObject* subtype, PyObject* /*arguments*/, PyObject* /*keywords*/) {
    // Python 3.11 does not pass this flag on to a class written in Python.
    if (subtype->tp_call == PyVectorcall_Call) subtype->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
    return guarded([&] { return Type::create({}, subtype).release().ptr(); });
  };
  module.attr("Dispatcher") =
      Type::make("ridgeline._C.Dispatcher", Py_TPFLAGS_BASETYPE, {slot(Py_tp_new, +create)});
}

}  // namespace ridgeline::python
