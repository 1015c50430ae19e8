#include "proxy/deliver/shape.hpp"

#include "http/caching/conditional.hpp"
#include "http/caching/range.hpp"
#include "policy/request/key.hpp"

namespace herdless::proxy {
namespace {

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

}  // namespace

bool holds_a_form(const http::Fields& request, const http::HeadView& plain) {
  http::ScratchHead head(plain);
  return find_held_form(request, *head);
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

}  // namespace herdless::proxy
