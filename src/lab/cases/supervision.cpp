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
  for (std::size_t i = 0; i + 1 < deaths.size(); i += 2) deaths_[deaths[i]] = deaths[i + 1];
}

Supervision::Scope::Scope(const Supervision& supervision, std::string_view implementation,
                          bool on_fresh_values)
    : supervision_(supervision),
      outer_note_(std::exchange(supervision.note_, note_for(implementation, on_fresh_values))) {
  supervision.announce_(supervision.note_);
}

Supervision::Scope::~Scope() { supervision_.announce_(supervision_.note_ = outer_note_); }

std::optional<std::string> Supervision::death_of(std::string_view implementation,
                                                 bool on_fresh_values) const {
  const auto death = deaths_.find(note_for(implementation, on_fresh_values));
  return death == deaths_.end() ? std::nullopt : std::optional(death->second);
}

bool Supervision::blames_fresh_values(std::string_view note) {
  return note.starts_with(fresh_mark);
}

}  // namespace ridgeline::lab
