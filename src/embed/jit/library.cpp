#include "embed/jit/library.h"

#include <fmt/format.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Object/ArchiveWriter.h>
#include <llvm/Support/xxhash.h>

#include <boost/algorithm/string/replace.hpp>

#include "backend/cpu/jit/machine.h"
#include "codegen/llvm_setup.h"
#include "core/interrupts.h"
#include "embed/jit/included.h"

namespace ridgeline::embed {
namespace {

/// Stands for our namespace in the library's symbols. It differs between libraries, so that each
/// has a runtime of its own, whichever release wrote it.
std::string prefix_of(const Library& library) {
  return fmt::format("ridgeline_{:016x}", llvm::xxh3_64bits(library.name));
}

std::string functions_symbol(const Library& library, const Library::Level& level) {
  return fmt::format("{}_level{}", prefix_of(library), level.number);
}

llvm::GlobalVariable* add_constant(llvm::Module& module, llvm::Constant* value) {
  auto* const global =  // NOLINT(cppcoreguidelines-owning-memory): the module owns it.
      new llvm::GlobalVariable(module, value->getType(), /*isConstant=*/true,
                               llvm::GlobalValue::PrivateLinkage, value);
  global->setAlignment(llvm::Align(cpu::cache_line_bytes));
  return global;
}

llvm::GlobalVariable* add_pointers(llvm::Module& module, llvm::ArrayRef<llvm::Constant*> pointers) {
  auto* const type =
      llvm::ArrayType::get(llvm::PointerType::get(module.getContext(), 0), pointers.size());
  return add_constant(module, llvm::ConstantArray::get(type, pointers));
}

void add_loops(llvm::Module& module, const Library& library, const Library::Level& level) {
  std::vector<llvm::Constant*> functions;
  for (const cpu::CodeSpec& spec : level.functions) {
    core::poll_if_due();
    const std::string name =
        fmt::format("{}.{}.loop{}", library.name, level.target.processor, functions.size());
    llvm::Function* const function = cpu::emit_function(module, name, spec, level.target);
    function->setLinkage(llvm::GlobalValue::InternalLinkage);
    function->setUWTableKind(llvm::UWTableKind::Default);  // For debuggers and profilers.
    functions.push_back(function);
  }
  llvm::GlobalVariable* const table = add_pointers(module, functions);
  table->setName(functions_symbol(library, level));
  table->setLinkage(llvm::GlobalValue::ExternalLinkage);
  table->setVisibility(llvm::GlobalValue::HiddenVisibility);
}

/// Writes the functions that the header declares. They pass their arguments on to
/// embed/run/entry.h.
class EntryWriter {
 public:
  EntryWriter(llvm::Module& module, const Library& library)
      : module_(module), library_(library), b_(module.getContext()), levels_(add_levels()) {}

  void add_call() {
    std::vector<llvm::Type*> types;
    types.reserve(library_.parameters.size());
    for (const Parameter it : library_.parameters) types.push_back(type_of(it));
    types.insert(types.end(), {b_.getPtrTy(), b_.getInt64Ty(), b_.getPtrTy()});
    llvm::Function::arg_iterator argument = define("", b_.getInt32Ty(), types);
    std::vector<llvm::Value*> pointers;
    std::vector<llvm::Value*> sizes;
    std::vector<llvm::Value*> numbers;
    for (const Parameter it : library_.parameters) {
      llvm::Value* value = argument++;
      if (it == Parameter::real) value = b_.CreateBitCast(value, b_.getInt64Ty());
      if (it == Parameter::flag) value = b_.CreateZExt(value, b_.getInt64Ty());
      (it == Parameter::pointer ? pointers : (it == Parameter::size ? sizes : numbers))
          .push_back(value);
    }
    pass_on("_call", {levels_, as_array(pointers), as_array(sizes), as_array(numbers), argument,
                      argument + 1, argument + 2});
  }

  void add_output_shape() {
    std::vector<llvm::Type*> types(std::ranges::count(library_.parameters, Parameter::size),
                                   b_.getInt64Ty());
    std::vector<llvm::Value*> sizes(types.size());
    types.insert(types.begin(), b_.getInt32Ty());
    types.push_back(b_.getPtrTy());
    llvm::Function::arg_iterator argument = define("_output_shape", b_.getInt32Ty(), types);
    llvm::Value* const output = argument++;
    for (llvm::Value*& size : sizes) size = argument++;
    pass_on("_output_shape", {levels_, output, as_array(sizes), argument});
  }

  void add_workspace_bytes() {
    llvm::Value* const given = define("_workspace_bytes", b_.getInt64Ty(), {b_.getInt32Ty()});
    llvm::Value* const threads = b_.CreateZExt(
        b_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, given, b_.getInt32(1)), b_.getInt64Ty());
    b_.CreateRet(b_.CreateAdd(b_.getInt64(library_.shared_bytes),
                              b_.CreateMul(threads, b_.getInt64(library_.thread_bytes))));
  }

 private:
  llvm::Type* type_of(Parameter parameter) {
    if (parameter == Parameter::pointer) return b_.getPtrTy();
    if (parameter == Parameter::real) return b_.getDoubleTy();
    return parameter == Parameter::flag ? b_.getInt32Ty() : b_.getInt64Ty();
  }

  /// An array of `embed::Level`.
  llvm::Constant* add_levels() {
    llvm::LLVMContext& context = module_.getContext();
    std::vector<llvm::Constant*> weights;
    for (const auto& [bytes, first] : library_.weights) {
      llvm::Constant* const data =
          llvm::ConstantDataArray::getRaw(bytes, bytes.size(), b_.getInt8Ty());
      weights.push_back(llvm::ConstantExpr::getGetElementPtr(
          b_.getInt8Ty(), add_constant(module_, data), b_.getInt64(first)));
    }
    llvm::Constant* const weight_table = add_pointers(module_, weights);
    std::vector<llvm::Constant*> levels;
    for (const Library::Level& level : library_.levels) {
      const llvm::ArrayRef tables(level.tables.data(), level.tables.size());
      levels.push_back(llvm::ConstantStruct::getAnon(
          {b_.getInt64(level.number),
           add_constant(module_, llvm::ConstantDataArray::get(context, tables)),
           module_.getOrInsertGlobal(functions_symbol(library_, level), b_.getPtrTy()),
           weight_table}));
    }
    llvm::Type* const type = levels.front()->getType();
    levels.push_back(llvm::Constant::getNullValue(type));
    return add_constant(
        module_, llvm::ConstantArray::get(llvm::ArrayType::get(type, levels.size()), levels));
  }

  /// Starts the function NAME`suffix`, and gives its first argument.
  llvm::Function::arg_iterator define(std::string_view suffix, llvm::Type* result,
                                      llvm::ArrayRef<llvm::Type*> parameters) {
    llvm::Function* const function = llvm::Function::Create(
        llvm::FunctionType::get(result, parameters, false), llvm::Function::ExternalLinkage,
        fmt::format("{}{}", library_.name, suffix), module_);
    function->setUWTableKind(llvm::UWTableKind::Default);
    b_.SetInsertPoint(llvm::BasicBlock::Create(module_.getContext(), "", function));
    return function->arg_begin();
  }

  llvm::Value* as_array(llvm::ArrayRef<llvm::Value*> words) {
    llvm::Value* const array = b_.CreateAlloca(b_.getInt64Ty(), b_.getInt64(words.size()));
    for (std::size_t i = 0; i < words.size(); ++i)
      b_.CreateStore(words[i], b_.CreateConstGEP1_64(b_.getInt64Ty(), array, i));
    return array;
  }

  void pass_on(std::string_view suffix, llvm::ArrayRef<llvm::Value*> arguments) {
    std::vector<llvm::Type*> types;
    for (llvm::Value* const it : arguments) types.push_back(it->getType());
    const llvm::FunctionCallee callee =
        module_.getOrInsertFunction(fmt::format("{}{}", prefix_of(library_), suffix),
                                    llvm::FunctionType::get(b_.getInt32Ty(), types, false));
    b_.CreateRet(b_.CreateCall(callee, arguments));
    codegen::verify(*b_.GetInsertBlock()->getParent());
  }

  llvm::Module& module_;
  const Library& library_;
  llvm::IRBuilder<> b_;
  llvm::Constant* levels_;
};

std::string object_file(const cpu::Target& target, const std::function<void(llvm::Module&)>& fill) {
  return cpu::generate_file(*cpu::create_machine(target), llvm::CodeGenFileType::ObjectFile, fill);
}

}  // namespace

std::string archive(const Library& library) {
  std::vector<std::pair<std::string, std::string>> objects;
  const auto add = [&](std::string_view part, std::string bytes) {
    objects.emplace_back(fmt::format("{}{}.o", library.name, part), std::move(bytes));
  };
  add("", object_file(cpu::processor_levels().front(), [&](llvm::Module& module) {
        EntryWriter writer(module, library);
        writer.add_call();
        writer.add_output_shape();
        writer.add_workspace_bytes();
      }));
  for (const Library::Level& level : library.levels) {
    const auto fill = [&](llvm::Module& module) { add_loops(module, library, level); };
    add("." + level.target.processor, object_file(level.target, fill));
  }
  // The two names are as long, so nothing in the object file moves.
  add(".runtime", boost::replace_all_copy(std::string(runtime_object()), RIDGELINE_RUNTIME_PREFIX,
                                          prefix_of(library)));

  std::vector<llvm::NewArchiveMember> members;
  members.reserve(objects.size());
  for (const auto& [name, bytes] : objects)
    members.emplace_back(llvm::MemoryBufferRef(bytes, name));
  return codegen::checked(llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NormalSymtab,
                                                     llvm::object::Archive::K_GNU,
                                                     /*Deterministic=*/true, /*Thin=*/false))
      ->getBuffer()
      .str();
}

}  // namespace ridgeline::embed
