#include "frontend/rlg/weights.h"

#include <bit>
#include <boost/beast/core/detail/base64.hpp>
#include <boost/crc.hpp>
#include <cstring>

#include "core/fail.h"
#include "core/parse.h"
#include "core/plain.h"
#include "core/tensor_impl.h"
#include "core/transfer.h"

namespace ridgeline::rlg {
namespace {

namespace base64 = boost::beast::detail::base64;

static_assert(std::endian::native == std::endian::little);

/// A line then has 96 characters, which no editor breaks.
constexpr std::int64_t line_bytes = 72;
constexpr std::int64_t line_length = line_bytes / 3 * 4;

/// The layout without its repeats.
Layout distinct(Layout layout) {
  for (std::size_t d = 0; d < layout.sizes.size(); ++d) {
    if (layout.strides[d] == 0) layout.sizes[d] = std::min<std::int64_t>(layout.sizes[d], 1);
  }
  return layout;
}

/// A new tensor whose memory is in the file's order.
Tensor allocate_packed(const Layout& layout, DType dtype) {
  Dims order = core::row_major_order(layout.sizes.size());
  std::ranges::stable_sort(order, {}, [&](std::int64_t d) { return std::abs(layout.strides[d]); });
  return core::allocate(layout.sizes, Ints(core::strides_in_order(layout.sizes, order)), dtype, {});
}

std::uint32_t checksum(const void* data, std::int64_t bytes) {
  boost::crc_32_type crc;
  crc.process_bytes(data, bytes);
  return crc.checksum();
}

std::string name_of(std::size_t position) { return fmt::format("captured{}", position); }

/// Decodes lines until `bytes` are filled. Each line must be as long as `write_weight` makes it, so
/// that a damaged one is the one to be blamed.
void read_lines(frontend::Scanner& scanner, std::string_view name, char* data, std::int64_t bytes) {
  for (std::int64_t done = 0; done < bytes; done += line_bytes) {
    const auto wanted = static_cast<std::size_t>(std::min(line_bytes, bytes - done));
    const std::string_view line = scanner.rest().substr(0, base64::encoded_size(wanted));
    std::array<char, line_bytes> decoded{};
    const auto [count, used] = base64::decode(decoded.data(), line.data(), line.size());
    const std::string_view after = scanner.rest().substr(line.size(), 1);
    if (count != wanted || line.find_first_not_of('=', used) != std::string_view::npos ||
        after.find_first_not_of(" \t\r\n#") != std::string_view::npos) {
      scanner.fail_here(fmt::format(
          "{} is damaged or cut short after {} of its {} bytes: expected {} characters of base64",
          name, done, bytes, base64::encoded_size(wanted)));
    }
    std::memcpy(data + done, decoded.data(), wanted);
    scanner.take(line.size());
  }
}

}  // namespace

std::int64_t Weight::stored_bytes() const {
  core::check_sizes(layout.sizes);
  if (layout.strides.size() != layout.sizes.size()) fail<ValueError>("each size needs one stride");
  return core::checked_multiply(core::numel(distinct(layout).sizes), itemsize(dtype));
}

std::int64_t Weight::gap_bytes() const {
  const std::int64_t stored = stored_bytes();
  const auto [begin, end] = core::extent(layout.sizes, layout.strides);
  return std::max<std::int64_t>((end - begin) * itemsize(dtype) - stored, 0);
}

std::int64_t text_bytes(std::int64_t stored_bytes) {
  return (core::ceil_div(stored_bytes, line_bytes) + 1) * (line_length + 1);
}

void write_weight(std::size_t position, const Tensor& tensor, const core::Sink& sink) {
  const Layout layout = distinct(detail::TensorImpl::checked(tensor).layout());
  Tensor packed = core::make_view(core::on_host(tensor), layout);
  if (!core::is_dense(layout.sizes, layout.strides)) {
    const Tensor apart = std::exchange(packed, allocate_packed(layout, tensor.dtype()));
    core::plain_copy(packed, apart);
  }
  const auto* const data = static_cast<const char*>(packed.data());
  const std::int64_t bytes = packed.numel() * itemsize(packed.dtype());
  sink(fmt::format("{}, crc32 {:08x}:\n", name_of(position), checksum(data, bytes)));
  std::array<char, line_length + 1> line{};
  for (std::int64_t done = 0; done < bytes; done += line_bytes) {
    const std::size_t length =
        base64::encode(line.data(), data + done, std::min(line_bytes, bytes - done));
    line[length] = '\n';
    sink({line.data(), length + 1});
  }
}

Tensor read_weight(std::size_t position, const Weight& weight, frontend::Scanner& scanner) {
  const std::string name = name_of(position);
  const frontend::Position start = scanner.position();
  if (!scanner.accept(name)) scanner.fail_expecting("the elements of " + name);
  scanner.expect(",");
  scanner.expect("crc32");
  const auto expected = core::parse<std::uint32_t>(scanner.word("a checksum"), 16);
  scanner.expect(":");

  // A short file must not make us take much memory.
  const std::int64_t bytes = weight.stored_bytes();
  if (bytes > std::ssize(scanner.rest())) {
    scanner.fail_at(
        start,
        fmt::format("{} has {} bytes, but the file is cut short before their end", name, bytes));
  }
  const Layout layout = distinct(weight.layout);
  Tensor elements = allocate_packed(layout, weight.dtype);
  read_lines(scanner, name, static_cast<char*>(elements.data()), bytes);
  if (expected != checksum(elements.data(), bytes))
    scanner.fail_at(start, name + " is damaged: its elements do not have this checksum");

  if (!core::is_dense(layout.sizes, layout.strides)) {
    const Tensor packed = std::exchange(
        elements, core::allocate(layout.sizes, Ints(layout.strides), weight.dtype, {}));
    const auto [begin, end] = core::extent(layout.sizes, layout.strides);
    const std::int64_t size = itemsize(weight.dtype);
    core::fill_bytes({elements, begin * size}, 0, (end - begin) * size);
    core::plain_copy(elements, packed);
  }
  return core::make_view(elements, weight.layout);
}

}  // namespace ridgeline::rlg
