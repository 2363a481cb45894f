// What a process that runs users' code tells its parent, and is told after an earlier one has died.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace ridgeline::lab {

/// Leaves a note that the parent can read if the process dies. It costs no system call. An empty
/// note stands for the lab's own code.
using Announce = std::function<void(std::string_view note)>;

/// How the cause of a death by the time limit begins.
inline constexpr std::string_view timed_out = "timed out";

class Supervision {
 public:
  Supervision() = default;
  /// `deaths` has the last note and the cause of each earlier death in this case, in turn.
  Supervision(Announce announce, std::span<const std::string> deaths);

  /// Says for a scope whose code runs. The reference and the checker have the empty name.
  class Scope {
   public:
    Scope(const Supervision& supervision, std::string_view implementation, bool on_fresh_values);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    const Supervision& supervision_;
    std::string outer_note_;
  };

  /// How it died on the declared values, if it has. It must not run again.
  std::optional<std::string> death_of(std::string_view implementation) const;
  /// How it died on fresh values, if it does so every time. It must not get them again.
  std::optional<std::string> death_by_fresh_values(std::string_view implementation) const;
  /// How it died on fresh values, if it has once. Should it survive them now, they are no excuse.
  std::optional<std::string> unexplained_death(std::string_view implementation) const;

  /// Whether the note is of a death on fresh values.
  static bool blames_fresh_values(std::string_view note);

 private:
  struct Death {
    std::string cause;
    bool is_regular = false;
  };
  std::optional<std::string> cause_of(const std::string& note, bool is_regular) const;

  Announce announce_ = [](std::string_view /*note*/) {};
  std::map<std::string, Death> deaths_;  ///< by note
  mutable std::string note_;
};

}  // namespace ridgeline::lab
