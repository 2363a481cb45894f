// The writer of each format.
#pragma once

#include <string>

#include "core/files.h"
#include "ridgeline/lab/results.h"

namespace ridgeline::lab {

using core::Sink;

/// JSON is by far the longest format, so it is never held whole.
void write_json(const Results& results, const Sink& sink);
std::string render_csv(const Results& results);
std::string render_markdown(const Results& results);
std::string render_html(const Results& results);

}  // namespace ridgeline::lab
