#include <gmock/gmock.h>

#include <filesystem>

#include "support/samples.hpp"
#include "support/temp_dir.hpp"
#include "tier/disk/writer/sweeper.hpp"
#include "tier/disk/writer/write_policy.hpp"

namespace herdless::test {
namespace {

// The disk's parts on a real folder, with no thread of their own.
class DiskParts : public testing::Test {
 protected:
  using Scope = cache::Purge::Scope;

  struct Opened {
    Opened(const disk::Settings& settings, cache::Store& store, const disk::Clocks& clocks)
        : shared(disk::Plan::of(settings), store, clocks) {
      while (!volume.load_index()) {
      }
      while (!volume.finish_loading()) {
      }
    }
    disk::SharedState shared;
    disk::Folder folder{shared.plan};
    disk::Volume volume{shared, folder};
    disk::Sweeper sweeper{shared, volume};
  };

  DiskParts() { reopen(); }

  // What has not been committed is lost, as in a crash.
  void reopen(size_t max_size = size_t{64} << 20U) {
    parts.reset();
    parts = std::make_unique<Opened>(disk::Settings{dir.path("disk"), max_size, ""}, store, [this] {
      return disk::Instant{now, new_year};
    });
  }
  static std::string key_of(const std::string& path) { return "http://site.test" + path; }
  cache::EntryPtr entry_of(const std::string& body, const std::string& tags = "",
                           const std::string& values = "") {
    return cache::Entry::make({"HTTP/1.1 200 OK\r\nA: b\r\n", values.empty() ? "" : "accept", values, tags},
                              cache::Body::copy_of(store.memory(), body), {now - 10s, now + 1h});
  }
  disk::CopyId write(const std::string& path, const cache::EntryPtr& entry) {
    const disk::Unwritten copy{
        disk::CopyId::of(key_of(path), entry->answer()), key_of(path), entry, 0, false, {}};
    EXPECT_TRUE(parts->shared.index.add_unwritten(copy));
    EXPECT_TRUE(parts->volume.write(copy, entry->freshness));
    return copy.id;
  }
  // Gives the body that a request would get, or "gone" or "stale".
  std::string read(const std::string& path) {
    const auto copies = parts->shared.index.copies_of(disk::hash_of(key_of(path)));
    std::string bytes;
    const auto frame = copies.infos.empty() ? std::nullopt : parts->volume.read(copies.infos[0], bytes);
    if (!frame) return "gone";
    const auto times = parts->shared.current_times(key_of(path), frame->record.answer,
                                                   frame->record.freshness, copies.infos[0].position);
    if (!times) return "gone";
    return times->is_fresh(now) ? std::string(frame->record.body) : "stale";
  }
  void purge(const cache::Purge& order) {
    parts->sweeper.take({.order = order, .number = ++purges, .at = now}, true);
  }
  void sweep() {
    while (parts->shared.pending_purges.size() > 0) parts->sweeper.sweep_some();
  }
  void commit() {
    parts->sweeper.store_pending();
    parts->volume.commit();
  }

  TempDir dir;
  Time now{1000h};
  cache::Store store{cache_of(size_t{16} << 20U, size_t{1} << 20U)};
  std::unique_ptr<Opened> parts;
  uint64_t purges = 0;
};

TEST_F(DiskParts, TheIndexKeepsOneCopyOfEachVariantAndHidesOutdatedOnes) {
  write("/", entry_of("old", "", "a"));
  write("/", entry_of("other", "", "b"));
  const disk::CopyId id = write("/", entry_of("new", "", "a"));
  disk::MemoryIndex& index = parts->shared.index;
  EXPECT_EQ(index.size(), 2U);
  EXPECT_EQ(read("/"), "new");
  EXPECT_FALSE(index.outdate(id, false));
  EXPECT_EQ(read("/"), "other");
  EXPECT_EQ(index.positions_of(id.page).size(), 2U);
}

TEST_F(DiskParts, AWaitingEntryHoldsItsReservationUntilItIsReplaced) {
  const cache::EntryPtr entry = entry_of("page");
  const disk::CopyId id = disk::CopyId::of("key", entry->answer());
  cache::Reservation room(store.memory().transit(), "disk", cache::Purpose::tier_write);
  room.resize(1000);
  parts->shared.index.add_unwritten({id, "key", entry, 0, false, {}}, std::move(room));
  EXPECT_TRUE(parts->shared.index.has(id.page));
  EXPECT_EQ(parts->shared.unwritten_bytes(), 1000U);
  parts->shared.index.outdate(id, false);
  EXPECT_FALSE(parts->shared.index.has(id.page));
  EXPECT_EQ(parts->shared.unwritten_bytes(), 0U);
}

TEST_F(DiskParts, ACopyThatIsDiscardedBeforeItIsLoadedIsHiddenAndThenDeleted) {
  disk::SharedState& shared = parts->shared;
  const disk::CopyInfo gone = shared.index.find(write("/gone", entry_of("old"))).value();
  const disk::CopyInfo kept = shared.index.find(write("/kept", entry_of("kept"))).value();
  shared.index.clear();
  shared.discard(gone.id());
  for (const disk::CopyInfo& info : {gone, kept}) shared.index.load(info);
  shared.index.finish_loading();
  disk::WritePolicy(shared).outdate_loaded_copies();
  EXPECT_EQ(read("/gone") + read("/kept"), "gonekept");
  EXPECT_TRUE(shared.queue.take_discarded() == std::vector{gone.id()});
}

TEST_F(DiskParts, AnEvictedPageIsLostOnlyAfterTheEvictorHasWaitedForTheWriterInVain) {
  parts->shared.state = disk::State::open;
  disk::WritePolicy policy(parts->shared);
  // No writer runs, so the first of these use up the memory for writes, and the last are not offered again.
  for (int i = 0; i < 8; ++i)
    cache::Store::PageLock(store, key_of(concat('/', i))).edit().put_entry(entry_of(patterned(900'000)), 1);
  const auto lost_after_evicting = [&](const std::string& path) {
    const std::string key = key_of(path);
    policy.note_eviction(*cache::Store::PageLock(store, key).page());
    return static_cast<uint64_t>(parts->shared.counts.skipped);
  };
  EXPECT_EQ(lost_after_evicting("/7"), 0U);
  policy.wait_for_writes(0s);
  EXPECT_EQ(lost_after_evicting("/6"), 1U);
}

TEST_F(DiskParts, AWriterThatStopsBeforeItOwnsTheFolderLeavesItAloneAndAnswersPurges) {
  disk::WorkQueue& queue = parts->shared.queue;
  int answers = 0;
  queue.confirm({1, [&](tier::Receipt) { ++answers; }});
  queue.stop(true);
  EXPECT_FALSE(queue.await_folder());
  queue.close();
  queue.confirm({2, [&](tier::Receipt) { ++answers; }});
  EXPECT_EQ(answers, 2);
}

TEST_F(DiskParts, ALargeFrameIsVerifiedToItsLastByte) {
  const disk::CopyInfo info = parts->shared.index.find(write("/", entry_of(patterned(700'000)))).value();
  const disk::SegmentPtr segment = parts->shared.segments.find(disk::segment_of(info.position));
  const std::string start = disk::read_verified_start(*segment, info.position, info.size);
  EXPECT_EQ(disk::Frame::read_start(start, parts->shared.timeline).value().body_size, 700'000U);
  std::string bytes = dir.read("disk/segment-1");
  bytes.back() ^= 1;
  dir.write("disk/segment-1", bytes);
  const disk::Segment damaged(parts->folder.open_segment(1, false));
  EXPECT_EQ(disk::read_verified_start(damaged, info.position, info.size), "");
}

TEST_F(DiskParts, TheCatalogKeepsWhatWasCommittedWithItsTags) {
  write("/kept", entry_of("kept", "a b"));
  parts->volume.remove(
      parts->shared.index.find(write("/removed", entry_of("removed", "a"))).value().position);
  commit();
  write("/late", entry_of("late", "a"));
  reopen();
  EXPECT_EQ(read("/kept") + read("/removed") + read("/late"), "keptgonegone");
  EXPECT_EQ(parts->volume.catalog().tagged("a", disk::no_position, parts->volume.end(), 10).size(), 1U);
}

TEST_F(DiskParts, PagesWithManyTagsShareOneCommit) {
  std::string tags = "t";
  for (int i = 0; i < 1000; ++i) append(tags, " t", i);
  for (int i = 0; i < 10; ++i) write(concat('/', i), entry_of("page", tags));
  reopen();
  EXPECT_EQ(parts->shared.index.size(), 0U);
}

TEST_F(DiskParts, APurgeHidesOnlyEarlierCopiesBeforeItIsSweptAndAfterACrash) {
  for (const char* path : {"/a/1", "/b", "/c", "/d"})
    write(path, entry_of("old", std::string(path).substr(1)));
  purge({Scope::prefix, key_of("/a/")});
  purge({Scope::tag, "B"});
  purge({Scope::url, key_of("/c"), true});
  write("/a/2", entry_of("new"));
  const auto all = [&] { return read("/a/1") + read("/a/2") + read("/b") + read("/c") + read("/d"); };
  EXPECT_EQ(all(), "gonenewgonestaleold");
  commit();
  reopen();
  EXPECT_EQ(all(), "gonenewgonestaleold");
  sweep();
  EXPECT_EQ(all(), "gonenewgonestaleold");
  EXPECT_EQ(parts->shared.index.size(), 3U);
}

TEST_F(DiskParts, PurgesByUrlOrTagThatMatchNothingLeaveNothingBehind) {
  write("/", entry_of("page", "a"));
  commit();
  for (int i = 0; i < 5000; ++i) purge({i % 2 == 0 ? Scope::tag : Scope::url, key_of(concat('/', i))});
  EXPECT_EQ(parts->shared.pending_purges.size(), 0U);
  EXPECT_EQ(read("/"), "page");
}

TEST_F(DiskParts, CleaningKeepsTheSizeAndCarriesPendingPurgesAlong) {
  reopen(size_t{1} << 20U);
  const std::string body = patterned(4000);
  for (const char* path : {"/kept", "/hard", "/soft"}) write(path, entry_of(body));
  purge({Scope::prefix, key_of("/hard")});
  purge({Scope::prefix, key_of("/soft"), true});
  for (int i = 0; i < 600; ++i) write("/rewritten", entry_of(body));
  commit();
  EXPECT_LE(parts->shared.bytes, size_t{1} << 20U);
  EXPECT_TRUE(read("/kept") == body);
  EXPECT_EQ(read("/hard") + read("/soft"), "gonestale");
}

TEST_F(DiskParts, TheSlicesOfARetiredFileStayUntilRoomIsNeededAndThenGoFirst) {
  reopen(size_t{4} << 20U);
  const std::string body = patterned(20'000);
  for (int i = 0; i < 50; ++i) write(concat("/page/", i), entry_of(body));
  for (uint64_t version = 1; version <= 7; ++version) {
    const cache::Outline outline{version, 50 * body.size(), body.size()};
    for (uint64_t slice = 0; slice < 50; ++slice) write(outline.key_of("/film", slice), entry_of(body));
    parts->shared.queue.retire({key_of("/film"), outline});
    EXPECT_TRUE(read(outline.key_of("/film", 49)) == body);
  }
  for (int i = 0; i < 50; ++i) EXPECT_TRUE(read(concat("/page/", i)) == body) << i;
}

}  // namespace
}  // namespace herdless::test
