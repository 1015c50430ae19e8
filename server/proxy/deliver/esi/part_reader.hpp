#pragma once

#include "cache/compress/gunzip.hpp"
#include "cache/object/layout.hpp"
#include "proxy/deliver/recipient.hpp"

namespace herdless::proxy {

// A page or a fragment, or one section of it.
struct Part {
  const cache::Layout& layout() const { return own_layout ? *own_layout : *entry->layout(); }

  cache::EntryPtr entry;  // null if the next two hold the text
  std::unique_ptr<const cache::Layout> own_layout;
  cache::Reservation room;
  std::string_view flaw;  // why it cannot be used
  bool is_last = true;
  // It is looked up once, so that the length that was announced holds.
  const cache::Layout::Deflated* deflated = nullptr;

  // These three say where its includes are.
  std::string target;
  size_t depth = 0;
  bool may_fail = false;
};

// Turns a source into parts. An entry is one part, and so is a stream for which the budget has room. Any
// other stream is cut into sections between its ESI tags, and each is read only once the last has been sent.
// So a page that finds no room goes at its client's pace, as it would without ESI.
class PartReader {
 public:
  // A reader that must hold more than there is room for waits for `overdraft`, which a page shares with its
  // fragments so that they never wait for each other.
  PartReader(Recipient& from, const Source& source, cache::Reservation& overdraft)
      : from_(from), source_(source), overdraft_(overdraft) {}

  // Null means that the source has failed, and failure() then says how.
  Task<std::shared_ptr<Part>> next();
  Delivered failure() const { return failure_; }
  const Source& source() const { return source_; }
  // The body as it came, if that was compressed and the first part is all of it and has no markup.
  std::string_view packed() const { return packed_; }

 private:
  Task<bool> open();
  Task<bool> grow_overdraft(size_t bytes);
  void take_input();
  std::shared_ptr<Part> cut_section(size_t size, bool is_last);

  Recipient& from_;
  const Source source_;
  cache::Reservation& overdraft_;
  Delivered failure_;
  std::optional<http::ResponseHead> head_;  // as it is for the unpacked text; set once the stream is open
  bool reads_esi_ = false;
  bool is_first_ = true;
  net::BodySource::Piece input_;  // what is left of the stream's last piece
  std::unique_ptr<cache::Inflater> inflater_;
  cache::Reservation inflater_room_;
  std::string packed_;
  std::string text_;  // the text that is in no section yet
  cache::Reservation room_;
  cache::Charge charge_{from_.worker.storage.store.memory()};
};

}  // namespace herdless::proxy
