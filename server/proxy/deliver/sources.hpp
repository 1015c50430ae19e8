#pragma once

#include "cache/flight/broadcast.hpp"
#include "proxy/deliver/recipient.hpp"
#include "proxy/fetch/fetch.hpp"

// The places that a body may come from. A sliced file has a header of its own.
namespace herdless::proxy {

// A stored entry's large body, in one of its forms.
class EntryBody final : public net::BodySource {
 public:
  EntryBody(const cache::Entry& entry, http::Bytes form) : entry_(entry), bytes_(form) {}

  void seek(uint64_t offset) override { bytes_.remove_prefix(offset); }
  Piece take() override { return {bytes_, true}; }
  Task<Piece> read() override { co_return take(); }
  // Workers share a body's counts, so only a send that has to wait pins the body.
  void on_stall() override { pin_.emplace(entry_.shared_body()); }

 private:
  const cache::Entry& entry_;
  http::Bytes bytes_;
  std::optional<cache::Pin> pin_;
};

// A flight's body, as it comes.
class FlightBody final : public Stream {
 public:
  FlightBody(cache::Reader& reader, const cache::Progress& progress, const Recipient& to);
  ~FlightBody() override;

  void seek(uint64_t offset) override { reader_.skip_to(position_ = offset); }
  Piece take() override;
  Task<Piece> read() override;
  bool switch_to_gzip() override;
  // Waits, without reading, for as long as the body is being stored. Null means that it must be read after
  // all.
  Task<cache::EntryPtr> await_entry();

 private:
  class Rest;

  net::Event& changed();
  Piece take_compressed();

  cache::Reader& reader_;
  const cache::Progress& progress_;  // as it was when the head came
  const Recipient& to_;
  std::optional<net::Event> changed_;
  uint64_t position_ = 0;       // how much of the plain body has been handed out or skipped
  std::unique_ptr<Rest> rest_;  // set once the flight has dropped this reader
  cache::BodyPtr owner_;        // of the last piece
  cache::LiveGzip* gzip_ = nullptr;
  bool has_compressed_ = false;  // this reader compressed the last piece
};

// The body of a fetch for one client alone, which is read at that client's pace.
class OriginBody final : public Stream {
 public:
  explicit OriginBody(Fetch& fetch, Time deadline = net::never) : fetch_(fetch), deadline_(deadline) {}

  // Decodes what came with the head. If that is broken, the client can still be sent a proper error.
  net::Fault look_ahead();

  void seek(uint64_t offset) override { unwanted_ = offset; }
  Piece take() override { return cut(first_); }
  Task<Piece> read() override;
  // Slow readers must not be able to hold the origin's slots.
  void on_stall() override { fetch_.give_slot_back(); }
  void on_end() override { fetch_.finish(); }

 private:
  Piece cut(const net::BodyPiece& piece);

  Fetch& fetch_;
  Time deadline_;
  net::BodyPiece first_;
  uint64_t unwanted_ = 0;
};

}  // namespace herdless::proxy
