#include "tier/disk/reader.hpp"

#include "net/mailbox.hpp"
#include "observe/log.hpp"

namespace herdless::disk {
namespace {

// For each request, and for all of them after a start. Past either, its page comes from the origin.
constexpr Duration patience_with_index = 800ms;
constexpr Duration longest_opening = 10s;
constexpr Duration patience_with_read = 1s;
constexpr size_t most_reads = 10'000;

}  // namespace

Task<> Reader::await_shelf(net::Loop& loop, Duration patience) {
  const Time now = net::now();
  if (!shelf_.is_migrating) patience = std::min(patience, patience_with_index);
  const Time deadline =
      std::min(now + patience, std::min(now, shelf_.opening_since.load()) + longest_opening);
  net::Event opened(loop);
  {
    const std::lock_guard lock(mutex_);
    if (shelf_.state != Shelf::State::opening || deadline <= now) co_return;
    awaiting_shelf_.push_back(opened.notifier());
  }
  co_await opened.wait(deadline);
}

void Reader::note_open() {
  const std::lock_guard lock(mutex_);
  for (const auto& wake : std::exchange(awaiting_shelf_, {})) wake();
}

Task<cache::EntryPtr> Reader::read(const Subrequest& subrequest, Spot spot) {
  SegmentPtr segment = shelf_.segments.find(segment_of(spot.place));
  if (!segment) co_return nullptr;
  if (spot.size <= largest_at_once) {
    thread_local std::vector<char> buffer(largest_at_once);
    if (segment->read_if_cached(offset_of(spot.place), std::span(buffer).first(spot.size)))
      co_return entry_in({buffer.data(), spot.size}, spot, subrequest.key, *subrequest.route,
                         subrequest.place);
  }
  net::Mailbox<std::optional<cache::EntryPtr>> mailbox(subrequest.loop);
  std::optional<cache::EntryPtr> entry;
  if (ask_thread(subrequest, spot, std::move(segment), mailbox.sender()))
    entry = co_await mailbox.receive(net::now() + patience_with_read);
  if (!entry) skip();
  co_return entry.value_or(nullptr);
}

cache::EntryPtr Reader::entry_in(std::string_view bytes, const Spot& spot, std::string_view key,
                                 const policy::Route& route, cache::Body::Place place) {
  const std::optional<Frame> frame = Frame::read_whole(bytes, spot.place, shelf_.timeline);
  if (!frame) return on_damage_(spot), nullptr;
  if (frame->record.key != key) return nullptr;
  if (!spot.is_checked)
    shelf_.directory.change(spot.name(), [&](Spot& own) { own.is_checked |= own.place == spot.place; });
  return frame->into_entry(shelf_.store.memory(), route, place);
}

bool Reader::ask_thread(const Subrequest& subrequest, const Spot& spot, SegmentPtr segment, Done done) {
  const std::lock_guard lock(mutex_);
  if (reads_.empty()) last_progress_ = net::now();
  if (net::now() > last_progress_ + patience_with_read || reads_.size() >= most_reads) return false;
  std::vector<Done>& waiting = reads_[spot.place];
  waiting.push_back(std::move(done));
  if (waiting.size() > 1) return true;

  const auto thread = static_cast<size_t>(std::ranges::min_element(queued_) - queued_.begin());
  ++queued_[thread];
  threads_[thread].add([this, thread, spot, segment = std::move(segment), key = std::string(subrequest.key),
                        route = subrequest.route, place = subrequest.place] {
    const auto buffer = std::make_unique_for_overwrite<char[]>(spot.size);
    const bool is_read = segment->read(offset_of(spot.place), {buffer.get(), spot.size});
    const cache::EntryPtr entry = entry_in({buffer.get(), is_read ? spot.size : 0}, spot, key, *route, place);
    std::unique_lock relock(mutex_);
    --queued_[thread];
    last_progress_ = net::now();
    const auto finished = reads_.extract(spot.place);
    relock.unlock();
    for (const Done& each : finished.mapped()) each(entry);
  });
  return true;
}

void Reader::skip() {
  ++shelf_.counts.skipped;
  observe::log_warning("slow disk",
                       shelf_.settings.name() + " is too slow, so its pages come from the origin");
}

}  // namespace herdless::disk
