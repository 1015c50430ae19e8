#include "cache/store/evictor.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <sstream>

namespace herdless::cache {
namespace {

// An eviction takes about a tenth of the time of a miss.
constexpr size_t workers_for_an_evictor = 8;

int64_t resident_heap_bytes() {
  static const int statistics = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  std::array<char, 128> text{};
  if (pread(statistics, text.data(), text.size() - 1, 0) < 0) return 0;
  int64_t resident = 0;
  int64_t of_files = 0;
  std::istringstream(text.data()).ignore(text.size(), ' ') >> resident >> of_files;
  return (resident - of_files) * sysconf(_SC_PAGESIZE);
}

}  // namespace

Evictor::Evictor(Store& store, size_t workers)
    : store_(store), threads_(1 + workers / workers_for_an_evictor) {
  resident_heap_bytes();  // opens its file now, while there are descriptors to be had
  store.on_growth([this] { return keep_headroom(); });
}

void Evictor::evict() {
  PageHeap::instance().measure();
  if (connections_ != nullptr) {
    const size_t allowed = part::overhead(store_.memory().limit()) + Transit::allowance * *connections_;
    store_.set_excess(std::max<int64_t>(trim_heap_if_due() - static_cast<int64_t>(allowed), 0));
  }
  is_all_in_use_ = !store_.has_room_for(headroom()) && !store_.evict(2 * headroom());
  trim_heap_if_due();
}

bool Evictor::keep_headroom() {
  if (store_.has_room_for(headroom())) return true;
  if (!is_due_.exchange(true)) threads_.front().add([this] { is_due_ = false, evict(); });
  return !is_all_in_use_ || !store_.memory().exceeded();
}

// Gives free heap back to the system, both malloc's and the pages' own, once the slack has grown by a step.
// Returns the slack, which is the resident heap that the pages do not need.
int64_t Evictor::trim_heap_if_due() {
  const size_t step = std::max(size_t{512} << 10U, part::untrimmed_heap(store_.memory().limit()));
  const auto needed = static_cast<int64_t>(store_.heap_needed());
  const int64_t slack = resident_heap_bytes() - needed;
  if (slack < least_slack_) least_slack_ = slack;
  if (slack - static_cast<int64_t>(step) < least_slack_) return slack;
  PageHeap::instance().trim();
  malloc_trim(0);
  return least_slack_ = resident_heap_bytes() - needed;
}

}  // namespace herdless::cache
