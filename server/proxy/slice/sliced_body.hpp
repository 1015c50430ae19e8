#pragma once

#include "proxy/deliver/sources.hpp"
#include "proxy/slice/download.hpp"

namespace herdless::proxy {

// A part of a large file, a slice at a time: from memory, from the disk, or as it comes from the origin.
class SlicedBody final : public Stream {
 public:
  SlicedBody(Recipient& visit, const cache::Answer& answer, const cache::Outline& outline);
  SlicedBody(const SlicedBody&) = delete;
  SlicedBody& operator=(const SlicedBody&) = delete;
  ~SlicedBody() override { let_go(); }

  using Failure = Downloads::Failure;
  // Both give a status of 0 if all is well. The first is for before the head: it waits until the origin has
  // agreed to send the first slice that is missing among so many, while the client can still be told
  // otherwise.
  Task<Failure> make_sure(uint64_t slices_ahead, Time deadline);
  // Waits until the next byte is sure to be of this version.
  Task<Failure> open_slice(Time deadline = net::never);
  // Of the last that was opened. Empty if it had to be fetched.
  std::optional<policy::Tier> source() const { return source_; }
  uint64_t position() const { return position_; }
  bool has_started_a_fetch() const { return has_started_a_fetch_; }

  Task<std::optional<Delivered>> open(uint64_t offset, uint64_t size) override;
  void seek(uint64_t offset) override { position_ = offset; }
  Piece take() override;
  Task<Piece> read() override;
  void on_stall() override;

 private:
  Task<> find_stored(const std::string& key, bool is_reuse);
  // Sets `reader_`, unless the slice has just arrived.
  Task<Failure> join_download(uint64_t slice, Time deadline);
  bool has(uint64_t slice) const;
  void let_go();

  Recipient& visit_;
  Storage& storage_ = visit_.worker.storage;
  SlicedFile file_;
  std::string vary_;
  uint64_t position_ = 0;
  uint64_t end_;
  net::Event changed_{visit_.worker.loop};

  // The slice at hand is one of these two.
  uint64_t slice_ = 0;
  cache::EntryPtr entry_;
  std::optional<cache::Reader> reader_;
  cache::BodyPtr piece_owner_;
  size_t lent_ = 0;
  std::optional<policy::Tier> source_;

  std::shared_ptr<const int> interest_;
  uint64_t fetched_until_ = 0;           // the end of the download that it last joined
  std::shared_ptr<const int> promised_;  // its interest in the download that make_sure() found
  bool has_started_a_fetch_ = false;
  int failures_ = 0;  // both since its last byte
  int pauses_ = 0;
};

}  // namespace herdless::proxy
