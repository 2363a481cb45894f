// The exceptions that Ridgeline throws. Each maps to the Python exception of the same name.
#pragma once

#include <stdexcept>

namespace ridgeline {

/// Base of every Ridgeline exception. Messages start with the operator or the place at fault.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An argument of the right kind has an unusable value, such as shapes that do not broadcast.
class ValueError : public Error {
 public:
  using Error::Error;
};

/// An argument is of the wrong kind or dtype.
class TypeError : public Error {
 public:
  using Error::Error;
};

/// A dimension or an index is out of range.
class IndexError : public Error {
 public:
  using Error::Error;
};

/// The request is well formed but cannot be carried out, such as a write to read-only memory.
class RuntimeError : public Error {
 public:
  using Error::Error;
};

/// An allocation failed, even after the allocator's cache was released.
class MemoryError : public Error {
 public:
  using Error::Error;
};

}  // namespace ridgeline
