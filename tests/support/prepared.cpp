#include "support/prepared.h"

#include "core/layout.h"

namespace ridgeline::test {
namespace {

/// The same layout and elements, in guarded memory.
Tensor guarded_copy(const Tensor& tensor, Random& random) {
  const core::Extent extent = core::extent(tensor.sizes(), tensor.strides());
  const Tensor memory = guarded_vector(extent.end - extent.begin, tensor.dtype(), random);
  char* const first = static_cast<char*>(memory.data()) - extent.begin * itemsize(tensor.dtype());
  Tensor copy = from_blob(first, tensor.sizes(), tensor.dtype(),
                          {.strides = tensor.strides(), .release = [memory] {}});
  copy.copy_(tensor);
  return copy;
}

}  // namespace

testing::AssertionResult matches_jit(const Kernel& kernel, const PreparedKernel& prepared,
                                     const std::vector<Argument>& arguments, const Sizes& sizes,
                                     const std::vector<Scalar>& numbers,
                                     const ridgeline_threads* threads) {
  Random random(sizes.empty() ? 0 : sizes.back());
  std::vector<Tensor> ours;
  std::vector<Tensor> theirs;
  theirs.reserve(arguments.size());
  std::vector<Argument> their_arguments = arguments;
  for (Argument& argument : their_arguments) {
    if (argument.kind() != Argument::Kind::tensor) continue;
    ours.push_back(guarded_copy(argument.tensor(), random));
    argument = theirs.emplace_back(guarded_copy(argument.tensor(), random));
  }
  std::string their_error;
  try {
    Generator generator(7, 11);
    const std::size_t input_count = theirs.size();
    const std::vector<Tensor> results = kernel.run(their_arguments, generator);
    // Where a result is an input, so that only one of them may be an output, those come first.
    std::size_t in_place = results.size() - prepared.output_count();
    for (const Tensor& result : results) {
      const auto is_it = [&](const Tensor& it) { return it.data() == result.data(); };
      if (in_place > 0 && std::any_of(theirs.begin(), theirs.begin() + input_count, is_it)) {
        --in_place;
      } else {
        theirs.push_back(result);
      }
    }
  } catch (const Error& error) {
    their_error = error.what();
  }

  try {
    for (std::size_t i = 0; i < prepared.output_count(); ++i) {
      const Sizes shape = prepared.output_shape(i, sizes);
      ours.push_back(
          guarded_vector(core::numel(shape), prepared.output_dtype(i), random).view(shape));
    }
  } catch (const ValueError& error) {
    return their_error.empty() ? testing::AssertionFailure() << error.what()
                               : testing::AssertionSuccess();
  }
  std::vector<const void*> pointers;
  pointers.reserve(ours.size());
  for (const Tensor& tensor : ours) pointers.push_back(tensor.data());
  const std::size_t bytes = prepared.workspace_bytes(threads != nullptr ? threads->count : 1);
  const Tensor workspace = guarded_vector(static_cast<std::int64_t>(bytes), DType::uint8, random);
  const ridgeline_status status = prepared(
      {pointers, sizes, numbers, {static_cast<std::byte*>(workspace.data()), bytes}, threads});

  if ((status == RIDGELINE_OK) != their_error.empty()) {
    return testing::AssertionFailure()
           << "the prepared call gave \"" << ridgeline_status_text(status) << "\", and the other \""
           << their_error << "\", for sizes " << to_string(sizes);
  }
  for (std::size_t i = 0; i < ours.size() && status == RIDGELINE_OK; ++i) {
    if (auto same = same_elements(ours[i], theirs.at(i)); !same)
      return same << " in tensor " << i << ", for sizes " << to_string(sizes);
  }
  return testing::AssertionSuccess();
}

}  // namespace ridgeline::test
