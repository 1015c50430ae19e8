#include "proxy/deliver/esi/assembled_body.hpp"

namespace herdless::proxy {

using cache::GzipJoiner;

AssembledBody::AssembledBody(Assembly& assembly, bool in_gzip, Recipient& to)
    : assembly_(assembly),
      room_(to.worker.storage.store.memory().transit(), to.request.client(), cache::Purpose::connection) {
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
  const size_t wanted = std::clamp<uint64_t>(length_.value_or(0), GzipJoiner::largest_block, largest_buffer);
  if (!room_.try_resize(wanted)) room_.resize(GzipJoiner::largest_block);
  if (length_) buffer_.reserve(std::min<uint64_t>(*length_, room_.bytes()));
}

bool AssembledBody::take_run() {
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

void AssembledBody::copy_from_run() {
  const http::Bytes slice = run_.part(0, GzipJoiner::largest_block);
  const std::string from_file = slice.in_file() ? slice.text() : "";
  const std::string_view text = slice.in_file() ? from_file : std::string_view(slice.data, slice.size);
  run_needs_blocks_ ? gzip_->append_block(buffer_, text) : append(buffer_, text);
  run_.remove_prefix(slice.size);
}

net::BodySource::Piece AssembledBody::take() {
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

Task<net::BodySource::Piece> AssembledBody::read() {
  Piece piece = take();
  while (piece.fault == net::Fault::again) {
    const bool goes_on = co_await assembly_.advance(net::never);
    piece = goes_on ? take() : Piece{{}, false, net::Fault::cancelled};
  }
  co_return piece;
}

}  // namespace herdless::proxy
