// Pattern matching on a std::variant.
#pragma once

#include <variant>

namespace ridgeline::core {

/// Calls the one of `cases` that takes the variant's alternative. If none takes `auto`, a new
/// alternative is a compile error here, which is how the IR's extensions find what they must touch.
template <class Variant, class... Cases>
decltype(auto) match(Variant&& variant, Cases... cases) {
  struct AllCases : Cases... {
    using Cases::operator()...;
  };
  return std::visit(AllCases{cases...}, std::forward<Variant>(variant));
}

}  // namespace ridgeline::core
