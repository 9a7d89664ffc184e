// What the checker remembers of a range of memory: the latest accesses to each element.
#pragma once
#include <algorithm>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "compiler.h"

struct Access {
  uint64_t time : 46, thread : 10, event : 8;  // time 0: there was none
  uint32_t block, place;
};

struct Cell {
  Access write;
  Access others[2];  // of the reads and atomics since: the oldest that nothing has followed, and the latest
};

// Pages get their cells when they are touched, one for each unit of the smallest access so far.
class Shadow {
 public:
  Shadow(uintptr_t begin, uintptr_t end)
      : begin_(begin), bytes_(end - begin), origin_(begin - begin % PAGE_BYTES), pages_((end - origin_) / PAGE_BYTES + 1) {}

  bool holds(uintptr_t address, uint64_t size) const {
    return address - begin_ < bytes_ && size <= bytes_ - (address - begin_);
  }

  std::mutex& mutex_of(uintptr_t address) { return pages_[(address - origin_) / PAGE_BYTES].mutex; }
  static uint64_t rest_of_page(uintptr_t address) { return PAGE_BYTES - address % PAGE_BYTES; }

  // The cells of some bytes within one page.
  std::pair<Cell*, Cell*> cells(uintptr_t address, uint64_t size) {
    Page& page = pages_[(address - origin_) / PAGE_BYTES];
    unsigned shift = lowest_bit(address | size | LARGEST_UNIT);
    if (shift < page.shift) page.divide(shift);
    Cell* first = &page.cells[address % PAGE_BYTES >> page.shift];
    return {first, first + (size >> page.shift)};
  }

  // The one cell of an aligned access of the size that its page already has; otherwise null.
  Cell* exact_cell(uintptr_t address, uint64_t size) {
    Page& page = pages_[(address - origin_) / PAGE_BYTES];
    bool fits = size == 1ull << page.shift && !(address & (size - 1));
    return fits ? &page.cells[address % PAGE_BYTES >> page.shift] : nullptr;
  }

 private:
  static constexpr uintptr_t PAGE_BYTES = 1024, LARGEST_UNIT = 16;

  struct Page {
    std::unique_ptr<Cell[]> cells;
    unsigned shift = 63;  // untouched
    std::mutex mutex;

    void divide(unsigned finer) {
      auto divided = std::make_unique<Cell[]>(PAGE_BYTES >> finer);
      for (size_t i = 0; cells && i < PAGE_BYTES >> finer; i++) divided[i] = cells[i >> (shift - finer)];
      cells = std::move(divided), shift = finer;
    }
  };

  uintptr_t begin_, bytes_, origin_;
  std::vector<Page> pages_;
};
