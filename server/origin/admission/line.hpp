#pragma once

#include <algorithm>
#include <vector>

namespace herdless::origin {

// Those who wait, in an order that changes with every render. Ranking them all for each slot would cost too
// much, so the choice is made among a shortlist: the best of the last full ranking, and all who have come or
// changed since. `Waiter` has a `size_t place` for this class to use.
template <typename Waiter>
class Line {
 public:
  size_t size() const { return all_.size(); }
  Waiter& operator[](size_t place) const { return *all_[place]; }

  void add(Waiter& waiter) {
    waiter.place = all_.size();
    all_.push_back(&waiter);
    shortlist(waiter);
  }

  void shortlist(Waiter& waiter) {
    if (waiter.place >= shortlisted_) swap(waiter.place, shortlisted_++);
  }

  void remove(Waiter& waiter) {
    if (waiter.place < ranked_) {
      swap(waiter.place, --ranked_);
      may_hide_one_ = true;
    }
    if (waiter.place < shortlisted_) swap(waiter.place, --shortlisted_);
    swap(waiter.place, all_.size() - 1);
    all_.pop_back();
  }

  // Says that one who had no rank may have one now.
  void reconsider() { may_hide_one_ = true; }
  // Says that the last ranking is out of date.
  void rank_again() { ranked_ = 0, may_hide_one_ = true; }

  // The lowest under `rank(waiter, order)`, which gives nothing for one who cannot be served now.
  // `order` is 0 or 1, and the shortlist holds the best of both.
  template <typename Rank>
  Waiter* best(const Rank& rank, int order) {
    const bool has_rest = shortlisted_ < all_.size();
    if (shortlisted_ > 4 * best_of_each || (has_rest && ranked_ <= best_of_each * 3 / 2)) rank_all(rank);
    Waiter* found = best_shortlisted(rank, order);
    if (found != nullptr || !may_hide_one_ || shortlisted_ == all_.size()) return found;
    rank_all(rank);
    return best_shortlisted(rank, order);
  }

 private:
  static constexpr size_t best_of_each = 32;

  void swap(size_t a, size_t b) {
    std::swap(all_[a], all_[b]);
    all_[a]->place = a;
    all_[b]->place = b;
  }

  template <typename Rank>
  Waiter* best_shortlisted(const Rank& rank, int order) const {
    Waiter* found = nullptr;
    decltype(rank(*found, order)) lowest;
    for (size_t place = 0; place < shortlisted_; ++place) {
      const auto its_rank = rank(*all_[place], order);
      if (its_rank && (!lowest || *its_rank < *lowest)) lowest = its_rank, found = all_[place];
    }
    return found;
  }

  template <typename Rank>
  void rank_all(const Rank& rank) {
    ranked_ = 0;
    for (const int order : {0, 1}) {
      std::vector<std::pair<decltype(rank(*all_[0], order)), Waiter*>> rest;
      rest.reserve(all_.size());
      for (size_t place = ranked_; place < all_.size(); ++place)
        rest.emplace_back(rank(*all_[place], order), all_[place]);
      const auto end = rest.begin() + static_cast<ptrdiff_t>(std::min(rest.size(), best_of_each));
      std::nth_element(rest.begin(), end, rest.end(), [](const auto& a, const auto& b) {
        return a.first && (!b.first || *a.first < *b.first);
      });
      for (auto chosen = rest.begin(); chosen != end; ++chosen) swap(chosen->second->place, ranked_++);
    }
    shortlisted_ = ranked_;
    may_hide_one_ = false;
  }

  std::vector<Waiter*> all_;  // those from the last ranking, the rest of the shortlist, and then all others
  size_t ranked_ = 0;
  size_t shortlisted_ = 0;
  bool may_hide_one_ = false;
};

}  // namespace herdless::origin
