#include "proxy/deliver/esi/part_reader.hpp"

#include "http/caching/negotiation.hpp"
#include "net/reserve.hpp"
#include "observe/log.hpp"
#include "proxy/fetch/fetch.hpp"

namespace herdless::proxy {
namespace {

// Text is taken in these steps, so that a few of them fit into what a reservation is always allowed.
constexpr size_t text_step = cache::Transit::allowance / 4;
// Once a body is known not to fit, larger sections would only take room from others.
constexpr size_t later_section = size_t{64} << 10U;

}  // namespace

Task<std::shared_ptr<Part>> PartReader::next() {
  if (source_.entry != nullptr) {
    auto part = std::make_shared<Part>();
    part->entry = source_.entry;
    part->flaw = part->layout().flaw();
    co_return part;
  }
  bool is_ok = true;
  if (!head_) is_ok = co_await open();
  room_ = from_.reservation(cache::Purpose::assembly);
  const size_t most = from_.site->limits.max_esi_bytes;
  // A search for a cut that fails is not repeated until the text has doubled, which keeps the whole linear.
  for (size_t next_search = 1; is_ok;) {
    const size_t held = text_.size() + packed_.size();
    if (std::max(text_.size(), packed_.size()) > most || (input_.last && input_.bytes.size == 0))
      co_return cut_section(text_.size(), true);
    if (input_.bytes.size == 0) {
      input_ = co_await source_.stream->read();
      is_ok = input_.fault == net::Fault::none;
      if (!is_ok && input_.fault != net::Fault::cancelled)
        failure_ = Delivered::failure(502, reason_for(input_.fault));
    } else if (held < next_search ||
               ((is_first_ || held < later_section) && room_.try_resize(held + 2 * text_step))) {
      take_input();
    } else if (const size_t size = reads_esi_ ? http::settled_esi_size(text_) : text_.size(); size > 0) {
      co_return cut_section(size, false);
    } else {
      // The text begins with a comment or a tag whose end has yet to come.
      next_search = 2 * held;
      if (overdraft_.bytes() == 0) overdraft_ = from_.reservation(cache::Purpose::response);
      is_ok = co_await grow_overdraft(overdraft_.bytes() + held);
    }
  }
  co_return nullptr;
}

Task<bool> PartReader::open() {
  head_ = source_.head.copy();
  reads_esi_ = policy::reads_esi(*from_.request.route, source_.head);
  if (http::is_encoded(head_->fields)) {
    head_->fields.remove("Content-Encoding");
    inflater_room_ = from_.reservation(cache::Purpose::response);
    // The answer has come already, and must not wait for slow readers. The origin is asked for gzip only
    // while there is room, and a page without room asks for one fragment at a time.
    inflater_room_.resize(cache::Inflater::footprint);
    inflater_ = std::make_unique<cache::Inflater>();
  }
  input_ = {source_.bytes, source_.stream == nullptr};
  if (source_.stream == nullptr) co_return true;
  const std::optional<Delivered> refusal =
      co_await source_.stream->open(0, source_.length.value_or(UINT64_MAX));
  failure_ = refusal.value_or(Delivered());
  if (refusal) co_return false;
  if (const net::BodySource::Piece first = source_.stream->take(); first.fault == net::Fault::none)
    input_ = first;
  co_return true;
}

Task<bool> PartReader::grow_overdraft(size_t bytes) {
  // The wait ends now and then to see whether the client has left, or another part has got the room for both.
  constexpr Duration turn = 250ms;
  bool has_room = overdraft_.try_resize(bytes, cache::Need::whole);
  if (!has_room && source_.stream != nullptr) source_.stream->on_stall();
  const Time last = net::now() + from_.request.route->wait_timeout;
  for (Time deadline; !has_room && !from_.client.has_left() && net::now() >= deadline;) {
    if (deadline == last) {
      observe::log_warning("esi memory", concat(from_.request.key.substr(0, 200),
                                                " has a comment or tag for which max_memory has no room"));
      failure_ = Delivered::failure(503, policy::Reason::esi);
      break;
    }
    deadline = std::min(net::now() + turn, last);
    has_room = co_await net::reserve(from_.worker.loop, overdraft_, bytes, deadline, cache::Need::whole);
  }
  co_return has_room;
}

void PartReader::take_input() {
  http::Bytes step = input_.bytes.part(0, text_step);
  if (inflater_) {
    const std::string packed = step.text();
    step.size = inflater_->write(packed, text_, text_step);
    if (is_first_) packed_.append(packed, 0, step.size);
  } else {
    step.append_to(text_);
  }
  input_.bytes.remove_prefix(step.size);
  charge_.set(text_.size() + packed_.size() + inflater_room_.bytes());
}

std::shared_ptr<Part> PartReader::cut_section(size_t size, bool is_last) {
  // The fragments may need the origin's slot.
  if (source_.stream != nullptr) is_last ? source_.stream->on_end() : source_.stream->on_stall();
  auto part = std::make_shared<Part>();
  part->own_layout = std::make_unique<cache::Layout>(from_.worker.storage.store.memory(), *head_,
                                                     http::Bytes::of(text_).part(0, size), reads_esi_,
                                                     from_.site->limits.max_esi_bytes, true);
  part->flaw = part->layout().flaw();
  part->is_last = is_last;
  // An empty body is no damage, whatever its head says.
  if (is_last && part->flaw.empty() && inflater_ && !inflater_->is_complete() &&
      !(is_first_ && packed_.empty()))
    part->flaw = cache::Layout::not_gzip;
  if (!is_last || part->layout().needs_assembly() || from_.sink != nullptr) std::string().swap(packed_);
  if (is_last) inflater_.reset(), inflater_room_.resize(0);
  is_first_ = false;
  std::string(text_, size).swap(text_);
  part->room = std::move(room_);
  part->room.resize(std::min(part->room.bytes(), size + packed_.size()));
  charge_.set(text_.size() + packed_.size() + inflater_room_.bytes());
  return part;
}

}  // namespace herdless::proxy
