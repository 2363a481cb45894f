// A child process that answers requests, and may die without harm.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lab/cases/supervision.h"

namespace ridgeline::lab {

using Message = std::vector<std::string>;

using Handler = std::function<Message(const Message& request, const Announce& announce)>;

struct Reply {
  Message message{};
  /// Set in place of the message: "crashed: Segmentation fault".
  std::optional<std::string> death{};
  std::string last_note{};
};

/// A child finds its role, and its way to the parent, in one of these variables.
inline constexpr const char* worker_variable = "RIDGELINE_LAB_WORKER";
inline constexpr const char* compared_variable = "RIDGELINE_LAB_COMPARED";

/// In the child: sends the greeting, then answers requests until the parent is gone.
[[noreturn]] void serve(const char* variable, const Message& greeting, const Handler& handler);

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  int get() const { return number_; }

 private:
  int number_;
};

/// The constructors throw RuntimeError. The child ends with the object.
class Process {
 public:
  /// This program again, with the same command line, as a worker.
  Process();
  /// A shell's command, as one side of a comparison. It prints nothing, and all that it starts ends
  /// with it.
  explicit Process(const std::string& command);
  ~Process() { end(); }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  void send(const Message& request) const;
  /// Throws Interrupted.
  Reply receive(double timeout);
  /// The end of what a command has written to standard error.
  std::string last_errors() const;

 private:
  void start(const char* path, std::vector<std::string> words, const char* variable);
  bool has_exited() const;
  int end();
  Reply died(std::string cause) const;

  Descriptor notes_;
  Descriptor errors_;    ///< open only for a command
  Descriptor lifeline_;  ///< of a command, which is killed when this closes
  Descriptor socket_;
  pid_t id_ = 0;
};

}  // namespace ridgeline::lab
