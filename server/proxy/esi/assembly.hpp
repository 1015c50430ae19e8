#pragma once

#include <list>

#include "cache/object/layout.hpp"
#include "net/task_group.hpp"
#include "proxy/client/visit.hpp"

namespace herdless::proxy {

// A page or a fragment, with one child for each of its includes.
struct Part {
  enum class State { awaited, here, skipped, failed };

  const cache::Layout& layout() const { return *entry->layout(); }

  State state = State::awaited;
  cache::EntryPtr entry;
  bool is_shared = false;
  // Looked up once, so that the length that was announced holds.
  const cache::Layout::Deflated* deflated = nullptr;
  std::vector<Part> children;
};

// Gets all the fragments of one visitor's page, side by side. It must be stopped before it goes.
class Assembly {
 public:
  Assembly(Visit& page, bool wants_gzip) : page_(page), wants_gzip_(wants_gzip) {}

  // The entry has a layout without a flaw.
  void start(cache::EntryPtr entry, Duration age);
  // For the next part. False at the deadline, or once the visitor has left.
  Task<bool> wait(Time deadline);
  Task<> stop();

  const Part& root() const { return root_; }
  bool wants_gzip() const { return wants_gzip_; }
  bool is_complete() const { return awaited_ == 0; }
  bool has_failed() const { return has_failed_; }
  // Of the parts that are here.
  const policy::JointTerms& terms() const { return terms_; }

 private:
  class Errand;
  struct Place {
    std::string_view target;  // of the part that has the include
    size_t depth;
    bool may_fail;
  };

  void settle(Part& part, const FragmentOrder& order, Place place);
  Task<> fill(Part& part, const http::EsiInclude& include, Place place);
  // These two give what went wrong, or nothing.
  Task<std::string> try_source(Part& part, std::string_view src, Place place);
  std::string_view flaw_of(const FragmentOrder& order) const;

  Visit& page_;
  bool wants_gzip_;
  http::Fields fields_;  // of each fragment's request
  size_t bytes_left_ = page_.site->limits.max_esi_bytes;
  size_t includes_left_ = page_.site->limits.max_esi_includes;
  Part root_;
  policy::JointTerms terms_;
  size_t awaited_ = 0;
  bool has_failed_ = false;
  bool is_stopped_ = false;
  std::list<std::string> targets_;  // of the fragments that have includes
  std::list<std::function<void()>> departure_watchers_;
  std::optional<net::Event> changed_;
  net::TaskGroup errands_;
};

}  // namespace herdless::proxy
