// `export_library`: the plans that `prepare` would make, for each processor level, as files.

#include <fmt/ranges.h>

#include "core/fail.h"
#include "core/files.h"
#include "embed/c_interface.h"
#include "ridgeline/prepared.h"

namespace ridgeline {
namespace {

using embed::Library;

/// From the highest down.
std::vector<Library::Level> choose_levels(const std::vector<std::string>& names) {
  const std::vector<cpu::Target> all = cpu::processor_levels();
  std::vector<std::string> known;
  std::vector<Library::Level> chosen;
  for (const cpu::Target& target : all) {
    known.push_back(target.processor);
    // The second level has the vectors of the first, and too little else to be worth its room.
    const bool is_usual = known.size() != 2;
    if (names.empty() ? is_usual : std::ranges::count(names, target.processor) > 0) {
      chosen.insert(chosen.begin(), {static_cast<int>(known.size()), target, {}, {}});
      chosen.front().target.has_sleef = false;
    }
  }
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) == 0)
      fail<ValueError>("\"{}\" is no level; there are {}", name, fmt::join(known, ", "));
  }
  return chosen;
}

std::vector<Library::Weight> weights_of(const ir::Graph& graph) {
  // Code reaches its data by 32-bit offsets, and the rest of a program needs some of that range.
  constexpr std::int64_t most_bytes = 1 << 30;
  std::vector<Library::Weight> weights;
  std::int64_t bytes = 0;
  for (const auto& [id, tensor] : graph.captured) {
    if (tensor.device() != Device{})
      fail<ValueError>("it has a weight on {}, but must run on the CPU", name(tensor.device()));
    const std::int64_t item = itemsize(tensor.dtype());
    const auto [begin, end] = core::extent(tensor.sizes(), tensor.strides());
    const auto* const first = static_cast<const char*>(tensor.data());
    weights.push_back({{first + begin * item, first + end * item}, -begin * item});
    bytes += (end - begin) * item;
  }
  if (bytes > most_bytes) {
    fail<ValueError>("its weights take {} bytes, and the limit is {}; make the large ones inputs",
                     bytes, most_bytes);
  }
  return weights;
}

void write(const std::filesystem::path& path, std::string_view bytes) {
  core::in_context(path.native(), [&] {
    std::error_code error;
    std::filesystem::create_directories(path.parent_path(), error);
    if (error) fail<RuntimeError>("cannot make its folder: {}", error.message());
    core::write_file(path, [&](const core::Sink& sink) { sink(bytes); });
  });
}

}  // namespace

std::vector<std::string> export_library(const Kernel& kernel,
                                        const std::vector<std::string>& inputs,
                                        const ExportOptions& options) {
  return core::in_context("export", [&] {
    const KernelImpl& impl = KernelImpl::of(kernel);
    embed::check_function_name(options.name);
    Library library{.name = options.name,
                    .levels = choose_levels(options.levels),
                    .weights = weights_of(impl.graph)};
    std::vector<backend::Hardware> hardware;
    for (const Library::Level& level : library.levels) {
      hardware.push_back(impl.options.hardware.value_or(cpu::host_hardware()));
      hardware.back().vector_bytes = level.target.vector_bytes;
    }
    const embed::PlannedKernel planned = embed::plan_kernel(impl, inputs, hardware);
    library.parameters = embed::c_parameters(planned.interface);
    for (std::size_t i = 0; i < library.levels.size(); ++i) {
      const embed::Plans& plans = planned.plans[i];
      library.levels[i].tables = plans.tables;
      library.levels[i].functions = plans.functions;
      library.shared_bytes = std::max(library.shared_bytes, plans.workspace().shared_bytes());
      library.thread_bytes = std::max(library.thread_bytes, plans.workspace().thread_bytes());
    }
    const std::filesystem::path folder = options.folder.empty() ? "." : options.folder;
    write(folder / fmt::format("lib{}.a", options.name), embed::archive(library));
    write(folder / (options.name + ".h"), embed::c_header(planned.interface, library));
    return planned.interface.caveats;
  });
}

}  // namespace ridgeline
