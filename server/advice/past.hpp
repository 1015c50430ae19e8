#pragma once

#include <map>
#include <optional>
#include <set>

#include "advice/digest.hpp"
#include "policy/lifetime/time.hpp"

namespace herdless::advice {

// What a page's earlier renders said of its edits. Those that a busy page still has span only seconds.
class Past {
 public:
  // Of two renders for like requests, one after the other.
  void add_pair(const Changes& older, const Changes& newer, Duration apart);
  // The page is now `text`, which is too unlike `baseline` to be compared with it.
  void add_rewrite(Baseline baseline, std::string_view text, Duration after);
  // Halves the weight of it all.
  void fade();

  // But for the slots that are known to change for another reason.
  size_t edits(const std::set<uint32_t>& explained) const;
  Duration watched() const { return watched_; }
  // A rewrite was undone, so there may be one page for some visitors and another for the rest.
  bool alternates() const { return returns_ > 0; }
  size_t bytes() const {
    return (former_ ? former_->size() * sizeof(uint32_t) : 0) + differences_.size() * 48;
  }

 private:
  std::optional<Baseline> former_;
  size_t settled_edits_ = 0;  // up to the last rewrite, which brought new slots
  size_t returns_ = 0;
  size_t pairs_ = 0;
  std::map<uint32_t, size_t> differences_;  // by slot, in so many of the pairs
  Duration watched_{};
};

}  // namespace herdless::advice
