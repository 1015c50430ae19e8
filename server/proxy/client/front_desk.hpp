#pragma once

#include "cache/store/hot_entries.hpp"
#include "observe/access_log.hpp"
#include "proxy/worker.hpp"

namespace herdless::proxy {

// What a worker has for visitors, besides what it has for any request.
struct FrontDesk {
  Worker& worker;
  observe::WorkerCounters& counters;
  observe::AccessLog& access_log;
  cache::HotEntries hot_entries{worker.storage.store};
  policy::Request spare_request{};  // for its buffers
};

}  // namespace herdless::proxy
