#include "ridgeline/lab/case.h"

#include <algorithm>

#include "core/fail.h"
#include "lab/cases/contents.h"
#include "lab/cases/elements.h"
#include "ridgeline/factories.h"

namespace ridgeline::lab {
namespace {

const Value& attribute(const Config& config, std::string_view name) {
  const Value* value = config.find(name);
  if (value == nullptr) fail<ValueError>("the case has no attribute {}", name);
  return *value;
}

template <class T>
const T& attribute_as(const Config& config, std::string_view name, std::string_view kind) {
  const Value& value = attribute(config, name);
  if (!std::holds_alternative<T>(value)) {
    fail<TypeError>("attribute {} is {}, not {}", name, to_string(value), kind);
  }
  return std::get<T>(value);
}

void add_operand(CaseContents& contents, OperandUse use, const Tensor& tensor) {
  if (!tensor.defined()) fail<ValueError>("operand {} is an undefined tensor", use.name);
  if (use.role != Role::input && tensor.is_read_only()) {
    fail<ValueError>("operand {} is to be written, but is read-only", use.name);
  }
  if (std::ranges::count(contents.uses, use.name, &OperandUse::name) != 0) {
    fail<ValueError>("operand {} is declared twice", use.name);
  }
  if (!contents.operands.empty() && tensor.device() != contents.device()) {
    fail<ValueError>("operand {} is on {}, but the others are on {}", use.name,
                     name(tensor.device()), name(contents.device()));
  }
  contents.operands.push_back(tensor);
  contents.uses.push_back(std::move(use));
}

std::vector<Tensor> all_but(Role role, std::span<const OperandUse> uses, Tensors operands) {
  std::vector<Tensor> chosen;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (uses[i].role != role) chosen.push_back(operands[i]);
  }
  return chosen;
}

}  // namespace

std::vector<Tensor> CaseContents::read(Tensors copy) const {
  return all_but(Role::output, uses, copy);
}

std::vector<Tensor> CaseContents::written(Tensors copy) const {
  return all_but(Role::input, uses, copy);
}

std::vector<Tensor> CaseContents::separate_outputs(Tensors copy) const {
  const std::vector<Tensor> sources = read(copy);
  std::vector<Tensor> outputs = written(copy);
  std::erase_if(outputs, [&](const Tensor& output) { return overlaps_any(output, sources); });
  return outputs;
}

detail::Result detail::number_result(Scalar number) {
  const DType dtype = number.is_floating_point()               ? DType::float64
                      : number.kind() == Scalar::Kind::boolean ? DType::bool_
                      : number.exceeds_int64()                 ? DType::uint64
                                                               : DType::int64;
  return {full({}, number, dtype), /*is_number=*/true};
}

Case::Case(std::string op, Config config)
    : contents_(new CaseContents{.op = std::move(op), .config = std::move(config)}) {}

Case::~Case() = default;

const std::string& Case::op() const { return contents_->op; }

const Config& Case::config() const { return contents_->config; }

bool Case::flag(std::string_view name) const {
  return attribute_as<bool>(config(), name, "a bool");
}

std::int64_t Case::integer(std::string_view name) const {
  return attribute_as<std::int64_t>(config(), name, "an integer");
}

double Case::number(std::string_view name) const {
  if (const auto* whole = std::get_if<std::int64_t>(&attribute(config(), name))) return *whole;
  return attribute_as<double>(config(), name, "a number");
}

const std::string& Case::text(std::string_view name) const {
  return attribute_as<std::string>(config(), name, "text");
}

const Sizes& Case::sizes(std::string_view name) const {
  return attribute_as<Sizes>(config(), name, "a list of sizes");
}

DType Case::dtype(std::string_view name) const {
  return attribute_as<DType>(config(), name, "a dtype");
}

Device Case::device() const {
  return config().find("device") == nullptr ? Device{} : parse_device(text("device"));
}

void Case::input(std::string name, const Tensor& tensor) {
  add_operand(*contents_, {std::move(name), Role::input}, tensor);
}

void Case::output(std::string name, const Tensor& tensor) {
  add_operand(*contents_, {std::move(name), Role::output}, tensor);
}

void Case::updated(std::string name, const Tensor& tensor) {
  add_operand(*contents_, {std::move(name), Role::updated}, tensor);
}

void Case::set_reference(detail::Once once, std::optional<Tolerance> tolerance) {
  contents_->reference = std::move(once);
  contents_->tolerance = tolerance;
}

void Case::checker(std::function<void(Tensors, Tensors)> check) {
  contents_->checker = std::move(check);
}

void Case::add_implementation(std::string name, detail::Bind bind, bool is_prepared) {
  auto& implementations = contents_->implementations;
  if (name.empty() || std::ranges::count(implementations, name, &Implementation::name) != 0) {
    fail<ValueError>("each implementation needs a name of its own, not \"{}\"", name);
  }
  implementations.push_back({std::move(name), std::move(bind), is_prepared});
}

void Case::fresh_values(std::function<void(Tensors)> draw) {
  contents_->fresh_values = std::move(draw);
}

void Case::before_each_call(std::function<void(Tensors)> reset) {
  contents_->before_each_call = std::move(reset);
}

void Case::flops(std::int64_t count) {
  if (count < 0) fail<ValueError>("flops: the count {} is negative", count);
  contents_->flops = count;
}

void Case::bytes(std::int64_t read, std::int64_t written) {
  if (read < 0 || written < 0) {
    fail<ValueError>("bytes: the counts {} and {} must not be negative", read, written);
  }
  contents_->traffic = Traffic{.bytes_read = read, .bytes_written = written};
}

void Case::skip(std::string reason) { contents_->skipped = std::move(reason); }

}  // namespace ridgeline::lab
