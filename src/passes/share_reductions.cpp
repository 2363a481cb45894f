#include "passes/share_reductions.h"

#include <algorithm>
#include <ranges>

#include "ir/queries.h"

namespace ridgeline::passes {
namespace {

using ir::Access;
using ir::Statement;

/// Only the last few reductions of a buffer are compared, which keeps the pass linear.
constexpr std::size_t most_compared = 8;

class Sharer {
 public:
  explicit Sharer(ir::Program& program) : program_(program), notes_(program.buffers.size()) {
    for (std::size_t i = 0; i < program.statements.size(); ++i)
      notes_[written_buffer(program.statements[i])].writers.push_back(i);
  }

  void run() && {
    for (std::size_t i = 0; i < program_.statements.size(); ++i) {
      Statement& statement = program_.statements[i];
      for (Access& read : statement.operands | std::views::drop(statement.write_count)) {
        if (const auto first = buffer_of(read) ? notes_[*buffer_of(read)].repeats : std::nullopt)
          move_to(read, *first, 0);
      }
      const std::int32_t buffer = written_buffer(statement);
      notes_[buffer].latest_write = i;
      if (i == notes_[buffer].writers.back() && holds_only_reductions(buffer))
        look_up(buffer, statement);
    }
  }

 private:
  struct Notes {
    boost::container::small_vector<std::size_t, 2> writers;
    std::optional<std::size_t> latest_write;  ///< among the statements visited so far
    std::optional<std::int32_t> repeats;      ///< an earlier buffer with the same elements
    std::vector<std::int32_t> reduced_into;   ///< the finished buffers that hold its reductions
  };

  bool holds_only_reductions(std::int32_t buffer) const {
    const auto reduces = [&](std::size_t i) { return is_reduction(program_.statements[i]); };
    return !program_.buffers[buffer].is_external() &&
           std::ranges::all_of(notes_[buffer].writers, reduces);
  }

  void look_up(std::int32_t buffer, const Statement& last_writer) {
    if (last_writer.reads().empty() || !buffer_of(last_writer.reads()[0])) return;
    std::vector<std::int32_t>& others = notes_[*buffer_of(last_writer.reads()[0])].reduced_into;
    for (const std::int32_t other :
         others | std::views::reverse | std::views::take(most_compared)) {
      if (std::ranges::equal(notes_[other].writers, notes_[buffer].writers,
                             std::bind_front(&Sharer::is_repeated_by, this))) {
        notes_[buffer].repeats = other;
        return;
      }
    }
    others.push_back(buffer);
  }

  /// Whether the two statements put the same values in the same places of their buffers.
  bool is_repeated_by(std::size_t first, std::size_t second) const {
    const Statement& a = program_.statements[first];
    const Statement& b = program_.statements[second];
    Access write = b.operands[0];
    move_to(write, written_buffer(a), 0);
    const auto is_unchanged = [&](const Access& read) {
      return !buffer_of(read) || notes_[*buffer_of(read)].latest_write < first;
    };
    return a.domain == b.domain && a.operands[0] == write && a.body == b.body &&
           a.words == b.words && std::ranges::equal(a.reads(), b.reads()) &&
           std::ranges::all_of(a.reads(), is_unchanged);
  }

  ir::Program& program_;
  std::vector<Notes> notes_;  ///< of each buffer
};

}  // namespace

void share_reductions(ir::Program& program) {
  if (std::ranges::count_if(program.statements, ir::is_reduction) > 1) Sharer(program).run();
}

}  // namespace ridgeline::passes
