#include "tier/disk/writer/write_policy.hpp"

#include <thread>

#include "observe/log.hpp"

namespace herdless::disk {
namespace {

// The disk remembers one page that it has rejected for each so many of its bytes.
constexpr size_t bytes_for_each_mark = size_t{16} << 10U;
constexpr size_t least_marks = 4096;

const cache::EntryPtr* with_variant_of(std::span<const cache::EntryPtr> entries, const cache::Entry& other) {
  const auto found = std::ranges::find_if(
      entries, [&](const cache::EntryPtr& each) { return each->answer().has_variant_of(other.answer()); });
  return found != entries.end() ? &*found : nullptr;
}

// Each version of a large file has an id of its own. 0 means that the entry is no large file.
uint64_t file_id_of(const cache::EntryPtr& entry) {
  return entry->answer().is_outline ? cache::Outline::in(entry->body()).id : 0;
}

}  // namespace

WritePolicy::WritePolicy(SharedState& shared)
    : shared_(shared), rejected_(std::max(shared.max_size() / bytes_for_each_mark, least_marks)) {
  shared.store.set_backing(this);
}

bool WritePolicy::may_have(std::string_view key) const {
  const State state = shared_.state;
  return state == State::opening || (state == State::open && shared_.index.has(hash_of(key)));
}

std::optional<policy::Freshness> WritePolicy::current_times(std::string_view key,
                                                            const cache::BackingCopy& copy) {
  const cache::Entry& entry = *copy.entry;
  if (copy.position != no_position)
    return shared_.current_times(key, entry.answer(), entry.freshness, copy.position);
  const std::optional<Unwritten> unwritten = shared_.index.find_unwritten(CopyId::of(key, entry.answer()));
  if (!unwritten || unwritten->entry != &entry || unwritten->key != key) return std::nullopt;
  return shared_.store.purges().apply_since(unwritten->purges_seen, entry.answer().traits(key),
                                            entry.freshness);
}

void WritePolicy::note_change(const cache::Page& page, std::span<const cache::EntryPtr> before) {
  if (shared_.state == State::off) return;
  for (const cache::EntryPtr& entry : before) {
    if (with_variant_of(page.entries(), *entry) == nullptr)
      shared_.discard(CopyId::of(page.key(), entry->answer()));
    if (entry->answer().is_outline && std::ranges::count(page.entries(), file_id_of(entry), file_id_of) == 0)
      shared_.queue.retire({std::string(page.key()), cache::Outline::in(entry->body())});
  }
  for (const cache::EntryPtr& entry : page.entries()) {
    if (std::ranges::count(before, entry) > 0) continue;
    shared_.index.outdate(CopyId::of(page.key(), entry->answer()), false);
    const cache::EntryPtr* replaced = with_variant_of(before, *entry);
    const bool changes_often =
        replaced != nullptr &&
        entry->freshness.stored_at < (*replaced)->freshness.stored_at + shared_.plan.save_interval;
    // In an upgrade all pages arrive at once, and would leave no room in the queue for those that are
    // evicted.
    if (shared_.plan.writes_on_arrival && !changes_often && shared_.state == State::open)
      offer(page, entry, Occasion::arrival);
  }
}

bool WritePolicy::note_eviction(const cache::Page& page) {
  if (shared_.state == State::off) return false;
  bool is_unwritten = false;
  for (const cache::EntryPtr& entry : page.entries()) {
    if (shared_.plan.keeps_evicted) {
      is_unwritten |= offer(page, entry, Occasion::eviction).has_value();
    } else {
      shared_.discard(CopyId::of(page.key(), entry->answer()));
    }
  }
  return is_unwritten;
}

void WritePolicy::wait_for_writes(Duration timeout) {
  while (shared_.is_behind() && Time::clock::now() < shared_.behind_since.load() + timeout)
    std::this_thread::sleep_for(200us);
  is_slow_ = shared_.is_behind();
}

std::vector<CopyId> WritePolicy::save_shard(size_t index) {
  std::vector<CopyId> ids;
  shared_.store.for_each_in_shard(index, [&](const cache::Store::PageLock& locked) {
    const std::span<const cache::EntryPtr> entries = locked.page()->entries();
    for (size_t i = entries.size(); i-- > 0;) {
      if (const auto id = offer(*locked.page(), entries[i], Occasion::save)) ids.push_back(*id);
    }
  });
  return ids;
}

void WritePolicy::outdate_loaded_copies() {
  for (size_t index = 0; index < cache::Store::shard_count; ++index) {
    shared_.store.for_each_in_shard(index, [&](const cache::Store::PageLock& locked) {
      for (const cache::EntryPtr& entry : locked.page()->entries())
        shared_.index.change(CopyId::of(locked.page()->key(), entry->answer()),
                             [](CopyInfo& info) { info.is_outdated = true; });
    });
  }
  for (const CopyId id : shared_.queue.take_discarded()) {
    if (shared_.index.change(id, [](CopyInfo& info) { info.is_outdated = info.is_discarded = true; }))
      shared_.queue.remove(id);
  }
}

std::optional<CopyId> WritePolicy::offer(const cache::Page& page, const cache::EntryPtr& entry,
                                         Occasion occasion) {
  const CopyId id = CopyId::of(page.key(), entry->answer());
  const std::optional<CopyInfo> info = shared_.index.find(id);
  const bool is_there = info && !info->is_outdated && shared_.state == State::open;
  if (is_there && (info->has_forms || entry->forms() == nullptr)) return std::nullopt;
  // Whoever could read the digest of a password could guess at it without limit.
  if (entry->answer().stays_in_memory || entry->answer().is_for_one_password()) return std::nullopt;
  if (!info && !is_admitted(page, *entry, id, occasion)) return std::nullopt;

  if (!shared_.is_behind()) shared_.behind_since.store(Time::clock::now(), std::memory_order_relaxed);
  const size_t bytes = entry->footprint() + page.key().size() + sizeof(Unwritten);
  cache::Reservation room(shared_.store.memory().transit(), "disk", cache::Purpose::tier_write);
  // A save writes one shard before it takes the next. The evictor waits once the writer is behind, so an
  // eviction must get this far even while others have used up the budget.
  const bool may_wait = !is_slow_ || shared_.unwritten_bytes() <= 3 * shared_.usual_unwritten_bytes();
  const bool sets_own_pace = occasion == Occasion::save || (occasion == Occasion::eviction && may_wait);
  if (sets_own_pace || !shared_.is_behind()) room.resize(bytes);
  if (!room.try_resize(bytes) || (occasion != Occasion::save && !shared_.queue.has_room())) {
    if (occasion != Occasion::eviction || is_there) return std::nullopt;
    if (shared_.index.find_unwritten(id)) return id;
    ++shared_.counts.skipped;
    observe::log_warning("slow disk", shared_.plan.name + " is too slow to take every page");
    // The entry leaves memory unwritten, so an older copy on disk must not take its place.
    shared_.discard(id);
    return id;
  }
  const bool is_new = shared_.index.add_unwritten({id, std::string(page.key()), entry, page.purges_seen,
                                                   !page.standing.is_newcomer(), Time::clock::now()},
                                                  std::move(room));
  if (is_new && occasion != Occasion::save)
    shared_.queue.write(id, shared_.unwritten_bytes() > shared_.usual_unwritten_bytes() / 2);
  return id;
}

// A full disk takes only pages that are asked for again, so that a crawl pushes nothing out.
bool WritePolicy::is_admitted(const cache::Page& page, const cache::Entry& entry, CopyId id,
                              Occasion occasion) {
  if (!shared_.is_full || !shared_.plan.keeps_evicted) return true;
  // On so small a disk, each save would push out what the last one wrote.
  if (occasion == Occasion::save && shared_.max_size() < 2 * shared_.max_memory()) return false;
  // A large file's slices are of no use without its outline.
  if (entry.answer().is_outline || !page.standing.is_newcomer()) return true;
  return occasion == Occasion::arrival && rejected_.has_seen(id.page + id.variant, SIZE_MAX / 2);
}

}  // namespace herdless::disk
