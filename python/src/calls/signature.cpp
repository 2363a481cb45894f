#include "calls/signature.h"

#include <algorithm>
#include <map>

#include "constants.h"
#include "frontend/eager_graph.h"
#include "ops/table.h"
#include "values.h"

namespace ridgeline::python {
namespace {

using namespace nb::literals;

nb::handle intern(std::string_view text) {
  return checked(PyUnicode_InternFromString(std::string(text).c_str())).release();
}

Signature::Parameter describe(const ir::Parameter& parameter) {
  Kinds accepts = parameter.accepts;
  // Only TorchScript spells these as integers.
  if (accepts != kinds::any && (accepts & (kinds::dtype | kinds::memory_format)) != 0) {
    accepts &= ~kinds::integer;
  }
  const bool is_unsigned = parameter.name == "seed" || parameter.name == "offset";
  return {intern(parameter.name), accepts,
          parameter.default_value ? to_python(*parameter.default_value).release() : nullptr,
          is_unsigned ? Overflow::wraps : Overflow::refused};
}

/// The pairs whose items PyTorch names.
constexpr std::pair<std::string_view, const char*> named_pairs[] = {
    {"max", "values indices"}, {"min", "values indices"}, {"aminmax", "min max"}};

/// Kept in `ridgeline._C`, where pickle looks for it.
nb::handle named_results(const ir::Schema& op) {
  const auto* const pair =
      std::ranges::find_if(named_pairs, [&](const auto& it) { return it.first == op.name(); });
  if (!op.has(ir::trait::returns_pair) || pair == std::end(named_pairs)) return {};
  const nb::handle name = intern(fmt::format("{}_result", op.name()));
  const nb::handle module = own_module();
  if (!nb::hasattr(module, name)) {
    const nb::object named_tuple = nb::module_::import_("collections").attr("namedtuple");
    module.attr(name) = named_tuple(name, pair->second, "module"_a = "ridgeline._C");
  }
  return nb::getattr(module, name).release();
}

bool same_name(nb::handle a, nb::handle b) {
  return a.is(b) || PyUnicode_Compare(a.ptr(), b.ptr()) == 0;
}

/// Tries one signature. With `Explains`, a failure leaves its reason in `objection`.
template <bool Explains>
class Matcher {
 public:
  Matcher(Signature& signature, Match& match, std::string* objection = nullptr)
      : signature_(signature), match_(match), objection_(objection) {}

  bool fits(const Given& given) {
    match_.signature = &signature_;
    match_.count = 0;
    match_.out = nullptr;
    if (!place_positional(given)) return false;
    for (std::size_t k = 0; k < given.keyword_count(); ++k) {
      if (!place_keyword(PyTuple_GET_ITEM(given.keywords, k),
                         given.objects[given.positional + k])) {
        return false;
      }
    }
    match_.count = std::max(match_.count, signature_.required);
    return placed_ + 1 == 1U << match_.count || fill_gaps();
  }

 private:
  template <class... Values>
  bool refuse(fmt::format_string<Values...> format, Values&&... values) const {
    if constexpr (Explains) *objection_ = fmt::format(format, std::forward<Values>(values)...);
    return false;
  }

  std::string_view name_of(std::size_t index) const {
    return signature_.overload.op->parameters[index].name;
  }

  [[gnu::always_inline]] bool place(std::size_t index, PyObject* object) {
    const Kinds accepts = signature_.parameters[index].accepts;
    const Kinds kind = kinds_of(object) & accepts;
    if (kind == 0) [[unlikely]] {
      if constexpr (!Explains) return false;
      return refuse("{} must be {}, but is {}", name_of(index), ir::describe(accepts),
                    class_name(object));
    }
    match_.objects[index] = object;
    match_.kinds[index] = (kind & kinds::text) != 0 ? kinds::text : kind;
    match_.count = std::max(match_.count, index + 1);
    placed_ |= 1U << index;
    return true;
  }

  bool place_positional(const Given& given) {
    if (signature_.takes_loose_ints && given.positional > 1 &&
        kinds_of(given.objects[1]) == kinds::integer) {
      match_.loose_ints = tuple_of({given.objects + 1, given.positional - 1});
      return place(signature_.positional[0], given.objects[0]) &&
             place(signature_.positional[1], match_.loose_ints.ptr());
    }
    if (given.positional > signature_.positional.size()) {
      return refuse("takes at most {} positional arguments, but was given {}",
                    signature_.positional.size(), given.positional);
    }
    for (std::size_t i = 0; i < given.positional; ++i) {
      if (!place(signature_.positional[i], given.objects[i])) return false;
    }
    return true;
  }

  bool place_keyword(nb::handle name, PyObject* object) {
    const auto& parameters = signature_.parameters;
    auto found = std::ranges::find_if(parameters, [&](const auto& it) { return it.name.is(name); });
    if (found == parameters.end()) {
      static const nb::handle out = intern("out");
      if (signature_.takes_out && same_name(name, out)) return place_out(object);
      found = std::ranges::find_if(parameters,
                                   [&](const auto& it) { return same_name(it.name, name); });
    }
    if (found == parameters.end()) return refuse("has no parameter {}", utf8(name));
    const auto index = static_cast<std::size_t>(found - parameters.begin());
    if ((placed_ >> index & 1) != 0) return refuse("{} was given twice", name_of(index));
    return place(index, object);
  }

  bool place_out(PyObject* object) {
    if (object == Py_None) return true;
    match_.out = object;
    return kinds_of(object) == kinds::tensor ||
           refuse("out must be a Tensor, but is {}", class_name(object));
  }

  bool fill_gaps() {
    for (std::size_t i = 0; i < match_.count; ++i) {
      if ((placed_ >> i & 1) != 0) continue;
      const nb::handle default_value = signature_.parameters[i].default_value;
      if (!default_value) return refuse("{} is missing", name_of(i));
      if (!place(i, default_value.ptr())) return false;
    }
    return true;
  }

  Signature& signature_;
  Match& match_;
  std::string* objection_;
  std::uint32_t placed_ = 0;  ///< a bit for each parameter
};

[[noreturn, gnu::cold]] void refuse_all(const Callable& callable, const Given& given) {
  std::string text;
  for (const auto& signature : callable.signatures) {
    std::string objection;
    Match unused;
    Matcher<true>(*signature, unused, &objection).fits(given);
    if (callable.signatures.size() == 1) fail<TypeError>("{}", objection);
    text += fmt::format("\n  {}: {}", signature->overload.op->signature, objection);
  }
  fail<TypeError>("the arguments fit none of its forms:{}", text);
}

bool is_offered(const ir::Schema& op, Style style) {
  if (op.variadic) return false;
  if (op.has(ir::trait::script_only)) return style == Style::internal;
  return style != Style::method ||
         (!op.parameters.empty() && (op.parameters.front().accepts & kinds::tensor) != 0);
}

}  // namespace

Signature::Signature(ir::Overload overload, Style style)
    : overload(overload),
      takes_out(style != Style::method && overload.form == ir::Form::plain &&
                overload.op->has(ir::trait::has_out)),
      takes_tensors(overload.op->takes_tensors()),
      gives_tuple(overload.op->has(ir::trait::returns_pair) ||
                  overload.op->has(ir::trait::returns_list)),
      result_type(named_results(*overload.op)),
      kernel(frontend::eager_graph(overload)) {
  const std::vector<ir::Parameter>& declared = overload.op->parameters;
  core::ensure(declared.size() <= max_parameters, "a row to have at most 12 parameters");
  for (const ir::Parameter& parameter : declared) {
    const auto index = static_cast<std::uint8_t>(parameters.size());
    parameters.push_back(describe(parameter));
    if (!parameter.default_value) required = parameters.size();
    if (parameter.keyword_only) continue;
    const bool is_self = style == Style::method && parameter.name == "input";
    positional.insert(is_self ? positional.begin() : positional.end(), index);
  }
  if (overload.form == ir::Form::in_place) parameters.front().accepts &= kinds::tensor;
  takes_loose_ints = style == Style::method && positional.size() == 2 &&
                     (parameters[positional[1]].accepts & ~kinds::none) == kinds::list;
}

Callable* find_callable(std::string_view name, Style style) {
  static auto& known = *new std::map<std::pair<std::string, Style>, Callable>();
  const auto [entry, is_new] = known.try_emplace({std::string(name), style});
  Callable& callable = entry->second;
  if (is_new) {
    callable = {std::string(name), style, {}};
    for (const ir::Overload overload : ops::find_overloads(name)) {
      if (!is_offered(*overload.op, style)) continue;
      callable.signatures.push_back(std::make_unique<Signature>(overload, style));
    }
  }
  return callable.signatures.empty() ? nullptr : &callable;
}

void find_match(const Callable& callable, const Given& given, Match& match) {
  for (const auto& signature : callable.signatures) {
    if (Matcher<false>(*signature, match).fits(given)) [[likely]]
      return;
  }
  refuse_all(callable, given);
}

}  // namespace ridgeline::python
