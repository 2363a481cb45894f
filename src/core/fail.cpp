#include "core/fail.h"

namespace ridgeline::core {

void rethrow_in_context(std::string_view context) {
  const auto prefixed = [&](const Error& error) {
    return fmt::format("{}: {}", context, error.what());
  };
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
