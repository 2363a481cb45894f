// What a benchmark run measured, and the files that hold it. See docs/results.md.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ridgeline::lab {

/// Names and values, in the order given.
using Properties = std::vector<std::pair<std::string, std::string>>;

struct ProcessorCache {
  std::string type{};  ///< "Data", "Instruction" or "Unified"
  int level = 0;
  std::int64_t bytes = 0;
  int shared_by = 0;  ///< processors

  friend bool operator==(const ProcessorCache&, const ProcessorCache&) = default;
};

/// Whatever is unknown is empty or zero.
struct MachineDescription {
  std::string host_name{};
  std::string processor{};  ///< the model's name
  int processors = 0;       ///< that the process could use
  double megahertz = 0;
  bool frequency_scaling = false;
  std::vector<ProcessorCache> caches{};
  std::int64_t memory_bytes = 0;
  std::string system{};  ///< "Linux 6.1.0 x86_64"

  friend bool operator==(const MachineDescription&, const MachineDescription&) = default;
};

MachineDescription describe_machine();

/// Part `index` of a sweep that was cut into `count` parts. The first part is 1.
struct Shard {
  int index = 1;
  int count = 1;

  friend bool operator==(Shard, Shard) = default;
};

/// One measured point of the machine's bandwidth. Points of one probe and thread count are a curve.
struct RoofPoint {
  std::string probe{};  ///< its mix of reads and writes, such as "read" or "copy"
  int threads = 1;
  std::int64_t working_set_bytes = 0;
  double bytes_per_second = 0;

  friend bool operator==(const RoofPoint&, const RoofPoint&) = default;
};

enum class CacheState : std::uint8_t { warm, cold };
enum class Status : std::uint8_t { verified, unverified, failed, skipped };

std::string_view name(CacheState state);
std::string_view name(Status status);

/// One implementation of one case in one cache state. Counts are for one call, and 0 if unknown.
struct Row {
  std::string suite{};
  std::string op{};
  std::string name{};  ///< of the case
  Properties attributes{};
  std::string tag{};
  bool fuzzed = false;
  /// The case's place in the whole sweep, by which shards are put back in order.
  std::int64_t position = 0;

  std::string implementation{};
  CacheState cache = CacheState::warm;
  int threads = 1;

  Status status = Status::unverified;
  std::string message{};  ///< why it failed or was skipped
  std::vector<std::string> warnings{};

  std::int64_t iterations = 0;  ///< calls in one repetition
  std::vector<double> times{};  ///< seconds a call, for each repetition, in the order measured

  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
  std::int64_t flops = 0;
  std::int64_t elements = 0;
  std::int64_t working_set_bytes = 0;
  /// What the probes reached in this run with this working set, mix and thread count.
  double roof_bytes_per_second = 0;

  /// What identifies the row in files and comparisons: "name/implementation", then "/cold" and
  /// "/threads:N" where they apply.
  std::string full_name() const;
  bool failed() const { return status == Status::failed; }
  /// Whether it has times and neither failed nor was skipped.
  bool timed() const;

  // These three are NaN where the row has no time, no byte count or no roof.

  double median_seconds() const;
  double bytes_per_second() const;
  double fraction_of_roof() const;

  friend bool operator==(const Row&, const Row&) = default;
};

struct Results {
  std::string date{};  ///< of the run's start, in ISO 8601
  std::string executable{};
  std::string library_version{};
  MachineDescription machine{};
  /// Anything else worth keeping, such as the command line or the versions of other libraries.
  Properties notes{};
  Shard shard{};
  bool interrupted = false;  ///< the run stopped before its last case
  std::vector<RoofPoint> roofline{};
  std::vector<Row> rows{};

  friend bool operator==(const Results&, const Results&) = default;
};

/// Results with no rows yet, for a run that starts now on this machine. They note the commit of the
/// checkout that holds `program`, which is by default the executable, or else the working folder.
Results start_results(const std::filesystem::path& program = {});

enum class Format : std::uint8_t { json, csv, markdown, html };

std::string render(const Results& results, Format format);

/// Replaces the file in one step, so that a reader sees the old content or the new. A symbolic link
/// stays, and a pipe, a device or /dev/stdout is written to. Throws RuntimeError.
void write_results(const Results& results, const std::filesystem::path& path,
                   Format format = Format::json);

/// Reads our JSON or plain Google Benchmark's. Throws ValueError.
Results parse_results(std::string_view json);

/// The same from a file, which errors name. Throws RuntimeError if it cannot be read.
Results read_results(const std::filesystem::path& path);

}  // namespace ridgeline::lab
