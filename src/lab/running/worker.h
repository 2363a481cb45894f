// Running other people's code in a second process, which may die without harm.
//
// The worker is this program started afresh with the same command line. A fork would inherit
// thread pools and GPU contexts that no longer work.
#pragma once

#include <memory>

#include "lab/running/process.h"

namespace ridgeline::lab {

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

  /// Starts the process if there is none. Throws Interrupted, or RuntimeError if it cannot start.
  Reply ask(const Message& request);
  /// Ends the process, whose memory may be damaged. The next request gets a new one.
  void retire();

 private:
  Handler handler_;
  Isolation isolation_;
  std::unique_ptr<Process> process_;
};

/// Whether a Worker, or `compare --run`, started this process.
bool is_worker_process();
bool is_compared_process();

}  // namespace ridgeline::lab
