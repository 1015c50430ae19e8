#include "proxy/fetch/private_fetch.hpp"

#include "http/caching/coding.hpp"
#include "proxy/fetch/run.hpp"
#include "tier/purge_room.hpp"

namespace herdless::proxy {

using net::Fault;

constexpr uint64_t largest_whole_body = uint64_t{64} << 10U;

PrivateFetch::PrivateFetch(Worker& worker, const std::shared_ptr<const Site>& site, policy::Request& request,
                           net::Exchange& client)
    : worker_(worker), site_(site), request_(request), client_(client) {
  fetch_ = std::make_unique<Fetch>(worker, site, request, observe::FetchKind::pass);
}

Task<Fault> PrivateFetch::ask(bool may_be_stored) {
  net::Incoming& incoming = client_.incoming();
  if (request_.is_forced()) policy::drop_credentials(request_, incoming.head);
  http::restore_origin_tags(incoming.head);
  const http::Framing& framing = incoming.framing;
  const bool is_streamed = framing.has_body() && framing.length.value_or(UINT64_MAX) > largest_whole_body;
  // A small body is read before the request takes a slot, so that a slow client cannot hold one. The
  // connection's reservation for the upload covers this copy.
  for (bool more = framing.has_body() && !is_streamed; more;) {
    const net::BodyPiece piece = co_await client_.read_body();
    client_fault_ = piece.fault;
    if (client_fault_ != Fault::none) co_return Fault::cancelled;
    whole_body_.append(piece.data);
    more = !piece.last;
  }
  // A write purges its page, so it waits as any purger does while a follower of the log is behind.
  cache::PurgeLog& purges = worker_.storage.store.purges();
  if (!incoming.head.is_get() && !incoming.head.is_head() && !purges.has_room(worker_.now()))
    co_await tier::wait_for_purge_room(worker_.loop, purges, worker_.now, 1s);
  if (may_be_stored) fetch_->purge_pin.emplace(purges);
  fetch_->slot_request().lane = is_streamed ? origin::Lane::upload : origin::Lane::pass;
  const Fault fault = co_await fetch_->ask(request_, *this, request_.route->wait_timeout);
  if (!fetch_->was_sent()) client_.watch_for_departure(nullptr);
  co_return fault;
}

origin::OutgoingRequest PrivateFetch::begin(const policy::Request& /*request*/) {
  client_.watch_for_departure(nullptr);
  began_after_ = worker_.storage.store.purges().head();
  const net::Incoming& incoming = client_.incoming();
  return {&incoming.head, incoming.framing, incoming.upgrade, whole_body_};
}

void PrivateFetch::on_sent() {
  if (client_.incoming().framing.has_body() && whole_body_.empty()) return start_upload();
  std::string().swap(whole_body_);
}

policy::Cause PrivateFetch::offer_to_cache(cache::Lookup& lookup) {
  cache::Lookup learned = cache::learn_from_pass(worker_.storage.store, request_, began_after_,
                                                 fetch_->arrival(), worker_.random, &lookup.probe);
  if (learned.fill) {
    cookies = fetch_->arrival().cookies;
    lookup.reader.emplace(std::move(*learned.reader));
    start_flight(worker_, site_, std::move(*learned.fill), {}, std::move(fetch_));
  } else {
    fetch_->purge_pin.reset();
  }
  return learned.report.cause;
}

void PrivateFetch::start_upload() {
  is_uploading_ = true;
  tasks_.spawn(upload());
}

Task<> PrivateFetch::upload() {
  try {
    for (bool more = true; more;) {
      const net::BodyPiece piece = co_await client_.read_body();
      client_fault_ = piece.fault;
      if (piece.fault != Fault::none) break;
      // The last piece is copied, since the connection may then read the next request into the same buffer.
      const std::string last(piece.last ? piece.data : std::string_view());
      const std::string_view data = piece.last ? last : piece.data;
      // If the origin stops listening, its answer may still be there to read.
      const Fault fault = co_await fetch_->send_body(data, piece.last);
      more = fault == Fault::none && !piece.last;
      if (on_progress_) on_progress_();
    }
  } catch (const std::bad_alloc&) {
    client_fault_ = Fault::cancelled;
  }
  if (client_fault_ != Fault::none) fetch_->abort();
  is_uploading_ = false;
  if (on_progress_) on_progress_();
}

Task<> PrivateFetch::await_upload() {
  net::Event moved(worker_.loop);
  on_progress_ = moved.notifier();
  for (net::Wake wake = net::Wake::ready; is_uploading_ && wake == net::Wake::ready;)
    wake = co_await moved.wait(net::now() + site_->limits.body_timeout);
}

Task<> PrivateFetch::stop() {
  if (is_uploading_) {
    client_.stop_reading();
    fetch_->abort();
  }
  auto ended = tasks_.join();
  co_await ended;
}

}  // namespace herdless::proxy
