#include "jit/watcher.h"

#include "jit/reach.h"
#include "jit/stand_in_type.h"
#include "jit/support.h"

namespace ridgeline::python::jit {
namespace {

/// The cache is emptied at this many, which only code that compiles more code reaches.
constexpr std::size_t max_cached_codes = 1024;
/// A search for aliases may visit this many objects, and one more for each few elements of the
/// arguments. So it takes no more than a fraction of one pass over those.
constexpr std::int64_t searched_objects = 2048;
constexpr std::int64_t elements_per_searched_object = 128;
/// The arrays in a longer list stay plain, since each line would have to look at them all.
constexpr Py_ssize_t longest_container = 16;

/// The references to plain arrays that variables explain, directly or through a container that
/// nothing else refers to.
class References {
 public:
  struct Count {
    PyObject* object;
    Py_ssize_t count;
  };

  explicit References(const Variables& variables) {
    for (const auto [value, is_counted] : variables) {
      if (is_plain(value) || is_short_container(value)) add(value, is_counted ? 1 : 0);
    }
    for (std::size_t i = 0, size = counts_.size(); i < size; ++i) {
      const auto [container, count] = counts_[i];
      if (is_plain(container) || Py_REFCNT(container) != count) continue;
      const auto visit = [](PyObject* item, void* self) {
        if (is_plain(item)) static_cast<References*>(self)->add(item, 1);
        return 0;
      };
      Py_TYPE(container)->tp_traverse(container, visit, this);
    }
    counts_.erase(std::remove_if(counts_.begin(), counts_.end(),
                                 [](const Count& it) { return !is_plain(it.object); }),
                  counts_.end());
  }

  void add(PyObject* object, Py_ssize_t count) {
    const auto known = std::ranges::find(counts_, object, &Count::object);
    (known != counts_.end() ? *known : counts_.emplace_back(Count{object, 0})).count += count;
  }

  /// Adds the reference that each view holds to its root.
  void add_roots() {
    for (std::size_t i = 0; i < counts_.size(); ++i) {
      PyObject* const array = counts_[i].object;
      if (root_of(array) != array) add(root_of(array), 1);
    }
  }

  const Few<Count, 8>& counts() const { return counts_; }

 private:
  static bool is_short_container(PyObject* it) {
    if (PyDict_CheckExact(it)) return PyDict_GET_SIZE(it) <= longest_container;
    return (PyTuple_CheckExact(it) || PyList_CheckExact(it)) && Py_SIZE(it) <= longest_container;
  }

  Few<Count, 8> counts_;
};

}  // namespace

const std::shared_ptr<const CodeFacts>& CodeCache::facts_of(nb::handle function,
                                                            nb::handle jitted) {
  const nb::object code = nb::borrow(PyFunction_GET_CODE(function.ptr()));
  if (const auto found = facts_.find(code.ptr()); found != facts_.end()) return found->second;
  const Listener::Pause unwatched;
  const nb::object it = support().describe(function, jitted);
  auto facts = std::make_shared<const CodeFacts>(CodeFacts{
      code, nb::cast<bool>(it.attr("is_followed")), nb::cast<bool>(it.attr("asks_for_identity")),
      nb::cast<nb::tuple>(it.attr("codes")), nb::cast<nb::tuple>(it.attr("globals")),
      nb::cast<nb::tuple>(it.attr("attributes")), nb::cast<nb::tuple>(it.attr("modules"))});
  if (facts_.size() == max_cached_codes) facts_.clear();
  return facts_[code.ptr()] = std::move(facts);
}

Watcher::Watcher(CodeCache& cache, nb::handle log)
    : cache_(cache), session_(std::make_shared<Session>(*this, log)) {}

nb::object Watcher::run(nb::handle callable, nb::handle function, const CallArguments& given) {
  jitted_ = function;
  const std::shared_ptr<const CodeFacts> facts = cache_.facts_of(function, function);
  const Loans loans(facts->asks_for_identity ? std::span<PyObject* const>() : given.all());
  Few<PyObject*, 8> arguments;
  for (PyObject* const it : given.all()) arguments.push_back(loans.view_for(it));
  if (!loans.empty()) loans_ = &loans;
  session_->stand_ins().add_borrowed(span_of(loans.views()));
  // A bound method and a partial function hold arguments too.
  arguments.push_back(callable.ptr());

  nb::object result;
  std::exception_ptr error;
  try {
    follow(function, facts, span_of(arguments));
    if (loans_ == nullptr) std::ranges::copy(given.all(), arguments.begin());
    result = checked(
        PyObject_Vectorcall(callable.ptr(), arguments.data(), given.positional, given.keywords));
  } catch (const std::exception&) {
    error = std::current_exception();
  }
  loans_ = nullptr;
  stop_watching();
  session_->suspend(nb::none());
  if (PyMethod_Check(callable.ptr())) arguments.back() = PyMethod_GET_SELF(callable.ptr());
  result = loans.give_back(std::move(result), span_of(arguments));
  if (error) std::rethrow_exception(error);
  return result;
}

nb::object Watcher::run_nested(nb::handle callable, nb::handle function, const CallArguments& given,
                               CodeCache& cache) {
  Few<PyObject*, 8> roots(given.all().begin(), given.all().end());
  roots.push_back(callable.ptr());
  const std::shared_ptr<const CodeFacts> facts = cache.facts_of(function, function);
  follow(function, facts, span_of(roots));
  nesting_.push_back(Frame::current());
  PyObject* const result =
      PyObject_Vectorcall(callable.ptr(), given.objects, given.positional, given.keywords);
  nesting_.pop_back();
  return checked(result);
}

bool Watcher::pay_for_event() {
  session_->spend(Cost::event);
  if (session_->is_worthwhile()) return true;
  session_->suspend(nb::str("too little of the work is on large arrays"));
  stop_watching();
  return false;
}

/// Such a callable gives a stand-in to its own protocols, or has no use for it.
bool Watcher::is_harmless(nb::handle callable, nb::handle first) {
  const Support& known = support();
  if (known.conversions.contains(callable.ptr())) {
    session_->release_orphans();
    return !first || !is_stand_in(first);
  }
  if (callable.is(&PyMap_Type)) return first && is_harmless(first, {});
  // A method that was looked up before its array became a stand-in would reject it.
  if (Py_IS_TYPE(callable.ptr(), &PyMethodDescr_Type) && first && is_stand_in(first)) return false;
  return known.harmless.contains(callable.ptr()) ||
         known.harmless_types.contains(callable.type().ptr()) || is_stand_ins_method(callable) ||
         is_jitted(callable);
}

void Watcher::before_call(nb::handle callable, nb::handle first) {
  if (!pay_for_event()) return;
  if (PyMethod_Check(callable.ptr())) {
    first = PyMethod_GET_SELF(callable.ptr());
    callable = PyMethod_GET_FUNCTION(callable.ptr());
  }
  if (is_harmless(callable, first)) return;
  if (PyFunction_Check(callable.ptr())) {
    const std::shared_ptr<const CodeFacts> facts = cache_.facts_of(callable, jitted_);
    PyObject* const root = first.ptr();
    if (facts->is_followed) return follow(callable, facts, {&root, first ? 1U : 0U});
  }
  session_->suspend(callable);
}

void Watcher::follow(nb::handle function, const std::shared_ptr<const CodeFacts>& facts,
                     std::span<PyObject* const> roots) {
  PyObject* const globals = PyFunction_GET_GLOBALS(function.ptr());
  const bool is_new = std::ranges::none_of(followed_, [&](const Followed& it) {
    return it.facts->code.is(facts->code) && it.globals.ptr() == globals;
  });
  if (is_new) {
    followed_.push_back({facts, nb::borrow(globals)});
    for (const nb::handle code : facts->codes) watch(code);
    for (PyObject* const name : items_in(facts->attributes)) {
      if (std::ranges::count(attributes_, name) == 0) attributes_.push_back(name);
    }
  }
  if (loans_ == nullptr) return;
  Few<PyObject*, 32> all;
  for (PyObject* const it :
       {PyFunction_GET_CLOSURE(function.ptr()), PyFunction_GET_DEFAULTS(function.ptr()),
        PyFunction_GET_KW_DEFAULTS(function.ptr())}) {
    if (it != nullptr) all.push_back(it);
  }
  if (is_new) {
    // New names may lead further from any object that the running functions have.
    Variables variables;
    for (Frame it = Frame::current(); it != caller_; it = it.caller()) it.add_variables(variables);
    for (const Variable& it : variables) all.push_back(it.value);
    all.insert(all.end(), roots.begin(), roots.end());
  }
  // While the views are plain, `adopt` searches before it disguises them again.
  Few<PyObject*> views = loans_->views();
  views.erase(std::remove_if(views.begin(), views.end(), is_plain), views.end());
  if (!all.empty() && !views.empty() && finds_alias(span_of(views), span_of(all), is_new))
    end_loans();
}

bool Watcher::finds_alias(std::span<PyObject* const> views, std::span<PyObject* const> roots,
                          bool through_globals) {
  Reach reach(views, span_of(attributes_),
              searched_objects + loans_->element_count() / elements_per_searched_object);
  const auto finds_in = [&](const Followed& it) {
    return reach.finds_in(it.globals, items_in(it.facts->globals)) ||
           reach.finds_in(PyImport_GetModuleDict(), items_in(it.facts->modules));
  };
  const bool is_found =
      std::ranges::any_of(roots, [&](PyObject* it) { return reach.finds_from(it); }) ||
      (through_globals && std::ranges::any_of(followed_, finds_in));
  session_->spend(Cost::object, reach.object_count());
  return is_found;
}

void Watcher::end_loans() {
  loans_ = nullptr;
  session_->suspend(nb::str("the function may reach an argument's memory by another name"));
}

bool Watcher::find_variables(Variables& variables) const {
  for (Frame frame = Frame::current(); frame != caller_; frame = frame.caller()) {
    const Frame caller = frame.caller();
    const bool is_entered_by_us = caller == caller_ || std::ranges::count(nesting_, caller) > 0;
    if (!watches(frame.code()) || (frame.is_called_from_c() && !is_entered_by_us)) return false;
    frame.add_variables(variables);
  }
  return true;
}

void Watcher::before_line() {
  if (!pay_for_event()) return;
  session_->bound_memory();
  if (Variables variables; find_variables(variables)) adopt(variables);
}

void Watcher::adopt(const Variables& variables) {
  References references(variables);
  if (references.counts().empty()) return;
  session_->spend(Cost::object, std::ssize(references.counts()));
  const Session::Lock lock(*session_);
  if (loans_ != nullptr) {
    for (PyObject* const view : loans_->views()) {
      if (is_plain(view)) references.add(view, 1);
    }
  }
  references.add_roots();

  Few<PyObject*> borrowed;  // views of arguments
  StandIns& stand_ins = session_->stand_ins();
  for (const auto [root, count] : references.counts()) {
    if (root_of(root) != root || !is_plain(root)) continue;
    const std::optional<Py_ssize_t> outside =
        loans_ != nullptr ? loans_->outside_references(root) : std::nullopt;
    if (Py_REFCNT(root) != count + outside.value_or(0)) continue;
    if (!outside && !(owns_memory(root) && may_stand_in(root))) continue;
    Few<PyObject*> views;
    bool is_private = true;
    for (const auto [array, uses] : references.counts()) {
      if (array == root || root_of(array) != root) continue;
      views.push_back(array);
      is_private &= Py_REFCNT(array) == uses && fields(array).weakreflist == nullptr;
    }
    if (!is_private) continue;
    if (outside) {
      borrowed.insert(borrowed.end(), views.begin(), views.end());
      continue;
    }
    const std::shared_ptr<Memory> memory = stand_ins.add_root(root, Memory::State::computed);
    for (PyObject* const view : views) stand_ins.add(view, memory);
  }
  if (borrowed.empty()) return;

  // The code that has just run may have given the function another way to an argument.
  Few<PyObject*, 32> roots;
  for (const Variable& it : variables) roots.push_back(it.value);
  if (finds_alias(span_of(borrowed), span_of(roots), true)) return end_loans();
  stand_ins.add_borrowed(span_of(borrowed));
}

void Watcher::before_repeat() {
  if (pay_for_event()) session_->bound_depth();
}

void Watcher::note_slowed_line() {
  session_->spend(Cost::event);
  // NumPy may be at work on a lent array, so only the line after a suspension ends the watch.
  if (session_->stand_ins().empty()) pay_for_event();
}

}  // namespace ridgeline::python::jit
