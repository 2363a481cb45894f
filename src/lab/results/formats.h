// The writer of each format.
#pragma once

#include <string>

#include "ridgeline/lab/results.h"

namespace ridgeline::lab {

std::string render_json(const Results& results);
std::string render_csv(const Results& results);
std::string render_markdown(const Results& results);
std::string render_html(const Results& results);

}  // namespace ridgeline::lab
