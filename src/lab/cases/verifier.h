// Deciding whether an implementation is right. docs/lab.md lists what is caught, and what is not.
//
// The declared values are the only ones known to be valid, so they alone can prove a kernel wrong.
// Fresh values show that it reads its inputs at every call. Its very first call gets them, so that
// whatever it remembers of that call makes it wrong on the declared ones.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lab/cases/problems.h"
#include "lab/cases/supervision.h"
#include "lab/cases/workspace.h"

namespace ridgeline::lab {

/// An implementation that has passed its first checks, and what they showed.
struct Subject {
  const Implementation* implementation = nullptr;
  Traffic traffic{};
  std::int64_t elements = 0;  ///< of its largest result, or else operand
  /// Fresh values on which it has been right, and so must stay right.
  const FreshProblem* fresh = nullptr;
  /// It sees new values only when it is prepared again.
  bool copies_inputs = false;
  bool is_verified = false;
  std::vector<std::string> warnings{};

  /// Whether its timed calls can be given `slightly_varied` values.
  bool takes_rearranged_values() const {
    return fresh != nullptr && fresh->variation && fresh->variation->rotates && !copies_inputs;
  }
};

/// Each check throws if it finds a fault, with what was seen and what that suggests.
class Verifier {
 public:
  /// Runs the reference, if there is one. `supervision` must outlive the verifier.
  Verifier(const CaseContents& contents, const Supervision& supervision);
  Verifier(const Verifier&) = delete;
  Verifier& operator=(const Verifier&) = delete;

  /// The case, with its operands on the CPU.
  const CaseContents& contents() const { return contents_; }

  /// The checks before any timing, on buffers of their own that have margins.
  Subject verify(const Implementation& implementation);

  /// Checks the very call that is timed, on its buffers: once on the declared values with the
  /// outputs poisoned, and once on fresh values with that answer left in them. Successive `serial`s
  /// take turns between values that differ a little and values that differ throughout.
  void verify_again(const Subject& subject, const detail::Bound& bound, const Workspace& workspace,
                    int serial);

  /// Checks a few elements of the outputs after each of so many timed calls.
  void verify_briefly(const detail::Bound& bound, Workspace& workspace, std::int64_t calls) const;

 private:
  /// What one call gave. The results are on the CPU.
  struct Attempt {
    Returned results{};
    std::optional<std::string> fault{};
    bool is_stale = false;  ///< the results are wrong, and answer the declared problem
  };

  Returned call(const Subject& subject, const detail::Bound& bound, const Workspace& workspace,
                Tensors values, std::optional<Poison> pattern) const;
  Returned call_on_declared(const Subject& subject, const detail::Bound& bound,
                            const Workspace& workspace, Poison pattern) const;
  Attempt attempt(const Subject& subject, const detail::Bound& bound, const Workspace& workspace,
                  const Problem& problem, std::optional<Poison> pattern) const;
  Attempt attempt_prepared_anew(const Subject& subject, const Problem& problem) const;
  void mislead(const Subject& subject, const detail::Bound& bound,
               const Workspace& workspace) const;
  Returned first_call_on_declared(Subject& subject, detail::Bound& bound,
                                  Workspace& workspace) const;
  void explain(Subject& subject, const detail::Bound& bound, const Workspace& workspace,
               const Attempt& first);

  Device device_;  ///< where implementations run
  CaseContents contents_;
  const Supervision& supervision_;
  Problems problems_;
  /// The buffers of failed implementations, whose threads may still be writing to them.
  std::vector<std::unique_ptr<Workspace>> abandoned_;
};

}  // namespace ridgeline::lab
