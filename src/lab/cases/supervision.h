// What a process that runs users' code tells its parent, and is told after an earlier one has died.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace ridgeline::lab {

class Supervision {
 public:
  /// Leaves a note that outlives the process. An empty one stands for the lab's own code.
  using Announce = std::function<void(std::string_view note)>;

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

  /// How it died, if it has. A death on fresh values is kept apart, since those may be the cause.
  std::optional<std::string> death_of(std::string_view implementation, bool on_fresh_values) const;

  /// Whether the note is of a death on fresh values.
  static bool blames_fresh_values(std::string_view note);

 private:
  Announce announce_ = [](std::string_view /*note*/) {};
  std::map<std::string, std::string> deaths_;  ///< by note
  mutable std::string note_;
};

}  // namespace ridgeline::lab
