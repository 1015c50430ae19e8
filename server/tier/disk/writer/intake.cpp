#include "tier/disk/writer/intake.hpp"

#include "observe/log.hpp"

namespace herdless::disk {
namespace {

// Of the disk, for each page that it remembers having turned away.
constexpr size_t bytes_for_each_mark = size_t{16} << 10U;
constexpr size_t least_marks = 4096;
// Only a disk that hangs at the start sees so many.
constexpr size_t most_lost_while_opening = 1'000'000;

const cache::EntryPtr* with_variant_of(std::span<const cache::EntryPtr> entries, const cache::Entry& other) {
  const auto found = std::ranges::find_if(
      entries, [&](const cache::EntryPtr& each) { return each->answer().has_variant_of(other.answer()); });
  return found != entries.end() ? &*found : nullptr;
}

}  // namespace

Intake::Intake(Shelf& shelf, Agenda& agenda)
    : shelf_(shelf),
      agenda_(agenda),
      turned_away_(std::max(shelf.settings.max_size / bytes_for_each_mark, least_marks)) {}

bool Intake::may_have(std::string_view key) const {
  const Shelf::State state = shelf_.state;
  return state == Shelf::State::opening ||
         (state == Shelf::State::open && shelf_.directory.has(hash_of(key)));
}

std::optional<policy::Freshness> Intake::current_times(std::string_view key, const cache::BackingCopy& copy) {
  const cache::Entry& entry = *copy.entry;
  if (copy.position != nowhere)
    return shelf_.current_times(key, entry.answer(), entry.freshness, copy.position);
  const std::optional<Unwritten> unwritten = shelf_.directory.find_unwritten(Name::of(key, entry.answer()));
  if (!unwritten || unwritten->entry != &entry || unwritten->key != key) return std::nullopt;
  return shelf_.store.purges().apply_since(unwritten->purges_seen, entry.answer().traits(key),
                                           entry.freshness);
}

void Intake::note_change(const cache::Page& page, std::span<const cache::EntryPtr> before) {
  if (shelf_.state == Shelf::State::off) return;
  for (const cache::EntryPtr& entry : before) {
    if (with_variant_of(page.entries(), *entry) == nullptr) doom(Name::of(page.key(), entry->answer()));
  }
  for (const cache::EntryPtr& entry : page.entries()) {
    if (std::ranges::count(before, entry) > 0) continue;
    shelf_.directory.outdate(Name::of(page.key(), entry->answer()), false);
    const cache::EntryPtr* replaced = with_variant_of(before, *entry);
    const bool changes_often =
        replaced != nullptr &&
        entry->freshness.stored_at < (*replaced)->freshness.stored_at + shelf_.settings.interval;
    // In an upgrade all pages arrive at once, and would leave no room for those that are evicted.
    const bool can_wait = changes_often || shelf_.state == Shelf::State::opening;
    if (!can_wait && !shelf_.settings.is_snapshot()) offer(page, entry, Occasion::arrival);
  }
}

bool Intake::note_eviction(const cache::Page& page) {
  if (shelf_.state == Shelf::State::off) return false;
  for (const cache::EntryPtr& entry : page.entries()) {
    shelf_.settings.is_snapshot() ? lose(Name::of(page.key(), entry->answer()))
                                  : void(offer(page, entry, Occasion::eviction));
  }
  return false;
}

std::vector<Name> Intake::save_shard(size_t index) {
  std::vector<Name> names;
  shelf_.store.for_each_in_shard(index, [&](const cache::Store::PageLock& locked) {
    const std::span<const cache::EntryPtr> entries = locked.page()->entries();
    for (size_t i = entries.size(); i-- > 0;) {
      if (const auto name = offer(*locked.page(), entries[i], Occasion::save)) names.push_back(*name);
    }
  });
  return names;
}

void Intake::outdate_what_memory_has() {
  for (size_t index = 0; index < cache::Store::shard_count; ++index) {
    shelf_.store.for_each_in_shard(index, [&](const cache::Store::PageLock& locked) {
      for (const cache::EntryPtr& entry : locked.page()->entries())
        shelf_.directory.change(Name::of(locked.page()->key(), entry->answer()),
                                [](Spot& spot) { spot.is_outdated = true; });
    });
  }
  const std::lock_guard lock(mutex_);
  for (const Name name : std::exchange(lost_while_opening_, {})) doom(name);
}

void Intake::lose(Name name) {
  if (shelf_.state == Shelf::State::opening) {
    const std::lock_guard lock(mutex_);
    if (lost_while_opening_.size() < most_lost_while_opening) lost_while_opening_.push_back(name);
  }
  doom(name);
}

void Intake::doom(Name name) {
  if (shelf_.directory.outdate(name, true)) agenda_.remove(name);
}

std::optional<Name> Intake::offer(const cache::Page& page, const cache::EntryPtr& entry, Occasion occasion) {
  Directory& directory = shelf_.directory;
  const Name name = Name::of(page.key(), entry->answer());
  const std::optional<Spot> spot = directory.find(name);
  const bool is_there = spot && !spot->is_outdated && shelf_.state == Shelf::State::open;
  if (is_there && (spot->has_forms || entry->forms() == nullptr)) return std::nullopt;
  // Whoever could read the digest of a password could guess at it without limit.
  if (entry->answer().stays_in_memory || entry->answer().is_for_one_password()) return std::nullopt;
  if (!spot && !earns_room(page, *entry, name, occasion)) return std::nullopt;

  const size_t waiting = directory.unwritten_bytes();
  // A save sets its own pace.
  if (occasion != Occasion::save && (waiting >= shelf_.most_unwritten_bytes() || !agenda_.has_room())) {
    if (occasion == Occasion::eviction && !is_there && !directory.find_unwritten(name)) {
      ++shelf_.counts.skipped;
      observe::log_warning("slow disk", shelf_.settings.name() + " is too slow to take every page");
      lose(name);
    }
    return std::nullopt;
  }
  const bool is_new = directory.add_unwritten({name, std::string(page.key()), entry, page.purges_seen,
                                               !page.standing.is_newcomer(), Time::clock::now()});
  if (is_new && occasion != Occasion::save)
    agenda_.write(name, directory.unwritten_bytes() > shelf_.most_unwritten_bytes() / 8);
  return name;
}

// A crawl asks for each page once.
bool Intake::earns_room(const cache::Page& page, const cache::Entry& entry, Name name, Occasion occasion) {
  if (!shelf_.is_full || shelf_.settings.is_snapshot()) return true;
  // Or each save would push out what the last one wrote.
  if (occasion == Occasion::save && shelf_.max_size() < 2 * shelf_.store.memory().limit()) return false;
  // A large file's slices are of no use without it.
  if (entry.answer().is_outline || !page.standing.is_newcomer()) return true;
  return occasion == Occasion::arrival && turned_away_.has_seen(name.page + name.variant, SIZE_MAX / 2);
}

}  // namespace herdless::disk
