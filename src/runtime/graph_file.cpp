#include "ridgeline/graph_file.h"

#include "core/fail.h"
#include "frontend/rlg/reader.h"
#include "frontend/rlg/writer.h"
#include "runtime/kernel_impl.h"

namespace ridgeline {

void save(const Kernel& kernel, const std::filesystem::path& path) {
  core::in_context(path.native(),
                   [&] { core::write_file(path, rlg::writer_of(KernelImpl::of(kernel).graph)); });
}

Kernel load(const std::filesystem::path& path) {
  const auto admit = [&](std::string_view start, std::size_t size) {
    rlg::check_start(start, size, path.native());
  };
  return core::translating_bad_alloc([&] {
    try {
      return KernelImpl::make(rlg::read(core::read_file(path, admit), path.native()));
    } catch (const std::system_error& error) {
      fail<RuntimeError>("{}: cannot read: {}", path.native(), error.code().message());
    }
  });
}

}  // namespace ridgeline
