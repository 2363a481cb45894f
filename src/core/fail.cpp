#include "core/fail.h"

#include <string>

namespace ridgeline::core {

void rethrow_with_prefix(std::string_view prefix) {
  const auto prefixed = [&](const Error& error) { return std::string(prefix) + error.what(); };
  try {
    throw;
  } catch (const ValueError& error) {
    throw ValueError(prefixed(error));
  } catch (const TypeError& error) {
    throw TypeError(prefixed(error));
  } catch (const IndexError& error) {
    throw IndexError(prefixed(error));
  } catch (const MemoryError& error) {
    throw MemoryError(prefixed(error));
  } catch (const Error& error) {
    throw RuntimeError(prefixed(error));
  }
}

}  // namespace ridgeline::core
