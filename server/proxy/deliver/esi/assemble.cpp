#include "proxy/deliver/esi/assemble.hpp"

#include "http/message/cookies.hpp"
#include "observe/log.hpp"
#include "proxy/deliver/esi/assembled_body.hpp"
#include "proxy/deliver/shape.hpp"

namespace herdless::proxy {
namespace {

// The head says how private the whole page is. After this long it assumes the worst, so that the visitor gets
// what has come.
constexpr Duration patience_for_head = 100ms;

Delivered refuse_page(Recipient& to, const Source& page, int status) {
  // The origin has acted on the request, and a session that it began must not be lost.
  to.own_cookies += http::set_cookie_lines(page.head.copy().fields);
  return {Delivered::Result::failed, policy::Reason::esi, status};
}

Task<Delivered> send_assembly(Recipient& to, const Source& page, Assembly& assembly, bool may_compress) {
  const Time deadline = assembly.is_complete() ? Time() : net::now() + patience_for_head;
  for (bool goes_on = true; goes_on && assembly.failure() == 0 && assembly.can_advance();)
    goes_on = co_await assembly.advance(deadline);
  if (assembly.failure() != 0) co_return refuse_page(to, page, assembly.failure());
  policy::JointTerms terms = assembly.terms();
  // Should a late part be personal after all, it goes into the gzip body as plain text.
  const bool may_be_personal = terms.is_personal() || (!assembly.is_complete() && to.request.is_personal());
  const bool in_gzip = assembly.wants_gzip() && !may_be_personal;
  if (!assembly.is_complete()) terms.add_personal_part();
  terms.varies_on_encoding = may_compress;
  to.terms = {.is_shared = terms.may_be_kept()};

  std::string head = terms.head_for(page.head, page.age.value_or(Duration()), today());
  if (in_gzip) head += "Content-Encoding: gzip\r\n";
  AssembledBody body(assembly, in_gzip, to);
  Task<net::Fault> sending = to.respond({page.head.status(), head}, body.length(), body, page.age);
  co_await sending;
  co_return Delivered();
}

// A HEAD that was passed on does not show the page, so its answer assumes the worst.
Task<net::Fault> send_head_of_unseen_page(Recipient& to, const Source& page) {
  policy::JointTerms terms;
  terms.add_personal_part();
  const std::string head = terms.head_for(page.head, Duration(), today());
  return to.respond({page.head.status(), head}, std::nullopt, *page.stream);
}

}  // namespace

bool is_for_assembly(const Recipient& to, const Source& source) {
  const bool is_fragment = to.sink != nullptr;
  if (is_fragment && source.head.status() / 100 != 2) return false;
  if (source.entry == nullptr)
    return is_fragment ? !http::is_endless_stream(source.head.copy())
                       : policy::reads_esi(*to.request.route, source.head);
  const cache::Entry& entry = *source.entry;
  if (entry.layout() == nullptr) {
    const bool reads_esi = policy::reads_esi(*to.request.route, source.head);
    if (!reads_esi && !is_fragment) return false;
    entry.keep_layout(std::make_unique<cache::Layout>(entry.memory(), source.head.copy(), entry.body(),
                                                      reads_esi, to.site->limits.max_esi_bytes));
    to.worker.storage.store.note_growth();
  }
  return is_fragment || entry.layout()->needs_assembly();
}

Task<Delivered> assemble(Recipient& to, Source page) {
  const http::RequestHead& request = *to.request.head;
  if (page.is_as_asked && request.is_head()) {
    co_await send_head_of_unseen_page(to, page);
    co_return Delivered();
  }
  const int status = page.head.status();
  const bool is_whole_range = status == 206 && policy::is_whole_range(page.head.copy());
  // With `esi: always`, a 416 in HTML may be about any file.
  const bool is_about_range =
      status == 206 || (status == 416 && to.request.route->esi != policy::Esi::always);
  if (page.is_as_asked && is_about_range && !is_whole_range && request.is_get() &&
      request.fields.has("Range") && !to.client.incoming().framing.has_body()) {
    page.stream->on_end();
    co_return Delivered{Delivered::Result::pass_unranged, policy::Reason::range};
  }

  cache::Reservation overdraft;
  PartReader reader(to, page, overdraft);
  std::shared_ptr<Part> first = co_await reader.next();
  if (!first) co_return reader.failure();
  const cache::Layout& layout = first->layout();
  if (!first->flaw.empty()) {
    observe::log_warning(first->flaw,
                         concat("cannot read the ESI of ", to.request.key.substr(0, 200), ": ", first->flaw));
    co_return refuse_page(to, page, 502);
  }
  if (first->is_last && !layout.needs_assembly()) {
    page.bytes = reader.packed().empty() ? layout.run(0) : http::Bytes::of(reader.packed());
    co_await send_bytes(to, page);
    co_return Delivered();
  }
  std::optional<http::ScratchHead> as_whole;
  if (is_whole_range) (*as_whole.emplace(page.head)).status = 200, page.head = **as_whole;

  const bool may_compress = to.request.route->compress && layout.may_be_compressed;
  Assembly assembly(to, may_compress && http::coding_weights(request.fields)[gzip_coding] > 0, overdraft);
  Delivered delivered;
  std::exception_ptr error;
  try {
    assembly.start(reader, std::move(first));
    delivered = co_await send_assembly(to, page, assembly, may_compress);
  } catch (...) {
    error = std::current_exception();
  }
  co_await assembly.stop();
  if (error) std::rethrow_exception(error);
  co_return delivered;
}

}  // namespace herdless::proxy
