// The files that the build has put into this library, for exports to carry.
#pragma once

#include <string_view>

namespace ridgeline::embed {

/// The object file that cmake/ExportedRuntime.cmake describes.
std::string_view runtime_object();

/// include/ridgeline/embedded.h.
std::string_view embedded_header();

}  // namespace ridgeline::embed
