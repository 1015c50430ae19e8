#include "tier/disk/reader.hpp"

#include "net/mailbox.hpp"
#include "observe/log.hpp"

namespace herdless::disk {
namespace {

constexpr Duration read_timeout = 1s;
// A response that has begun cannot turn to the origin.
constexpr Duration piece_timeout = 30s;
constexpr size_t most_jobs = 10'000;

}  // namespace

Task<cache::EntryPtr> SegmentReader::read_entry(const Wanted& wanted, CopyInfo info) {
  const SegmentPtr segment = shared_.segments.find(segment_of(info.position));
  if (!segment) co_return nullptr;
  if (info.size <= largest_at_once) {
    thread_local std::vector<char> buffer(largest_at_once);
    if (segment->read_if_cached(offset_of(info.position), std::span(buffer).first(info.size)))
      co_return entry_in({buffer.data(), info.size}, info, wanted.key, wanted.route, wanted.place);
  }
  const std::shared_ptr<const policy::Route> route(wanted.route_owner, &wanted.route);
  const Job job = [this, info, segment, route, key = std::string(wanted.key), place = wanted.place] {
    const auto buffer = std::make_unique_for_overwrite<char[]>(info.size);
    const bool is_read = segment->read(offset_of(info.position), {buffer.get(), info.size});
    return entry_in({buffer.get(), is_read ? info.size : 0}, info, key, *route, place);
  };
  const JobId id(Kind::entry, info.position, info.size);
  co_return co_await run_on_thread<cache::EntryPtr>(wanted.loop, id, job);
}

Task<SegmentReader::Text> SegmentReader::read_start(net::Loop& loop, const SegmentPtr& segment,
                                                    const CopyInfo& info) {
  return run_on_thread<Text>(loop, {Kind::start, info.position, info.size}, [this, info, segment] {
    std::string start = read_verified_start(*segment, info.position, info.size);
    if (start.empty()) note_damage(info);
    return start.empty() ? nullptr : std::make_shared<const std::string>(std::move(start));
  });
}

Task<SegmentReader::Text> SegmentReader::read_piece(net::Loop& loop, SegmentPtr segment, Position position,
                                                    size_t size) {
  const auto piece = std::make_shared<std::string>(size, '\0');
  if (segment->read_if_cached(offset_of(position), *piece)) co_return piece;
  const Job job = [=] { return Text(segment->read(offset_of(position), *piece) ? piece : nullptr); };
  const JobId id(Kind::piece, position, size);
  co_return co_await run_on_thread<Text>(loop, id, job);
}

cache::EntryPtr SegmentReader::entry_in(std::string_view bytes, const CopyInfo& info, std::string_view key,
                                        const policy::Route& route, cache::Body::Place place) {
  const std::optional<Frame> frame = Frame::read_whole(bytes, info.position, shared_.timeline);
  if (!frame) return note_damage(info), nullptr;
  if (frame->record.key != key) return nullptr;
  if (!info.is_verified)
    shared_.index.change(info.id(), [&](CopyInfo& own) { own.is_verified |= own.position == info.position; });
  return frame->into_entry(shared_.store.memory(), route, place);
}

void SegmentReader::note_damage(const CopyInfo& info) {
  ++shared_.counts.failures;
  observe::log_warning("disk damage", shared_.plan.name + " has a damaged page, which is dropped");
  const std::optional<CopyInfo> current = shared_.index.find(info.id());
  if (current && current->position == info.position) shared_.discard(info.id());
}

template <typename Value>
Task<Value> SegmentReader::run_on_thread(net::Loop& loop, JobId id, Job job) {
  net::Mailbox<std::any> mailbox(loop);
  const Duration timeout = std::get<Kind>(id) == Kind::piece ? piece_timeout : read_timeout;
  std::any result;
  if (add_job(id, job, mailbox.sender())) result = co_await mailbox.receive(net::now() + timeout);
  if (result.has_value()) co_return std::any_cast<Value>(result);
  ++shared_.counts.skipped;
  observe::log_warning("slow disk", shared_.plan.name + " is too slow, so its pages come from the origin");
  co_return nullptr;
}

bool SegmentReader::add_job(const JobId& id, const Job& job, std::function<void(std::any)> done) {
  const std::lock_guard lock(mutex_);
  if (jobs_.empty()) last_progress_ = net::now();
  const bool is_stuck = net::now() > last_progress_ + read_timeout || jobs_.size() >= most_jobs;
  if (is_stuck && std::get<Kind>(id) != Kind::piece) return false;
  auto& waiting = jobs_[id];
  waiting.push_back(std::move(done));
  if (waiting.size() > 1) return true;

  const auto thread = static_cast<size_t>(std::ranges::min_element(queued_) - queued_.begin());
  ++queued_[thread];
  threads_[thread].add([this, thread, id, job] {
    const std::any result = job();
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
