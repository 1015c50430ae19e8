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
  bool has_failed() const { return failure_ != 0; }
  int failure() const { return failure_; }  // the status for the visitor
  // Of the parts that are here.
  const policy::JointTerms& terms() const { return terms_; }

 private:
  class Subrequest;
  struct Place {
    std::string_view target;  // of the part that has the include
    size_t depth;
    bool may_fail;
  };

  struct Job {
    Part* part;
    const http::EsiInclude* include;
    Place place;
    bool is_at_alt = false;
  };
  struct Flaw {
    std::string why;  // empty if there is none
    int status = 502;
    bool was_shed = false;
  };

  void settle(Part& part, const FragmentOrder& order, Place place);
  void launch_jobs();
  Task<> run(Job job);
  Task<Flaw> fetch(const Job& job);
  Flaw flaw_of(const FragmentOrder& order) const;
  void give_up(const Job& job, const Flaw& flaw);

  Visit& page_;
  bool wants_gzip_;
  http::Fields fields_;  // of each fragment's request
  PageBytes bytes_{page_.site->limits.max_esi_bytes};
  size_t includes_left_ = page_.site->limits.max_esi_includes;
  Part root_;
  policy::JointTerms terms_;
  size_t awaited_ = 0;
  std::list<Job> jobs_;  // that have not begun
  size_t running_ = 0;
  size_t most_running_ = 32;
  bool is_launching_ = false;
  Time last_launch_;  // after which jobs fail
  int failure_ = 0;
  bool is_stopped_ = false;
  std::list<std::string> targets_;  // of the fragments that have includes
  std::list<std::function<void()>> departure_watchers_;
  std::optional<net::Event> changed_;
  net::TaskGroup subrequests_;
};

}  // namespace herdless::proxy
