// How a flight acts on the verdict on its head.
#include "cache/flight/fill.hpp"

#include "http/caching/negotiation.hpp"
#include "http/caching/tags.hpp"
#include "http/message/cookies.hpp"
#include "policy/body/slicing.hpp"

namespace herdless::cache {

using policy::Reason;

constexpr size_t smallest_slice = size_t{4} << 10U;
constexpr size_t largest_slice = size_t{1} << 20U;

void Fill::take_head(Arrival& arrival, Random& random) {
  const FetchContext context{.max_object = store_.settings().max_object,
                             .room_for_a_file = store_.room_for_a_file(),
                             .previous = flight_->previous.get(),
                             .is_conditional = conditional_ != nullptr,
                             .download = flight_->download.get()};
  const ResponseVerdict verdict = judge(request_, arrival, context);
  if (verdict.kind == ResponseVerdict::Kind::slices) return take_head_of_slices(arrival.now);
  if (verdict.kind == ResponseVerdict::Kind::other_copy) {
    may_revalidate_ = false;
    return flight_->move_to(Step::queued);
  }
  if (!flight_->download)
    store_.families().learn_from(request_, arrival.head.status, verdict.sharing, arrival.now);
  take_head(arrival, verdict, random);
}

void Fill::take_head(Arrival& arrival, const ResponseVerdict& verdict, Random& random) {
  using Kind = ResponseVerdict::Kind;
  const policy::Cause& refusal = verdict.sharing.refusal;
  sent_at_ = arrival.sent_at;
  status_ = arrival.head.status;
  if (was_refused() && !note_refusal(arrival.now, random)) destination_ = Destination::asker;
  if (verdict.kind == Kind::unstorable_denial)
    return end(Step::unshared, policy::is_failure(status_) ? Reason::origin_error : Reason::status);
  if (verdict.kind == Kind::failure) return fail(status_, arrival.now, random);
  if (verdict.kind == Kind::notice) {
    destination_ = Destination::notice;
  } else if (refusal) {
    return end(Step::unshared, refusal, 0,
               [&](Page& page) { learn_that_unshareable(page, refusal, arrival.now); });
  }

  if (verdict.size == ResponseVerdict::Size::sliced) {
    outline_ = outline_for(arrival, random);
    arrival.length = outline_->text().size();
  }
  open(arrival, verdict.sharing, verdict.is_revalidation);
  if (outline_) return append(outline_->text(), true, arrival.now, random);
  if (!verdict.is_revalidation) return;
  // A quick 304 says nothing about how long the next real render will take.
  const Duration delta = std::max(flight_->previous->freshness.delta, arrival.now - sent_at_);
  store(flight_->previous->renewed(
      opening_->answer, start_freshness(lifetime_, *request_.route, arrival.now, delta, random), shared_id_));
}

bool Fill::note_refusal(Time now, Random& random) {
  if (request_.credentials) return false;
  Store::PageLock locked(store_, request_.key);
  Page& page = locked.edit();
  Refusals& refusals = page.edit_refusals(request_.partition, now, max_variants());
  refusals.add(request_, flight_->asker, status_, now, random);
  const bool is_for_everyone = refusals.are_for_everyone();
  was_refused_to_all_ = is_for_everyone && !policy::is_failure(status_);
  if (!is_for_everyone) flight_->close();
  if (refusals.are_of_the_page() && !policy::is_failure(status_)) {
    page.remove_entries(request_);
    if (was_only_for_members()) mark(page, Marker::Kind::is_public, Reason::status, now);
  }
  return is_for_everyone;
}

bool Fill::was_only_for_members() const {
  return flight_->background && flight_->previous && flight_->previous->answer().from_credentials;
}

void Fill::learn_that_unshareable(Page& page, const policy::Cause& cause, Time now) const {
  if (!request_.credentials || flight_->previous) page.remove_entries(request_);
  if (request_.credentials) return page.clear_marker(request_.partition);
  page.clear_backoff(request_);
  mark(page, was_only_for_members() ? Marker::Kind::is_public : Marker::Kind::unshareable, cause, now);
}

void Fill::stop_sharing_if_address_is_found() {
  if (!search_ || !search_->has_found()) return;
  search_.reset();
  opening_->shows_address = true;
  const Store::PageLock locked(store_, request_.key);
  flight_->close();
}

Outline Fill::outline_for(const Arrival& arrival, Random& random) const {
  // An origin that gives no 304 may still have the same file.
  const EntryPtr& previous = flight_->previous;
  if (previous && previous->answer().is_outline && !is_previous_purged()) {
    const Outline known = Outline::in(previous->body());
    const http::ResponseHead head = http::ResponseHead::from_wire(previous->answer().head);
    if (known.length == arrival.length && policy::is_same_version(head.fields, arrival.head.fields))
      return known;
  }
  return Outline{random.bits(), *arrival.length,
                 std::clamp(part::slice(store_.memory().limit()), smallest_slice, largest_slice)};
}

void Fill::open(Arrival& arrival, const policy::Verdict& verdict, bool revalidated) {
  arrival.head.fields.remove("Age");
  arrival.cookies = http::set_cookie_lines(arrival.head.fields);
  if (!arrival.cookies.empty()) arrival.head.fields.remove_if(http::is_set_cookie);
  const bool is_compressible =
      verdict.is_compressible && arrival.length.value_or(UINT64_MAX) >= http::least_compressed_size;
  if (is_compressible) http::add_to_vary(arrival.head.fields, "Accept-Encoding");
  // Other caches have to keep these variants apart too.
  for (const std::string& name : request_.route->key_headers) http::add_to_vary(arrival.head.fields, name);
  if (request_.route->split_mobile) http::add_to_vary(arrival.head.fields, "User-Agent");
  const std::string head = arrival.head.wire();
  const std::string values = policy::variant_values(request_, verdict.vary);
  const std::string tags = http::tags_of(arrival.head.fields);
  Answer answer{head, verdict.vary, values, tags, request_.route->rules, status_, verdict.is_public};
  answer.from_credentials = static_cast<bool>(request_.credentials);
  answer.is_compressible = is_compressible;
  answer.is_outline = outline_ || (revalidated && flight_->previous->answer().is_outline);
  const auto source = revalidated ? Opening::Source::revalidation : Opening::Source::render;
  Opening& opening = confirm_in_table(answer, verdict.lifetime.age, source);
  if (!revalidated && !outline_ && policy::may_show_address(verdict.vary, arrival.head.fields)) {
    search_ = std::make_unique<AddressSearch>(request_, arrival.head.fields, store_.memory());
    opening.searched_addresses = request_.addresses().text();
    stop_sharing_if_address_is_found();
  }
  store_.visitors().note(request_, answer, arrival.now);
  if (destination_ == Destination::asker) opening.only_for = flight_->asker;
  opening.is_notice = destination_ == Destination::notice;
  opening.is_likely_too_large = flight_->was_too_large && !arrival.length;
  lifetime_ = verdict.lifetime;
  length_ = arrival.length;
  flight_->charge.set(flight_->charge.bytes() + heap_size(opening.text));

  // A small body may still wait for room, as room_to_wait_for() says.
  const uint64_t size = revalidated ? 0 : length_.value_or(0);
  if (size > largest_kept()) return stop_storing(Reason::too_large, arrival.now);
  if (is_large(size) && !reserve(size)) return stop_storing(Reason::memory, arrival.now);
  flight_->open(Step::storing, opening_, length_, opening.is_notice ? Reason::origin_error : Reason::none);
}

}  // namespace herdless::cache
