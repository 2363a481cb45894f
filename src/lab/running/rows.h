// Filling in the rows of a case.
#pragma once

#include <string>
#include <vector>

#include "ridgeline/lab/case.h"

namespace ridgeline::lab {

/// A row that names a case and no implementation.
Row row_for(const std::string& op, const Config& config, const MeasureOptions& options);

/// It loses any times.
void mark_failed(Row& row, std::string message);

/// Adds a later run's rows to those of earlier ones. A failure in any run stands.
void pool(std::vector<Row>& rows, std::vector<Row> later);

/// Renews the warnings that follow from the row's times and roof, and keeps any others.
void add_warnings(Row& row);

}  // namespace ridgeline::lab
