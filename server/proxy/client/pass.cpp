#include "proxy/client/pass.hpp"

#include "cache/compress/gunzip.hpp"
#include "http/caching/coding.hpp"
#include "http/caching/conditional.hpp"
#include "http/caching/range.hpp"
#include "http/text/hash.hpp"
#include "policy/body/fragments.hpp"
#include "proxy/client/reply.hpp"
#include "proxy/deliver/sources.hpp"
#include "proxy/fetch/private_fetch.hpp"

namespace herdless::proxy {
namespace {

using net::Fault;

// Edits the request of a pass whose answer may have ESI.
//
// The origin would apply conditions and ranges to the template, which says nothing about the fragments. So
// they are withheld, unless the same URL and validators have had an answer without ESI before. The site
// remembers those in a table of hashes, in which a collision costs only one full answer from the origin.
class EsiPass {
 public:
  explicit EsiPass(Visit& visit) : visit_(visit) {
    // Without room to unpack the page, the origin is asked for plain text, so that the request need not wait.
    if (http::wants_a_coding(fields_) && !inflater_room_.try_resize(cache::Inflater::footprint))
      fields_.set("Accept-Encoding", "identity");
    const policy::Request& request = visit.request;
    const bool is_read = request.head->is_get() || request.head->is_head();
    // A long poll's validators may be its position in a stream of messages.
    if (request.route->long_poll || !(request.is_ranged || (request.is_conditional && is_read))) return;
    hash_ = http::keyed_hash(concat(request.key, '\n', fields_.joined("If-None-Match"), '\n',
                                    fields_.joined("If-Modified-Since")));
    if (place_in_table() == hash_) return;
    const auto withhold = [&](std::string_view name) {
      if (fields_.has(name)) withheld_.add(name, fields_.joined(name));
      fields_.remove(name);
    };
    withhold("If-None-Match");
    withhold("If-Modified-Since");
    // The origin keeps a range that we could not apply, such as one of items, and one that may begin far into
    // a large file.
    const http::Range range = http::select_range(fields_.whole("Range"), INT64_MAX);
    if (range.kind != http::Range::Kind::part || range.offset >= visit.site->limits.max_esi_bytes) return;
    withhold("Range");
    fields_.set("Accept-Encoding", "identity");
  }

  // Call this once the fetch has a head, or with null if it has failed. It returns Source::is_as_asked.
  bool finish(const http::ResponseHead* answer) {
    // From here on PartReader holds this room, if the page needs it.
    inflater_room_.resize(0);
    // A date is not applied here, since some apps give pages that change a fixed Last-Modified. Nor is a
    // range that the origin does not offer, since a resumed download would join two renders.
    const bool offers_ranges = answer != nullptr && answer->fields.has_token("Accept-Ranges", "bytes");
    for (const http::Field field : withheld_) {
      if (field.name == "If-None-Match" || (field.name == "Range" && offers_ranges))
        fields_.add(field.name, field.value);
    }
    if (hash_ == 0 || answer == nullptr || (answer->status != 200 && answer->status != 206)) return true;
    const bool has_esi = policy::reads_esi(*visit_.request.route, *answer);
    const bool is_other_version = (withheld_.has("If-None-Match") || withheld_.has("If-Modified-Since")) &&
                                  !http::is_not_modified(withheld_, *answer, today());
    place_in_table() = has_esi || is_other_version ? 0 : hash_;
    return withheld_.size() == 0 || answer->status != 200 || (has_esi && visit_.request.head->is_head());
  }

 private:
  std::atomic<size_t>& place_in_table() const {
    return visit_.site->requests_without_esi[hash_ % visit_.site->requests_without_esi.size()];
  }

  Visit& visit_;
  http::Fields& fields_ = visit_.client.incoming().head.fields;
  cache::Reservation inflater_room_ = visit_.reservation(cache::Purpose::response);
  size_t hash_ = 0;  // 0 unless the request has a condition or a range
  http::Fields withheld_;
};

// By default nginx compresses no answer to a request that has a Via, and ours all do.
bool is_left_plain_by_nginx(const policy::Request& request, const cache::Arrival& arrival) {
  constexpr uint64_t worth_compressing = 2048;
  const http::ResponseHead& head = arrival.head;
  const std::string_view server = head.fields.value("Server");
  return arrival.length.value_or(UINT64_MAX) >= worth_compressing && head.status == 200 &&
         (server.starts_with("nginx") || server.starts_with("openresty")) &&
         http::iequals(http::media_type(head.fields), "text/html") && http::may_be_compressed(head) &&
         http::wants_a_coding(request.head->fields);
}

Task<> tunnel(Visit& visit, PrivateFetch& own) {
  OriginBody body(own.fetch());
  Task<Fault> sending = visit.respond(own.fetch().arrival().head, std::nullopt, body);
  visit.client.mark_endless();
  sending.start();
  own.start_upload();
  const Fault fault = co_await sending;
  // The origin may have closed only its own side.
  if (fault == Fault::none) co_await own.await_upload();
}

Task<Delivered> exchange(Visit& visit, cache::Lookup* lookup, PrivateFetch& own) {
  std::optional<EsiPass> esi;
  if (visit.may_meet_esi()) esi.emplace(visit);
  const Fault fault = co_await own.ask(lookup != nullptr);
  Fetch& fetch = own.fetch();
  const cache::Arrival& arrival = fetch.arrival();
  const bool is_as_asked = !esi || esi->finish(fault == Fault::none ? &arrival.head : nullptr);
  if (own.client_fault() != Fault::none) co_await refuse_request(visit, own.client_fault());
  if (own.client_fault() != Fault::none || fault == Fault::cancelled) co_return Delivered();
  const int status = fault == Fault::none ? arrival.head.status : fetch.report(fault).status;
  if (fault != Fault::none || (policy::is_failure(status) && visit.can_fall_back())) {
    fetch.finish();
    co_return Delivered::failure(status, reason_for(fault));
  }
  if (status == 101) {
    co_await tunnel(visit, own);
    co_return Delivered();
  }
  if (lookup != nullptr) {
    policy::Cause cause = own.offer_to_cache(*lookup);
    if (!visit.report.cause) visit.report.cause = std::move(cause);
    if (lookup->reader) {
      visit.own_cookies = std::move(own.cookies);
      // The answer can be stored after all, so the client reads the flight that has taken the fetch over.
      const cache::Progress progress = lookup->reader->progress();
      if (!progress.opening) co_return Delivered::failure(502, policy::Reason::origin_error);
      visit.report.outcome = policy::Outcome::miss;
      visit.report.cause = progress.cause;
      visit.report.stored = !progress.cause;
      const Delivered delivered = co_await send_flight(visit, *lookup->reader, progress);
      co_return delivered;
    }
  }
  if (is_left_plain_by_nginx(visit.request, arrival))
    visit.worker.counters_of(*visit.site, *visit.request.route).left_plain_by_nginx.add();
  const Delivered delivered = co_await send_fetch(visit, fetch, is_as_asked);
  if (own.client_fault() != Fault::none) log_refusal(visit, own.client_fault());
  co_return delivered;
}

}  // namespace

Task<Result> pass(Visit& visit, cache::Lookup* lookup) {
  if (lookup != nullptr) visit.fallback = std::move(lookup->entry);
  visit.begin_waiting();
  visit.trace([] { return "goes to the origin alone"; });
  PrivateFetch own(visit.worker, visit.site, visit.request, visit.client);
  Result result = Result::done;
  std::exception_ptr error;
  try {
    const Delivered delivered = co_await exchange(visit, lookup, own);
    result = co_await follow_up(visit, delivered);
  } catch (...) {
    error = std::current_exception();
  }
  co_await own.stop();
  if (error) std::rethrow_exception(error);
  co_return result;
}

}  // namespace herdless::proxy
