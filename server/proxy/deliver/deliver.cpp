#include "proxy/deliver/deliver.hpp"

#include "http/caching/conditional.hpp"
#include "proxy/deliver/esi/assemble.hpp"
#include "proxy/deliver/shape.hpp"
#include "proxy/deliver/sliced_body.hpp"
#include "proxy/deliver/sources.hpp"

namespace herdless::proxy {
namespace {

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
  return holds_a_form(request, {entry.answer().status, entry.answer().head}) ? nullptr : best;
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

Delivery deliver(Recipient& to, const Source& source) {
  if (source.entry != nullptr && source.entry->answer().is_outline) return deliver_slices(to, source);
  return deliver_body(to, source);
}

}  // namespace herdless::proxy
