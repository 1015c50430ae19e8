#include "proxy/fetch/run.hpp"

#include "cache/flight/slice.hpp"
#include "net/reserve.hpp"
#include "observe/log.hpp"

namespace herdless::proxy {
namespace {

using cache::Step;
using net::Fault;
using Pace = cache::Broadcast::Pace;

constexpr Duration patience_with_laggards = 5s;
constexpr Duration patience_without_readers = 500ms;
// A slice waits this long for a disk that is behind, so a reader loses little however slow the disk is.
constexpr Duration longest_pause_with_readers = 10ms;
constexpr Duration longest_pause_alone = 1s;

// Does the waiting and the I/O of each step. Every method moves the flight on, or takes in one piece of its
// body.
class FlightRun final : public Fetch::Requester {
 public:
  FlightRun(Worker& worker, std::shared_ptr<const Site> site, cache::Fill&& fill,
            std::weak_ptr<Handover> cause)
      : worker_(worker), site_(std::move(site)), fill_(std::move(fill)), cause_(std::move(cause)) {}
  ~FlightRun() override {
    if (const auto handover = cause_.lock()) handover->is_settled = true, handover->tell();
  }

  static Task<> run(std::unique_ptr<FlightRun> self, std::unique_ptr<Fetch> begun) {
    self->fetch_ = std::move(begun);
    if (self->fetch_ && self->fill_.step() != Step::fetching) self->follow_head(false);
    while (!has_ended(self->fill_.step())) co_await self->do_step();
    self->finish();
  }

 private:
  Task<> do_step() {
    switch (fill_.step()) {
      case Step::awaiting_turn: return await_turn();
      case Step::consulting: return consult_tiers();
      case Step::queued: return ask_origin();
      // Any other flight leaves this step within ask_origin().
      case Step::fetching: return open_next_slice();
      default: return take_piece();
    }
  }

  // The renders that the flight waits for have deadlines of their own.
  Task<> await_turn() {
    net::Event changed(worker_.loop);
    flight_.on_reader_progress(changed.notifier());
    while (fill_.step() == Step::awaiting_turn && !fill_.drop_if_unwanted()) {
      const net::Wake wake = co_await changed.wait(net::never);
      if (wake == net::Wake::cancelled) break_off();
    }
  }

  Task<> consult_tiers() {
    // Each node has its own slices.
    if (flight_.download) co_return fill_.queue();
    for (tier::Tier* each : worker_.storage.tiers) {
      auto claim = each->claim({worker_.loop, worker_.now, worker_.random}, fill_);
      if (!claim) continue;
      co_await worker_.storage.wait_for_room(worker_.loop);
      co_await claim->look_up();
      if (has_ended(fill_.step())) co_return;
      claims_.push_back(std::move(claim));
    }
    fill_.queue();
  }

  Task<> ask_origin() {
    fetch_.reset();
    // A slice counts as its file in the queue and in traces.
    const policy::Request& request = flight_.download ? flight_.download->request : flight_.request;
    const auto kind = flight_.background ? observe::FetchKind::background : observe::FetchKind::fill;
    fetch_ = std::make_unique<Fetch>(worker_, site_, request, kind);
    fetch_->slot_request().is_known_page = flight_.is_known_page;
    fetch_->slot_request().urgent_from = flight_.urgent_from;
    const Fault fault = co_await fetch_->ask(request, *this);
    if (fault != Fault::none) co_return end_with(fault);
    const bool is_304 = fetch_->arrival().head.status == 304;
    if (is_304) co_await detach_if_superseded();
    fill_.take_head(fetch_->arrival(), worker_.random);
    follow_head(is_304);
  }

  void on_change(const std::function<void()>& wake) override { flight_.on_reader_progress(wake); }
  size_t waiters() override { return flight_.reader_count(); }
  bool is_wanted() override { return !fill_.drop_if_unwanted(); }
  origin::OutgoingRequest begin(const policy::Request& /*request*/) override {
    fill_.begin();
    const http::RequestHead& head = fill_.origin_request();
    if (head.is_get()) return {&head};
    return {&head, {http::Framing::Kind::length, flight_.body.size()}, {}, flight_.body};
  }
  Task<> on_interim(const http::ResponseHead& head) override {
    if (const auto handover = cause_.lock()) handover->interim.push_back(head), handover->tell();
    co_return;
  }

  // A slice's flight goes on with the rest of an open response once a client wants that slice. So a large
  // file is read only as fast as its clients read it, and no further once they have left.
  Task<> open_next_slice() {
    const cache::Download& download = *flight_.download;
    release_slot_and_pins();
    // Other work gets a turn, and the flights of slices that have arrived already do not nest on the stack.
    co_await net::sleep_for(worker_.loop, 0s);
    const Duration pause = download.reader_count() > 0 ? longest_pause_with_readers : longest_pause_alone;
    co_await worker_.storage.tiers.wait_for_writes(worker_.loop, pause);

    net::Event joined(worker_.loop);
    flight_.on_reader_progress(joined.notifier());
    net::Wake wake = net::Wake::ready;
    while (flight_.reader_count() == 0 && !download.reads_ahead(flight_.slice, worker_.storage.store)) {
      if (wake == net::Wake::timeout && download.reader_count() == 0 && fill_.drop_if_unwanted()) co_return;
      wake = co_await joined.wait(net::now() + patience_without_readers);
      if (wake == net::Wake::cancelled) co_return break_off();
    }
    purge_pin_.emplace(worker_.storage.store.purges());
    fill_.open_slice(worker_.now());
    follow_head(false);
  }

  // Prepares to read the body. If the answer is not shared, the request that caused it gets the fetch.
  void follow_head(bool was_304) {
    const cache::Arrival& arrival = fetch_->arrival();
    const auto handover = cause_.lock();
    if (handover && !arrival.cookies.empty()) handover->cookies = http::Fields::from_wire(arrival.cookies);
    // A large file takes as long as its readers do, which is not the origin's time.
    if (flight_.download) fetch_->give_slot_back();
    if (const auto size = fill_.slice_size()) fetch_->take_only(*size);
    if (!handover || (fill_.step() != Step::unshared && fill_.step() != Step::failed)) return;
    if (was_304 && arrival.head.status != 304) handover->body = flight_.previous->shared_body();
    handover->fetch = std::move(fetch_);
  }

  // The fetch goes on at its readers' pace, and must hold up neither other fetches nor the purge log.
  void release_slot_and_pins() {
    fetch_->give_slot_back();
    fetch_->purge_pin.reset();
    purge_pin_.reset();
  }

  // Returns false if no reader is left, or the loop is stopping.
  Task<bool> wait_for_readers() {
    release_slot_and_pins();
    publish();
    if (fill_.pace() == Pace::go) co_return true;
    net::Event reader_moved(worker_.loop);
    flight_.on_reader_progress(reader_moved.notifier());
    Time drop_at = net::never;
    for (Pace pace = fill_.pace(); pace != Pace::go; pace = fill_.pace()) {
      if (pace == Pace::abandoned) co_return false;
      drop_at = pace == Pace::held_up ? std::min(drop_at, net::now() + patience_with_laggards) : net::never;
      const net::Wake wake = co_await reader_moved.wait(drop_at);
      if (wake == net::Wake::cancelled) co_return false;
      if (wake == net::Wake::timeout) flight_.drop_laggards();
    }
    co_return true;
  }

  Task<> take_piece() {
    const bool is_storing = fill_.step() == Step::storing;
    if (is_storing) {
      co_await worker_.storage.wait_for_room(worker_.loop);
    } else {
      const bool is_wanted = co_await wait_for_readers();
      if (!is_wanted) co_return break_off();
    }
    const Time read_until = is_storing ? fetch_->deadline() : net::never;
    // A small body has usually come with the head.
    net::BodyPiece piece = fetch_->take_body();
    if (piece.fault == Fault::again) piece = co_await fetch_->read_body(read_until);
    // The fetch is out of time but has not failed, so the key is freed and the readers get the rest.
    if (piece.fault == Fault::body_timeout && !fetch_->has_failed())
      co_return fill_.stop_storing(policy::Reason::stream, worker_.now());
    if (piece.fault != Fault::none) co_return end_with(piece.fault);
    if (piece.last) fetch_->finish();
    if (const size_t size = fill_.room_to_wait_for(piece.data.size()); size > 0) {
      fetch_->give_slot_back();
      const Time deadline = net::now() + fill_.patience_for_room(worker_.now());
      co_await net::reserve(worker_.loop, flight_.share, size, deadline, cache::Need::whole);
    }
    if (piece.last && !claims_.empty()) co_await detach_if_superseded();
    fill_.append(piece.data, piece.last, worker_.now(), worker_.random);
  }

  // A node that was paused past its lease must not store a page older than the one that replaced it.
  Task<> detach_if_superseded() {
    for (const auto& claim : claims_) {
      const bool superseded = co_await claim->is_superseded();
      if (superseded) fill_.detach();
    }
  }

  void end_with(Fault fault) {
    const int status = fetch_->report(fault).status;
    fetch_->finish();
    // A failure to connect says nothing of the page, and a pause for its key would outlast the outage.
    if (reason_for(fault) != policy::Reason::origin_error || !fetch_->was_sent())
      return fill_.give_up(status, reason_for(fault));
    fill_.fail(status, worker_.now(), worker_.random);
  }

  // The loop is stopping, or nobody is reading.
  void break_off() { fill_.give_up(502, policy::Reason::origin_error); }

  void publish() {
    for (const auto& claim : std::exchange(claims_, {})) claim->publish();
  }

  void finish() {
    if (auto next = fill_.take_next_slice())
      start_flight(worker_, site_, std::move(*next), {}, std::move(fetch_));
    fetch_.reset();
    publish();
    if (fill_.displaced_a_variant()) {
      observe::log_warning("max_variants", concat(flight_.request.key.substr(0, 200),
                                                  " has more variants than limits.max_variants"));
    }
    if (fill_.stored() && flight_.wants_forms) worker_.storage.compressor.ask_for_forms(*fill_.stored());
  }

  Worker& worker_;
  std::shared_ptr<const Site> site_;
  std::optional<cache::PurgeLog::Pin> purge_pin_{worker_.storage.store.purges()};
  cache::Fill fill_;
  cache::Flight& flight_ = fill_.flight();
  std::weak_ptr<Handover> cause_;
  std::vector<std::unique_ptr<tier::Claim>> claims_;  // on the tiers that lack the page
  std::unique_ptr<Fetch> fetch_;
};

}  // namespace

void start_flight(Worker& worker, std::shared_ptr<const Site> site, cache::Fill fill,
                  std::weak_ptr<Handover> cause, std::unique_ptr<Fetch> begun) {
  auto run = std::make_unique<FlightRun>(worker, std::move(site), std::move(fill), std::move(cause));
  worker.loop.spawn(FlightRun::run(std::move(run), std::move(begun)));
}

}  // namespace herdless::proxy
