#include "checker/checker.h"

#include <algorithm>
#include <array>

thread_local Checker* next_checker;

// The keys of an access's thread, warp and block.
static std::array<uint64_t, 3> scopes_of(const Access& access) {
  uint64_t block = uint64_t(access.block) << 12, thread = access.thread;
  return {block | thread, block | 1024 | thread / 32, block | 2048};
}

Checker::Checker(std::vector<std::pair<uintptr_t, uintptr_t>> written, bool serial) : serial(serial) {
  std::sort(written.begin(), written.end());
  for (size_t i = 0; i < written.size();) {
    auto [begin, end] = written[i];
    for (i++; i < written.size() && written[i].first < end; i++) end = std::max(end, written[i].second);
    if (begin < end) shadows_.emplace_back(begin, end);
  }
}

Shadow* Checker::shadow_of(uintptr_t address, uint64_t size) {
  for (Shadow& shadow : shadows_)
    if (shadow.holds(address, size)) return &shadow;
  return nullptr;
}

void Checker::report(const Fault& found) {
  std::lock_guard lock(reporting_);
  if (!fault || found.parties[0].block < fault->parties[0].block) fault = found;
}

void Checker::publish(const Access& by, uint64_t warp_time, uint64_t barrier_time) {
  const uint64_t covered[] = {by.time, warp_time, barrier_time};
  const auto scopes = scopes_of(by);
  for (size_t i = 0; i < scopes.size(); i++) {
    if (!covered[i]) continue;
    Publication& last = publications_[scopes[i]];
    if (covered[i] > last.covered) last = {last.covered, covered[i], by.time};
  }
}

bool Checker::is_published(const Access& access, uint64_t acquired) const {
  if (access.time < grid_time) return true;
  if (access.time > acquired) return false;
  if (access.event >= ATOMIC && access.event != WRITE) return true;  // each of these can carry a signal itself
  for (uint64_t scope : scopes_of(access)) {
    auto found = publications_.find(scope);
    if (found == publications_.end()) continue;
    const Publication& last = found->second;
    if (access.time < last.earlier || (access.time < last.covered && last.at <= acquired)) return true;
  }
  return false;
}
