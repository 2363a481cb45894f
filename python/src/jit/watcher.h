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
  bool hides_attributes;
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
  void before_using_argument();
  /// Ends the loans if `roots` lead to an argument's memory other than through its view. A whole
  /// search also starts from the variables and globals of the watched code.
  void search(std::span<PyObject* const> roots, bool is_whole);
  void end_loans();
  /// The running frame is about to call this code, or something else if it is null.
  void note_call(PyObject* code);
  bool pay_for_event();

  CodeCache& cache_;
  std::shared_ptr<Session> session_;
  nb::handle jitted_;
  const Frame caller_ = Frame::current();
  /// Frames whose latest call is of a function that is followed, each with that function's code.
  Few<std::pair<Frame, PyObject*>> direct_calls_;
  std::vector<Followed> followed_;
  Few<PyObject*, 32> attributes_;  ///< those that any of them names
  std::optional<Loans> loans_;
  bool are_loans_on_ = false;  ///< false once the arguments must stay plain
  bool is_search_due_ = false;
};

/// Whether it is the result of `ridgeline.jit`.
bool is_jitted(nb::handle callable);

}  // namespace ridgeline::python::jit
