#include "lab/results/files.h"

#include "core/fail.h"
#include "lab/results/json_text.h"
#include "lab/results/text.h"

namespace ridgeline::lab {
namespace {

namespace fs = std::filesystem;

void write_format(const Results& results, Format format, const Sink& sink) {
  switch (format) {
    case Format::csv:
      return sink(render_csv(results));
    case Format::markdown:
      return sink(render_markdown(results));
    case Format::html:
      return sink(render_html(results));
    default:
      return write_json(results, sink);
  }
}

}  // namespace

std::string render(const Results& results, Format format) {
  std::string text;
  write_format(results, format, [&](std::string_view piece) { text += piece; });
  return text;
}

void write_file(const fs::path& path, const core::Writer& writer) {
  core::in_context(printable(path.native()), [&] { core::write_file(path, writer); });
}

void write_results(const Results& results, const fs::path& path, Format format) {
  write_file(path, [&](const Sink& sink) { write_format(results, format, sink); });
}

Results read_results(const fs::path& path) {
  return core::in_context(printable(path.native()), [&] {
    try {
      return parse_results(core::read_file(
          path, [](std::string_view, std::size_t size) { check_results_size(size); }));
    } catch (const std::system_error& error) {
      fail<RuntimeError>("cannot read: {}", error.code().message());
    }
  });
}

}  // namespace ridgeline::lab
