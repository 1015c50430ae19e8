#include "proxy/deliver/esi/assemble.hpp"

#include "http/message/cookies.hpp"
#include "observe/log.hpp"
#include "proxy/deliver/esi/assembled_body.hpp"
#include "proxy/deliver/reply.hpp"

namespace herdless::proxy {
namespace {

// The head says how private the whole is. Past this it says the worst, so that the visitor gets what is
// there.
constexpr Duration patience_for_head = 100ms;

class NoBody final : public net::BodySource {
 public:
  void seek(uint64_t) override {}
  Piece take() override { return {{}, true}; }
  Task<Piece> read() override { co_return take(); }
};

Task<> refuse_page(Visit& visit, const cache::Entry& page, int status) {
  visit.report.cause = policy::Reason::esi;
  // The origin has acted on the request, and a session that it began must not be lost.
  visit.own_cookies += http::set_cookie_lines(http::ResponseHead::from_wire(page.answer().head).fields);
  visit.terms = {};
  return send_error(visit, status);
}

Task<> send_assembly(Visit& visit, Assembly& assembly, bool may_compress, std::optional<Duration> age) {
  const Time deadline = assembly.is_complete() ? Time() : net::now() + patience_for_head;
  for (bool goes_on = true; goes_on && !assembly.is_complete() && !assembly.has_failed();)
    goes_on = co_await assembly.wait(deadline);
  if (assembly.has_failed()) {
    co_await refuse_page(visit, *assembly.root().entry, assembly.failure());
    co_return;
  }
  policy::JointTerms terms = assembly.terms();
  // Should a late part be personal after all, it goes into the gzip body as plain text.
  const bool may_be_personal =
      terms.is_personal() || (!assembly.is_complete() && visit.request.is_personal());
  const bool in_gzip = assembly.wants_gzip() && !may_be_personal;
  if (!assembly.is_complete()) terms.add_personal_part();
  terms.varies_on_encoding = may_compress;
  visit.terms = {.is_shared = terms.may_be_kept()};

  const cache::Answer page = assembly.root().entry->answer();
  std::string head = terms.head_for({page.status, page.head}, age.value_or(Duration()), today());
  if (in_gzip) head += "Content-Encoding: gzip\r\n";
  AssembledBody body(assembly, in_gzip, visit.worker.storage.store.relayed());
  Task<net::Fault> sending = visit.respond({page.status, head}, body.length(), body, age);
  co_await sending;
}

Task<net::Fault> assemble(Visit& visit, cache::EntryPtr entry, std::optional<Duration> age) {
  const cache::Layout& layout = *entry->layout();
  if (!layout.flaw().empty()) {
    observe::log_warning(layout.flaw(), concat("cannot read the ESI of ", visit.request.key.substr(0, 200),
                                               ": ", layout.flaw()));
    co_await refuse_page(visit, *entry, 502);
    co_return net::Fault::none;
  }
  static_assert(http::codings[1] == "gzip");
  const bool may_compress = visit.request.route->compress && layout.may_be_compressed;
  Assembly assembly(visit, may_compress && http::coding_weights(visit.request.head->fields)[1] > 0);
  std::exception_ptr error;
  try {
    assembly.start(std::move(entry), age.value_or(Duration()));
    co_await send_assembly(visit, assembly, may_compress, age);
  } catch (...) {
    error = std::current_exception();
  }
  co_await assembly.stop();
  if (error) std::rethrow_exception(error);
  co_return net::Fault::none;
}

}  // namespace

bool is_a_part(const Visit& visit, const cache::Entry& entry) {
  if (!visit.may_meet_esi()) return false;
  const cache::Layout* layout = entry.layout();
  if (layout == nullptr) {
    const cache::Answer answer = entry.answer();
    const bool reads_esi = policy::reads_esi(*visit.request.route, {answer.status, answer.head});
    if (!reads_esi && visit.order == nullptr) return false;
    layout = &entry.keep_layout(
        std::make_unique<cache::Layout>(entry.memory(), http::ResponseHead::from_wire(answer.head),
                                        entry.body(), reads_esi, visit.site->limits.max_esi_bytes));
    visit.worker.storage.store.note_growth();
  }
  return visit.order != nullptr || layout->needs_assembly();
}

Task<net::Fault> send_as_part(Visit& visit, const cache::Entry& entry, std::optional<Duration> age) {
  return visit.order != nullptr ? visit.yield(entry, age) : assemble(visit, &entry, age);
}

Task<> send_head_of_unseen_page(Visit& visit, const http::ResponseHead& page) {
  policy::JointTerms terms;
  terms.add_personal_part();
  const std::string head = terms.head_for(page, Duration(), today());
  NoBody body;
  Task<net::Fault> sending = visit.respond({page.status, head}, std::nullopt, body);
  co_await sending;
}

}  // namespace herdless::proxy
