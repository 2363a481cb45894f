// Measuring one case, for a caller that must know what was running if the process dies.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ridgeline/lab/case.h"

namespace ridgeline::lab {

struct Supervision {
  /// Told which implementation is about to run, or "" for any other code. Never timed.
  std::function<void(std::string_view)> announce = [](std::string_view /*implementation*/) {};
  /// Implementations not to run, each with the message of its failed row.
  std::map<std::string, std::string> excluded{};
};

std::vector<Row> measure(const Case& declared, const MeasureOptions& options,
                         const Supervision& supervision);

/// The seconds for `count` calls of a bound implementation, without the case's resets between them.
double time_calls(const detail::CaseContents& contents, const Loop& loop,
                  const detail::Rotation& rotation, std::int64_t count, Clock* clock);

/// A row that names a case and no implementation.
Row row_for(const std::string& op, const Config& config, const MeasureOptions& options);

/// Whether a row is so far above its roof that its bytes or its work must be in doubt.
bool is_above_roof(const Row& row);

/// Sets the warnings that follow from the row's times and roof.
void add_warnings(Row& row);

}  // namespace ridgeline::lab
