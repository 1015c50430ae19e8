#include "proxy/fetch/next_slice.hpp"

#include "cache/flight/slice.hpp"
#include "proxy/fetch/run.hpp"

namespace herdless::proxy {
namespace {

constexpr Duration patience_without_readers = 500ms;
// These are for a disk that is behind. A reader loses little, however slow the disk is.
constexpr Duration longest_pause_with_readers = 10ms;
constexpr Duration longest_pause_alone = 1s;

}  // namespace

Task<> run_next_slice(Worker& worker, std::shared_ptr<const Site> site, std::unique_ptr<cache::Fill> fill,
                      std::unique_ptr<Fetch> fetch) {
  cache::Flight& flight = fill->flight();
  const cache::Download& download = *flight.download;
  // Other work gets a turn, and the flights of slices that have arrived already do not nest on the stack.
  co_await net::sleep_for(worker.loop, 0s);
  const Duration pause = download.reader_count() > 0 ? longest_pause_with_readers : longest_pause_alone;
  co_await worker.storage.tiers.wait_for_writes(worker.loop, pause);

  net::Event joined(worker.loop);
  flight.on_reader_progress(joined.notifier());
  net::Wake wake = net::Wake::ready;
  while (flight.reader_count() == 0 && !download.reads_ahead(flight.slice, worker.storage.store)) {
    if (wake == net::Wake::timeout && download.reader_count() == 0 && fill->drop_if_unwanted()) co_return;
    wake = co_await joined.wait(net::now() + patience_without_readers);
    if (wake == net::Wake::cancelled) co_return;
  }
  fill->open_slice(worker.now());
  start_flight(worker, std::move(site), std::move(*fill), {}, std::move(fetch));
}

}  // namespace herdless::proxy
