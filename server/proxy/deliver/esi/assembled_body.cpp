#include "proxy/deliver/esi/assembled_body.hpp"

namespace herdless::proxy {
namespace {

using cache::GzipJoiner;

constexpr size_t longest_copied_run = GzipJoiner::largest_block;
constexpr size_t full_buffer = size_t{64} << 10U;

}  // namespace

AssembledBody::AssembledBody(Assembly& assembly, bool in_gzip, cache::Memory& memory)
    : assembly_(assembly), path_{{&assembly.root()}}, charge_(memory) {
  if (in_gzip) gzip_.emplace();
  if (!assembly.is_complete()) return;
  length_ = length_of(assembly.root()) + (in_gzip ? GzipJoiner::header.size() + GzipJoiner::trailer_size : 0);
  buffer_.reserve(std::min(*length_, full_buffer));
}

uint64_t AssembledBody::length_of(const Part& part) const {
  if (part.state != Part::State::here) return 0;
  uint64_t length = 0;
  for (const Part& child : part.children) length += length_of(child);
  if (!gzip_) return length + part.layout().size();
  if (part.deflated != nullptr) return length + part.deflated->blocks->size();
  for (size_t index = 0; index <= part.children.size(); ++index)
    length += GzipJoiner::size_in_blocks(part.layout().run(index).size);
  return length;
}

net::Fault AssembledBody::advance() {
  auto& [part, step] = path_.back();
  const size_t index = step / 2;
  if (step % 2 == 0) {
    run_ = part->layout().run(index);
    run_needs_blocks_ = gzip_ && part->deflated == nullptr;
    if (gzip_ && part->deflated != nullptr) {
      gzip_->count(part->deflated->runs[index], run_.size);
      run_ = part->deflated->run(index);
    }
    ++step;
  } else if (index == part->children.size()) {
    path_.pop_back();
  } else {
    const Part& child = part->children[index];
    if (child.state == Part::State::awaited && !assembly_.has_failed()) return net::Fault::again;
    if (child.state == Part::State::awaited || child.state == Part::State::failed) return net::Fault::reset;
    ++step;
    if (child.state == Part::State::here) path_.push_back({&child});
  }
  return net::Fault::none;
}

void AssembledBody::copy_from_run() {
  const http::Bytes slice = run_.part(0, longest_copied_run);
  const std::string from_file = slice.in_file() ? slice.text() : "";
  const std::string_view text = slice.in_file() ? from_file : std::string_view(slice.data, slice.size);
  run_needs_blocks_ ? gzip_->append_block(buffer_, text) : append(buffer_, text);
  run_.remove_prefix(slice.size);
}

net::BodySource::Piece AssembledBody::take() {
  buffer_.clear();
  if (!std::exchange(has_begun_, true) && gzip_) buffer_ = GzipJoiner::header;
  while (buffer_.size() < full_buffer) {
    if (run_.size > longest_copied_run && !run_needs_blocks_) {
      if (buffer_.empty()) return {std::exchange(run_, {})};
      break;
    }
    if (run_.size > 0) {
      copy_from_run();
    } else if (path_.empty()) {
      if (gzip_) gzip_->append_trailer(buffer_);
      return {http::Bytes::of(buffer_), true};
    } else if (const net::Fault fault = advance(); fault != net::Fault::none) {
      if (buffer_.empty()) return {{}, false, fault};
      break;
    }
  }
  return {http::Bytes::of(buffer_)};
}

Task<net::BodySource::Piece> AssembledBody::read() {
  Piece piece = take();
  while (piece.fault == net::Fault::again) {
    const bool goes_on = co_await assembly_.wait(net::never);
    piece = goes_on ? take() : Piece{{}, false, net::Fault::cancelled};
  }
  co_return piece;
}

void AssembledBody::on_stall() {
  const bool is_first = charge_.bytes() == 0;
  charge_.set(cache::heap_size(buffer_.capacity()));
  if (is_first) borrow(assembly_.root());
}

void AssembledBody::borrow(const Part& part) {
  if (part.state != Part::State::here) return;
  if (part.entry->has_large_body()) loans_.emplace_back(part.entry->shared_body());
  if (part.layout().own_text()) loans_.emplace_back(part.layout().own_text());
  for (const Part& child : part.children) borrow(child);
}

}  // namespace herdless::proxy
