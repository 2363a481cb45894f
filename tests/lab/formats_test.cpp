#include <gmock/gmock.h>

#include <cmath>

#include "ridgeline/error.h"
#include "sample_results.h"

namespace ridgeline::lab {
namespace {

using testing::AllOf;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

Results round_trip(const Results& results) { return parse_results(render(results, Format::json)); }

std::string sample_json_with(const std::string& from, const std::string& to) {
  std::string json = render(sample_results(), Format::json);
  return json.replace(json.rfind(from), from.size(), to);
}

/// Results in which every piece of text is `text`.
Results named(const std::string& text) {
  Results results = sample_results();
  results.date = results.machine.processor = results.roofline[0].probe = text;
  results.notes = {{text, text}};
  for (Row& row : results.rows) {
    row.suite = row.op = row.name = row.tag = row.message = row.implementation = text;
    row.attributes = {{text, text}};
    row.warnings = {text};
  }
  return results;
}

TEST(Json, ReadsVersion1) {
  EXPECT_EQ(read_results(data_folder + "/results_v1.json"), sample_results());
}

TEST(Json, LosesNothing) {
  EXPECT_EQ(round_trip(sample_results()), sample_results());
  const Results odd = named(std::string("a\"NaN\\\n\0é", 10));
  EXPECT_EQ(round_trip(odd), odd);
  const Results invalid = named("\xff\xed\xa0\x80\xc0\xaf\xe2");
  EXPECT_EQ(round_trip(invalid), invalid);

  Results results = sample_results();
  results.rows[0].times = {NAN, INFINITY, -INFINITY, 0.1 + 0.2};
  EXPECT_THAT(round_trip(results).rows[0].times,
              ElementsAre(testing::IsNan(), INFINITY, -INFINITY, 0.1 + 0.2));
}

TEST(Json, ReadsAFileSavedOnWindows) {
  std::string json = "\xef\xbb\xbf";
  for (const char c : render(sample_results(), Format::json)) {
    if (c == '\n') json += '\r';
    json += c;
  }
  EXPECT_EQ(parse_results(json), sample_results());
}

TEST(Json, ReadsAWholeNumberWithAPoint) {
  EXPECT_EQ(parse_results(sample_json_with("\"count\": 3", "\"count\": 3.0")), sample_results());
}

TEST(Json, NamesWhatIsWrong) {
  const auto refuses = [](const std::string& json, const char* cause) {
    EXPECT_THAT([&] { parse_results(json); }, ThrowsMessage<ValueError>(HasSubstr(cause)));
  };
  refuses("", "it is empty");
  refuses("Case Name,Execution Time\n", "not valid JSON: parse error at line 1");
  refuses(std::string(100000, '['), "nests more than");
  refuses("[1, 2]", "not a results file");
  refuses(R"({"benchmarks": [{"name": "a", "stats": {}}]})", "benchmarks[0].real_time is missing");
  refuses(R"({"benchmarks": [{"name": "a", "real_time": 1, "time_unit": "h"}]})",
          "time_unit: expected ns, us, ms or s, found \"h\"");
  refuses(sample_json_with("\"format_version\": 1", "\"format_version\": 2"),
          "its format version is 2, and this Ridgeline reads up to 1");
  refuses(R"({"benchmarks": [{"name": "a", "real_time": 1, "run_type": "Aggregate"}]})",
          "run_type: expected iteration or aggregate");
  refuses(sample_json_with("\"count\": 3", "\"count\": 3.5"), "expected a whole number");
  refuses(sample_json_with("0.25", "null"), "ridgeline.rows[2].seconds[0]: expected a number");
  refuses(sample_json_with("\"failed\"", "\"broken\""), "rows[3].status: expected verified or");
  refuses(sample_json_with("\"count\": 3", "\"count\": 1"), "shard.index: expected 1 to 1");
  refuses(sample_json_with("\"count\": 3", "\"count\": 4294967299"), "expected a whole number");
  refuses(sample_json_with("636166e9", "63z"), "hexadecimal");

  const std::string whole = render(sample_results(), Format::json);
  for (std::size_t size = 1; size + 2 < whole.size(); size += 37) {
    refuses(whole.substr(0, size), "not valid JSON");
  }
}

// Google Benchmark 1.7 wrote the file. It has aggregates, a bare NaN, an error and three units.
TEST(Json, ReadsGoogleBenchmark) {
  const Results results = read_results(data_folder + "/google_benchmark.json");
  EXPECT_EQ(results.machine.host_name, "node1");
  std::vector<std::string> names;
  names.reserve(results.rows.size());
  for (const Row& row : results.rows) names.push_back(row.full_name());
  ASSERT_THAT(names, ElementsAre("copy/iterations:2/repeats:3/manual_time",
                                 "summary/iterations:2/repeats:3/manual_time",
                                 "broken/iterations:2", "team/iterations:2/manual_time/threads:2"));
  EXPECT_THAT(results.rows[0].times,
              AllOf(testing::SizeIs(3), testing::Each(DoubleNear(2e-3, 1e-15))));
  EXPECT_EQ(results.rows[0].bytes_read, 4096);
  EXPECT_THAT(results.rows[1].times, ElementsAre(DoubleNear(2e-3, 1e-15)));
  EXPECT_EQ(results.rows[2].status, Status::failed);
  EXPECT_EQ(results.rows[2].message, "NaN in the output");
  EXPECT_EQ(results.rows[3].threads, 2);
}

TEST(Csv, HasOperatorBenchmarksColumnsAndNoTimeForAFailure) {
  EXPECT_THAT(render(sample_results(), Format::csv),
              AllOf(testing::StartsWith("Case Name,Execution Time,Implementation,"),
                    HasSubstr("\nadd_N1024_cpu,2,eager,binary,add,\"N: 1024, device: cpu\",short,"
                              "warm,1,verified,1.8,2.2,0.2,5,5000,8192,4096,12288,1024,1024,6.144,"
                              "25,\n"),
                    HasSubstr("\nwrong,,")));
}

TEST(Csv, NamesStayText) {
  for (const std::string start : {"=", "+", "-", "@", " ="}) {
    const std::string csv = render(named(start + "SUM(A1)"), Format::csv);
    EXPECT_THAT(csv, HasSubstr("\n'" + start + "SUM(A1),2,'"));
    for (const char before : {',', '"', '\n'})
      EXPECT_THAT(csv, Not(HasSubstr(before + start + "SUM")));
  }
  EXPECT_THAT(render(named("a,\"b\"\n"), Format::csv), HasSubstr("\n\"a,\"\"b\"\"\\x0a\",2,"));
}

TEST(Markdown, ShowsRatesAndSpeedups) {
  EXPECT_THAT(render(sample_results(), Format::markdown),
              HasSubstr("| add\\_N1024\\_cpu | fused, 1 thread | 1.00 us | 12.3 | 50.0 | "
                        "2.00× (1.73 to 2.32) | verified |\n"));
}

TEST(Markdown, GivesAThreadCountOnceIfAllRowsShareIt) {
  Results results = sample_results();
  EXPECT_THAT(render(results, Format::markdown), HasSubstr("| cold, 2 threads |"));
  for (Row& row : results.rows) row.threads = 2;
  EXPECT_THAT(render(results, Format::markdown),
              AllOf(HasSubstr("- Threads: 2\n"), HasSubstr("| cold |")));
}

TEST(Markdown, NamesStayText) {
  EXPECT_THAT(render(named("a|<b>[c](d)\n# e"), Format::markdown),
              AllOf(HasSubstr(R"(| a\|\<b\>\[c\](d)\\x0a\# e |)"), Not(HasSubstr("<b>")),
                    Not(HasSubstr("a|"))));
}

TEST(Html, HasItsChartsAndLoadsNothing) {
  Results results = sample_results();
  Row& larger = results.rows.emplace_back(results.rows[1]);
  larger.name = "add_N2048_cpu";
  larger.working_set_bytes *= 2;
  EXPECT_THAT(
      render(results, Format::html),
      AllOf(HasSubstr("loops that only move memory"), HasSubstr("Time of a call"),
            HasSubstr("<polyline"),
            HasSubstr("<title>add_N1024_cpu/fused: 1.00 us, 12.3 GB/s, 50% of the roof</title>"),
            HasSubstr("2.00× (1.73 to 2.32)"), HasSubstr("Nanoseconds an element"),
            Not(HasSubstr("src=")), Not(HasSubstr("href=")), Not(HasSubstr("url("))));
}

TEST(Html, LeadsWithFailuresThenDoubtsThenTheFastestRowsFurthestBelowTheRoof) {
  const std::string html = render(sample_results(), Format::html);
  EXPECT_THAT(html.substr(0, html.find("id=\"filter\"")),
              AllOf(testing::ContainsRegex("<h1>1 of 4 benchmarks failed.*element 3 differs.*"
                                           "incomplete.*Furthest below the roof.*<td>fused"),
                    Not(HasSubstr("<td>eager"))));
}

TEST(Html, NamesStayText) {
  EXPECT_THAT(render(named("\"><img>&\xff"), Format::html),
              AllOf(HasSubstr("&#34;&#62;&#60;img&#62;&#38;\\xff"), Not(HasSubstr("<img")),
                    Not(HasSubstr("\xff"))));
}

TEST(Html, ShowsNoNumberWhereThereIsNone) {
  Results results = sample_results();
  results.rows[0].times = {0, 0};
  results.rows[1].times = {NAN};
  results.rows[2].elements = 0;
  results.roofline[0].bytes_per_second = INFINITY;
  for (const Results& one : {results, Results{}}) {
    EXPECT_THAT(render(one, Format::html), Not(testing::ContainsRegex("[^a-z](nan|inf)[^a-z]")));
  }
}

}  // namespace
}  // namespace ridgeline::lab
