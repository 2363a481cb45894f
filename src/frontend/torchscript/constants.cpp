#include "frontend/torchscript/constants.h"

#include <boost/algorithm/string/trim.hpp>
#include <utility>

#include "core/fail.h"
#include "core/parse.h"
#include "core/promotion.h"
#include "frontend/torchscript/limits.h"

namespace ridgeline::torchscript {
namespace {

namespace kinds = ir::kinds;

std::string_view trimmed(std::string_view text) {
  return boost::trim_copy_if(text, boost::is_any_of(" \t\r\n"));
}

bool is_between(std::string_view text, char opening, char closing) {
  return text.size() >= 2 && text.front() == opening && text.back() == closing;
}

std::string_view inside(std::string_view text) { return trimmed(text.substr(1, text.size() - 2)); }

ir::Number parse_number(std::string_view text, ir::Kinds allowed) {
  if (const std::optional<Scalar> number = core::parse_scalar(text)) {
    if ((ir::kind_of(number->kind()) & allowed) != 0) return {*number};
    // PyTorch prints a float without a fraction, and a bool, as integers.
    if (number->kind() == Scalar::Kind::integer && (allowed & kinds::floating) != 0)
      return {*core::parse<double>(text)};
    if (number->kind() == Scalar::Kind::integer && (allowed & kinds::boolean) != 0)
      return {number->to_bool()};
  }
  fail<ValueError>("\"{:.40}\" is not {}", text, ir::describe(allowed));
}

ir::Value parse_list(std::string_view text) {
  if (text.starts_with("annotate(") && text.ends_with("[])")) text = "[]";
  if (!is_between(text, '[', ']') && !is_between(text, '(', ')')) {
    fail<ValueError>("\"{:.40}\" is not a list", text);
  }
  std::vector<ir::Value> items;
  for (text = inside(text); !text.empty();) {
    if (items.size() == max_list_length) {
      fail<ValueError>("the text has more than {} items in one list", max_list_length);
    }
    const std::size_t comma = std::min(text.find(','), text.size());
    items.emplace_back(parse_number(trimmed(text.substr(0, comma)), kinds::number));
    text.remove_prefix(std::min(comma + 1, text.size()));
  }
  return ir::make_list(std::move(items));
}

ir::Number parse_tensor(std::string_view text, const ir::Type& type) {
  constexpr std::string_view remedy =
      "pass it to the graph as an input, or in Python compile the function or module itself";
  if (text == "<Tensor>") {
    fail<ValueError>("<Tensor> holds no data; {}", remedy);
  }
  // PyTorch may print a large integer in floating notation, which has lost its last digits.
  const bool is_rounded =
      type.dtype && !is_floating_point(*type.dtype) && text.find("e+") != std::string_view::npos;
  if (is_rounded || !is_between(text, '{', '}') || (type.sizes && !type.sizes->empty())) {
    fail<ValueError>("the text does not hold this tensor exactly; {}", remedy);
  }
  return parse_number(inside(text),
                      type.dtype ? ir::kind_of(core::kind_of(*type.dtype)) : kinds::number);
}

}  // namespace

ir::Value parse_constant(std::string_view text, const ir::Type& type) {
  const ir::Kinds declared = type.kinds & ~kinds::none;
  if (declared == kinds::tensor) return parse_tensor(text, type);
  if (declared == kinds::list) return parse_list(text);
  if (is_between(text, '"', '"') && (declared & (kinds::text | kinds::device)) != 0) {
    const std::string_view content = text.substr(1, text.size() - 2);
    return declared == kinds::device ? ir::Value(parse_device(content))
                                     : ir::Value(std::string(content));
  }
  return parse_number(text, declared);
}

}  // namespace ridgeline::torchscript
