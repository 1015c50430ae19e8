#include "proxy/deliver/deliver.hpp"

#include "http/caching/conditional.hpp"
#include "http/caching/range.hpp"
#include "http/message/scratch_head.hpp"
#include "policy/request/key.hpp"
#include "proxy/deliver/esi/assemble.hpp"
#include "proxy/deliver/sliced_body.hpp"
#include "proxy/deliver/sources.hpp"

namespace herdless::proxy {
namespace {

// What one client gets of a full answer, given its conditions, range and ignored parameters.
struct Reply {
  http::HeadView head() const { return own_head ? **own_head : shared_head; }

  http::HeadView shared_head;
  std::optional<uint64_t> length;
  uint64_t offset = 0;
  std::optional<http::ScratchHead> own_head = {};  // set if the shared head had to be changed
};

void apply_range(const http::Fields& request, http::ResponseHead& head, Reply& reply) {
  if (head.status != 200 || !reply.length || !http::if_range_holds(request, head, today())) return;
  const uint64_t size = *reply.length;
  const http::Range range = http::select_range(request.whole("Range"), size);
  if (range.kind == http::Range::Kind::whole) return;
  reply.offset = range.offset;
  reply.length = range.size;
  if (range.kind == http::Range::Kind::part) {
    head.status = 206;
    head.reason = http::reason_phrase(206);
    thread_local std::string part;
    part.clear();
    append(part, "bytes ", range.offset, '-', range.offset + range.size - 1, '/', size);
    head.fields.set("Content-Range", part);
  } else {
    head = http::ResponseHead::with_status(416);
    head.fields.add("Date", http::format_date(today()));
    head.fields.add("Content-Range", concat("bytes */", size));
  }
}

// If the client has the page, `head` becomes that of the form that it has. So a client that holds a
// compressed form gets its 304 also while only the plain one is at hand.
bool find_held_form(const http::Fields& request, http::ResponseHead& head) {
  if (http::is_not_modified(request, head, today())) return true;
  for (const std::string_view form : http::forms) {
    if (!http::names_form(request.whole("If-None-Match"), form) || !http::may_be_compressed(head)) continue;
    http::ScratchHead encoded(head);
    *encoded = http::encoded_head(std::move(*encoded), form);
    if (http::is_not_modified(request, *encoded, today())) return std::swap(head, *encoded), true;
  }
  return false;
}

Reply shape_reply(const policy::Request& request, const Source& source, std::optional<uint64_t> length) {
  const http::HeadView& head = source.head;
  Reply reply{head, length};
  const bool restores = request.has_ignored_parameters && http::is_redirect(head.status());
  if (source.is_as_asked || (!request.is_conditional && !request.is_ranged && !restores)) return reply;
  http::ResponseHead& own = *reply.own_head.emplace(head);
  if (restores) policy::restore_ignored_parameters(own, request.url(), *request.route);
  if (find_held_form(request.head->fields, own)) {
    http::make_not_modified(own);
  } else if (request.is_ranged) {
    apply_range(request.head->fields, own, reply);
  }
  return reply;
}

// Null means the uncompressed body.
const cache::Entry::Form* choose_form(Recipient& to, const cache::Entry& entry) {
  const http::Fields& request = to.request.head->fields;
  const cache::Entry::Forms* forms = entry.forms();
  if (forms == &cache::Entry::no_forms) return nullptr;
  const http::CodingWeights weights = http::coding_weights(request);
  if (weights == http::CodingWeights{}) return nullptr;
  if (forms == nullptr) {
    to.worker.storage.compressor.ask_for_forms(entry);
    return nullptr;
  }
  const cache::Entry::Form* best = nullptr;
  for (size_t i = 0, best_index = 0; i < weights.size(); ++i) {
    if (weights[i] == 0 || !(*forms)[i].body || (best != nullptr && weights[i] <= weights[best_index]))
      continue;
    // Forms come and go, so a range counts plain bytes unless the client says which form it has begun.
    if (to.request.is_ranged && !http::names_form(request.value("If-Range"), http::codings[i])) continue;
    best = &(*forms)[best_index = i];
  }
  if (best == nullptr || !to.request.is_conditional || !request.has("If-None-Match")) return best;
  // Usually the client names the best form, and gets a 304 for it or the new page in it.
  const std::string_view tags = request.whole("If-None-Match");
  if (tags.find(',') == std::string_view::npos && http::names_form(tags, http::codings[best - forms->data()]))
    return best;
  http::ScratchHead plain(http::HeadView(entry.answer().status, entry.answer().head));
  return find_held_form(request, *plain) ? nullptr : best;
}

bool takes_live_gzip(const policy::Request& request, const Source& source, const Reply& reply) {
  const int status = source.head.status();
  return reply.head().status() == status && !http::is_redirect(status) && !request.is_ranged &&
         !request.is_own() && request.head->is_get() && request.head->version >= 11 &&
         http::coding_weights(request.head->fields)[gzip_coding] > 0;
}

Task<Delivered> send_stream(Recipient& to, Source source) {
  Reply reply = shape_reply(to.request, source, source.length);
  if (!source.is_as_asked && takes_live_gzip(to.request, source, reply) && source.stream->switch_to_gzip()) {
    *reply.own_head.emplace(source.head) = http::encoded_head(source.head.copy(), http::live_gzip);
    reply.length.reset();
  }
  const bool has_body = http::status_has_body(reply.head().status()) && !to.request.head->is_head();
  const uint64_t size = has_body ? reply.length.value_or(UINT64_MAX) : 0;
  const std::optional<Delivered> refusal = co_await source.stream->open(reply.offset, size);
  if (refusal) co_return *refusal;
  Task<net::Fault> sending = to.respond(reply.head(), reply.length, *source.stream, source.age);
  reply.own_head.reset();
  co_await sending;
  co_return Delivered();
}

Task<Delivered> send_large(Recipient& to, Source source) {
  const Reply reply = shape_reply(to.request, source, source.bytes.size);
  EntryBody body(*source.entry, source.bytes.part(reply.offset, SIZE_MAX));
  Task<net::Fault> sending = to.respond(reply.head(), reply.length, body, source.age);
  co_await sending;
  co_return Delivered();
}

Delivery deliver_body(Recipient& to, const Source& source) {
  if (to.may_meet_esi() && is_for_assembly(to, source))
    return to.sink != nullptr ? to.sink->take(to, source) : assemble(to, source);
  if (source.stream != nullptr) return send_stream(to, source);
  if (source.entry == nullptr) return send_bytes(to, source);

  const cache::Entry& entry = *source.entry;
  Source encoded = source;
  const cache::Entry::Form* form = entry.answer().is_compressible ? choose_form(to, entry) : nullptr;
  if (form != nullptr) encoded.head = {source.head.status(), form->head};
  encoded.bytes = form != nullptr ? form->body->bytes() : entry.body();
  if (entry.has_large_body()) return send_large(to, encoded);
  return send_bytes(to, encoded);
}

Task<Delivered> deliver_slices(Recipient& to, Source file) {
  const cache::Outline outline = cache::Outline::in(file.entry->body());
  SlicedBody body(to, file.entry->answer(), outline);
  const Source slices{.head = file.head, .age = file.age, .stream = &body, .length = outline.length};
  Delivery delivery = deliver_body(to, slices);
  const Delivered delivered = co_await delivery;
  co_return delivered;
}

}  // namespace

Task<net::Fault> send_bytes(Recipient& to, const Source& source) {
  const Reply reply = shape_reply(to.request, source, source.bytes.size);
  return to.respond(reply.head(), source.bytes.part(reply.offset, *reply.length), source.age);
}

Delivery deliver(Recipient& to, const Source& source) {
  if (source.entry != nullptr && source.entry->answer().is_outline) return deliver_slices(to, source);
  return deliver_body(to, source);
}

}  // namespace herdless::proxy
