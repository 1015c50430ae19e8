#pragma once

#include <array>
#include <memory>

#include "cache/object/answer.hpp"
#include "cache/object/body.hpp"
#include "http/caching/coding.hpp"
#include "policy/lifetime/freshness.hpp"

namespace herdless::cache {

class Entry;
class Layout;
using EntryPtr = boost::intrusive_ptr<const Entry>;

// A complete answer. It never changes, except that it may gain compressed forms and a layout, once. A
// refresh makes a new one, which may keep the body.
class Entry : public boost::intrusive_ref_counter<Entry>, public WithTail<Entry> {
 public:
  struct Form {
    std::string head;
    BodyPtr body;  // empty if this coding saves too little
  };
  using Forms = std::array<Form, http::codings.size()>;
  // Every body that compression did not shrink shares these empty forms.
  static const Forms no_forms;
  using EncodedBodies = std::array<BodyPtr, http::codings.size()>;

  // A small body is copied into the entry, which saves an allocation. A large one is shared.
  static EntryPtr make(const Answer& answer, const BodyPtr& body, const policy::Freshness& freshness,
                       uint64_t shared_id = 0);
  // Returns a new entry with the same body and the same compressed forms.
  EntryPtr renewed(const Answer& answer, const policy::Freshness& times, uint64_t id_in_fleet = 0) const;
  ~Entry();

  Answer answer() const {
    const char* const vary = tail() + head_size_;
    const char* const values = vary + vary_size_;
    return {{tail(), head_size_},
            {vary, vary_size_},
            {values, values_size_},
            {values + values_size_, tags_size_},
            rules_,
            status_,
            is_public_,
            from_credentials_,
            is_compressible_,
            is_outline_,
            stays_in_memory_};
  }
  http::Bytes body() const {
    return large_body_ ? large_body_->bytes() : http::Bytes{tail() + answer().text_size(), small_body_size_};
  }
  // The compressed forms are not included.
  size_t footprint() const { return own_bytes() + (large_body_ ? large_body_->footprint() : 0); }
  BodyPtr shared_body() const;
  policy::Pace pace() const { return pace_; }
  // Call this only before another thread can see the entry.
  void set_pace(policy::Pace pace) const { pace_ = pace; }
  // Whether a request has found it, or the copy that it replaced.
  bool was_reused() const { return was_reused_.load(std::memory_order_relaxed); }
  void note_reuse() const {
    if (!was_reused()) was_reused_.store(true, std::memory_order_relaxed);
  }
  Memory& memory() const { return memory_; }
  bool has_large_body() const { return large_body_ != nullptr; }
  // Whether somebody else holds its large body, so that evicting the entry would not free it.
  bool is_pinned() const { return large_body_ && large_body_->use_count() > 1; }

  // They are in the order of http::codings. Null means that they have not been made yet.
  const Forms* forms() const { return forms_.load(std::memory_order_acquire); }
  bool lacks_forms() const { return is_compressible_ && !forms_claimed_.load(std::memory_order_relaxed); }
  bool awaits_forms() const { return forms_claimed_.load(std::memory_order_relaxed) && forms() == nullptr; }
  // Returns true to one caller only, who then calls set_forms().
  bool claim_forms() const { return !forms_claimed_.exchange(true); }
  void set_forms(const EncodedBodies& bodies) const;

  // Null means that no request has needed the layout yet.
  const Layout* layout() const { return layout_.load(std::memory_order_acquire); }
  // Keeps the first layout that it is given, and returns that one.
  const Layout& keep_layout(std::unique_ptr<const Layout> made) const;

 private:
  Entry(const Answer& answer, const BodyPtr& bytes, const policy::Freshness& times, uint64_t id_in_fleet);
  size_t own_bytes() const { return heap_size(sizeof(Entry) + answer().text_size() + small_body_size_); }

  uint16_t status_ : 10;
  bool is_public_ : 1;
  bool from_credentials_ : 1;
  bool is_compressible_ : 1;
  bool is_outline_ : 1;
  bool stays_in_memory_ : 1;
  mutable std::atomic<bool> forms_claimed_{false};
  mutable std::atomic<bool> was_reused_{false};
  uint32_t head_size_;
  uint32_t vary_size_;
  uint32_t values_size_;
  uint32_t tags_size_;
  uint32_t small_body_size_;
  mutable policy::Pace pace_;
  BodyPtr large_body_;
  Memory& memory_;
  uint64_t rules_;
  mutable std::atomic<const Forms*> forms_{nullptr};
  mutable std::atomic<const Layout*> layout_{nullptr};

 public:
  const policy::Freshness freshness;
  const uint64_t shared_id;  // of its copy in the fleet, or 0
  const uint64_t serial;     // a later entry has a higher one
};

}  // namespace herdless::cache
