// Reading the constants, names and types that ir::print writes.
#pragma once

#include <functional>

#include "frontend/scanner.h"
#include "ir/graph.h"

namespace ridgeline::rlg {

/// Takes things from the scanner, and throws ValueError with the position of one that is wrong.
class Literals {
 public:
  explicit Literals(frontend::Scanner& scanner) : scanner_(scanner) {}

  bool at_letter() const;

  /// Calls `item` once, and again after each comma. All of a file's lists share the limit on items.
  void items(const std::function<void()>& item);

  ir::Value constant(int depth = 0);
  /// Of an input.
  std::string name();
  ir::Type type();
  DType dtype();
  Device device();
  /// "[4, 1]".
  Dims ints();
  /// "SS(-2)".
  std::int64_t symbol();

 private:
  std::string string();
  Scalar number();
  std::optional<DType> optional_dtype();
  ir::Kinds kinds();
  Dims dims(const std::function<std::int64_t()>& item);
  std::int64_t declared_size();

  frontend::Scanner& scanner_;
  std::size_t item_count_ = 0;
};

}  // namespace ridgeline::rlg
