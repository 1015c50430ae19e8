#include <gtest/gtest.h>

#include "tier/disk/index/frame.hpp"

namespace herdless::test {
namespace {

class Records : public testing::Test {
 protected:
  template <typename Read>
  static void expect_any_damage_noticed(const std::string& bytes, const Read& read) {
    ASSERT_TRUE(read(bytes));
    for (size_t i = 0; i < bytes.size(); ++i) {
      std::string damaged = bytes;
      damaged[i] ^= 1;
      EXPECT_FALSE(read(damaged));
      EXPECT_FALSE(read(bytes.substr(0, i)));
    }
  }

  cache::Memory memory{1 << 20};
  Time now{1000h};
  cache::EntryPtr entry =
      cache::Entry::make({"HTTP/1.1 200 OK\r\nA: b\r\n", "accept", "\rtext/html,", "a b"},
                         cache::Body::copy_of(memory, "page"), {now - 10s, now + 50s, 5s, 3s, 7s, 9s});
};

TEST_F(Records, AnyDamagedOrMissingByteIsNoticed) {
  expect_any_damage_noticed(cache::encode_record("key", *entry, now), [&](const std::string& bytes) {
    return cache::decode_record(bytes, now).has_value();
  });
}

TEST_F(Records, AFrameHoldsOnlyWholeAndInItsOwnPlace) {
  const disk::Timeline timeline;
  std::string frame = disk::encode_frame("key", *entry, nullptr, timeline);
  disk::seal_frame(frame, 7);
  expect_any_damage_noticed(frame, [&](const std::string& bytes) {
    return disk::Frame::read_whole(bytes, 7, timeline).has_value();
  });
  EXPECT_FALSE(disk::Frame::read_whole(frame, 8, timeline));
  EXPECT_EQ(disk::Frame::read_whole(frame, 7, timeline).value().record.freshness, entry->freshness);
}

}  // namespace
}  // namespace herdless::test
