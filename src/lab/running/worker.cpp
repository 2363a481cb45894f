#include "lab/running/worker.h"

#include <algorithm>
#include <cstdlib>

#include "core/fail.h"
#include "lab/running/interrupt.h"

namespace ridgeline::lab {

Worker::Worker(Handler handler, Isolation isolation)
    : handler_(std::move(handler)), isolation_(isolation) {
  if (std::getenv(worker_variable) != nullptr) serve(worker_variable, {}, handler_);
}

Reply Worker::ask(const Message& request) {
  throw_if_interrupted();
  if (isolation_.in_process)
    return {.message = handler_(request, [](std::string_view /*note*/) {})};

  if (!process_) {
    auto started = std::make_unique<Process>();
    const Reply greeting = started->receive(std::max(isolation_.timeout, Isolation().timeout));
    if (greeting.death) {
      fail<RuntimeError>("the process for the cases {} as it started; try --in-process",
                         *greeting.death);
    }
    process_ = std::move(started);
  }
  process_->send(request);
  Reply reply = process_->receive(isolation_.timeout);
  if (reply.death) retire();
  return reply;
}

void Worker::retire() { process_.reset(); }

bool is_worker_process() {
  return std::getenv(worker_variable) != nullptr || is_compared_process();
}

bool is_compared_process() { return std::getenv(compared_variable) != nullptr; }

}  // namespace ridgeline::lab
