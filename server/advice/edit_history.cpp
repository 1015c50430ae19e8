#include "advice/edit_history.hpp"

namespace herdless::advice {

void EditHistory::add_pair(const Changes& older, const Changes& newer, Duration apart) {
  constexpr size_t most_slots = 64;
  ++pairs_;
  watched_ += apart;
  for_each_difference(older, newer, [&](const Change& change, const Change&) {
    if (differences_.size() < most_slots || differences_.contains(change.slot)) ++differences_[change.slot];
  });
}

void EditHistory::add_rewrite(Baseline baseline, std::string_view text, Duration after) {
  if (former_ && !overflows(former_->changes_in(text))) ++returns_;
  former_ = std::move(baseline);
  settled_edits_ = edits({}) + 1;
  pairs_ = 0;
  differences_.clear();
  watched_ += after;
}

void EditHistory::fade() {
  settled_edits_ /= 2, returns_ /= 2, pairs_ /= 2, watched_ /= 2;
  for (auto& [slot, count] : differences_) count /= 2;
  std::erase_if(differences_, [](const auto& each) { return each.second == 0; });
}

size_t EditHistory::edits(const std::set<uint32_t>& explained) const {
  size_t most = 0;
  for (const auto& [slot, count] : differences_) {
    const bool is_noise = 2 * count > pairs_;
    if (!is_noise && !explained.contains(slot)) most = std::max(most, count);
  }
  return settled_edits_ + most;
}

}  // namespace herdless::advice
