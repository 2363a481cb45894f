#include "lab/cases/supervision.h"

#include <utility>

namespace ridgeline::lab {
namespace {

constexpr char fresh_mark = 'f';
constexpr char declared_mark = 'd';
/// A worker's note has room for little more.
constexpr std::size_t longest_name = 4000;

std::string note_for(std::string_view implementation, bool on_fresh_values) {
  if (implementation.empty() && !on_fresh_values) return "";
  return (on_fresh_values ? fresh_mark : declared_mark) +
         std::string(implementation.substr(0, std::min(implementation.find('\0'), longest_name)));
}

}  // namespace

Supervision::Supervision(Announce announce, std::span<const std::string> deaths)
    : announce_(std::move(announce)) {
  for (std::size_t i = 0; i + 1 < deaths.size(); i += 2) {
    const std::string& note = deaths[i];
    const std::string& cause = deaths[i + 1];
    // A hang takes too long to try twice.
    const bool is_regular =
        deaths_.contains(note) || !blames_fresh_values(note) || cause.starts_with(timed_out);
    deaths_[note] = {cause, is_regular};
  }
}

Supervision::Scope::Scope(const Supervision& supervision, std::string_view implementation,
                          bool on_fresh_values)
    : supervision_(supervision),
      outer_note_(std::exchange(supervision.note_, note_for(implementation, on_fresh_values))) {
  supervision.announce_(supervision.note_);
}

Supervision::Scope::~Scope() { supervision_.announce_(supervision_.note_ = outer_note_); }

std::optional<std::string> Supervision::cause_of(const std::string& note, bool is_regular) const {
  const auto death = deaths_.find(note);
  if (death == deaths_.end() || death->second.is_regular != is_regular) return {};
  return death->second.cause;
}

std::optional<std::string> Supervision::death_of(std::string_view implementation) const {
  return cause_of(note_for(implementation, /*on_fresh_values=*/false), /*is_regular=*/true);
}

std::optional<std::string> Supervision::death_by_fresh_values(
    std::string_view implementation) const {
  return cause_of(note_for(implementation, /*on_fresh_values=*/true), /*is_regular=*/true);
}

std::optional<std::string> Supervision::unexplained_death(std::string_view implementation) const {
  return cause_of(note_for(implementation, /*on_fresh_values=*/true), /*is_regular=*/false);
}

bool Supervision::blames_fresh_values(std::string_view note) {
  return note.starts_with(fresh_mark);
}

}  // namespace ridgeline::lab
