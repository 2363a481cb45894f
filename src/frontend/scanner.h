// Reading a graph's text a token at a time, past white space and comments.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ridgeline::frontend {

/// Both count from 1.
struct Position {
  int line = 1;
  int column = 1;
};

/// "model.ir:7:18".
std::string locate(std::string_view source_name, Position position);

class Scanner {
 public:
  Scanner(std::string_view text, std::string_view source_name);

  /// Of the next token.
  Position position() const { return position_; }
  std::string_view rest() const { return rest_; }
  bool at_end() const { return rest_.empty(); }

  /// A token that ends in a letter matches only a whole word.
  bool at(std::string_view token) const;
  bool accept(std::string_view token);
  void expect(std::string_view token);

  /// Letters, digits, underscores, dots and "::", after an optional %. `what` is for the error.
  std::string_view word(std::string_view what);
  std::int64_t integer();
  /// Up to the next comma or closing bracket that is outside brackets and strings.
  std::string_view balanced_text();
  void skip_line();
  /// The next `length` bytes, as one token.
  std::string_view take(std::size_t length);

  /// The text from `start`, an earlier `rest()`, to the end of the last token.
  std::string_view since(std::string_view start) const;

  [[noreturn]] void fail_expecting(std::string_view what) const;
  /// Throws ValueError, with the position of the next token.
  [[noreturn]] void fail_here(std::string_view message) const { fail_at(position_, message); }
  [[noreturn]] void fail_at(Position position, std::string_view message) const;

 private:
  void advance(std::size_t length);
  void skip_blanks();

  std::string_view rest_;
  std::string_view source_name_;
  Position position_;
  const char* last_token_end_;
};

}  // namespace ridgeline::frontend
