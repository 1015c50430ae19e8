#include "proxy/client/shape.hpp"

#include "http/conditional.hpp"
#include "http/range.hpp"
#include "policy/key.hpp"
#include "proxy/worker.hpp"

namespace herdless::proxy {
namespace {

void apply_range(const http::Fields& request, http::ResponseHead& head, Reply& reply) {
  if (head.status != 200 || !reply.length || !http::if_range_holds(request, head, today())) return;
  const uint64_t size = *reply.length;
  const http::Range range = http::select_range(request.joined("Range"), size);
  if (range.kind == http::Range::Kind::whole) return;
  reply.offset = range.offset;
  reply.length = range.size;
  if (range.kind == http::Range::Kind::part) {
    head.status = 206;
    head.reason = http::reason_phrase(206);
    head.fields.set("Content-Range",
                    concat("bytes ", range.offset, '-', range.offset + range.size - 1, '/', size));
  } else {
    head = http::ResponseHead::with_status(416);
    head.fields.add("Date", http::format_date(today()));
    head.fields.add("Content-Range", concat("bytes */", size));
  }
}

}  // namespace

std::optional<http::ResponseHead> unchanged_form(const http::Fields& request,
                                                 const http::ResponseHead& plain) {
  const std::string tags = request.joined("If-None-Match");
  for (const std::string_view coding : http::codings) {
    if (!http::names_coding(tags, coding) || !http::may_be_compressed(plain)) continue;
    const http::ResponseHead form = http::encoded_head(plain, coding);
    if (http::is_not_modified(request, form, today())) return http::not_modified(form);
  }
  return std::nullopt;
}

Reply shape_reply(const policy::Request& request, const http::HeadView& head,
                  std::optional<uint64_t> length) {
  Reply reply{head, length};
  const bool restores = request.has_ignored_parameters && http::is_redirect(head.status());
  if (!request.is_conditional && !request.is_ranged && !restores) return reply;
  http::ResponseHead& own = reply.own_head.emplace(head.copy());
  if (restores) policy::restore_ignored_parameters(own, request.url(), *request.route);
  if (http::is_not_modified(request.head->fields, own, today())) {
    own = http::not_modified(own);
  } else if (auto unchanged = unchanged_form(request.head->fields, own)) {
    own = std::move(*unchanged);
  } else if (request.is_ranged) {
    apply_range(request.head->fields, own, reply);
  }
  return reply;
}

}  // namespace herdless::proxy
