// Watching one call of a jitted function, so that no other code meets a stand-in.
//
// The function runs as it is, and so do the Python functions that it calls and that we follow.
// Before any other call the session is suspended, and all arrays are plain and up to date. At each
// new line, the plain arrays that nothing but the running functions' variables refer to become
// stand-ins. That is how deferring resumes, and how it starts for the result of `np.zeros`.
#pragma once

#include "jit/frames.h"
#include "jit/loans.h"
#include "jit/session.h"

namespace ridgeline::python::jit {

/// What `describe` in support.py says of a function's code.
struct CodeFacts {
  nb::object code;
  bool is_followed;
  bool asks_for_identity;
  nb::tuple codes;
  nb::tuple globals;
  nb::tuple attributes;
  nb::tuple modules;
};

/// The facts of the functions that one jitted function has called.
class CodeCache {
 public:
  /// `jitted` is the function that was decorated. The result may be dropped by the next call.
  const std::shared_ptr<const CodeFacts>& facts_of(nb::handle function, nb::handle jitted);

 private:
  std::unordered_map<PyObject*, std::shared_ptr<const CodeFacts>> facts_;
};

class Watcher final : public Listener {
 public:
  Watcher(CodeCache& cache, nb::handle log);

  /// Calls `callable`, which runs the Python function `function` and no other code.
  nb::object run(nb::handle callable, nb::handle function, const CallArguments& given);
  /// The same from inside another such call, whose pending work the function then joins. Requires
  /// `session().is_in_watched_code()`.
  nb::object run_nested(nb::handle callable, nb::handle function, const CallArguments& given,
                        CodeCache& cache);

  Session& session() { return *session_; }

  void before_call(nb::handle callable, nb::handle first) override;
  void before_line() override;
  void before_repeat() override;
  void note_slowed_line() override;

 private:
  struct Followed {
    std::shared_ptr<const CodeFacts> facts;
    nb::object globals;
  };

  bool is_harmless(nb::handle callable, nb::handle first);
  /// `roots` are what the function is about to be given.
  void follow(nb::handle function, const std::shared_ptr<const CodeFacts>& facts,
              std::span<PyObject* const> roots);
  /// False if code that is not watched is running, and may be using the variables' arrays.
  bool find_variables(Variables& variables) const;
  void adopt(const Variables& variables);
  /// Whether the watched code can reach the memory of `views` by another way, from `roots` or from
  /// its globals.
  bool finds_alias(std::span<PyObject* const> views, std::span<PyObject* const> roots,
                   bool through_globals);
  void end_loans();
  bool pay_for_event();

  CodeCache& cache_;
  std::shared_ptr<Session> session_;
  nb::handle jitted_;
  const Frame caller_ = Frame::current();
  Few<Frame, 2> nesting_;  ///< the frames that are calling a jitted function
  std::vector<Followed> followed_;
  Few<PyObject*, 32> attributes_;  ///< those that any of them names
  const Loans* loans_ = nullptr;   ///< null once the arguments must stay plain
};

/// Whether it is the result of `ridgeline.jit`.
bool is_jitted(nb::handle callable);

}  // namespace ridgeline::python::jit
