#include "jit/watcher.h"

#include "jit/reach.h"
#include "jit/references.h"
#include "jit/stand_in_type.h"
#include "jit/support.h"

namespace ridgeline::python::jit {
namespace {

/// The cache is emptied at this many, which only code that compiles more code reaches.
constexpr std::size_t max_cached_codes = 1024;
/// Calls that are further up the stack than this many are forgotten, so nothing is adopted there.
constexpr std::size_t max_direct_calls = 32;

}  // namespace

const std::shared_ptr<const CodeFacts>& CodeCache::facts_of(nb::handle function,
                                                            nb::handle jitted) {
  const nb::object code = nb::borrow(PyFunction_GET_CODE(function.ptr()));
  if (const auto found = facts_.find(code.ptr()); found != facts_.end()) return found->second;
  const Listener::Pause unwatched;
  const nb::object it = support().describe(function, jitted);
  auto facts = std::make_shared<const CodeFacts>(CodeFacts{
      code, nb::cast<bool>(it.attr("is_followed")), nb::cast<bool>(it.attr("asks_for_identity")),
      nb::cast<bool>(it.attr("hides_attributes")), nb::cast<nb::tuple>(it.attr("codes")),
      nb::cast<nb::tuple>(it.attr("globals")), nb::cast<nb::tuple>(it.attr("attributes")),
      nb::cast<nb::tuple>(it.attr("modules"))});
  if (facts_.size() == max_cached_codes) facts_.clear();
  return facts_[code.ptr()] = std::move(facts);
}

Watcher::Watcher(CodeCache& cache, nb::handle log)
    : cache_(cache),
      session_(std::make_shared<Session>(*this, log, [this] { before_using_argument(); })) {}

nb::object Watcher::run(nb::handle callable, nb::handle function, const CallArguments& given) {
  jitted_ = function;
  const std::shared_ptr<const CodeFacts> facts = cache_.facts_of(function, function);
  const Loans& loans =
      loans_.emplace(facts->asks_for_identity ? std::span<PyObject* const>() : given.all());
  Few<PyObject*, 8> arguments;
  for (PyObject* const it : given.all()) arguments.push_back(loans.view_for(it));
  are_loans_on_ = !loans.empty();
  for (PyObject* const view : loans.views()) session_->budget().add_argument(bytes_of(view));
  session_->stand_ins().add_borrowed(span_of(loans.views()));
  // A bound method and a partial function hold arguments too.
  arguments.push_back(callable.ptr());

  nb::object result;
  std::exception_ptr error;
  try {
    follow(function, facts, span_of(arguments));
    if (!are_loans_on_) std::ranges::copy(given.all(), arguments.begin());
    result = checked(
        PyObject_Vectorcall(callable.ptr(), arguments.data(), given.positional, given.keywords));
  } catch (const std::exception&) {
    error = std::current_exception();
  }
  are_loans_on_ = false;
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
  return NumpyCall{callable, given, Effect::unknown}.run();
}

void Watcher::note_call(PyObject* code) {
  const Frame frame = Frame::current();
  const auto is_replaced = [&](const auto& it) { return it.first == frame; };
  direct_calls_.erase(std::remove_if(direct_calls_.begin(), direct_calls_.end(), is_replaced),
                      direct_calls_.end());
  if (code == nullptr) return;
  if (direct_calls_.size() == max_direct_calls) direct_calls_.erase(direct_calls_.begin());
  direct_calls_.emplace_back(frame, code);
}

bool Watcher::pay_for_event() {
  session_->budget().spend(Cost::event);
  if (!session_->budget().is_spent()) return true;
  session_->suspend(nb::str("too little of the work is on large arrays"));
  stop_watching();
  return false;
}

/// Such a callable gives a stand-in to its own protocols, or has no use for it.
bool Watcher::is_harmless(nb::handle callable, nb::handle first) {
  const Support& known = support();
  if (known.conversions.contains(callable.ptr())) {
    session_->release_orphans();
    if (!first) return true;
    const bool has_items = PyTuple_Check(first.ptr()) || PyList_Check(first.ptr());
    return has_items ? std::ranges::none_of(items_in(first), is_stand_in) : !is_stand_in(first);
  }
  if (callable.is(&PyMap_Type)) {
    return first && !Py_IS_TYPE(first.ptr(), &PyMethodDescr_Type) &&
           !known.conversions.contains(first.ptr()) && is_harmless(first, {});
  }
  // A method that was looked up before its array became a stand-in would reject it.
  if (Py_IS_TYPE(callable.ptr(), &PyMethodDescr_Type) && first && is_stand_in(first)) return false;
  return known.harmless.contains(callable.ptr()) ||
         known.harmless_types.contains(callable.type().ptr()) || is_stand_ins_method(callable) ||
         is_jitted(callable);
}

void Watcher::before_call(nb::handle callable, nb::handle first) {
  if (!pay_for_event()) return;
  note_call(nullptr);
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
  note_call(facts->code.ptr());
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
  if (!are_loans_on_) return;
  if (facts->hides_attributes) return end_loans();
  Few<PyObject*> held;
  for (PyObject* const it :
       {PyFunction_GET_CLOSURE(function.ptr()), PyFunction_GET_DEFAULTS(function.ptr()),
        PyFunction_GET_KW_DEFAULTS(function.ptr())}) {
    if (it != nullptr) held.push_back(it);
  }
  if (!is_new && held.empty()) return;
  // Another way to an argument does no harm until pending work uses that. Before the call begins,
  // though, the function can still be given the argument itself.
  if (Frame::current() != caller_ && !session_->uses_arguments()) {
    is_search_due_ = true;
    return;
  }
  held.insert(held.end(), roots.begin(), roots.end());
  // New names may lead further from any object that the running functions have.
  search(span_of(held), is_new);
}

void Watcher::before_using_argument() {
  if (std::exchange(is_search_due_, false) && are_loans_on_) search({}, true);
}

void Watcher::search(std::span<PyObject* const> roots, bool is_whole) {
  // Those that are plain are searched for once they are stand-ins again.
  Few<PyObject*> views = loans_->views();
  views.erase(std::remove_if(views.begin(), views.end(), is_plain), views.end());
  Reach reach(span_of(views), span_of(attributes_), session_->budget().searchable_objects());
  Variables variables;
  for (Frame it = Frame::current(); is_whole && it && it != caller_; it = it.caller())
    it.add_variables(variables);
  const auto finds_from = [&](PyObject* it) { return reach.finds_from(it); };
  const auto finds_in = [&](const Followed& it) {
    return reach.finds_in(it.globals, items_in(it.facts->globals)) ||
           reach.finds_in(PyImport_GetModuleDict(), items_in(it.facts->modules));
  };
  const bool is_found = std::ranges::any_of(roots, finds_from) ||
                        std::ranges::any_of(variables, finds_from, &Variable::value) ||
                        (is_whole && std::ranges::any_of(followed_, finds_in));
  session_->budget().spend(Cost::object, reach.object_count());
  if (is_found) end_loans();
}

void Watcher::end_loans() {
  are_loans_on_ = false;
  session_->suspend(nb::str("the function may reach an argument's memory by another name"));
}

bool Watcher::find_variables(Variables& variables) const {
  for (Frame frame = Frame::current(); frame != caller_; frame = frame.caller()) {
    if (!frame) return false;  // Another greenlet is running.
    const Frame caller = frame.caller();
    const bool is_direct = !frame.is_called_from_c() || caller == caller_ ||
                           std::ranges::count(direct_calls_, std::pair(caller, frame.code())) > 0;
    if (!is_direct || !watches(frame.code())) return false;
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
  session_->budget().spend(Cost::object, std::ssize(references.counts()));
  const Session::Lock lock(*session_);
  if (are_loans_on_) {
    for (PyObject* const view : loans_->views()) {
      if (is_plain(view)) references.add(view, 1);
    }
  }
  references.add_roots();

  StandIns& stand_ins = session_->stand_ins();
  for (const auto [root, count] : references.counts()) {
    if (root_of(root) != root || !is_plain(root)) continue;
    const std::optional<Py_ssize_t> outside =
        are_loans_on_ ? loans_->outside_references(root) : std::nullopt;
    if (Py_REFCNT(root) != count + outside.value_or(0)) continue;
    if (!outside && !(owns_memory(root) && may_stand_in(root))) continue;
    const std::optional<Few<PyObject*>> views = references.private_views_of(root);
    if (!views) continue;
    if (outside) {
      stand_ins.add_borrowed(span_of(*views));
      is_search_due_ = true;  // The code that has just run may have made another way to it.
      continue;
    }
    const std::shared_ptr<Memory> memory = stand_ins.add_root(root, Memory::State::computed);
    for (PyObject* const view : *views) stand_ins.add(view, memory);
  }
}

void Watcher::before_repeat() {
  if (pay_for_event()) session_->bound_depth();
}

void Watcher::note_slowed_line() { pay_for_event(); }

}  // namespace ridgeline::python::jit
