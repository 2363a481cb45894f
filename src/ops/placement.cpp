#include "ops/placement.h"

#include <optional>

#include "core/fail.h"

namespace ridgeline::ops {
namespace {

void agree(std::optional<Device>& known, Device device, std::string_view what) {
  if (known.value_or(device) != device) {
    fail<RuntimeError>("{} must be on one device, but are on {} and {}", what, name(*known),
                       name(device));
  }
  known = device;
}

void agree_on_tensor(const ir::Program& program, const Value& value, std::optional<Device>& known) {
  if (!value.is_tensor()) return;
  const Device device = program.buffers[value.tensor().buffer].device;
  if (device != Device{} || value.tensor().layout.rank() > 0) agree(known, device, "the tensors");
}

}  // namespace

Device common_device(const ir::Program& program, std::span<const Value> arguments) {
  std::optional<Device> known;
  for (const Value& argument : arguments) {
    agree_on_tensor(program, argument, known);
    if (argument.kind() != kinds::list) continue;
    for (const Value& item : argument.items()) agree_on_tensor(program, item, known);
  }
  return known.value_or(Device{});
}

Device running_device(const ir::Program& program) {
  std::optional<Device> of_writes;
  Device of_results;
  for (const ir::Buffer& buffer : program.buffers) {
    if (!buffer.written) continue;
    if (buffer.is_external()) {
      agree(of_writes, buffer.device, "the tensors that one call writes");
    } else if (of_results == Device{}) {
      of_results = buffer.device;
    }
  }
  return of_writes.value_or(of_results);
}

}  // namespace ridgeline::ops
