#include "proxy/flight/run.hpp"

#include "http/cookies.hpp"
#include "observe/log.hpp"
#include "proxy/flight/fleet_path.hpp"

namespace herdless::proxy {
namespace {

using net::Fault;
using Pace = cache::Broadcast::Pace;

constexpr Duration patience_with_laggards = 5s;

class FlightDemand final : public Fetch::Demand {
 public:
  explicit FlightDemand(cache::Fill& fill) : fill_(fill) {}
  void on_change(std::function<void()> wake) override { fill_.flight().on_reader_progress(std::move(wake)); }
  std::optional<size_t> waiters() override {
    return fill_.drop_if_unwanted() ? std::nullopt : std::optional(fill_.flight().reader_count());
  }

 private:
  cache::Fill& fill_;
};

void end_with_fault(Worker& worker, Fetch& fetch, cache::Fill& fill, Fault fault) {
  const int status = fetch.report(fault).status;
  fetch.finish();
  // A failure to connect says nothing of the page, and a pause for its key would outlast the outage.
  if (reason_for(fault) == policy::Reason::origin_error && fetch.was_sent()) {
    fill.fail(status, worker.now(), worker.random);
  } else {
    fill.give_up(status, reason_for(fault));
  }
}

// False if the flight has ended. Those that it waits for have deadlines of their own.
Task<bool> await_turn(Worker& worker, cache::Fill& fill) {
  net::Event changed(worker.loop);
  fill.flight().on_reader_progress(changed.notifier());
  while (fill.flight().awaits_turn) {
    if (fill.drop_if_unwanted()) co_return false;
    const net::Wake wake = co_await changed.wait(net::never);
    if (wake == net::Wake::cancelled) co_return false;
  }
  co_return true;
}

Task<Fault> fetch_head(Fetch& fetch, cache::Fill& fill, const std::weak_ptr<Handover>& cause) {
  fetch.claim().is_known_page = fill.flight().is_known_page;
  fetch.claim().urgent_from = fill.flight().urgent_from;
  FlightDemand demand(fill);
  Fault fault = co_await fetch.queue(origin::Lane::fill, &demand);
  if (fault != Fault::none) co_return fault;
  fill.begin();
  fetch.call().prepare(fill.origin_request());
  fault = co_await fetch.start();
  while (fault == Fault::none) {
    fault = co_await fetch.read_head();
    if (fault != Fault::none || !fetch.head_is_interim()) break;
    if (const auto handover = cause.lock()) {
      handover->interim.push_back(fetch.arrival().head);
      if (handover->wake) handover->wake();
    }
  }
  co_return fault;
}

// For a body that is not being stored. False once there is no point in reading on.
Task<bool> wait_for_readers(cache::Fill& fill, net::Event& reader_moved) {
  Time drop_at = net::never;
  for (Pace pace = fill.pace(); pace != Pace::go; pace = fill.pace()) {
    if (pace == Pace::abandoned) co_return false;
    drop_at = pace == Pace::held_up ? std::min(drop_at, net::now() + patience_with_laggards) : net::never;
    const net::Wake wake = co_await reader_moved.wait(drop_at);
    if (wake == net::Wake::cancelled) co_return false;
    if (wake == net::Wake::timeout) fill.flight().drop_laggards();
  }
  co_return true;
}

// A node that stood still past its lease must not store a page older than the one that replaced it.
Task<> detach_if_superseded(cache::Fill& fill, fleet::Lease* lease) {
  if (lease == nullptr) co_return;
  const bool superseded = co_await lease->is_superseded();
  if (!superseded) co_return;
  fill.detach();
  lease->release("");
}

Task<> fetch_body(Worker& worker, Fetch& fetch, cache::Fill& fill, fleet::Lease* lease) {
  net::Event reader_moved(worker.loop);
  fill.flight().on_reader_progress(reader_moved.notifier());
  const Duration patience = fetch.call().settings().response_timeout;
  Time silent_until = net::never;  // set while a read that the deadline cut short goes on
  for (bool last = false; !last;) {
    if (!fill.is_storing()) {
      fetch.give_slot_back();
      if (lease != nullptr) tell_fleet(worker, fill, *lease);
      const bool wanted = co_await wait_for_readers(fill, reader_moved);
      if (!wanted) break;
    }
    const Time deadline = fill.is_storing() ? fetch.deadline() : std::exchange(silent_until, net::never);
    const Time asked_at = net::now();
    const net::BodyPiece piece = co_await fetch.call().read_body(patience, deadline);
    if (piece.fault == Fault::body_timeout && fill.is_storing() && net::now() < asked_at + patience) {
      silent_until = asked_at + patience;
      // Out of time, but not yet silent for too long: the key is freed, and those who are reading get the
      // rest.
      fill.stop_storing(policy::Reason::stream, worker.now());
    } else if (piece.fault != Fault::none) {
      end_with_fault(worker, fetch, fill, piece.fault);
      break;
    } else {
      if (piece.last) {
        fetch.finish();
        co_await detach_if_superseded(fill, lease);
      }
      fill.append(piece.data, piece.last, worker.now(), worker.random);
      last = piece.last;
    }
  }
}

Task<> render(Worker& worker, const std::shared_ptr<const Site>& site, cache::Fill& fill,
              const std::weak_ptr<Handover>& cause, std::unique_ptr<Fetch>& begun, fleet::Lease* lease) {
  using Next = cache::Fill::Next;
  const cache::Flight& flight = fill.flight();
  const auto kind = flight.background ? observe::FetchKind::background : observe::FetchKind::fill;
  std::unique_ptr<Fetch> fetch = std::move(begun);
  Next next = fetch ? fill.take_head(fetch->arrival(), worker.random) : Next::ask_again;
  bool was_304 = false;
  while (next == Next::ask_again) {
    fetch.reset();
    fetch = std::make_unique<Fetch>(worker, site, flight.request, kind);
    const Fault fault = co_await fetch_head(*fetch, fill, cause);
    if (fault != Fault::none) {
      end_with_fault(worker, *fetch, fill, fault);
      co_return;
    }
    was_304 = fetch->arrival().head.status == 304;
    if (was_304) co_await detach_if_superseded(fill, lease);
    if (const auto handover = cause.lock(); handover && !flight.request.is_forced())
      handover->cookies = http::set_cookie_lines(fetch->arrival().head.fields);
    next = fill.take_head(fetch->arrival(), worker.random);
  }

  if (next == Next::read_body) {
    co_await fetch_body(worker, *fetch, fill, lease);
    if (fill.displaced_a_variant()) {
      observe::log_warning("max_variants", concat(flight.request.key.substr(0, 200),
                                                  " has more variants than limits.max_variants"));
    }
  } else if (const auto handover = cause.lock(); handover && next == Next::hand_over) {
    if (was_304 && fetch->arrival().head.status != 304) handover->body = flight.previous->shared_body();

    handover->fetch = std::move(fetch);
  }
}

}  // namespace

Task<> run_flight(Worker& worker, std::shared_ptr<const Site> site, cache::Fill fill,
                  std::weak_ptr<Handover> cause, std::unique_ptr<Fetch> begun) {
  if (!begun && fill.flight().awaits_turn) {
    const bool has_turn = co_await await_turn(worker, fill);
    if (!has_turn) co_return;
  }
  if (worker.fleet == nullptr || begun) {
    co_await render(worker, site, fill, cause, begun, nullptr);
  } else {
    const cache::EntryPtr& previous = fill.flight().previous;
    fleet::Lease lease(*worker.fleet, worker.loop, fill.flight().request.key,
                       previous ? previous->answer().tags : "");
    const bool is_ours = co_await consult_fleet(worker, fill, lease);
    if (is_ours) {
      co_await render(worker, site, fill, cause, begun, &lease);
      tell_fleet(worker, fill, lease);
    }
  }
  if (fill.stored() && fill.flight().wants_forms) worker.compressor.ask_for_forms(*fill.stored());
}

}  // namespace herdless::proxy
