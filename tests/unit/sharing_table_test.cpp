// Every mix of directives, other headers, credentials and settings, against the rule in plain words.
#include <gmock/gmock.h>

#include "cache/object/record.hpp"
#include "policy/sharing/sharing.hpp"
#include "support/samples.hpp"

namespace herdless::test {
namespace {

// What a word says, whatever stands beside it.
struct Word {
  std::string text;
  bool invites = false;
  bool refuses = false;
};

struct LifetimeWords {
  Lines lines;
  bool invites = false;
  bool is_zero = false;
};

const std::vector<Word> audiences{{""},
                                  {"public", true},
                                  {"private", false, true},
                                  {"public, private", true, true},
                                  {"public, private=\"X-User\"", true, true},
                                  {"public, no-store", true, true},
                                  {"public, no-cache", true, true},
                                  {"no-cache=\"Set-Cookie\"", false, true},
                                  {"public, must-revalidate", true},
                                  {"public, stale-while-revalidate=60, stale-if-error=60", true}};

const std::vector<LifetimeWords> lifetimes{
    {{}},
    {{"Cache-Control: max-age=60"}},
    {{"Cache-Control: max-age=0"}, false, true},
    {{"Cache-Control: max-age=-1"}, false, true},
    {{"Cache-Control: max-age=soon"}, false, true},
    {{"Cache-Control: s-maxage=60"}, true},
    {{"Cache-Control: max-age=0, s-maxage=60"}, true},
    {{"Cache-Control: s-maxage=0"}, true, true},
    {{"Cache-Control: max-age=0, s-maxage=0"}, true, true},
    {{"Cache-Control: max-age=60, s-maxage=0"}, true, true},
    {{"Cache-Control: s-maxage=60, s-maxage=0"}, true, true},
    {{"Cache-Control: s-maxage"}, true, true},
    {{"Cache-Control: s-maxage=-1"}, true, true},
    {{"Cache-Control: s-maxage=1.5"}, true, true},
    {{"Expires: 0"}, false, true},
    {{"Expires: Thu, 01 Jan 1970 00:00:00 GMT"}, false, true},
    {{"Expires: Thu, 01 Jan 2026 00:01:00 GMT"}},
    {{"CDN-Cache-Control: s-maxage=0"}, true, true},
    {{"CDN-Cache-Control: public, max-age=0"}, true, true},
    {{"CDN-Cache-Control: public", "Cache-Control: max-age=0"}, true, true},
    {{"CDN-Cache-Control: public", "Expires: 0"}, true, true},
};

const std::vector<Word> others{{"X: y"},
                               {"ETag: \"mine\""},
                               {"Last-Modified: Wed, 31 Dec 2025 00:00:00 GMT"},
                               {"Vary: Cookie, Authorization", false, true},
                               {"Set-Cookie: id=2", false, true}};

void expect_shared_only_if_invited(const policy::Request& member) {
  for (const Word& audience : audiences) {
    for (const LifetimeWords& lifetime : lifetimes) {
      for (const Word& other : others) {
        Lines lines = lifetime.lines;
        lines.insert(lines.end(), {"Cache-Control: " + audience.text, other.text});
        const http::ResponseHead answer = answer_of(200, lines);
        const bool invited = (audience.invites || lifetime.invites) && !audience.refuses && !other.refuses &&
                             !lifetime.is_zero;
        const policy::Verdict verdict = policy::judge(member, answer, new_year);
        ASSERT_TRUE(invited || verdict.refusal) << answer.fields.wire();
        ASSERT_TRUE(!invited || !member.route->ttl || verdict.is_public) << answer.fields.wire();
      }
    }
  }
}

}  // namespace

TEST(SharingTable, AMembersAnswerIsSharedOnlyIfTheOriginInvitesThatAndTakesNothingBack) {
  for (const char* settings : {"", "heuristic: true", "ttl: 30", "ttl: 30, ttl_mode: fallback",
                               "ttl: 30, stale_while_revalidate: 1h, stale_if_error: 1h"}) {
    const policy::Routes routes = routes_of(settings);
    for (const char* credential : {"Cookie: id=1", "Authorization: Bearer a"}) {
      SCOPED_TRACE(concat(settings, "; ", credential));
      expect_shared_only_if_invited(Sample(routes, "/", {credential}).request);
    }
  }
}

TEST(SharingTable, AStrangersAnswerReachesMembersOnTheSameTerms) {
  const policy::Routes routes = routes_of("ttl: 30");
  for (const Word& audience : audiences) {
    for (const LifetimeWords& lifetime : lifetimes) {
      Lines lines = lifetime.lines;
      lines.insert(lines.end(), {"Cache-Control: " + audience.text, "ETag: \"a\""});
      EXPECT_EQ(policy::judge(Sample(routes, "/").request, answer_of(200, lines), new_year).is_public,
                (audience.invites || lifetime.invites) && !audience.refuses && !lifetime.is_zero)
          << fields_of(lines).wire();
    }
  }
}

TEST(SharingTable, AMembersPageThatRelease010StoredAsPublicGoesToNobody) {
  cache::Memory memory(1U << 20U);
  const cache::Answer answer{
      "HTTP/1.1 200 OK\r\nCache-Control: s-maxage=0\r\nETag: \"a\"\r\n", "", "", "", 0, 200, true, true};
  const std::string bytes = cache::encode_record(
      "key", *cache::Entry::make(answer, cache::Body::copy_of(memory, "for a"), {}), Time());
  const auto record = cache::decode_record(bytes, Time());
  ASSERT_TRUE(record);
  const policy::Routes routes = routes_of("");
  for (const char* line : {"Accept: */*", "Cookie: id=b"})
    EXPECT_FALSE(record->answer.may_go_to(Sample(routes, "/", {line}).request));
}

}  // namespace herdless::test
