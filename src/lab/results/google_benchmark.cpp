// Results as Google Benchmark writes them.
#include <algorithm>
#include <cmath>
#include <map>

#include "lab/results/json_node.h"
#include "lab/results/text.h"

namespace ridgeline::lab {
namespace {

Json context_of(const Results& results) {
  const MachineDescription& machine = results.machine;
  Json caches = Json::array();
  for (const ProcessorCache& cache : machine.caches) {
    caches.push_back({{"type", printable(cache.type)},
                      {"level", cache.level},
                      {"size", cache.bytes},
                      {"num_sharing", cache.shared_by}});
  }
  return {{"date", printable(results.date)},
          {"host_name", printable(machine.host_name)},
          {"executable", printable(results.executable)},
          {"num_cpus", machine.processors},
          {"mhz_per_cpu", std::llround(machine.megahertz)},
          {"cpu_scaling_enabled", machine.frequency_scaling},
          {"caches", caches},
          {"json_schema_version", 1}};
}

Json repetition_of(const Row& row, std::size_t family, std::size_t index) {
  const std::string name = printable(row.full_name());
  const double seconds = row.times[index];
  Json entry = {{"name", name},
                {"family_index", family},
                {"per_family_instance_index", 0},
                {"run_name", name},
                {"run_type", "iteration"},
                {"repetitions", row.times.size()},
                {"repetition_index", index},
                {"threads", row.threads},
                {"iterations", row.iterations},
                {"real_time", seconds * 1e9},
                {"cpu_time", seconds * 1e9},
                {"time_unit", "ns"}};
  const auto add_rate = [&](const char* key, double count) {
    if (count > 0 && seconds > 0) entry[key] = count / seconds;
  };
  add_rate("bytes_per_second",
           static_cast<double>(row.bytes_read) + static_cast<double>(row.bytes_written));
  add_rate("items_per_second", row.elements);
  add_rate("flops_per_second", row.flops);
  return entry;
}

void read_context(const JsonNode& context, Results& results) {
  results.date = context.get<std::string>("date");
  results.executable = context.get<std::string>("executable");
  MachineDescription& machine = results.machine;
  machine.host_name = context.get<std::string>("host_name");
  machine.processors = context.get<int>("num_cpus");
  machine.megahertz = context.get<double>("mhz_per_cpu");
  machine.frequency_scaling = context.get<bool>("cpu_scaling_enabled");
  if (const auto caches = context.find("caches")) {
    for (const JsonNode& cache : caches->items()) {
      machine.caches.push_back({cache.get<std::string>("type"), cache.get<int>("level"),
                                cache.get<std::int64_t>("size"), cache.get<int>("num_sharing")});
    }
  }
}

double seconds_of(const JsonNode& entry, const char* key) {
  constexpr std::pair<std::string_view, double> units[] = {
      {"ns", 1e9}, {"us", 1e6}, {"ms", 1e3}, {"s", 1}};
  const auto name = entry.get<std::string>("time_unit", "ns");
  const auto* const unit = std::ranges::find_if(units, [&](auto& it) { return it.first == name; });
  if (unit == std::end(units)) entry.at("time_unit").expected("ns, us, ms or s");
  const auto time = entry.at(key).as<double>();
  if (time < 0) entry.at(key).expected("a time of zero or more");
  return time / unit->second;
}

/// The count for one call behind a rate, which is over CPU time unless the name says otherwise.
std::int64_t count_of(const JsonNode& entry, const char* key, const Row& row) {
  const auto rate = entry.find(key);
  if (!rate || !rate->value.is_number() || row.threads != 1) return 0;
  const bool by_wall = row.name.find("/real_time") != std::string::npos ||
                       row.name.find("/manual_time") != std::string::npos;
  const double count = rate->as<double>() * seconds_of(entry, by_wall ? "real_time" : "cpu_time");
  return count > 0 && count < 0x1p62 ? std::llround(count) : 0;
}

/// A summary taken for a repetition would spoil the sample, so an unknown type is refused.
bool is_repetition(const JsonNode& entry) {
  const auto type = entry.get<std::string>("run_type", "iteration");
  if (type != "iteration" && type != "aggregate") {
    entry.at("run_type").expected("iteration or aggregate");
  }
  return type == "iteration";
}

/// Builds one row from its entries.
class RowReader {
 public:
  RowReader(const std::string& name, std::int64_t position)
      : row_{.name = name, .position = position} {}

  void add(const JsonNode& entry) {
    row_.threads = entry.get<int>("threads", 1);
    if (entry.get<bool>("error_occurred")) {
      row_.status = Status::failed;
      row_.message = entry.get<std::string>("error_message");
    } else if (entry.get<bool>("skipped")) {
      if (!row_.failed()) row_.status = Status::skipped;
      row_.message = entry.get<std::string>("skip_message");
    } else if (is_repetition(entry)) {
      row_.times.push_back(seconds_of(entry, "real_time"));
      row_.iterations = entry.get<std::int64_t>("iterations");
      row_.bytes_read = count_of(entry, "bytes_per_second", row_);
      row_.elements = count_of(entry, "items_per_second", row_);
    } else if (entry.get<std::string>("aggregate_name") == "median") {
      median_ = seconds_of(entry, "real_time");
    }
  }

  Row finish() {
    if (row_.times.empty() && median_) {
      row_.times = {*median_};
      row_.warnings.emplace_back("the file holds only the median of the repetitions");
    }
    return row_;
  }

 private:
  Row row_;
  std::optional<double> median_;
};

}  // namespace

void write_google_benchmark(const Results& results, const Sink& sink) {
  sink(fmt::format("\"context\": {},\n", context_of(results).dump(1)));
  ListWriter entries("benchmarks", sink);
  for (std::size_t family = 0; family < results.rows.size(); ++family) {
    // An entry with no time would spoil or stop compare.py's overall mean.
    const Row& row = results.rows[family];
    if (!row.timed()) continue;
    for (std::size_t i = 0; i < row.times.size(); ++i) {
      if (std::isfinite(row.times[i])) entries.add(repetition_of(row, family, i));
    }
  }
  entries.finish();
}

Results from_google_benchmark(const JsonNode& document) {
  Results results;
  if (const auto context = document.find("context")) read_context(*context, results);

  std::vector<RowReader> readers;
  std::map<std::pair<std::string, int>, std::size_t> places;
  for (const JsonNode& entry : document.at("benchmarks").items()) {
    const auto aggregate = entry.get<std::string>("aggregate_name");
    if (aggregate == "BigO" || aggregate == "RMS") continue;  // These describe a whole family.
    const auto name = entry.get("run_name", entry.at("name").as<std::string>());
    const auto [place, is_new] =
        places.try_emplace({name, entry.get<int>("family_index")}, readers.size());
    if (is_new) readers.emplace_back(name, std::ssize(readers));
    readers[place->second].add(entry);
  }
  for (RowReader& reader : readers) results.rows.push_back(reader.finish());
  return results;
}

}  // namespace ridgeline::lab
