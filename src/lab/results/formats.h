// The writer of each format.
#pragma once

#include <functional>
#include <string>

#include "ridgeline/lab/results.h"

namespace ridgeline::lab {

/// Takes a file's text, piece by piece.
using Sink = std::function<void(std::string_view)>;

/// JSON is by far the longest format, so it is never held whole.
void write_json(const Results& results, const Sink& sink);
std::string render_csv(const Results& results);
std::string render_markdown(const Results& results);
std::string render_html(const Results& results);

}  // namespace ridgeline::lab
