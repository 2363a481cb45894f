// Running other people's code in a second process, which may die without harm.
//
// The worker is this program started afresh with the same command line. A fork would inherit
// thread pools and GPU contexts that no longer work.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ridgeline::lab {

using Message = std::vector<std::string>;

/// Leaves a note that the parent can read if the worker dies. It costs no system call.
using Announce = std::function<void(std::string_view note)>;
using Handler = std::function<Message(const Message& request, const Announce& announce)>;

struct Reply {
  Message message{};
  /// Set in place of the message: "crashed: Segmentation fault".
  std::optional<std::string> death{};
  std::string last_note{};
};

struct Isolation {
  /// Run the handler in this process, as for a debugger.
  bool in_process = false;
  /// Seconds that a request may take.
  double timeout = 600;
};

class Worker {
 public:
  /// In the worker process this serves requests until the parent is gone, and never returns.
  Worker(Handler handler, Isolation isolation);
  ~Worker();

  /// Starts the process if there is none. Throws Interrupted, or RuntimeError if it cannot start.
  Reply ask(const Message& request);
  /// Ends the process, whose memory may be damaged. The next request gets a new one.
  void retire();

 private:
  class Process;

  Handler handler_;
  Isolation isolation_;
  std::unique_ptr<Process> process_;
};

/// Whether a Worker started this process.
bool is_worker_process();

}  // namespace ridgeline::lab
