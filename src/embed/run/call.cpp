#include "embed/run/call.h"

#include <alloca.h>

#include "embed/run/phases.h"

namespace ridgeline::embed {
namespace {

/// Absent if a size is out of its range.
std::optional<Key> key_of(core::Record tables, const std::int64_t* sizes) {
  Key key;
  for (const Tables::Range& range : tables[tables.root<Tables>().sizes]) {
    if (*sizes < range.least || *sizes > range.most) return std::nullopt;
    key.add(range, *sizes++);
  }
  return key;
}

std::span<const Series> series_of(core::Record tables, Key key, Word variant) {
  const auto& root = tables.root<Tables>();
  return tables[tables[root.series][key.open_class * root.variants + variant]];
}

/// Its words are null if the kernel cannot take the sizes.
core::Record find_case(core::Record tables, const std::int64_t* sizes, Key key, Word variant,
                       Word* room) {
  const core::Record found = look_up(tables, series_of(tables, key, variant)[0], key.index, room);
  if (found.words == nullptr) return {};
  Word product = 1;
  for (const Tables::Range& range : tables[tables.root<Tables>().sizes]) {
    const Word size = *sizes++;
    if (range.is_open != 0 && __builtin_mul_overflow(product, std::max<Word>(size, 1), &product))
      return {};
  }
  return product <= found.root<Case>().most_rows ? found : core::Record();
}

class Call {
 public:
  Call(const Prepared& kernel, const CallArguments& arguments, Key key)
      : kernel_(kernel),
        arguments_(arguments),
        tables_{kernel.tables},
        layout_(tables_.root<Tables>().workspace),
        key_(key) {
    constexpr std::uintptr_t line = cpu::cache_line_bytes;
    std::uintptr_t next = (std::bit_cast<std::uintptr_t>(arguments.workspace) + line - 1) & -line;
    case_room_ = take<Word>(next, layout_.case_record);
    slots_ = take<Scalar>(next, layout_.slots);
    placed_ = take<Placed>(next, layout_.sources);
    frame_ = next;
  }

  ridgeline_status run(std::size_t used_bytes) {
    if (const ridgeline_status status = choose_case(); status != RIDGELINE_OK) return status;
    if (!place_sources()) return RIDGELINE_BAD_POINTER;
    if (has_overlap(used_bytes)) return RIDGELINE_OVERLAP;
    const Team team(arguments_.threads, frame_ + layout_.frame(layout_.intermediates),
                    layout_.thread_bytes());
    const CheckedCall call{tables_,    kernel_.functions, case_,  series_,
                           key_.index, arguments_.sizes,  slots_, placed_};
    return run_phases(call, frame_, team);
  }

 private:
  const Case& root() const { return case_.root<Case>(); }
  Word value_of(Monomial it) const { return it.at(arguments_.sizes); }

  ridgeline_status choose_case() {
    ridgeline_status status = RIDGELINE_BAD_SIZE;
    for (Word variant = 0; variant < tables_.root<Tables>().variants; ++variant) {
      case_ = find_case(tables_, arguments_.sizes, key_, variant, case_room_);
      if (case_.words == nullptr) continue;
      series_ = series_of(tables_, key_, variant);
      if (take_numbers()) return RIDGELINE_OK;
      status = RIDGELINE_BAD_NUMBER;
    }
    return status;
  }

  /// Returns whether they pass the case's guards. An int will do for a float.
  bool take_numbers() {
    const std::span initial = case_[root().slots];
    if (initial.empty()) return true;
    std::memcpy(static_cast<void*>(slots_), initial.data(), initial.size_bytes());
    for (const auto [number, position] : case_[root().bindings]) {
      const Scalar given = arguments_.numbers[number];
      Scalar& bound = slots_[position];
      if (given.kind() > bound.kind()) return false;
      if (bound.kind() == Scalar::Kind::boolean) {
        bound = given;
      } else {
        bound = bound.is_floating_point() ? Scalar(given.to_double()) : Scalar(given.to_int());
      }
    }
    return numbers::run(case_[root().steps], slots_);
  }

  /// Returns whether the pointers can be used.
  bool place_sources() {
    const Source* source = case_[root().sources].data();
    Placed* placed = placed_;
    bool is_usable = true;
    for (const Phase& phase : case_[root().phases]) {
      Placed* const first = placed;
      for (const Source& it : std::span(source, phase.source_count)) {
        std::uintptr_t start = 0;
        if (it.kind != Source::count) {
          const void* const* const table =
              it.kind == Source::weight ? kernel_.weights : arguments_.pointers;
          start = std::bit_cast<std::uintptr_t>(table[it.position]);
          is_usable &= start != 0 && (start & (it.alignment - 1)) == 0;
        }
        if (it.slot != Source::no_slot) start += slots_[it.slot].to_int();
        *placed++ = {start, start + it.begin, start + it.end};
      }
      for (std::size_t r = 0; r < phase.rows.size(); ++r) {
        const Word last = value_of(case_[phase.rows][r]) - 1;
        for (Word k = 0; k < phase.source_count && last > 0; ++k) {
          const Word reach = last * value_of(case_[source[k].steps][r]);
          first[k].begin += std::min<Word>(reach, 0);
          first[k].end += std::max<Word>(reach, 0);
        }
      }
      source += phase.source_count;
    }
    return is_usable;
  }

  /// Whether each source whose span meets that of source `i` lies between its teeth.
  [[gnu::noinline]] bool interleaves(std::size_t i) const {
    const std::span sources = case_[root().sources];
    const Source::Comb own = sources[i].comb;
    for (std::size_t k = 0; k < sources.size(); ++k) {
      if (k == i || sources[k].kind == Source::count || placed_[k].begin >= placed_[i].end ||
          placed_[i].begin >= placed_[k].end)
        continue;
      const Source::Comb other = sources[k].comb;
      if (own.period == 0 || other.period != own.period) return false;
      const auto apart =
          static_cast<Word>(placed_[k].start + other.first - placed_[i].start - own.first);
      const Word distance = (apart % own.period + own.period) % own.period;
      if (distance < own.width || distance + other.width > own.period) return false;
    }
    return true;
  }

  bool has_overlap(std::size_t workspace_bytes) const {
    const std::span sources = case_[root().sources];
    const auto overlaps_with = [&](std::uintptr_t begin, std::uintptr_t end) {
      int count = 0;
      for (std::size_t k = 0; k < sources.size(); ++k) {
        count += static_cast<int>(begin < placed_[k].end) &
                 static_cast<int>(placed_[k].begin < end) &
                 static_cast<int>(sources[k].kind != Source::count);
      }
      return count;
    };
    for (std::size_t i = 0; i < sources.size(); ++i) {
      if (sources[i].is_written != 0 && overlaps_with(placed_[i].begin, placed_[i].end) > 1 &&
          !interleaves(i))
        return true;
    }
    const auto workspace = std::bit_cast<std::uintptr_t>(arguments_.workspace);
    return overlaps_with(workspace, workspace + workspace_bytes) > 0;
  }

  const Prepared& kernel_;
  const CallArguments& arguments_;
  core::Record tables_;
  const WorkspaceLayout& layout_;
  Key key_;
  core::Record case_;
  std::span<const Series> series_;
  Word* case_room_;
  Scalar* slots_;
  Placed* placed_;
  std::uintptr_t frame_;  ///< the threads' parts follow it
};

}  // namespace

[[gnu::flatten]] ridgeline_status call(const Prepared& kernel, const CallArguments& arguments) {
  const core::Record tables{kernel.tables};
  const std::optional<Key> key = key_of(tables, arguments.sizes);
  if (!key) return RIDGELINE_BAD_SIZE;
  const std::size_t needed =
      tables.root<Tables>().workspace.bytes(Team::count_of(arguments.threads));
  if (arguments.workspace == nullptr || arguments.workspace_bytes < needed)
    return RIDGELINE_SMALL_WORKSPACE;
  return Call(kernel, arguments, *key).run(needed);
}

int output_shape(const Word* tables, int output, const std::int64_t* sizes, std::int64_t* shape) {
  const core::Record record{tables};
  const std::optional<Key> key = key_of(record, sizes);
  if (!key || shape == nullptr) return -1;
  auto* const room = static_cast<Word*>(alloca(record.root<Tables>().workspace.case_record));
  for (Word variant = 0; variant < record.root<Tables>().variants; ++variant) {
    const core::Record found = find_case(record, sizes, *key, variant, room);
    if (found.words == nullptr) continue;
    const std::span shapes = found[found.root<Case>().output_shapes];
    if (output < 0 || output >= std::ssize(shapes)) return -1;
    for (const Monomial& it : found[shapes[output]]) *shape++ = it.at(sizes);
    return static_cast<int>(shapes[output].size());
  }
  return -1;
}

}  // namespace ridgeline::embed
