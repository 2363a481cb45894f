#include "lab/results/destination.h"

#include "core/fail.h"
#include "core/parse.h"
#include "lab/results/text.h"

namespace ridgeline::lab {

namespace fs = std::filesystem;

Destination destination_of(const fs::path& path) {
  const bool is_special = fs::is_other(fs::status(path));  // It throws if the links form a loop.
  for (fs::path next = fs::absolute(path);;) {
    const fs::path folder = fs::canonical(next.parent_path());
    next = folder / next.filename();
    // /dev/stdout leads here. The next link would be to the file that the shell has opened, and
    // replacing that would lose all that was, or will be, printed to it.
    if (folder.native().starts_with("/proc/") && folder.filename() == "fd") {
      const bool is_ours = fs::equivalent(folder, "/proc/self/fd");
      return {next, true,
              is_ours ? std::optional(core::parse<int>(next.filename().native()).value_or(-1))
                      : std::nullopt};
    }
    if (!fs::is_symlink(next)) return {next, is_special};
    next = folder / fs::read_symlink(next);
  }
}

void fail_to_write(const fs::path& path, std::error_code cause) {
  fail<RuntimeError>("{}: cannot write: {}", printable(path.native()), cause.message());
}

}  // namespace ridgeline::lab
