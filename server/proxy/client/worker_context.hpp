#pragma once

#include <boost/intrusive/list.hpp>
#include "cache/store/hot_entries.hpp"
#include "observe/access_log.hpp"
#include "proxy/worker.hpp"

namespace herdless::proxy {

// A request that has not been sent a head yet. It removes itself from its list when it is destroyed.
struct Unanswered
    : boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
  Time since;
};

// What a worker has for visitors, besides what it has for any request.
struct WorkerContext {
  // The worker calls this about once a second.
  void count_long_waits() {
    constexpr Duration long_wait = 5s;
    const Time now = worker.now();
    const auto count = std::ranges::count_if(
        unanswered, [&](const Unanswered& each) { return each.since + long_wait < now; });
    counters.long_waits.add(count - counters.long_waits.value());
  }

  Worker& worker;
  observe::WorkerCounters& counters;
  observe::AccessLog& access_log;
  cache::HotEntries hot_entries{worker.storage.store};
  boost::intrusive::list<Unanswered, boost::intrusive::constant_time_size<false>> unanswered{};
  policy::Request spare_request{};  // the next request reuses its buffers
};

}  // namespace herdless::proxy
