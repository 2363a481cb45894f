#include "frontend/scanner.h"

#include <algorithm>

#include "core/fail.h"
#include "core/parse.h"

namespace ridgeline::frontend {
namespace {

/// Bytes beyond ASCII count, since Python's names may hold any letter.
bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
         c == '.' || static_cast<unsigned char>(c) >= 0x80;
}

/// Text copied from a web page indents with these.
constexpr std::string_view no_break_space = "\xC2\xA0";

std::size_t word_length(std::string_view text) {
  std::size_t length = text.starts_with('%') ? 1 : 0;
  while (length < text.size() && !text.substr(length).starts_with(no_break_space)) {
    if (text.substr(length).starts_with("::")) {
      length += 2;
    } else if (is_word_character(text[length])) {
      ++length;
    } else {
      break;
    }
  }
  return length;
}

}  // namespace

std::string locate(std::string_view source_name, Position position) {
  return fmt::format("{}:{}:{}", source_name, position.line, position.column);
}

Scanner::Scanner(std::string_view text, std::string_view source_name)
    : rest_(text), source_name_(source_name), last_token_end_(text.data()) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (rest_.starts_with(byte_order_mark)) rest_.remove_prefix(byte_order_mark.size());
  skip_blanks();
}

void Scanner::advance(std::size_t length) {
  for (std::size_t i = 0; i < length; ++i) {
    const bool ends_line = rest_[i] == '\n' || (rest_[i] == '\r' && rest_.substr(i + 1, 1) != "\n");
    const bool starts_character = (static_cast<unsigned char>(rest_[i]) & 0xC0) != 0x80;
    position_ = ends_line ? Position{position_.line + 1, 1}
                          : Position{position_.line, position_.column + (starts_character ? 1 : 0)};
  }
  rest_.remove_prefix(length);
}

void Scanner::skip_blanks() {
  while (!rest_.empty()) {
    if (rest_.front() == '#') {
      advance(std::min(rest_.find_first_of("\r\n"), rest_.size()));
    } else if (rest_.starts_with(no_break_space)) {
      advance(no_break_space.size());
    } else if (std::string_view(" \t\r\n").find(rest_.front()) != std::string_view::npos) {
      advance(1);
    } else {
      return;
    }
  }
}

std::string_view Scanner::take(std::size_t length) {
  const std::string_view token = rest_.substr(0, length);
  advance(token.size());
  last_token_end_ = rest_.data();
  skip_blanks();
  return token;
}

void Scanner::skip_line() { take(rest_.find_first_of("\r\n")); }

std::string_view Scanner::since(std::string_view start) const {
  return start.substr(0, last_token_end_ - start.data());
}

bool Scanner::at(std::string_view token) const {
  return rest_.starts_with(token) &&
         (!is_word_character(token.back()) || word_length(rest_) == token.size());
}

bool Scanner::accept(std::string_view token) { return at(token) && !take(token.size()).empty(); }

void Scanner::expect(std::string_view token) {
  if (!accept(token)) fail_expecting(fmt::format("\"{}\"", token));
}

std::string_view Scanner::word(std::string_view what) {
  const std::size_t length = word_length(rest_);
  if (length == 0 || rest_.substr(0, length) == "%") fail_expecting(what);
  return take(length);
}

std::int64_t Scanner::integer() {
  const std::string_view digits =
      rest_.substr(0, rest_.find_first_not_of("0123456789", rest_.starts_with('-') ? 1 : 0));
  const std::optional<std::int64_t> value = core::parse<std::int64_t>(digits);
  if (!value) fail_expecting("a 64-bit integer");
  take(digits.size());
  return *value;
}

std::string_view Scanner::balanced_text() {
  std::size_t depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < rest_.size(); ++i) {
    const char c = rest_[i];
    if (c == '"') quoted = !quoted;
    if (quoted) {
      i += c == '\\' ? 1 : 0;
    } else if (c == '(' || c == '[' || c == '{') {
      ++depth;
    } else if (c == ')' || c == ']' || c == '}' || c == ',') {
      if (depth == 0) {
        const std::string_view text = take(i);
        return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
      }
      depth -= c == ',' ? 0 : 1;
    }
  }
  advance(rest_.size());
  fail_expecting(quoted ? "a closing quote" : "a closing bracket");
}

void Scanner::fail_expecting(std::string_view what) const {
  if (at_end()) fail_here(fmt::format("expected {}, but the text ends here", what));
  constexpr std::size_t longest = 40;
  std::string found(rest_.substr(0, std::clamp<std::size_t>(word_length(rest_), 1, longest)));
  std::ranges::replace_if(found, [](char c) { return c < ' ' || c > '~'; }, '?');
  const std::string_view hint = rest_.starts_with("${") ? "; fill in the template first" : "";
  fail_here(fmt::format("expected {}, but found \"{}\"{}", what, found, hint));
}

void Scanner::fail_at(Position position, std::string_view message) const {
  fail<ValueError>("{}: {}", locate(source_name_, position), message);
}

}  // namespace ridgeline::frontend
