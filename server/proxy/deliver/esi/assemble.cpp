#include "proxy/deliver/esi/assemble.hpp"

#include "cache/compress/gzip_joiner.hpp"
#include "http/message/cookies.hpp"
#include "observe/log.hpp"
#include "proxy/deliver/deliver.hpp"
#include "proxy/deliver/esi/assembly.hpp"

namespace herdless::proxy {
namespace {

// The head says how private the whole page is. After this long it assumes the worst, so that the visitor gets
// what has come.
constexpr Duration longest_wait_for_head = 100ms;

using cache::GzipJoiner;

// The body of an assembly. It sends each run as soon as all earlier ones have come.
class AssembledBody final : public net::BodySource {
 public:
  AssembledBody(Assembly& assembly, bool in_gzip, Recipient& to)
      : assembly_(assembly), room_(to.reservation(cache::Purpose::connection)) {
    constexpr uint64_t largest_buffer = uint64_t{64} << 10U;
    if (in_gzip) gzip_.emplace();
    if (assembly.is_complete()) {
      length_ = in_gzip ? GzipJoiner::header.size() + GzipJoiner::trailer_size : 0;
      for (const Assembly::Item& item : assembly.items()) {
        const size_t size = item.part->layout().run(item.index).size;
        const cache::Layout::Deflated* deflated = item.part->deflated;
        *length_ += !in_gzip              ? size
                    : deflated != nullptr ? deflated->run(item.index).size
                                          : GzipJoiner::size_in_blocks(size);
      }
    }
    const size_t wanted =
        std::clamp<uint64_t>(length_.value_or(0), GzipJoiner::largest_block, largest_buffer);
    if (!room_.try_resize(wanted)) room_.resize(GzipJoiner::largest_block);
    if (length_) buffer_.reserve(std::min<uint64_t>(*length_, room_.bytes()));
  }

  // The length is known if the assembly was complete at the start.
  std::optional<uint64_t> length() const { return length_; }

  // An assembled page has no ranges.
  void seek(uint64_t) override {}
  Piece take() override {
    buffer_.clear();
    if (!std::exchange(has_begun_, true) && gzip_) buffer_ = GzipJoiner::header;
    for (;;) {
      const bool fits = buffer_.size() + run_.size <= room_.bytes();
      if (!fits && !buffer_.empty() && run_.size > 0) return {http::Bytes::of(buffer_)};
      if (!fits && !run_needs_blocks_ && run_.size > 0) return {std::exchange(run_, {})};
      if (run_.size > 0) {
        while (run_.size > 0 && (fits || buffer_.size() < room_.bytes())) copy_from_run();
      } else if (!take_run()) {
        break;
      }
    }
    if (assembly_.items().empty()) {
      if (gzip_) gzip_->append_trailer(buffer_);
      return {http::Bytes::of(buffer_), true};
    }
    if (!buffer_.empty()) return {http::Bytes::of(buffer_)};
    return {{}, false, assembly_.failure() != 0 ? net::Fault::reset : net::Fault::again};
  }

  Task<Piece> read() override {
    Piece piece = take();
    while (piece.fault == net::Fault::again) {
      const bool goes_on = co_await assembly_.advance(net::never);
      piece = goes_on ? take() : Piece{{}, false, net::Fault::cancelled};
    }
    co_return piece;
  }

 private:
  bool take_run() {
    std::optional<Assembly::Item> item = assembly_.take_run();
    part_ = item ? std::move(item->part) : nullptr;
    if (!item) return false;
    run_ = part_->layout().run(item->index);
    run_needs_blocks_ = gzip_ && part_->deflated == nullptr;
    if (gzip_ && part_->deflated != nullptr) {
      gzip_->count(part_->deflated->runs[item->index], run_.size);
      run_ = part_->deflated->run(item->index);
    }
    return true;
  }

  void copy_from_run() {
    const http::Bytes slice = run_.part(0, GzipJoiner::largest_block);
    const std::string from_file = slice.in_file() ? slice.text() : "";
    const std::string_view text = slice.in_file() ? from_file : std::string_view(slice.data, slice.size);
    run_needs_blocks_ ? gzip_->append_block(buffer_, text) : append(buffer_, text);
    run_.remove_prefix(slice.size);
  }

  Assembly& assembly_;
  std::optional<cache::GzipJoiner> gzip_;
  std::optional<uint64_t> length_;
  std::shared_ptr<const Part> part_;  // keeps the run alive
  http::Bytes run_;                   // what is left of it
  bool run_needs_blocks_ = false;
  bool has_begun_ = false;
  std::string buffer_;  // short runs leave together
  cache::Reservation room_;
};

Delivered refuse_page(Recipient& to, const Source& page, int status) {
  // The origin has acted on the request, and a session that it began must not be lost.
  to.own_cookies += http::set_cookie_lines(page.head.copy().fields);
  return Delivered::failure(status, policy::Reason::esi);
}

Task<Delivered> send_assembly(Recipient& to, const Source& page, Assembly& assembly, bool may_compress) {
  const Time deadline = assembly.is_complete() ? Time() : net::now() + longest_wait_for_head;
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
    // A HEAD that was passed on does not show the page, so its answer assumes the worst.
    policy::JointTerms terms;
    terms.add_personal_part();
    const std::string head = terms.head_for(page.head, Duration(), today());
    Task<net::Fault> sending = to.respond({page.head.status(), head}, std::nullopt, *page.stream);
    co_await sending;
    co_return Delivered();
  }
  // A range of the template is of no use. EsiPass has withheld the Range of all but a few such requests.
  if (page.is_as_asked && page.head.status() == 206 && request.is_get() && request.fields.has("Range") &&
      !to.client.incoming().framing.has_body()) {
    page.stream->on_end();
    to.client.incoming().head.fields.remove("Range");
    to.report.cause = policy::Reason::range;
    co_return Delivered{Result::pass};
  }

  cache::Reservation overdraft;
  PartReader reader(to, page, overdraft);
  std::shared_ptr<Part> first = co_await reader.next();
  if (!first && reader.failure().reason == policy::Reason::esi) co_return refuse_page(to, page, 503);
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
