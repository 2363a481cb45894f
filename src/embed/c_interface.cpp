#include "embed/c_interface.h"

#include <dlfcn.h>
#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>
#include <set>

#include "core/fail.h"
#include "core/promotion.h"
#include "embed/jit/included.h"

namespace ridgeline::embed {
namespace {

/// The keywords of C and C++, and the macros and types that a program is likely to have defined.
constexpr std::string_view reserved_words =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t"
    " char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr"
    " constinit continue decltype default delete do double dynamic_cast else enum explicit export"
    " extern false float for friend goto if inline int long mutable namespace new noexcept not"
    " not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires"
    " restrict return short signed sizeof static static_assert static_cast struct switch template"
    " this thread_local throw true try typedef typeid typename typeof union unsigned using virtual"
    " void volatile wchar_t while xor xor_eq EOF I INFINITY NAN NULL complex errno linux main"
    " offsetof ridgeline std stderr stdin stdout unix ";

bool is_reserved(const std::string& word) {
  return reserved_words.find(" " + word + " ") != std::string_view::npos || word.ends_with("_t") ||
         boost::istarts_with(word, "ridgeline_");
}

bool is_word_character(char it) {
  return std::isalnum(static_cast<unsigned char>(it)) != 0 || it == '_';
}

/// One parameter, as the header has it.
struct Declared {
  Parameter kind;
  std::string type;
  std::string name;
  std::string remark{};
};

std::string element_type(DType dtype) {
  if (dtype == DType::float32) return "float";
  if (dtype == DType::float64) return "double";
  // C has no type for the smaller floats, and each program has its own for bool.
  if (is_floating_point(dtype) || dtype == DType::bool_) return "void";
  return fmt::format("{}_t", name(dtype));
}

class Declarations {
 public:
  explicit Declarations(const Interface& interface) : signature_(interface.signature) {
    for (Size& size : signature_.sizes) size.name = identifier(size.name);
    for (std::size_t i = 0; i < signature_.inputs.size(); ++i) {
      const Input& input = signature_.inputs[i];
      if (const auto* const tensor = std::get_if<TensorInput>(&input.value)) {
        add_tensor(input.name, *tensor, interface.is_written[i]);
      } else if (const auto* const number = std::get_if<NumberInput>(&input.value)) {
        add_number(input.name, number->kind);
      } else if (const auto* const value = std::get_if<Scalar>(&input.value)) {
        fixed_.push_back(fmt::format("{} = {}", identifier(input.name), to_string(*value)));
      }
    }
    if (interface.takes_generator) {
      all_.push_back({Parameter::integer, "uint64_t", identifier("seed"), "of the random stream"});
      all_.push_back({Parameter::integer, "uint64_t", identifier("offset"), "in that stream"});
    }
    for (std::size_t i = 0; i < interface.outputs.size(); ++i) {
      const auto& [dtype, shape] = interface.outputs[i];
      all_.push_back({Parameter::pointer, element_type(dtype) + "*",
                      identifier(interface.outputs.size() == 1 ? "out" : fmt::format("out{}", i)),
                      fmt::format("output {}: {}{}", i, name(dtype),
                                  shape ? describe(*shape) : ", whose shape is given below")});
    }
    for (const Size& size : signature_.sizes) {
      all_.push_back(
          {Parameter::size, "int64_t", size.name,
           size.is_open() ? "0 or more" : fmt::format("{} to {}", size.least, size.most)});
    }
  }

  const std::vector<Declared>& all() const { return all_; }
  /// The numbers that the export has fixed, as "eps = 1e-06".
  const std::vector<std::string>& fixed() const { return fixed_; }

 private:
  /// A new one, like `wanted`.
  std::string identifier(std::string wanted) {
    std::ranges::replace_if(wanted, std::not_fn(is_word_character), '_');
    boost::trim_if(wanted, boost::is_any_of("_"));
    // A name in capitals may be a macro.
    if (wanted == boost::to_upper_copy(wanted)) boost::to_lower(wanted);
    if (wanted.empty() || std::isdigit(wanted[0]) != 0 || is_reserved(wanted))
      wanted = "in_" + wanted + (wanted.ends_with("_t") ? "_" : "");
    std::string result = wanted;
    for (int copy = 2; !taken_.insert(result).second; ++copy)
      result = fmt::format("{}{}", wanted, copy);
    return result;
  }

  void add_tensor(const std::string& name, const TensorInput& tensor, bool is_written) {
    all_.push_back({Parameter::pointer,
                    fmt::format("{}{}*", is_written ? "" : "const ", element_type(tensor.dtype)),
                    identifier(name),
                    signature_.describe(tensor) + (is_written ? ", changed in place" : "")});
  }

  void add_number(const std::string& name, Scalar::Kind kind) {
    if (kind == Scalar::Kind::floating)
      all_.push_back({Parameter::real, "double", identifier(name)});
    if (kind == Scalar::Kind::integer)
      all_.push_back({Parameter::integer, "int64_t", identifier(name)});
    if (kind == Scalar::Kind::boolean)
      all_.push_back({Parameter::flag, "int", identifier(name), "true or false"});
  }

  std::string describe(std::span<const Monomial> shape) const {
    std::vector<std::string> sizes;
    for (const Monomial it : shape) {
      std::vector<std::string> factors;
      if (it.factor != 1 || it.powers == 0) factors.push_back(std::to_string(it.factor));
      for (std::size_t i = 0; i < signature_.sizes.size(); ++i)
        factors.insert(factors.end(), it.power_of(i), signature_.sizes[i].name);
      sizes.push_back(fmt::format("{}", fmt::join(factors, " * ")));
    }
    return fmt::format("[{}]", fmt::join(sizes, ", "));
  }

  Signature signature_;
  std::set<std::string> taken_{"workspace", "workspace_bytes", "threads", "output", "shape"};
  std::vector<Declared> all_;
  std::vector<std::string> fixed_;
};

/// Text that can neither end a comment nor start one.
std::string as_comment(std::string text) {
  std::ranges::replace_if(text, [](char it) { return it < ' ' || it == '\\' || it == '?'; }, ' ');
  return boost::replace_all_copy(boost::replace_all_copy(text, "*/", "* /"), "/*", "/ *");
}

constexpr std::string_view header_form =
    R"(/* Written by `ridgeline export`. Link with lib{name}.a and the C math library (-lm).
   It has code for {levels}. */
#ifndef RIDGELINE_EXPORTED_{name}
#define RIDGELINE_EXPORTED_{name}

{embedded}
#ifdef __cplusplus
extern "C" {{
#endif

/* Runs the kernel. It does not allocate, lock or abort, and any number of threads may call it at
   once, each with a workspace of its own. Tensors are row-major, and one that is written must
   overlap no other.{notes} */
ridgeline_status {name}(
{parameters}    void* workspace, size_t workspace_bytes,
    const ridgeline_threads* threads); /* or NULL, for this thread alone */

/* The workspace that serves any sizes, on that many threads. It needs no alignment, and keeps
   nothing between calls. The macro needs at least 1. */
size_t {name}_workspace_bytes(int threads);
#define {upper_name}_WORKSPACE_BYTES(threads) ((size_t){shared_bytes} + (size_t){thread_bytes} * (size_t)(threads))

/* Writes an output's sizes to `shape`, and returns how many there are, which is at most {max_rank}. It
   returns -1 if there is no such output, or the kernel cannot take these sizes. */
int {name}_output_shape(int output, {sizes}int64_t* shape);

#ifdef __cplusplus
}}
#endif

#endif
)";

}  // namespace

void check_function_name(const std::string& name) {
  constexpr std::size_t longest = 128;
  if (name.empty() || name.size() > longest ||
      std::isalpha(static_cast<unsigned char>(name[0])) == 0 ||
      !std::ranges::all_of(name, is_word_character)) {
    fail<ValueError>(
        "the name \"{:.{}}\" must start with a letter, and have up to {} letters, digits and _",
        name, longest, longest);
  }
  if (is_reserved(name))
    fail<ValueError>("the name {} has a meaning in C or C++; choose another", name);
  // The math library needs the C library, so this searches both.
  void* const libraries = dlopen("libm.so.6", RTLD_LAZY | RTLD_LOCAL);
  if (libraries != nullptr && dlsym(libraries, name.c_str()) != nullptr)
    fail<ValueError>("the C library has a function named {}; choose another name", name);
}

std::vector<Parameter> c_parameters(const Interface& interface) {
  const Declarations declarations(interface);
  std::vector<Parameter> parameters;
  for (const Declared& it : declarations.all()) parameters.push_back(it.kind);
  return parameters;
}

std::string c_header(const Interface& interface, const Library& library) {
  const Declarations declarations(interface);
  std::string parameters;
  std::string sizes;
  for (const auto& [kind, type, name, remark] : declarations.all()) {
    parameters +=
        fmt::format("    {} {},{}\n", type, name, remark.empty() ? "" : " /* " + remark + " */");
    if (kind == Parameter::size) sizes += fmt::format("{} {}, ", type, name);
  }
  std::string notes;
  if (!declarations.fixed().empty())
    notes += fmt::format("\n   It was exported for {}.", fmt::join(declarations.fixed(), ", "));
  for (const std::string& caveat : interface.caveats) notes += "\n   Note: " + as_comment(caveat);
  std::vector<std::string> levels;
  levels.reserve(library.levels.size());
  for (const Library::Level& level : library.levels) levels.push_back(level.target.processor);
  return fmt::format(
      header_form, fmt::arg("name", library.name),
      fmt::arg("upper_name", boost::to_upper_copy(library.name)),
      fmt::arg("levels", fmt::join(levels, ", ")), fmt::arg("embedded", embedded_header()),
      fmt::arg("notes", notes), fmt::arg("parameters", parameters), fmt::arg("sizes", sizes),
      fmt::arg("shared_bytes", library.shared_bytes),
      fmt::arg("thread_bytes", library.thread_bytes), fmt::arg("max_rank", max_rank));
}

}  // namespace ridgeline::embed
