// Any bytes are refused with a typed error, or give results that every command can work on.

#include "fuzz/fuzzing.h"
#include "lab/compare/formats.h"
#include "lab/results/merge.h"
#include "ridgeline/error.h"

namespace ridgeline::test {
namespace {

void check_formats(const lab::Results& results) {
  const std::string json = render(results, lab::Format::json);
  require(render(lab::parse_results(json), lab::Format::json) == json, "JSON changes when reread");
  for (const lab::Format format : {lab::Format::csv, lab::Format::markdown, lab::Format::html}) {
    require(render(results, format).find('\0') == std::string::npos, "a report holds a null byte");
  }
}

void check_comparison(const lab::Results& results) {
  const lab::Comparison same = compare_runs(results, results);
  require(!same.regressed(), "a run regresses against itself");
  comparison_text(same, true);

  lab::Results rotated = results;
  for (std::size_t i = 0; i < results.rows.size(); ++i) {
    rotated.rows[i].times = results.rows[(i + 1) % results.rows.size()].times;
  }
  const lab::Comparison changed = compare_runs(results, rotated);
  comparison_text(changed, true);
  for (const lab::Format format :
       {lab::Format::json, lab::Format::csv, lab::Format::markdown, lab::Format::html})
    require(render(changed, format).find('\0') == std::string::npos,
            "a comparison holds a null byte");
}

}  // namespace
}  // namespace ridgeline::test

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ridgeline;
  lab::Results results;
  try {
    results = lab::parse_results(test::as_text(data, size));
  } catch (const ValueError&) {
    return 0;
  }
  test::check_formats(results);
  try {
    test::check_comparison(results);
    const lab::Merged merged = lab::merge_shards({{"shard.json", results}}, true);
    test::require(merged.results.rows.size() == results.rows.size(), "a merge changes the rows");
  } catch (const ValueError&) {
    return 0;
  }
  return 0;
}
