// Choosing the overload that a call means. Every front end resolves here.
//
// Of the overloads that fit, the one with the fewest parameters wins, since it needs the fewest
// defaults. Then a public one wins over an internal one, and one that takes fewer kinds of argument
// over one that takes more. The order of the table plays no part.
#pragma once

#include <array>
#include <functional>
#include <span>

#include "ops/table.h"

namespace ridgeline::ops {

inline constexpr std::size_t max_parameters = 12;

/// A calling convention.
enum class Style : std::uint8_t {
  function,  ///< Python's
  method,    ///< the same, but the first argument is the parameter `input`, and there is no `out`
  cpp,       ///< keyword-only parameters go by position too
  internal,  ///< `cpp`, with the operators that are not offered to users
  script,    ///< `cpp`, with all operators, integers for dtypes, and `out` by position too
};

/// What resolving needs to know of one argument.
struct Given {
  ir::Kinds kinds;             ///< all that it may be
  std::string_view keyword{};  ///< its data is null if it goes by position

  bool has_keyword() const { return keyword.data() != nullptr; }
};

/// An overload as one Style calls it.
struct Signature {
  Overload overload;
  std::vector<std::uint8_t> positional{};  ///< the parameter that each positional argument is
  std::array<ir::Kinds, max_parameters> accepts{};
  std::uint32_t required = 0;  ///< a bit for each parameter that must be given
  bool takes_out = false;
  bool ends_with_out = false;
};

/// Which of the given arguments each parameter gets.
struct Match {
  const Signature* signature;
  std::size_t count;     ///< the parameters from here on keep their defaults
  std::uint32_t placed;  ///< a bit for each parameter that was given
  std::array<std::uint8_t, max_parameters> source;
  std::optional<std::size_t> out;

  bool is_given(std::size_t parameter) const { return (placed >> parameter & 1) != 0; }
  Overload overload() const {
    return out ? Overload{signature->overload.op, Form::out} : signature->overload;
  }
};

/// All that one name, such as "add" or "add_", can mean in one Style.
class OverloadSet {
 public:
  /// Says what argument k is, for an error: "str", or "%x, a str".
  using Describe = std::function<std::string(std::size_t)>;

  OverloadSet(std::string name, Style style, std::span<const Overload> overloads);
  OverloadSet(const OverloadSet&) = delete;

  bool try_resolve(std::span<const Given> given, Match& match) const;
  /// Throws TypeError with each overload's objection. The caller puts the name before it.
  Match resolve(std::span<const Given> given, const Describe& describe = {}) const;

  const std::string name;
  const Style style;
  std::vector<Signature> signatures;  ///< in the table's order, which is for people to read

 private:
  std::vector<const Signature*> ranked_;
};

/// Null if the name means nothing in that style. The set lives as long as the process.
const OverloadSet* find_overloads(std::string_view name, Style style);
/// The same, but it throws ValueError.
const OverloadSet& overloads_of(std::string_view name, Style style = Style::script);

/// For a name that has one overload.
Overload only_overload(std::string_view name, Style style = Style::script);

}  // namespace ridgeline::ops
