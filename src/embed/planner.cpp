#include "embed/planner.h"

#include <fmt/ranges.h>

#include <bit>
#include <list>

#include "core/fail.h"
#include "core/interrupts.h"
#include "embed/case_writer.h"
#include "embed/examples.h"
#include "embed/series_writer.h"
#include "embed/shapes.h"
#include "embed/variants.h"
#include "ir/queries.h"

namespace ridgeline::embed {
namespace {

/// The most combinations of the sizes that have a range. Each takes about a millisecond to plan.
constexpr std::int64_t most_combinations = 1 << 17;
/// Each open size triples the cases.
constexpr std::size_t most_open_sizes = 4;

/// A small batch is one piece. After that come 24, 32, 48, 64 and so on, so that what a piece
/// leaves is under a third of the rows.
std::int64_t next_near_piece(std::int64_t rows) {
  constexpr std::int64_t small_batch = 16;
  const auto power = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(rows));
  return rows + (rows < small_batch ? 1 : power / 2);
}
/// Where there are many cases, each has far fewer pieces, and a call runs more of them.
std::int64_t next_far_piece(std::int64_t rows) { return 4 * rows; }
constexpr std::int64_t most_combinations_for_near_pieces = 16;

/// Gathers the records for one kind of processor.
class TablesWriter {
 public:
  TablesWriter(backend::PlanOptions options, std::size_t lists, bool has_few_cases)
      : planning_{options, [this](const cpu::CodeSpec& it) { return index_of(it); },
                  has_few_cases ? next_near_piece : next_far_piece},
        series_(lists, std::vector<SeriesWriter>(1)) {}
  TablesWriter(const TablesWriter&) = delete;

  void add(std::size_t list, Word index, const CaseWriter& writer) {
    const CaseRecords records = writer.write(planning_, workspace_);
    std::vector<SeriesWriter>& series = series_[list];
    series.resize(std::max(series.size(), records.size()));
    for (std::size_t i = 0; i < records.size(); ++i) series[i].add(index, records[i]);
  }
  void add_none(std::size_t list, Word index) { series_[list][0].add_none(index); }

  Plans finish(std::span<const Tables::Range> sizes, std::span<const Word> kinds, Word variants) {
    auto out = core::RecordWriter::for_root<Tables>();
    SharingWriter sharing(out);
    std::vector<List<Series>> lists;
    for (const std::vector<SeriesWriter>& writers : series_) {
      std::vector<Series> series;
      series.reserve(writers.size());
      for (const SeriesWriter& writer : writers) series.push_back(writer.write(sharing));
      lists.push_back(sharing.add(series));
    }
    const Tables root{out.add(sizes), out.add(kinds), variants, out.add(lists), workspace_};
    return {std::move(out).finish(root), std::move(functions_)};
  }

 private:
  Word index_of(const cpu::CodeSpec& spec) {
    const auto [it, is_new] = indices_.try_emplace(spec, std::ssize(functions_));
    if (is_new) functions_.push_back(spec);
    return it->second;
  }

  Planning planning_;
  std::vector<std::vector<SeriesWriter>> series_;
  WorkspaceLayout workspace_;
  std::map<cpu::CodeSpec, Word> indices_;
  std::vector<cpu::CodeSpec> functions_;
};

class Planner {
 public:
  Planner(const KernelImpl& kernel, const Signature& signature,
          std::span<const backend::Hardware> hardware, std::vector<std::string> caveats)
      : lowerer_{kernel.graph, signature},
        example_(find_example(lowerer_)),
        outputs_(lowerer_.lower(example_).program),
        variants_(find_variants(lowerer_, example_, caveats)),
        interface_{.signature = signature,
                   .is_written = std::vector(signature.inputs.size(), false),
                   .caveats = std::move(caveats)},
        shapes_(outputs_.dtypes().size()) {
    std::int64_t combinations = 1;
    std::size_t open = 0;
    std::size_t lists = variants_.size();
    for (const Size& size : signature.sizes) {
      ranges_.push_back({size.least, size.most, Word{size.is_open()}});
      if (size.is_open()) {
        ++open;
        lists *= 3;
      } else if (size.most - size.least >= most_combinations / combinations) {
        fail<ValueError>(
            "the ranges allow more than {} combinations of sizes; narrow them, or write * for one "
            "that counts rows",
            most_combinations);
      } else {
        combinations *= size.most - size.least + 1;
      }
    }
    if (open > most_open_sizes)
      fail<ValueError>("{} sizes have no range, and the limit is {}", open, most_open_sizes);
    for (const backend::Hardware& it : hardware) {
      writers_.emplace_back(backend::PlanOptions{kernel.options.fusion, it}, lists,
                            combinations <= most_combinations_for_near_pieces);
    }
  }

  PlannedKernel plan() && {
    Dims sizes;
    visit(sizes, {});
    if (!has_usual_case_) refuse_rows({}, first_refusal_);
    if (!first_refusal_.empty())
      interface_.caveats.push_back("some sizes give RIDGELINE_BAD_SIZE, as " + first_refusal_);
    std::vector<Word> kinds;
    kinds.reserve(example_.numbers.size());
    for (const Scalar it : example_.numbers) kinds.push_back(static_cast<Word>(it.kind()));
    if (interface_.takes_generator)
      kinds.insert(kinds.end(), 2, static_cast<Word>(Scalar::Kind::integer));
    for (std::size_t i = 0; i < shapes_.size(); ++i)
      interface_.outputs.push_back({outputs_.dtypes()[i], shapes_[i].result()});
    PlannedKernel result{std::move(interface_), {}};
    for (TablesWriter& writer : writers_)
      result.plans.push_back(writer.finish(ranges_, kinds, std::ssize(variants_)));
    return result;
  }

 private:
  /// Goes through the values of the sizes after those in `sizes`. An open one is 0, 1, or 2 for any
  /// more, and that comes first, since its errors say the most.
  void visit(Dims& sizes, Key key) {
    if (sizes.size() == ranges_.size()) return add_cases(sizes, key);
    const Tables::Range& range = ranges_[sizes.size()];
    const Word count = range.is_open != 0 ? 3 : range.most - range.least + 1;
    for (Word i = 0; i < count; ++i) {
      sizes.push_back(range.is_open != 0 ? 2 - i : range.least + i);
      Key longer = key;
      longer.add(range, sizes.back());
      visit(sizes, longer);
      sizes.pop_back();
    }
  }

  void add_cases(const Dims& sizes, Key key) {
    core::poll_if_due();
    std::vector<std::size_t> open;
    bool is_usual = true;
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      if (ranges_[i].is_open == 0) continue;
      if (sizes[i] == 2) open.push_back(i);
      is_usual &= sizes[i] == 2;
    }
    std::optional<std::vector<std::vector<Monomial>>> shapes;
    for (std::size_t v = 0; v < variants_.size(); ++v) {
      const std::size_t list = key.open_class * variants_.size() + v;
      try {
        const std::optional<Probes> probes =
            probe(sizes, open, variants_[v], v == 0 && std::ranges::count(sizes, 0) == 0);
        const auto writer = probes ? std::optional(CaseWriter(lowerer_, *probes)) : std::nullopt;
        // A caller sizes its outputs without knowing the numbers.
        if (!writer || shapes.value_or(writer->output_shapes()) != writer->output_shapes()) {
          for (TablesWriter& it : writers_) it.add_none(list, key.index);
          continue;
        }
        shapes = writer->output_shapes();
        for (TablesWriter& it : writers_) it.add(list, key.index, *writer);
        note_effects(probes->program());
      } catch (const NotRows& error) {
        refuse_rows(culprits(sizes, open, variants_[v]), error.what());
      }
    }
    if (!shapes || !is_usual) return;
    has_usual_case_ = true;
    for (std::size_t i = 0; i < shapes_.size(); ++i) shapes_[i].add(ranges_, sizes, (*shapes)[i]);
  }

  /// Absent if the kernel cannot take these sizes.
  std::optional<Probes> probe(const Dims& sizes, std::span<const std::size_t> open,
                              const std::vector<Scalar>& numbers, bool tells_why) {
    Dims tried;
    try {
      return Probes(lowerer_.signature, sizes, open, [&](Ints values) {
        if (tried.empty()) tried = core::to_dims(values);
        Lowered lowered = lowerer_.lower({core::to_dims(values), numbers}, &outputs_);
        drop_dead_code(lowered.program);
        return lowered;
      });
    } catch (const NotRows&) {
      throw;
    } catch (const MemoryError&) {
      throw;
    } catch (const Error& error) {
      if (tells_why && first_refusal_.empty()) {
        first_refusal_ =
            fmt::format("with {}: {}", lowerer_.signature.describe(tried), error.what());
      }
      return std::nullopt;
    }
  }

  void note_effects(const ir::Program& program) {
    for (const std::size_t position : ir::written_arguments(program))
      interface_.is_written[position] = true;
    interface_.takes_generator |= program.generator_draws > 0;
  }

  /// The open sizes that do not count rows even while the others stay fixed.
  std::vector<std::string> culprits(Dims sizes, std::span<const std::size_t> open,
                                    const std::vector<Scalar>& numbers) {
    for (const std::size_t i : open) sizes[i] = example_.sizes[i];
    std::vector<std::string> names;
    for (const std::size_t i : open) {
      try {
        if (const std::optional<Probes> probes =
                probe(sizes, {&i, 1}, numbers, /*tells_why=*/false))
          const CaseWriter writer(lowerer_, *probes);
      } catch (const NotRows&) {
        names.push_back(lowerer_.signature.sizes[i].name);
      }
    }
    return names;
  }

  /// With no `names`, any of the open sizes may be at fault.
  [[noreturn]] void refuse_rows(std::vector<std::string> names, std::string_view reason) const {
    const bool is_certain = !names.empty();
    for (const Size& size : lowerer_.signature.sizes) {
      if (size.is_open() && !is_certain) names.push_back(size.name);
    }
    std::vector<std::string> tensors;
    for (const Input& input : lowerer_.signature.inputs) {
      if (const auto* const it = std::get_if<TensorInput>(&input.value))
        tensors.push_back(fmt::format("{} is {}", input.name, lowerer_.signature.describe(*it)));
    }
    fail<ValueError>(
        "a size without a range must count independent rows, and {} does not: {}. Give it a range, "
        "such as 1..4096, in place of * ({})",
        is_certain || names.size() == 1 ? names[0]
                                        : fmt::format("one of {}", fmt::join(names, ", ")),
        reason, fmt::join(tensors, "; "));
  }

  Lowerer lowerer_;
  Values example_;
  Outputs outputs_;
  std::vector<std::vector<Scalar>> variants_;
  Interface interface_;
  std::vector<ShapeFitter> shapes_;
  std::vector<Tables::Range> ranges_;
  std::list<TablesWriter> writers_;
  bool has_usual_case_ = false;
  std::string first_refusal_;  ///< of sizes that the signature allows, other than 0
};

}  // namespace

PlannedKernel plan_kernel(const KernelImpl& kernel, std::span<const std::string> inputs,
                          std::span<const backend::Hardware> hardware) {
  Signature signature = read_signature(kernel.graph, inputs);
  merge_sizes(signature, find_equal_sizes({kernel.graph, signature}));
  std::vector<std::string> caveats;
  fix_built_in_numbers(kernel.graph, signature, caveats);
  return Planner(kernel, signature, hardware, std::move(caveats)).plan();
}

}  // namespace ridgeline::embed
