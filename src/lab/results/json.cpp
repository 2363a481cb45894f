// Our results file: a Google Benchmark file with one more member, "ridgeline", that holds all.
#include <boost/algorithm/hex.hpp>
#include <cmath>

#include "lab/results/formats.h"
#include "lab/results/json_node.h"
#include "lab/results/json_text.h"
#include "lab/results/text.h"

namespace ridgeline::lab {
namespace {

constexpr int format_version = 1;

template <class T, class Record>
concept Is = std::same_as<std::remove_const_t<T>, Record>;

// The members of each record, for both reading and writing.

void for_fields(Is<ProcessorCache> auto& cache, const auto& field) {
  field("type", cache.type);
  field("level", cache.level);
  field("bytes", cache.bytes);
  field("shared_by", cache.shared_by);
}

void for_fields(Is<MachineDescription> auto& machine, const auto& field) {
  field("host_name", machine.host_name);
  field("processor", machine.processor);
  field("processors", machine.processors);
  field("megahertz", machine.megahertz);
  field("frequency_scaling", machine.frequency_scaling);
  field("caches", machine.caches);
  field("memory_bytes", machine.memory_bytes);
  field("system", machine.system);
}

void for_fields(Is<Shard> auto& shard, const auto& field) {
  field("index", shard.index);
  field("count", shard.count);
}

void for_fields(Is<RoofPoint> auto& point, const auto& field) {
  field("probe", point.probe);
  field("threads", point.threads);
  field("working_set_bytes", point.working_set_bytes);
  field("bytes_per_second", point.bytes_per_second);
}

void for_fields(Is<Properties::value_type> auto& property, const auto& field) {
  field("name", property.first);
  field("value", property.second);
}

void for_fields(Is<Row> auto& row, const auto& field) {
  field("suite", row.suite);
  field("operator", row.op);
  field("name", row.name);
  field("attributes", row.attributes);
  field("tag", row.tag);
  field("fuzzed", row.fuzzed);
  field("position", row.position);
  field("implementation", row.implementation);
  field("cache", row.cache);
  field("threads", row.threads);
  field("status", row.status);
  field("message", row.message);
  field("warnings", row.warnings);
  field("iterations", row.iterations);
  field("seconds", row.times);
  field("bytes_read", row.bytes_read);
  field("bytes_written", row.bytes_written);
  field("flops", row.flops);
  field("elements", row.elements);
  field("working_set_bytes", row.working_set_bytes);
  field("roof_bytes_per_second", row.roof_bytes_per_second);
}

void for_fields(Is<Results> auto& results, const auto& field) {
  field("date", results.date);
  field("executable", results.executable);
  field("library_version", results.library_version);
  field("machine", results.machine);
  field("notes", results.notes);
  field("shard", results.shard);
  field("interrupted", results.interrupted);
  field("roofline", results.roofline);
  field("rows", results.rows);
}

template <class T>
Json encode(const T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    return is_utf8(value) ? Json(value) : Json{{"hex", boost::algorithm::hex_lower(value)}};
  } else if constexpr (std::is_same_v<T, double>) {
    if (std::isnan(value)) return "nan";
    return std::isinf(value) ? Json(value > 0 ? "inf" : "-inf") : Json(value);
  } else if constexpr (std::is_integral_v<T>) {
    return value;
  } else if constexpr (std::is_enum_v<T>) {
    return name(value);
  } else if constexpr (std::ranges::range<T>) {
    Json list = Json::array();
    for (const auto& item : value) list.push_back(encode(item));
    return list;
  } else {
    Json object;
    for_fields(value, [&](const char* key, const auto& member) { object[key] = encode(member); });
    return object;
  }
}

std::string decode_text(const JsonNode& node) {
  if (!node.value.is_object()) return node.as<std::string>();
  try {
    return boost::algorithm::unhex(node.at("hex").as<std::string>());
  } catch (const boost::algorithm::hex_decode_error&) {
    node.at("hex").expected("pairs of hexadecimal digits");
  }
}

template <class Enum>
Enum decode_name(const JsonNode& node, std::initializer_list<Enum> choices) {
  std::string names;
  for (const Enum choice : choices) {
    if (node.as<std::string>() == name(choice)) return choice;
    names += fmt::format("{}{}", names.empty() ? "" : " or ", name(choice));
  }
  node.expected(names);
}

template <class T>
void decode(const JsonNode& node, T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    value = decode_text(node);
  } else if constexpr (std::is_same_v<T, double>) {
    const bool is_word = node.value == "nan" || node.value == "inf" || node.value == "-inf";
    value = is_word ? std::stod(node.as<std::string>()) : node.as<double>();
  } else if constexpr (std::is_integral_v<T>) {
    value = node.as<T>();
  } else if constexpr (std::is_same_v<T, CacheState>) {
    value = decode_name(node, {T::warm, T::cold});
  } else if constexpr (std::is_same_v<T, Status>) {
    value = decode_name(node, {T::verified, T::unverified, T::failed, T::skipped});
  } else if constexpr (std::ranges::range<T>) {
    for (const JsonNode& item : node.items()) decode(item, value.emplace_back());
  } else {
    for_fields(value, [&](const char* key, auto& member) { decode(node.at(key), member); });
  }
}

}  // namespace

void write_json(const Results& results, const Sink& sink) {
  sink("{\n");
  write_google_benchmark(results, sink);
  sink(fmt::format(",\n\"ridgeline\": {{\n\"format_version\": {}", format_version));
  for_fields(results, [&]<class T>(const char* key, const T& member) {
    sink(",\n");
    if constexpr (std::ranges::range<T> && !std::is_same_v<T, std::string>) {
      ListWriter list(key, sink);
      for (const auto& item : member) list.add(encode(item));
      list.finish();
    } else {
      sink(fmt::format("\"{}\": {}", key, encode(member).dump(1)));
    }
  });
  sink("\n}\n}\n");
}

Results parse_results(std::string_view json) {
  const Json parsed = parse_json(json, /*sufficient_member=*/"ridgeline");
  if (parsed.contains("ridgeline_comparison")) {
    fail<ValueError>("it holds a comparison, and not the results of a run");
  }
  if (!parsed.contains("ridgeline") && !parsed.contains("benchmarks")) {
    fail<ValueError>(
        "not a results file of Ridgeline or Google Benchmark: it has no \"benchmarks\" member");
  }
  const JsonNode document{parsed};
  const std::optional<JsonNode> own = document.find("ridgeline");
  if (!own) return from_google_benchmark(document);

  const JsonNode version = own->at("format_version");
  if (version.as<int>() < 1) version.expected("a version of 1 or more");
  if (version.as<int>() > format_version) {
    fail<ValueError>(
        "its format version is {}, and this Ridgeline reads up to {}: upgrade Ridgeline",
        version.as<int>(), format_version);
  }
  Results results;
  decode(*own, results);
  if (results.shard.index < 1 || results.shard.index > results.shard.count) {
    own->at("shard").at("index").expected(fmt::format("1 to {}", results.shard.count));
  }
  return results;
}

}  // namespace ridgeline::lab
