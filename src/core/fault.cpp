#include "core/fault.h"

#include "core/fail.h"

namespace ridgeline::core {

void raise(Fault fault, std::string_view label, std::int64_t value, std::int64_t size,
           std::string_view suffix) {
  if (fault == Fault::zero_divisor)
    fail<RuntimeError>("{}: integer division by zero{}", label, suffix);
  if (fault == Fault::index)
    fail<IndexError>("{}: index {} is out of range for size {}{}", label, value, size, suffix);
  if (fault == Fault::overflow) {
    fail<RuntimeError>("{}: {} is beyond the range of the dtype, which ends at {}{}", label, value,
                       size - 1, suffix);
  }
  fail<ValueError>("{}: the mask selects {} elements, but there are {} values{}", label, value,
                   size - 1, suffix);
}

}  // namespace ridgeline::core
