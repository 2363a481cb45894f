// A line that says how far a run has come.
#pragma once

#include <string_view>

namespace ridgeline::lab {

/// The width of the terminal that is open as this descriptor, or 0 if it is no terminal.
int terminal_columns(int descriptor);

/// It shows on standard error, and only if that is a terminal.
class Progress {
 public:
  Progress() = default;
  ~Progress() { clear(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void show(int step, int steps, std::string_view text);
  /// Call it before printing anything else.
  void clear();

 private:
  bool shown_ = false;
};

}  // namespace ridgeline::lab
