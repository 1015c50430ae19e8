#include "tier/disk/reader.hpp"

#include "net/mailbox.hpp"
#include "observe/log.hpp"

namespace herdless::disk {
namespace {

// The first limit is for each request, and the second for all of them after a start. Past either, the page
// comes from the origin.
constexpr Duration patience_with_index = 800ms;
constexpr Duration longest_opening = 10s;
constexpr Duration patience_with_read = 1s;
// A response that has begun cannot turn to the origin.
constexpr Duration patience_with_piece = 30s;
constexpr size_t most_jobs = 10'000;

}  // namespace

Task<> Reader::await_index(net::Loop& loop, Duration patience) {
  const Time now = net::now();
  if (!shared_.is_migrating) patience = std::min(patience, patience_with_index);
  const Time deadline =
      std::min(now + patience, std::min(now, shared_.opening_since.load()) + longest_opening);
  net::Event opened(loop);
  {
    const std::lock_guard lock(mutex_);
    if (shared_.state != SharedState::State::opening || deadline <= now) co_return;
    awaiting_index_.push_back(opened.notifier());
  }
  co_await opened.wait(deadline);
}

void Reader::note_open() {
  const std::lock_guard lock(mutex_);
  for (const auto& wake : std::exchange(awaiting_index_, {})) wake();
}

Task<cache::EntryPtr> Reader::read_entry(const Wanted& wanted, CopyInfo info) {
  const SegmentPtr segment = shared_.segments.find(segment_of(info.position));
  if (!segment) co_return nullptr;
  if (info.size <= largest_at_once) {
    thread_local std::vector<char> buffer(largest_at_once);
    if (segment->read_if_cached(offset_of(info.position), std::span(buffer).first(info.size)))
      co_return entry_in({buffer.data(), info.size}, info, wanted.key, wanted.route, wanted.place);
  }
  const std::shared_ptr<const policy::Route> route(wanted.route_owner, &wanted.route);
  const std::function<Result()> job = [this, info, segment, route, key = std::string(wanted.key),
                                       place = wanted.place] {
    const auto buffer = std::make_unique_for_overwrite<char[]>(info.size);
    const bool is_read = segment->read(offset_of(info.position), {buffer.get(), info.size});
    return Result{.entry = entry_in({buffer.get(), is_read ? info.size : 0}, info, key, *route, place)};
  };
  const JobId id(Kind::entry, info.position, info.size);
  const Result result = co_await run_on_thread(wanted.loop, id, job);
  co_return result.entry;
}

Task<Reader::Text> Reader::read_start(net::Loop& loop, SegmentPtr segment, CopyInfo info) {
  const std::function<Result()> job = [this, info, segment] {
    std::string start = read_verified_start(*segment, info.position, info.size);
    if (start.empty()) return on_damage_(info), Result();
    return Result{.text = std::make_shared<const std::string>(std::move(start))};
  };
  const JobId id(Kind::start, info.position, info.size);
  const Result result = co_await run_on_thread(loop, id, job);
  co_return result.text;
}

Task<Reader::Text> Reader::read_piece(net::Loop& loop, SegmentPtr segment, Position position, size_t size) {
  const auto piece = std::make_shared<std::string>(size, '\0');
  if (segment->read_if_cached(offset_of(position), *piece)) co_return piece;
  const std::function<Result()> job = [segment, position, piece] {
    return Result{.text = segment->read(offset_of(position), *piece) ? piece : nullptr};
  };
  const JobId id(Kind::piece, position, size);
  const Result result = co_await run_on_thread(loop, id, job);
  co_return result.text;
}

cache::EntryPtr Reader::entry_in(std::string_view bytes, const CopyInfo& info, std::string_view key,
                                 const policy::Route& route, cache::Body::Place place) {
  const std::optional<Frame> frame = Frame::read_whole(bytes, info.position, shared_.timeline);
  if (!frame) return on_damage_(info), nullptr;
  if (frame->record.key != key) return nullptr;
  if (!info.is_verified)
    shared_.index.change(info.id(), [&](CopyInfo& own) { own.is_verified |= own.position == info.position; });
  return frame->into_entry(shared_.store.memory(), route, place);
}

Task<Reader::Result> Reader::run_on_thread(net::Loop& loop, JobId id, const std::function<Result()>& job) {
  net::Mailbox<std::optional<Result>> mailbox(loop);
  const Duration patience = std::get<Kind>(id) == Kind::piece ? patience_with_piece : patience_with_read;
  std::optional<Result> result;
  if (add_job(id, job, mailbox.sender())) result = co_await mailbox.receive(net::now() + patience);
  if (result) co_return *result;
  ++shared_.counts.skipped;
  observe::log_warning("slow disk", shared_.plan.name + " is too slow, so its pages come from the origin");
  co_return Result();
}

bool Reader::add_job(const JobId& id, const std::function<Result()>& job, std::function<void(Result)> done) {
  const std::lock_guard lock(mutex_);
  if (jobs_.empty()) last_progress_ = net::now();
  const bool is_stuck = net::now() > last_progress_ + patience_with_read || jobs_.size() >= most_jobs;
  if (is_stuck && std::get<Kind>(id) != Kind::piece) return false;
  auto& waiting = jobs_[id];
  waiting.push_back(std::move(done));
  if (waiting.size() > 1) return true;

  const auto thread = static_cast<size_t>(std::ranges::min_element(queued_) - queued_.begin());
  ++queued_[thread];
  threads_[thread].add([this, thread, id, job] {
    const Result result = job();
    std::unique_lock relock(mutex_);
    --queued_[thread];
    last_progress_ = net::now();
    const auto finished = jobs_.extract(id);
    relock.unlock();
    for (const auto& each : finished.mapped()) each(result);
  });
  return true;
}

}  // namespace herdless::disk
