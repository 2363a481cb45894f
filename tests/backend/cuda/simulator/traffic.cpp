#include "backend/cuda/simulator/traffic.h"

#include <algorithm>
#include <array>
#include <memory>
#include <set>

namespace ridgeline::simulator {
namespace {

constexpr unsigned warp_size = 32;
constexpr std::int64_t banks = 32;
constexpr std::int64_t word_bytes = 4;
constexpr std::int64_t sector_bytes = 32;

}  // namespace

void TrafficMeter::add(unsigned thread, const void* instruction, bool is_shared,
                       std::uint64_t address, std::size_t bytes) {
  const std::size_t turn = counts_[{thread, instruction}]++;
  std::vector<Request>& requests = requests_[{thread / warp_size, instruction}];
  requests.resize(std::max(requests.size(), turn + 1));
  requests[turn].is_shared = is_shared;
  for (std::size_t done = 0; done < bytes; done += word_bytes)
    requests[turn].words.push_back((address + done) / word_bytes);
  if (!is_shared) total_.bytes += static_cast<std::int64_t>(bytes);
}

const Traffic& TrafficMeter::end_block() {
  for (const auto& [source, requests] : requests_) {
    for (const Request& request : requests) {
      const std::set words(request.words.begin(), request.words.end());
      std::set<std::uint64_t> sectors;
      std::array<std::int64_t, banks> in_bank{};
      for (const std::uint64_t word : words) {
        sectors.insert(word * word_bytes / sector_bytes);
        ++in_bank[word % banks];
      }
      if (request.is_shared) {
        total_.bank_conflicts +=
            std::ranges::max(in_bank) - (std::ssize(words) + banks - 1) / banks;
      } else {
        total_.sector_bytes += std::ssize(sectors) * sector_bytes;
      }
    }
  }
  requests_.clear();
  counts_.clear();
  return total_;
}

Traffic measure(const std::function<void()>& work) {
  TrafficMeter meter;
  TrafficMeter::current = &meter;
  const std::unique_ptr<TrafficMeter, void (*)(TrafficMeter*)> stops(
      &meter, [](TrafficMeter*) { TrafficMeter::current = nullptr; });
  work();
  return meter.end_block();
}

}  // namespace ridgeline::simulator
