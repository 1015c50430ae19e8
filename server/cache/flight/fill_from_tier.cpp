// How a flight takes what a tier has, in place of an answer from the origin.
#include "cache/flight/fill.hpp"

namespace herdless::cache {

void Fill::take_record(const Record& record, Opening::Source source, Overtaken already, Time now) {
  overtaken_already_ = already;
  const EntryPtr entry = record.into_entry(store_.memory(), *request_.route, shared_id_);
  sent_at_ = entry->freshness.fetch_began();
  store_.visitors().note(request_, record.answer, now);
  Opening& opening = confirm_in_table(record.answer, entry->freshness.age(now), source);
  opening.is_expired |= !entry->freshness.is_fresh(now);
  flight_->open(Step::storing, opening_, entry->body().size, {});
  store(entry);
}

void Fill::keep_for_failure(Record record, const policy::Freshness& times, uint64_t shared_id) {
  record.freshness = times;
  const EntryPtr entry = record.into_entry(store_.memory(), *request_.route, shared_id);
  {
    Store::PageLock locked(store_, request_.key);
    const bool is_purged =
        store_.purges().since(flight_->began_after, record.answer.traits(request_.key)) == Overtaken::hard;
    if (!is_purged && locked.edit().find_entry(request_) == nullptr)
      locked.edit().put_entry(request_, entry, max_variants());
  }
  store_.note_growth();
}

void Fill::take_notice(const Record& record, Time now, Random& random) {
  auto opening = std::make_shared<Opening>(record.answer, 0s, Opening::Source::other_node);
  opening->is_notice = true;
  flight_->open(Step::storing, std::move(opening), record.body.size(), policy::Reason::origin_error);
  end_with_notice(record.into_entry(store_.memory(), *request_.route), now, random);
}

}  // namespace herdless::cache
