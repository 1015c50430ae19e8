#pragma once

#include <map>
#include <optional>
#include <set>

#include "advice/digest.hpp"
#include "policy/lifetime/time.hpp"

namespace herdless::advice {

// Summarises how often a page was edited, from renders that are no longer kept. The renders that are kept of
// a busy page span only seconds.
class EditHistory {
 public:
  // Adds two consecutive renders for similar requests.
  void add_pair(const Changes& older, const Changes& newer, Duration apart);
  // The page is now `text`, which is too unlike `baseline` to be compared with it.
  void add_rewrite(Baseline baseline, std::string_view text, Duration after);
  // Halves the weight of everything so far.
  void fade();

  // Counts the edits, except in slots that are known to change for another reason.
  size_t edits(const std::set<uint32_t>& explained) const;
  Duration watched() const { return watched_; }
  // Whether a rewrite was undone, which suggests that some visitors get one page and the rest another.
  bool alternates() const { return returns_ > 0; }
  size_t bytes() const {
    return (former_ ? former_->size() * sizeof(uint32_t) : 0) + differences_.size() * 48;
  }

 private:
  std::optional<Baseline> former_;
  size_t settled_edits_ = 0;  // up to the last rewrite, which brought new slots
  size_t returns_ = 0;
  size_t pairs_ = 0;
  std::map<uint32_t, size_t> differences_;  // by slot, how many pairs differed
  Duration watched_{};
};

}  // namespace herdless::advice
