// Interpreting PTX. It refuses stray and misaligned accesses, and races in shared memory.

#include <array>
#include <cstring>
#include <optional>

#include "backend/cuda/simulator/grid.h"
#include "backend/cuda/simulator/ptx.h"
#include "backend/cuda/simulator/traffic.h"

namespace ridgeline::simulator {
namespace {

using namespace ptx;

constexpr std::uint64_t garbage = 0xA5A5A5A5A5A5A5A5;

struct Frame {
  void start(const Function& callee) {
    function = &callee;
    next = 0;
    registers.assign(callee.register_count, garbage);
    registers[zero] = 0;
    memory.resize(callee.private_bytes);
  }
  std::uint64_t operator[](Operand operand) const {
    return registers[operand.slot] + operand.constant;
  }
  void set(Operand operand, std::uint64_t value) { registers[operand.slot] = value; }

  const Function* function = nullptr;
  std::size_t next = 0;
  bool carry = false;
  std::vector<std::uint64_t> registers;
  std::vector<std::byte> memory;
};

/// Who has touched a byte of shared memory since the last barrier.
struct Touches {
  static constexpr std::int16_t nobody = -1;
  static constexpr std::int16_t several = -2;
  std::int16_t writer = nobody;
  std::int16_t reader = nobody;
};

std::byte* within(std::vector<std::byte>& memory, std::uint64_t offset, std::size_t bytes) {
  if (offset > memory.size() || bytes > memory.size() - offset) {
    throw Misuse("an access beyond shared, local or constant memory");
  }
  return memory.data() + offset;
}

class Machine final : public Program {
 public:
  explicit Machine(const std::string& text) : module_(parse(text)) {
    kernel_ = &*std::ranges::find_if(module_.functions, &Function::is_kernel);
  }

  std::size_t parameter_count() const override { return kernel_->parameter_count; }

  void start_block(const Grid& grid, unsigned block) override {
    if (TrafficMeter::current != nullptr) TrafficMeter::current->end_block();
    grid_ = &grid;
    shared_.assign(module_.shared_bytes, std::byte{0xA5});
    pass_barrier();
    threads.resize(grid.threads);
    for (unsigned thread = 0; thread < grid.threads; ++thread) {
      Frame& frame = threads[thread];
      frame.start(*kernel_);
      frame.registers[thread_index] = thread;
      frame.registers[block_index] = block;
      for (std::size_t i = 0; i < grid.parameters.size(); ++i) {
        std::memcpy(&frame.memory[i * parameter_bytes], &grid.parameters[i], 8);
      }
    }
  }

  Pause resume(unsigned thread, std::uint32_t shuffled) override {
    thread_ = static_cast<std::int16_t>(thread);
    Frame& frame = threads[thread];
    if (frame.next > 0 && kernel_->code[frame.next - 1].opcode == op("shfl")) {
      frame.set(kernel_->code[frame.next - 1].operands[0], shuffled);
    }
    return run(frame);
  }

  void pass_barrier() override { touches_.assign(shared_.size(), {}); }

 private:
  Pause run(Frame& frame) {
    while (true) {
      const Instruction& it = frame.function->code.at(frame.next++);
      if (it.guard != 0 && ((frame.registers[it.guard] & 1) != 0) == it.guard_negated) continue;
      const auto input = [&](std::size_t i) {
        return i < it.operands.size() ? frame[it.operands[i]] : 0;
      };
      // clang-format off
      switch (it.opcode) {
        case op("ret"): return {};
        case op("bar"): return {Pause::Kind::barrier};
        case op("shfl"): return shuffle(it, input(1), input(2), input(3), input(4));
        case op("bra"): frame.next = input(0); break;
        case op("call"): call(frame, it); break;
        case op("mov"): case op("cvta"): move(frame, it); break;
        case op("ld"): case op("st"): access(frame, it); break;
        default: frame.set(it.operands[0], evaluate(it, input(1), input(2), input(3), frame.carry));
      }
      // clang-format on
    }
  }

  static Pause shuffle(const Instruction& it, std::uint32_t value, std::uint32_t distance,
                       std::uint32_t last_lane, std::uint32_t members) {
    if (!it.has("down") || last_lane != 31 || members != ~0U) throw Misuse("a partial shuffle");
    return {Pause::Kind::shuffle_down, value, distance};
  }

  /// The operands are the result, the function and the arguments. Only `__assertfail` has no
  /// result.
  void call(Frame& caller, const Instruction& it) {
    if (!it.starts_with_list) throw FailedAssertion();
    Frame callee;
    callee.start(module_.functions.at(it.operands[1].constant));
    for (std::size_t i = 2; i < it.operands.size(); ++i) {
      std::memcpy(&callee.memory.at((i - 1) * parameter_bytes),
                  &caller.memory.at(it.operands[i].constant), parameter_bytes);
    }
    if (run(callee).kind != Pause::Kind::ended) throw Misuse("a pause inside a call");
    std::memcpy(&caller.memory.at(it.operands[0].constant), callee.memory.data(), parameter_bytes);
  }

  static void move(Frame& frame, const Instruction& it) {
    const std::vector<Operand>& operands = it.operands;
    if (operands.size() == 2) return frame.set(operands[0], frame[operands[1]]);
    if (operands.size() != 3) throw Misuse("a move of more than two parts");
    const Type half{'u', it.type.bits / 2};
    if (it.starts_with_list) {
      const std::uint64_t whole = frame[operands[2]];
      frame.set(operands[0], as_type(whole, half));
      frame.set(operands[1], as_type(whole >> half.bits, half));
    } else {
      frame.set(operands[0], as_type(frame[operands[1]], half) | frame[operands[2]] << half.bits);
    }
  }

  void watch_shared(std::uint64_t offset, std::size_t bytes, bool writes) {
    for (Touches& byte : std::span(touches_).subspan(offset, bytes)) {
      const auto is_other = [&](std::int16_t who) {
        return who != Touches::nobody && who != thread_;
      };
      if (is_other(byte.writer) || (writes && is_other(byte.reader))) {
        throw Misuse("a race in shared memory");
      }
      if (writes) byte.writer = thread_;
      if (!writes) byte.reader = is_other(byte.reader) ? Touches::several : thread_;
    }
  }

  std::byte* locate(Frame& frame, const Instruction& it, std::uint64_t address, std::size_t bytes) {
    if (address % bytes != 0) throw Misuse("a misaligned access");
    if (it.has("param") || it.has("local")) return within(frame.memory, address, bytes);
    if (TrafficMeter::current != nullptr)
      TrafficMeter::current->add(thread_, &it, it.has("shared"), address, bytes);
    if (it.has("shared")) {
      std::byte* const place = within(shared_, address, bytes);
      watch_shared(address, bytes, it.opcode == op("st"));
      return place;
    }
    if (!it.has("global")) throw Misuse("a generic address");
    if ((address & constant_bit) == 0) return grid_->memory.at(grid_->device, address, bytes);
    return within(module_.constants, address ^ constant_bit, bytes);
  }

  void access(Frame& frame, const Instruction& it) {
    const bool loads = it.opcode == op("ld");
    const std::size_t count = it.operands.size() - 1;
    const std::size_t each = it.type.bits / 8;
    std::byte* place = locate(frame, it, frame[it.operands[loads ? count : 0]], count * each);
    for (const Operand operand : std::span(it.operands).subspan(loads ? 0 : 1, count)) {
      std::uint64_t value = frame[operand];
      std::memcpy(loads ? static_cast<void*>(&value) : place,
                  loads ? static_cast<void*>(place) : &value, each);
      if (loads) frame.set(operand, as_type(value, it.type));
      place += each;
    }
  }

  /// Shared by all kernels, since the driver's lock lets only one run at a time.
  static inline std::vector<Frame> threads;

  Module module_;
  const Function* kernel_;
  const Grid* grid_ = nullptr;
  std::int16_t thread_ = 0;
  std::vector<std::byte> shared_;
  std::vector<Touches> touches_;
};

}  // namespace

std::unique_ptr<Program> from_ptx(const std::string& ptx) { return std::make_unique<Machine>(ptx); }

}  // namespace ridgeline::simulator
