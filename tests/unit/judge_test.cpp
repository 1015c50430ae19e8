#include <gtest/gtest.h>

#include "cache/flight/judge.hpp"
#include "support/samples.hpp"

namespace herdless::test {

class Judging : public testing::Test {
 protected:
  using Kind = cache::ResponseVerdict::Kind;
  using Size = cache::ResponseVerdict::Size;

  cache::ResponseVerdict judge(int status, const Lines& answer = {}, const Lines& asked = {},
                               std::optional<uint64_t> length = 10) {
    const Sample sample(routes, "/", asked);
    arrival = {answer_of(status, answer), length, now, now, new_year};
    return cache::judge(sample.request, arrival, context);
  }

  // The copy is fresh for a minute, and may stand in for an error for another hour.
  void refresh_copy(const Lines& lines) {
    const std::string head = answer_of(200, lines).wire();
    const cache::Answer answer{head, "", "", "", 0, 200};
    copy =
        cache::Entry::make(answer, cache::Body::copy_of(memory, "stored"), {now, now + 60s, 0s, 0s, 0s, 1h});
    context.previous = copy.get();
    context.is_conditional = true;
  }

  const policy::Routes routes = routes_of("ttl: 60s");
  const std::string lifetime = "Cache-Control: max-age=60";
  Time now;
  cache::Memory memory{size_t{1} << 20U};
  cache::EntryPtr copy;
  cache::FetchContext context{.max_object = 1000};
  cache::Arrival arrival;
};

TEST_F(Judging, AFlightAndAPassGetTheSameVerdictOnTheSameAnswer) {
  for (const bool is_untouched : {false, true}) {
    context.is_untouched = is_untouched;
    EXPECT_EQ(judge(200).kind, Kind::page);
    EXPECT_EQ(judge(404, {lifetime}).kind, Kind::page);
    EXPECT_EQ(judge(200, {"Cache-Control: private"}).kind, Kind::unshareable);
    EXPECT_EQ(judge(200, {"Set-Cookie: id=1"}).kind, Kind::unshareable);
    EXPECT_EQ(judge(200, {}, {"Authorization: Bearer a"}).kind, Kind::unshareable);
    EXPECT_EQ(judge(403).kind, Kind::unstorable_denial);
    EXPECT_EQ(judge(429).kind, Kind::unstorable_denial);
    EXPECT_EQ(judge(403, {lifetime}).kind, Kind::denial);
    EXPECT_EQ(judge(500).kind, Kind::failure);
    EXPECT_EQ(judge(500, {"Cache-Control: s-maxage=0", "ETag: \"a\""}).kind, Kind::failure);
    EXPECT_EQ(judge(503).kind, Kind::notice);
    EXPECT_EQ(judge(503, {"Set-Cookie: id=1"}).kind, Kind::failure);
  }
}

TEST_F(Judging, AnErrorWithALifetimeIsAPageOnlyWhileNoCopyCanStandIn) {
  refresh_copy({lifetime});
  EXPECT_EQ(judge(500, {lifetime}).kind, Kind::failure);
  EXPECT_EQ(judge(429, {lifetime}).kind, Kind::unstorable_denial);
  now += 2h;
  EXPECT_EQ(judge(500, {lifetime}).kind, Kind::page);
}

TEST_F(Judging, OnlyAFlightMayKeepA429ForTheClientWhoAsked) {
  EXPECT_EQ(judge(429, {lifetime}).kind, Kind::denial);
  context.is_untouched = true;
  EXPECT_EQ(judge(429, {lifetime}).kind, Kind::unstorable_denial);
}

TEST_F(Judging, A304BecomesTheWholeAnswerThatItRenews) {
  refresh_copy({"ETag: \"a\"", "X-Kept: 1", lifetime});
  const cache::ResponseVerdict verdict = judge(304, {"ETag: \"a\"", "Cache-Control: public, max-age=90"});
  EXPECT_EQ(verdict.kind, Kind::page);
  EXPECT_TRUE(verdict.is_revalidation);
  EXPECT_EQ(arrival.head.status, 200);
  EXPECT_EQ(arrival.head.fields.value("X-Kept"), "1");
  EXPECT_EQ(arrival.head.fields.value("Cache-Control"), "public, max-age=90");
  EXPECT_EQ(arrival.length, 6U);
}

TEST_F(Judging, A304MayBeAboutAnotherCopyOrMakeThePagePrivate) {
  refresh_copy({"ETag: \"a\"", lifetime});
  EXPECT_EQ(judge(304, {"ETag: \"b\""}).kind, Kind::other_copy);
  EXPECT_EQ(arrival.head.status, 304);
  EXPECT_EQ(judge(304, {"ETag: \"a\"", "Cache-Control: private"}).kind, Kind::unshareable);
  context.is_conditional = false;
  EXPECT_FALSE(judge(304, {"ETag: \"a\""}).is_revalidation);
}

TEST_F(Judging, ALargeBodyIsSlicedOnlyWithADiskAndAValidator) {
  EXPECT_EQ(judge(200, {"ETag: \"a\""}, {}, 1000).size, Size::fits);
  EXPECT_EQ(judge(200, {"ETag: \"a\""}, {}, std::nullopt).size, Size::fits);
  EXPECT_EQ(judge(200, {"ETag: \"a\""}, {}, 1001).size, Size::too_large);
  context.room_for_a_file = 5000;
  EXPECT_EQ(judge(200, {"ETag: \"a\""}, {}, 1001).size, Size::sliced);
  EXPECT_EQ(judge(200, {}, {}, 1001).size, Size::too_large);
}

TEST_F(Judging, APassSaysNothingOfThePageByItsOwnRangeConditionOrCookies) {
  context.is_untouched = true;
  EXPECT_EQ(judge(304, {}, {"If-None-Match: \"a\""}).kind, Kind::partial);
  EXPECT_EQ(judge(416, {}, {"Range: bytes=99-"}).kind, Kind::partial);
  EXPECT_TRUE(judge(206, {}, {"Range: bytes=1-"}).is_part_of_page);
  EXPECT_FALSE(judge(206, {"Cache-Control: private"}, {"Range: bytes=1-"}).is_part_of_page);
  EXPECT_EQ(judge(200, {}, {"Cookie: _ga=1"}).kind, Kind::page_from_pass);
}

}  // namespace herdless::test
