#include "tier/disk/disk.hpp"

#include "net/mailbox.hpp"
#include "observe/log.hpp"
#include "tier/disk/reader.hpp"
#include "tier/disk/writer/writer.hpp"

namespace herdless::disk {
namespace {

constexpr Duration patience_with_purge = 30s;
constexpr Duration longest_burst = 1s;
constexpr int8_t most_heat = 8;
// A page moves up if it is asked for again before this part of memory's pages could have been.
constexpr size_t part_of_memory_between_hits = 32;
// Of a frame, up to its body.
constexpr std::array<size_t, 2> start_sizes{768, 8192};

// A disk may be away, and that costs only the tier.
const Settings& checked(const Settings& settings) {
  check_paths(settings.snapshot_alone());
  return settings;
}

// Works out which of a page's spots is a request's, as their Vary becomes known.
class VariantFinder {
 public:
  explicit VariantFinder(const policy::Request& request) : request_(request) { learn(""); }

  void learn(std::string_view vary) {
    const uint32_t variant = vary.empty() ? Name::variant_of(vary, request_.partition)
                                          : Name::variant_of(vary, policy::variant_values(request_, vary));
    known_.emplace_back(Spot::vary_of(vary), variant);
  }
  bool may_be(const Spot& spot) const {
    const auto found = std::ranges::find(known_, spot.vary, &std::pair<uint8_t, uint32_t>::first);
    return found == known_.end() || std::ranges::count(known_, std::pair(spot.vary, spot.variant)) > 0;
  }

 private:
  const policy::Request& request_;
  boost::container::small_vector<std::pair<uint8_t, uint32_t>, 2> known_;
};

// A flight's page will join the write queue, so the flight first waits a little for room there.
class QueueClaim final : public tier::Claim {
 public:
  QueueClaim(tier::Tier& disk, net::Loop& loop) : disk_(disk), loop_(loop) {}
  Task<> look_up() override { return disk_.wait_for_writes(loop_, 50ms); }

 private:
  tier::Tier& disk_;
  net::Loop& loop_;
};

}  // namespace

struct Disk::Parts {
  Parts(const Settings& settings, cache::Store& store, bool is_successor)
      : shelf(checked(settings), store), agenda(is_successor ? Agenda::Hold::awaited : Agenda::Hold::held) {
    store.set_backing(&intake);
  }
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;
  ~Parts() {
    writer.reset();
    shelf.store.set_backing(nullptr);
  }

  void note_damage(const Spot& spot) {
    ++shelf.counts.failures;
    observe::log_warning("disk damage", shelf.settings.name() + " has a damaged page, which is dropped");
    if (const auto current = shelf.directory.find(spot.name()); current && current->place == spot.place)
      intake.doom(spot.name());
  }
  void count_hit(const Spot& spot) {
    shelf.counts.hits.fetch_add(1, std::memory_order_relaxed);
    if (spot.heat >= most_heat) return;
    shelf.directory.change(spot.name(), [](Spot& own) {
      own.heat = std::min(most_heat, static_cast<int8_t>(std::max<int8_t>(own.heat, 0) + 2));
    });
  }
  // As for a fill, slow readers may hold only so much.
  bool has_memory_for(const Spot& spot) const {
    const cache::Memory& memory = shelf.store.memory();
    return spot.size < cache::Body::file_threshold || memory.lent() < memory.limit() / 2;
  }

  Shelf shelf;
  Agenda agenda;
  Intake intake{shelf, agenda};
  Sieve recent{size_t{1} << 20U};
  Reader reader{shelf, [this](const Spot& spot) { note_damage(spot); }};
  std::atomic<Time> abreast_at{};
  std::optional<Writer> writer;
};

Disk::Disk(const Settings& settings, cache::Store& store, std::shared_ptr<const policy::Routes> routes,
           Clocks clocks, bool is_successor)
    : parts_(std::make_unique<Parts>(settings, store, is_successor)) {
  Parts& own = *parts_;
  Restore restore(own.shelf, std::move(routes), clocks);
  own.writer.emplace(own.shelf, own.agenda, own.intake, std::move(restore), std::move(clocks),
                     [&own] { own.reader.note_open(); });
}

Disk::~Disk() = default;

void Disk::release() {
  parts_->writer->stop(true);
}

void Disk::take_over() {
  parts_->agenda.take_over();
}

bool Disk::is_popular(std::string_view key) {
  cache::Store& store = parts_->shelf.store;
  if (parts_->shelf.settings.is_snapshot() || store.has_room_for(store.memory().limit() / 16)) return true;
  // The page that it would push out may have yet to be written.
  return parts_->recent.has_seen(hash_of(key), store.totals().entries / part_of_memory_between_hits + 16) &&
         !is_behind();
}

std::optional<Cached> Disk::peek(const policy::Request& request, bool can_compress) {
  const Shelf& shelf = parts_->shelf;
  if (shelf.state != Shelf::State::open) return std::nullopt;
  const Directory::Copies copies = shelf.directory.copies_of(hash_of(request.key));
  if (copies.spots.size() != 1 || !copies.unwritten.empty()) return std::nullopt;
  const Spot& spot = copies.spots.front();
  if (!spot.is_checked || spot.size < cache::Body::file_threshold || spot.size > Reader::largest_at_once)
    return std::nullopt;

  const uint64_t offset = offset_of(spot.place);
  SegmentPtr segment = shelf.segments.find(segment_of(spot.place));
  if (!segment) return std::nullopt;
  std::optional<Frame> frame;
  for (size_t i = 0; i < start_sizes.size() && !frame; ++i) {
    thread_local std::array<char, start_sizes.back()> start;
    if (!segment->read_if_cached(offset, std::span(start).first(start_sizes[i]))) return std::nullopt;
    frame = Frame::read_start({start.data(), start_sizes[i]}, shelf.timeline);
  }
  if (!frame || frame->record.key != request.key || !segment->can_send(offset, spot.size))
    return std::nullopt;
  const cache::Answer& answer = frame->record.answer;
  const auto times = shelf.current_times(request.key, answer,
                                         policy::capped(frame->record.freshness, *request.route), spot.place);
  const bool has_smaller_form =
      frame->forms_are == Frame::Forms::some || (frame->forms_are == Frame::Forms::not_made && can_compress);
  if (!times || (answer.is_compressible && has_smaller_form && http::wants_a_coding(request.head->fields)))
    return std::nullopt;
  parts_->count_hit(spot);
  const http::Bytes body{nullptr, frame->body_size, segment->descriptor(), offset + frame->body_offset, true};
  return Cached{answer, *times, body, std::move(segment)};
}

Task<cache::BackingCopy> Disk::recall(net::Loop& loop, const policy::Request& request,
                                      cache::Body::Place place) {
  Parts& own = *parts_;
  if (own.shelf.state == Shelf::State::opening)
    co_await own.reader.await_shelf(loop, request.route->wait_timeout / 2);
  if (own.shelf.state != Shelf::State::open) co_return cache::BackingCopy();
  const Directory::Copies copies = own.shelf.directory.copies_of(hash_of(request.key));
  for (const cache::EntryPtr& entry : copies.unwritten) {
    if (entry->answer().matches(request)) co_return cache::BackingCopy{entry, nowhere};
  }
  const Reader::Subrequest subrequest{loop, request.key, {request.site, request.route}, place};
  VariantFinder finder(request);
  for (const Spot& spot : copies.spots) {
    if (!finder.may_be(spot) || !own.has_memory_for(spot)) continue;
    cache::EntryPtr entry = co_await own.reader.read(subrequest, spot);
    // Its segment may have been emptied just now, and the caller can tell from the place.
    if (!entry)
      co_return cache::BackingCopy{nullptr,
                                   own.shelf.segments.find(segment_of(spot.place)) ? nowhere : spot.place};
    if (entry->answer().matches(request) &&
        (entry->answer().is_outline || entry->body().size <= own.shelf.store.settings().max_object)) {
      own.count_hit(spot);
      co_return cache::BackingCopy{std::move(entry), spot.place};
    }
    finder.learn(entry->answer().vary);
  }
  co_return cache::BackingCopy();
}

Task<> Disk::read_all(net::Loop& loop, std::string key, std::shared_ptr<const policy::Route> route,
                      std::vector<cache::EntryPtr>& found) {
  Parts& own = *parts_;
  cache::Store& store = own.shelf.store;
  if (own.shelf.state == Shelf::State::opening)
    co_await own.reader.await_shelf(loop, route->wait_timeout / 2);
  if (own.shelf.state != Shelf::State::open) co_return;
  const auto take = [&](const cache::BackingCopy& recalled) {
    if (!recalled.entry || recalled.entry->answer().rules != route->rules) return;
    cache::Store::PageLock(store, key).restore(recalled);
    store.note_growth();
    found.push_back(recalled.entry);
  };
  const Directory::Copies copies = own.shelf.directory.copies_of(hash_of(key));
  for (const cache::EntryPtr& entry : copies.unwritten) take({entry, nowhere});
  const Reader::Subrequest subrequest{loop, key, route};
  const std::vector<cache::EntryPtr> in_memory = store.entries_of(key);
  for (const Spot& spot : copies.spots) {
    const auto is_it = [&](const cache::EntryPtr& entry) {
      return Name::of(key, entry->answer()) == spot.name();
    };
    if (std::ranges::any_of(in_memory, is_it)) continue;
    const cache::EntryPtr entry = co_await own.reader.read(subrequest, spot);
    if (entry) own.count_hit(spot);
    take({entry, spot.place});
  }
}

bool Disk::has(std::string_view key) const {
  return parts_->shelf.directory.has(hash_of(key));
}

bool Disk::is_behind() const {
  return parts_->shelf.is_behind();
}

Task<> Disk::wait_for_writes(net::Loop& loop, Duration longest) {
  std::atomic<Time>& abreast_at = parts_->abreast_at;
  const Time deadline = std::min(net::now() + longest, abreast_at.load() + longest_burst);
  for (bool running = true; running && is_behind() && net::now() < deadline;)
    running = co_await net::sleep_for(loop, 1ms);
  if (!is_behind()) abreast_at.store(net::now(), std::memory_order_relaxed);
}

std::unique_ptr<tier::Claim> Disk::claim(const tier::Caller& caller, cache::Fill&) {
  return std::make_unique<QueueClaim>(*this, caller.loop);
}

void Disk::follow_purges(bool) {
  parts_->agenda.follow_purges();
}

Task<tier::Receipt> Disk::confirm_purges(net::Loop& loop, uint64_t number) {
  net::Mailbox<std::optional<tier::Receipt>> confirmed(loop);
  parts_->agenda.confirm({number, confirmed.sender()});
  const std::optional<tier::Receipt> receipt = co_await confirmed.receive(net::now() + patience_with_purge);
  co_return receipt.value_or(tier::Receipt{.delay = {}, .danger = Writer::danger});
}

Totals Disk::totals() const {
  const Shelf& shelf = parts_->shelf;
  const auto& counts = shelf.counts;
  return {shelf.state == Shelf::State::open,
          shelf.directory.size(),
          counts.bytes,
          shelf.max_size(),
          counts.hits,
          counts.written_bytes,
          counts.evictions,
          counts.skipped,
          counts.failures,
          counts.saves};
}

}  // namespace herdless::disk
