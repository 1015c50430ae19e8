#pragma once

#include "cache/flight/lookup.hpp"
#include "cache/flight/slice.hpp"
#include "proxy/deliver/recipient.hpp"

namespace herdless::proxy {

// Why a slice is not available. It is empty if all is well.
using SliceFailure = std::optional<Delivered>;

// A part of a large file, one slice at a time: from memory, from the disk, or from the slice's flight.
class SlicedBody final : public Stream {
 public:
  // The texts of the outline's answer must outlive it.
  SlicedBody(Recipient& to, const cache::Answer& answer, const cache::Outline& outline);

  // Waits until the origin has agreed to send the first missing slice, while the client can still be given
  // another answer.
  Task<SliceFailure> open(uint64_t offset, uint64_t size) override;
  bool switch_to_gzip() override;
  // Warming calls this. It returns false if a slice could not be stored, or the file would take over half of
  // the disk.
  Task<bool> fetch_all();

  void seek(uint64_t offset) override { position_ = offset; }
  Piece take() override;
  Task<Piece> read() override;

 private:
  // On success, `entry_` or `reader_` has the slice.
  Task<SliceFailure> open_slice(uint64_t slice);
  void report_first_slice();
  Piece take_plain(size_t most);
  Task<> find_stored(uint64_t slice);
  cache::FlightPtr find_open_download(uint64_t slice);
  cache::Lookup look_up(uint64_t slice, cache::Hint& hint);
  Task<SliceFailure> wait_for(const cache::Flight& flight, bool until_its_end, Time deadline);
  Task<bool> recover_from(Delivered failure);
  Task<> drop_outline();
  bool has(uint64_t slice) const;
  void release_slice();

  Recipient& to_;
  Worker& worker_ = to_.worker;
  cache::Store& store_ = worker_.storage.store;
  const policy::Request& request_ = to_.request;
  const cache::Answer answer_;
  const cache::Outline outline_;
  uint64_t position_ = 0;
  uint64_t end_ = outline_.length;
  net::Event changed_{worker_.loop};

  uint64_t slice_ = UINT64_MAX;
  cache::EntryPtr entry_;
  std::optional<cache::Reader> reader_;
  cache::BodyPtr piece_owner_;
  cache::LiveGzip gzip_;
  cache::Reservation held_ = to_.reservation(cache::Purpose::response);
  std::optional<policy::Tier> source_;  // empty if the slice had to be fetched
  bool has_started_a_fetch_ = false;

  // The response that it last read from, which stays open for the slices that follow.
  cache::DownloadPtr download_;
  std::optional<cache::Reader> interest_;
  uint64_t longest_range_ = UINT32_MAX;  // in slices, as far as the origin has shown; 0 if it refuses ranges
  int failures_ = 0;                     // since the last byte
};

}  // namespace herdless::proxy
