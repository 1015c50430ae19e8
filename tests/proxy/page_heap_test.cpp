#include "cache/object/page_heap.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <set>
#include <span>
#include <thread>

#include "policy/lifetime/time.hpp"

namespace herdless::test {
namespace {

class PageHeaps : public testing::Test {
 protected:
  using Blocks = std::vector<std::span<char>>;

  std::span<char> take(size_t size, char filling = 'x') {
    const std::span block(static_cast<char*>(heap.take(size)), size);
    std::ranges::fill(block, filling);
    return block;
  }
  void note_pages_of(const Blocks& blocks) {
    for (const std::span<char> block : blocks) {
      char* page = block.data() - reinterpret_cast<uintptr_t>(block.data()) % page_size;
      for (; page < block.data() + block.size(); page += page_size) pages_.insert(page);
    }
  }
  // Of those that were noted.
  size_t resident_bytes() const {
    return page_size * std::ranges::count_if(pages_, [&](char* page) {
             unsigned char state = 0;
             return mincore(page, page_size, &state) == 0 && (state & 1U) != 0;
           });
  }

  const size_t page_size = sysconf(_SC_PAGESIZE);
  cache::PageHeap heap;

 private:
  std::set<char*> pages_;
};

TEST_F(PageHeaps, BlocksKeepTheirBytesWhileOtherThreadsTakeFreeAndTrim) {
  const auto churn = [&](int seed) {
    Random random(seed);
    Blocks blocks(300);
    const auto filling_of = [&](size_t place) { return static_cast<char>(place % 50 * 4 + seed); };
    for (int step = 0; step < 6000; ++step) {
      const size_t place = random.bits() % blocks.size();
      if (const std::string_view held(blocks[place].data(), blocks[place].size()); !held.empty()) {
        ASSERT_TRUE(held == std::string(held.size(), filling_of(place)));
        heap.give_back(blocks[place].data());
      }
      const size_t largest = step % 2000 == 0 ? 9'000'000 : size_t{8} << random.bits() % 15;
      blocks[place] = take(1 + random.bits() % largest, filling_of(place));
      ASSERT_EQ(reinterpret_cast<uintptr_t>(blocks[place].data()) % 16, 0U);
      if (step % 100 == 0) heap.trim();
    }
  };
  std::vector<std::jthread> threads;
  for (const int seed : {1, 2, 3}) threads.emplace_back(churn, seed);
}

TEST_F(PageHeaps, OneThreadFillsTheHolesThatAnothersPagesLeft) {
  constexpr size_t count = 20'000, mean_size = 500;
  Random random(1);
  const auto take_any = [&] { return take(100 + random.bits() % (2 * (mean_size - 100))); };
  Blocks blocks(count);
  std::ranges::generate(blocks, take_any);
  for (int turn = 0; turn < 4; ++turn) {
    std::jthread([&] {
      for (size_t i = 0; i < count; ++i) {
        std::span<char>& evicted = blocks[random.bits() % count];
        heap.give_back(evicted.data());
        evicted = take_any();
      }
    }).join();
    note_pages_of(blocks);
  }
  EXPECT_LT(resident_bytes(), count * mean_size * 125 / 100);
}

TEST_F(PageHeaps, HolesCountAsUnusableOnlyOnceTheNewPagesAreLarger) {
  Blocks holes(2000);
  for (std::span<char>& hole : holes) hole = take(2000), take(600);
  for (const std::span<char> hole : holes) heap.give_back(hole.data());
  heap.measure();
  EXPECT_LT(heap.unusable_bytes(), 100'000U);
  for (int i = 0; i < 500; ++i) take(8000);
  heap.measure();
  EXPECT_GT(heap.unusable_bytes(), holes.size() * 1900);
}

TEST_F(PageHeaps, SmallPagesAmongLargerOnesDoNotMakeTheHolesSeemUsable) {
  Blocks holes(1000);
  for (std::span<char>& hole : holes) hole = take(4000), take(600);
  for (const std::span<char> hole : holes) heap.give_back(hole.data());
  for (int i = 0; i < 500; ++i) take(6000), take(600);
  heap.measure();
  EXPECT_GT(heap.unusable_bytes(), holes.size() * 3000);
}

TEST_F(PageHeaps, FreedNeighboursMakeRoomForLargerPagesOrGoBackToTheSystem) {
  constexpr size_t total = 20'000'000;
  for (const size_t size : {600, 5000}) {
    Blocks blocks(total / size);
    std::ranges::generate(blocks, [&] { return take(size); });
    note_pages_of(blocks);
    std::ranges::shuffle(blocks, std::mt19937(size));
    for (const std::span<char> block : blocks) heap.give_back(block.data());
  }
  EXPECT_GT(resident_bytes(), total);
  EXPECT_LT(resident_bytes(), total * 115 / 100);
  heap.trim();
  EXPECT_LT(resident_bytes(), 20 * page_size);
}

}  // namespace
}  // namespace herdless::test
