#include "cache/store/heap_trimmer.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "cache/budget/parts.hpp"
#include "cache/object/page_heap.hpp"

namespace herdless::cache {

HeapTrimmer::HeapTrimmer() : statistics_(open("/proc/self/statm", O_RDONLY | O_CLOEXEC)) {}

HeapTrimmer::~HeapTrimmer() {
  close(statistics_);
}

void HeapTrimmer::trim_if_due(size_t needed, size_t limit) {
  const auto step = static_cast<int64_t>(std::max(size_t{512} << 10U, part::untrimmed_heap(limit)));
  const auto slack = [&] { return resident_bytes() - static_cast<int64_t>(needed); };
  const int64_t now = slack();
  if (now < least_slack_) least_slack_ = now;
  if (now - step < least_slack_) return;
  PageHeap::instance().trim();
  malloc_trim(0);
  least_slack_ = slack();
}

int64_t HeapTrimmer::resident_bytes() const {
  std::array<char, 128> text{};
  if (pread(statistics_, text.data(), text.size() - 1, 0) < 0) return 0;
  int64_t mapped = 0;
  int64_t resident = 0;
  int64_t of_files = 0;
  std::istringstream(text.data()) >> mapped >> resident >> of_files;
  return (resident - of_files) * sysconf(_SC_PAGESIZE);
}

}  // namespace herdless::cache
