#include "origin/blame.hpp"

#include <algorithm>

namespace herdless::origin {
namespace {

constexpr size_t shortest_run = 3;
constexpr size_t longest_run = 8;
constexpr size_t families_for_each_replica = 512;
constexpr double kept_by_each_result = 15.0 / 16;
// The chance below which a run is no accident.
constexpr double least_chance = 1e-5;

}  // namespace

Blame::Blame(size_t replicas)
    : overall_(replicas),
      by_family_(replicas > 1 ? replicas * families_for_each_replica : 1),
      runs_(replicas) {}

void Blame::Results::add(bool has_failed) {
  count = count * kept_by_each_result + 1;
  failures = failures * kept_by_each_result + (has_failed ? 1 : 0);
  last_failed = has_failed;
}

size_t Blame::index_of(size_t replica, size_t family) const {
  return (family * overall_.size() + replica) % by_family_.size();
}

void Blame::note(size_t replica, size_t family, bool has_failed) {
  overall_[replica].add(has_failed);
  OfFamily& own = by_family_[index_of(replica, family)];
  if (own.family != family || own.replica != replica) own = {family, replica, {}};
  own.results.add(has_failed);

  std::vector<size_t>& run = runs_[replica];
  if (!has_failed) return run.clear();
  if (run.size() == longest_run) run.erase(run.begin());
  run.push_back(family);
}

// Sums the other replicas' results on one family, or on all. Replicas in a run of failures count only if
// there are no others, or two broken replicas would excuse each other.
Blame::Results Blame::of_others(size_t replica, const size_t* family) const {
  Results succeeding;
  Results failing;
  for (size_t other = 0; other < overall_.size(); ++other) {
    const OfFamily& known = by_family_[index_of(other, family != nullptr ? *family : 0)];
    if (other == replica || (family != nullptr && (known.family != *family || known.replica != other)))
      continue;
    const Results& results = family != nullptr ? known.results : overall_[other];
    Results& sum = runs_[other].size() >= shortest_run ? failing : succeeding;
    sum.count += results.count;
    // A page that has only just broken has a long record of success.
    sum.failures += std::max(results.failures, results.last_failed ? results.count / 2 : 0);
  }
  return succeeding.count > 0 ? succeeding : failing;
}

bool Blame::fails_where_others_succeed(size_t replica) const {
  const std::vector<size_t>& run = runs_[replica];
  double chance = 1;
  for (auto family = run.begin(); family != run.end(); ++family) {
    Results others = of_others(replica, &*family);
    // A family that only this replica has met may be broken everywhere, so it counts once.
    if (others.count == 0 && std::find(run.begin(), family, *family) == family)
      others = of_others(replica, nullptr);
    if (others.count > 0) chance *= (others.failures + 0.02) / (others.count + 0.04);
  }
  return run.size() >= shortest_run && chance < least_chance;
}

bool Blame::others_fail_too(size_t replica) const {
  const Results others = of_others(replica, &runs_[replica].back());
  return others.count > 0 && others.failures >= others.count / 2;
}

}  // namespace herdless::origin
