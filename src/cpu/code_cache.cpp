#include "cpu/code_cache.h"

#include <list>
#include <map>
#include <optional>

#include "core/fork_safe.h"

namespace ridgeline::cpu {
namespace {

class CodeCache {
 public:
  std::size_t limit = default_code_cache_limit;

  /// Made on demand, so that merely asking for statistics does not start LLVM.
  Compiler& compiler() { return compiler_ ? *compiler_ : compiler_.emplace(); }

  CodeCacheStats stats() const { return {compilations_, std::ssize(entries_)}; }

  std::shared_ptr<const Code> find_or_compile(const plan::CodeSpec& spec) {
    if (const auto found = entries_.find(spec); found != entries_.end()) {
      by_age_.splice(by_age_.end(), by_age_, found->second.age);
      return found->second.code;
    }
    std::shared_ptr<const Code> code = compiler().compile(spec);
    ++compilations_;
    auto& [key, entry] = *entries_.emplace(spec, Entry{code, {}}).first;
    entry.age = by_age_.insert(by_age_.end(), &key);
    evict();
    return code;
  }

  /// Code that only the cache holds is run by no thread, and none can take it without our lock.
  void evict() {
    for (auto it = by_age_.begin(); entries_.size() > limit && it != by_age_.end();) {
      const auto entry = entries_.find(**it);
      if (entry->second.code.use_count() > 1) {
        ++it;
        continue;
      }
      it = by_age_.erase(it);
      entries_.erase(entry);
    }
  }

 private:
  using Ages = std::list<const plan::CodeSpec*>;
  struct Entry {
    std::shared_ptr<const Code> code;
    Ages::iterator age;
  };

  std::optional<Compiler> compiler_;
  std::map<plan::CodeSpec, Entry> entries_;
  Ages by_age_;
  std::int64_t compilations_ = 0;
};

using Cache = core::Locked<CodeCache>;

}  // namespace

std::shared_ptr<const Code> code_for(const plan::CodeSpec& spec) {
  return Cache()->find_or_compile(spec);
}

std::string assembly_for(const plan::CodeSpec& spec) { return Cache()->compiler().assembly(spec); }

CodeCacheStats code_cache_stats() { return Cache()->stats(); }

void set_code_cache_limit(std::size_t count) {
  const Cache cache;
  cache->limit = count;
  cache->evict();
}

}  // namespace ridgeline::cpu
