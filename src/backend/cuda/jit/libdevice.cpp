#include "backend/cuda/jit/libdevice.h"

#include <fmt/ranges.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/MemoryBuffer.h>

#include <algorithm>
#include <filesystem>

#include "codegen/llvm_setup.h"
#include "codegen/math.h"
#include "core/fail.h"
#include "core/machine.h"

namespace ridgeline::cuda {
namespace {

using std::filesystem::path;

constexpr llvm::StringRef prefix = "__nv_";

/// The file that RIDGELINE_LIBDEVICE names, or else its place in each toolkit and wheel.
std::vector<std::string> candidates() {
  if (const std::string file{core::environment("RIDGELINE_LIBDEVICE")}; !file.empty())
    return {file};
  std::vector<path> roots;
  for (const char* const variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) {
    if (const path root = core::environment(variable); !root.empty()) roots.push_back(root);
  }
  // In a wheel this library is site-packages/ridgeline/lib/libridgeline.so.
  const path packages = (codegen::own_folder() / "../..").lexically_normal();
  roots.insert(roots.end(), {packages / "nvidia/cu13", packages / "nvidia/cuda_nvcc",
                             "/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda"});
  for (path& root : roots) root /= "nvvm/libdevice/libdevice.10.bc";
  return {roots.begin(), roots.end()};
}

std::unique_ptr<llvm::Module> load(llvm::LLVMContext& context, llvm::StringRef wanted) {
  const std::vector<std::string> files = candidates();
  for (const std::string& file : files) {
    auto bytes = llvm::MemoryBuffer::getFile(file);
    if (!bytes) continue;
    auto library = llvm::getOwningLazyBitcodeModule(std::move(*bytes), context);
    if (library) return std::move(*library);
    fail<RuntimeError>("{} is not libdevice: {}", file, llvm::toString(library.takeError()));
  }
  fail<RuntimeError>(
      "on a GPU, {} needs NVIDIA's libdevice.10.bc. Install the CUDA toolkit or the wheel "
      "nvidia-nvvm, or set RIDGELINE_LIBDEVICE to the file. It is not at {}",
      wanted.drop_front(prefix.size()).str(), fmt::join(files, ", "));
}

}  // namespace

codegen::Lanes call_libdevice(ir::Primitive function, std::span<const codegen::Lanes> inputs) {
  const std::string_view name = codegen::libm_name(function).value_or(info(function).name);
  return codegen::call_by_lane(
      fmt::format("{}{}{}", prefix.data(), name, inputs.front().bits() == 32 ? "f" : ""), inputs);
}

void link_libdevice(llvm::Module& module) {
  const auto is_missing = [](const llvm::Function& function) {
    return function.isDeclaration() && function.getName().starts_with(prefix);
  };
  auto wanted = std::ranges::find_if(module, is_missing);
  if (wanted == module.end()) return;
  std::unique_ptr<llvm::Module> library = load(module.getContext(), wanted->getName());
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  const auto hide = [](llvm::Module& linked, const llvm::StringSet<>& added) {
    for (const auto& name : added) {
      llvm::GlobalValue* const value = linked.getNamedValue(name.first());
      if (value && !value->isDeclaration()) value->setLinkage(llvm::GlobalValue::InternalLinkage);
    }
  };
  ensure(!llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded, hide),
         "libdevice to link");
  wanted = std::ranges::find_if(module, is_missing);
  if (wanted != module.end()) fail<RuntimeError>("libdevice lacks {}", wanted->getName().str());
}

}  // namespace ridgeline::cuda
