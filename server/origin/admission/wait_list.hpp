#pragma once

#include <algorithm>
#include <list>
#include <vector>

namespace herdless::origin {

// The waiting requests, whose order changes with every render. Ranking them all for each slot would cost too
// much, so the choice is made from a shortlist: the best of the last full ranking, and all that have come or
// changed since. `Waiter` has a `position` and a `position_by_age` for this class to use.
template <typename Waiter>
class WaitList {
 public:
  using ByAge = std::list<Waiter*>;

  const ByAge& oldest_first() const { return by_age_; }
  size_t size() const { return all_.size(); }
  Waiter& operator[](size_t position) const { return *all_[position]; }

  void add(Waiter& waiter) {
    waiter.position = all_.size();
    all_.push_back(&waiter);
    waiter.position_by_age = by_age_.insert(by_age_.end(), &waiter);
    shortlist(waiter);
  }

  void shortlist(Waiter& waiter) {
    if (waiter.position >= shortlisted_) swap(waiter.position, shortlisted_++);
  }

  void remove(Waiter& waiter) {
    if (waiter.position < ranked_) {
      swap(waiter.position, --ranked_);
      may_have_missed_one_ = true;
    }
    if (waiter.position < shortlisted_) swap(waiter.position, --shortlisted_);
    swap(waiter.position, all_.size() - 1);
    all_.pop_back();
    by_age_.erase(waiter.position_by_age);
  }

  // Says that a waiter that could not be served may be able to now.
  void reconsider() { may_have_missed_one_ = true; }
  // Says that the last ranking is out of date.
  void rank_again() { ranked_ = 0, may_have_missed_one_ = true; }

  // Returns the waiter with the lowest `rank(waiter)`. That rank is empty for a waiter that cannot be served
  // now.
  template <typename Rank>
  Waiter* best(const Rank& rank) {
    const bool has_rest = shortlisted_ < all_.size();
    if (shortlisted_ > 3 * kept_of_a_ranking || (has_rest && ranked_ <= kept_of_a_ranking / 2))
      rank_all(rank);
    Waiter* found = best_shortlisted(rank);
    if (found != nullptr || !may_have_missed_one_ || shortlisted_ == all_.size()) return found;
    rank_all(rank);
    return best_shortlisted(rank);
  }

 private:
  static constexpr size_t kept_of_a_ranking = 48;

  void swap(size_t a, size_t b) {
    std::swap(all_[a], all_[b]);
    all_[a]->position = a;
    all_[b]->position = b;
  }

  template <typename Rank>
  Waiter* best_shortlisted(const Rank& rank) const {
    Waiter* found = nullptr;
    decltype(rank(*found)) lowest;
    for (size_t position = 0; position < shortlisted_; ++position) {
      const auto its_rank = rank(*all_[position]);
      if (its_rank && (!lowest || *its_rank < *lowest)) lowest = its_rank, found = all_[position];
    }
    return found;
  }

  template <typename Rank>
  void rank_all(const Rank& rank) {
    std::vector<std::pair<decltype(rank(*all_[0])), Waiter*>> ranks;
    ranks.reserve(all_.size());
    for (Waiter* waiter : all_) ranks.emplace_back(rank(*waiter), waiter);
    const auto end = ranks.begin() + static_cast<ptrdiff_t>(std::min(ranks.size(), kept_of_a_ranking));
    std::nth_element(ranks.begin(), end, ranks.end(), [](const auto& a, const auto& b) {
      return a.first && (!b.first || *a.first < *b.first);
    });
    ranked_ = 0;
    for (auto chosen = ranks.begin(); chosen != end; ++chosen) swap(chosen->second->position, ranked_++);
    shortlisted_ = ranked_;
    may_have_missed_one_ = false;
  }

  std::vector<Waiter*> all_;  // The best of the last ranking, the rest of the shortlist, then all others.
  ByAge by_age_;
  size_t ranked_ = 0;
  size_t shortlisted_ = 0;
  bool may_have_missed_one_ = false;
};

}  // namespace herdless::origin
