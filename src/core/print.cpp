// Tensors as text.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <ostream>

#include "core/fail.h"
#include "core/promotion.h"
#include "core/tensor_impl.h"
#include "ridgeline/error.h"

namespace ridgeline {
namespace {

constexpr std::int64_t summary_threshold = 1000;
constexpr std::int64_t edge_items = 3;
constexpr std::size_t line_width = 80;
constexpr std::string_view opening = "tensor(";

class Printer {
 public:
  explicit Printer(const Tensor& tensor)
      : tensor_(tensor), summarise_(tensor.numel() > summary_threshold) {
    collect();
    choose_notation();
    for (const Scalar value : shown_) {
      if (counts_for_format(value)) width_ = std::max(width_, format(value).size());
    }
  }

  std::string print() {
    print_dimension(0);
    return text_;
  }

 private:
  enum class Notation : std::uint8_t { whole, fixed, scientific };

  static bool counts_for_format(Scalar value) {
    return !value.is_floating_point() || (std::isfinite(value.to_double()) && value.to_bool());
  }

  bool elides(std::size_t dim) const { return summarise_ && tensor_.sizes()[dim] > 2 * edge_items; }

  void collect() {
    const std::size_t dim = index_.size();
    if (dim == tensor_.sizes().size()) {
      shown_.push_back(tensor_.at(index_));
      return;
    }
    const std::int64_t size = tensor_.sizes()[dim];
    for (std::int64_t i = 0; i < size; ++i) {
      if (i == edge_items && elides(dim)) i = size - edge_items;
      index_.push_back(i);
      collect();
      index_.pop_back();
    }
  }

  void choose_notation() {
    double least = std::numeric_limits<double>::infinity();
    double greatest = 0;
    for (const Scalar value : shown_) {
      if (!counts_for_format(value)) continue;
      const double magnitude = std::abs(value.to_double());
      least = std::min(least, magnitude);
      greatest = std::max(greatest, magnitude);
      if (magnitude != std::floor(magnitude)) notation_ = Notation::fixed;
    }
    if (greatest > 1000 * least || greatest > 1e8 || least < 1e-4) notation_ = Notation::scientific;
  }

  std::string format(Scalar value) const {
    const double real = value.to_double();
    if (std::isnan(real)) return "nan";
    if (!value.is_floating_point() || std::isinf(real)) return to_string(value);
    if (notation_ == Notation::whole) return fmt::format("{:.0f}.", real);
    return notation_ == Notation::fixed ? fmt::format("{:.4f}", real) : fmt::format("{:.4e}", real);
  }

  void print_dimension(std::size_t dim) {
    const std::size_t rank = tensor_.sizes().size();
    if (dim == rank) {
      text_ += fmt::format("{:>{}}", format(shown_[next_++]), width_);
      return;
    }
    const bool innermost = dim + 1 == rank;
    const std::size_t indent = opening.size() + dim + 1;
    const auto per_line = static_cast<std::int64_t>(
        std::max<std::size_t>(1, (line_width - indent + 1) / (width_ + 2)));
    const std::int64_t count = elides(dim) ? 2 * edge_items + 1 : tensor_.sizes()[dim];
    text_ += '[';
    for (std::int64_t i = 0; i < count; ++i) {
      if (i > 0) {
        const std::size_t breaks = innermost ? (i % per_line == 0 ? 1 : 0) : rank - dim - 1;
        text_ += ',' + std::string(breaks, '\n') + std::string(breaks > 0 ? indent : 1, ' ');
      }
      if (i == edge_items && elides(dim)) {
        text_ += innermost ? " ..." : "...";
      } else {
        print_dimension(dim + 1);
      }
    }
    text_ += ']';
  }

  const Tensor& tensor_;
  bool summarise_;
  Dims index_;
  std::vector<Scalar> shown_;
  Notation notation_ = Notation::whole;
  std::size_t width_ = 1;
  std::size_t next_ = 0;
  std::string text_;
};

}  // namespace

std::string to_string(const Tensor& tensor) {
  return core::translating_bad_alloc([&]() -> std::string {
    if (!tensor.defined()) return "tensor(undefined)";
    if (detail::TensorImpl::of(tensor)->signature.placeholder) return "tensor(placeholder)";
    const bool is_empty = tensor.numel() == 0;
    std::string text = std::string(opening) + (is_empty ? "[]" : Printer(tensor).print());
    if (is_empty && tensor.dim() != 1) text += ", size=" + to_string(tensor.sizes());
    if (tensor.device() != Device{}) text += fmt::format(", device='{}'", name(tensor.device()));
    const DType implied =
        is_empty ? DType::float32 : core::default_dtype(core::kind_of(tensor.dtype()));
    if (tensor.dtype() != implied) text += fmt::format(", dtype={}", name(tensor.dtype()));
    return text + ')';
  });
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  return stream << to_string(tensor);
}

}  // namespace ridgeline
