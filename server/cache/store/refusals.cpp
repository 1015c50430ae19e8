#include "cache/store/refusals.hpp"

#include <algorithm>
#include <set>

namespace herdless::cache {
namespace {

// A refusal holds for a user agent once this many clients have got it, for a client once this many user
// agents have, and for everyone once both are true.
constexpr size_t several = 3;
// One address and user agent may still be many people, who differ in some other header.
constexpr int times_for_one_asker = 2;
constexpr size_t max_witnesses = 8;
constexpr Duration refusal_memory = 10s;

}  // namespace

void Refusals::add(const policy::Request& request, policy::Asker asker, int status, Time now,
                   Random& random) {
  auto witness = std::ranges::find(witnesses_, asker, &Witness::asker);
  if (witness == witnesses_.end()) {
    if (witnesses_.size() == max_witnesses) witnesses_.erase(witnesses_.begin());
    witness = witnesses_.insert(witnesses_.end(), {asker});
  }
  witness->times = std::min(witness->times + 1, times_for_one_asker);
  witness->answer = nullptr;
  refused_our_own_ |= request.is_own();
  count_ = std::min(count_ + 1, 1000);
  status_ = status;
  retry_at_ = now + policy::backoff_after(count_ - 1, random);
  until_ = std::max(until_, retry_at_ + refusal_memory);
}

void Refusals::keep(policy::Asker asker, EntryPtr answer) {
  const auto witness = std::ranges::find(witnesses_, asker, &Witness::asker);
  if (witness == witnesses_.end()) return;
  until_ = std::max(until_, answer->freshness.expires_at);
  witness->answer = std::move(answer);
}

size_t Refusals::distinct(size_t policy::Asker::*trait) const {
  std::set<size_t> values;
  for (const Witness& witness : witnesses_) values.insert(witness.asker.*trait);
  return values.size();
}

bool Refusals::are_of_the_page() const {
  return refused_our_own_ || distinct(&policy::Asker::agent) >= several;
}

bool Refusals::are_for_everyone() const {
  return refused_our_own_ || (are_of_the_page() && distinct(&policy::Asker::client) >= several);
}

bool Refusals::cover(policy::Asker asker, bool has_had_a_try) const {
  size_t same_client = 0;
  size_t same_agent = 0;
  for (const Witness& witness : witnesses_) {
    if (witness.asker == asker && witness.times == times_for_one_asker) return true;
    same_client += witness.asker.client == asker.client ? 1 : 0;
    same_agent += witness.asker.agent == asker.agent ? 1 : 0;
  }
  const bool deserves_a_try = !has_had_a_try && same_agent == 0 && witnesses_.size() < max_witnesses;
  return same_client >= several || same_agent >= several || (are_for_everyone() && !deserves_a_try);
}

EntryPtr Refusals::answer_kept_for(policy::Asker asker) const {
  const auto witness = std::ranges::find(witnesses_, asker, &Witness::asker);
  return witness != witnesses_.end() ? witness->answer : nullptr;
}

size_t Refusals::kept_bytes() const {
  size_t bytes = 0;
  for (const Witness& witness : witnesses_) bytes += witness.answer ? witness.answer->footprint() : 0;
  return bytes;
}

}  // namespace herdless::cache
