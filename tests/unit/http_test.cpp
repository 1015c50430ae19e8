#include <gtest/gtest.h>

#include "http/caching/cache_control.hpp"
#include "http/caching/conditional.hpp"
#include "http/caching/negotiation.hpp"
#include "http/caching/range.hpp"
#include "http/message/body_decoder.hpp"
#include "http/message/structured.hpp"
#include "http/url/path.hpp"
#include "support/samples.hpp"

namespace herdless::test {

TEST(Text, AStarMatchesAnyCharactersAndNothingElseIsSpecial) {
  EXPECT_TRUE(http::glob_matches("/news/*", "/news/a/b"));
  EXPECT_TRUE(http::glob_matches("*/a*b*", "/x/a--b"));
  EXPECT_FALSE(http::glob_matches("/news/*", "/news"));
  EXPECT_FALSE(http::glob_matches("/a*a", "/a"));
  EXPECT_FALSE(http::glob_matches("/a?", "/ab"));
}

TEST(Fields, HopByHopFieldsGoAndHostCannotBeNamedAsOne) {
  auto fields = fields_of({"Host: a", "Connection: X-Hop, host", "x-hop: 1", "TE: trailers", "X-Kept: 2"});
  http::remove_hop_by_hop(fields);
  EXPECT_EQ(fields.wire(), "Host: a\r\nX-Kept: 2\r\n");
  EXPECT_EQ(fields.value("x-kept"), "2");
}

TEST(Dates, AllThreeFormsAreRead) {
  for (const char* text : {"Thu, 01 Jan 2026 00:00:00 GMT", "Thursday, 01-Jan-26 00:00:00 GMT",
                           "Thu Jan  1 00:00:00 2026", "THU, 01 JAN 2026 00:00:00 gmt"}) {
    EXPECT_EQ(http::parse_date(text, new_year), new_year) << text;
  }
  EXPECT_EQ(http::format_date(new_year), "Thu, 01 Jan 2026 00:00:00 GMT");
  EXPECT_LT(http::parse_date("Friday, 01-Jan-99 00:00:00 GMT", new_year), new_year);
}

TEST(Dates, AnythingElseIsInvalid) {
  for (const char* text : {"", "0", "Thu, 01 Jan 2026 00:00:00 UTC", "Thu, 30 Feb 2026 00:00:00 GMT",
                           "Thu, 01 Jan 2026 24:00:00 GMT", "Thu, 01 Foo 2026 00:00:00 GMT"}) {
    EXPECT_FALSE(http::parse_date(text, new_year)) << text;
  }
}

TEST(CacheControl, QuotedTextIsNoDirectiveAndTheStricterValueWins) {
  const auto control = http::parse_cache_control(
      fields_of({R"(Cache-Control: x="a, no-store, max-age=1", MAX-AGE="60")", "Cache-Control: max-age=90"}));
  EXPECT_FALSE(control.no_store);
  EXPECT_EQ(control.max_age, 60s);
  EXPECT_EQ(http::parse_cache_control(fields_of({"Cache-Control: max-age=-1"})).max_age, 0s);
  EXPECT_EQ(http::parse_cache_control(fields_of({"Cache-Control: max-age=99999999999999999999999"})).max_age,
            http::longest_delta);
}

TEST(CacheControl, AMistypedRefusalStillRefuses) {
  EXPECT_TRUE(http::parse_cache_control(fields_of({"Cache-Control: private; max-age=60"})).is_private);
  EXPECT_TRUE(http::parse_cache_control(fields_of({"Cache-Control: max-age=60 no-store"})).no_store);
}

TEST(CacheControl, TheTargetedFieldWinsOnlyWhereItIsValid) {
  const auto max_age = [](const std::string& targeted) {
    return http::parse_cache_control(
               fields_of({"Cache-Control: max-age=1", "CDN-Cache-Control: " + targeted}))
        .max_age;
  };
  EXPECT_EQ(max_age(R"(max-age=60;p=1, x=(a "b" :YQ==:))"), 60s);
  for (const char* invalid : {"max-age=\"60\"", "max-age=60,", "Max-Age=60", "max-age=60, &", ""}) {
    EXPECT_EQ(max_age(invalid), 1s) << invalid;
  }
}

TEST(Urls, ReferencesResolveAgainstTheRequest) {
  const http::Url base{"http", "a.test", "/x/y?q"};
  EXPECT_EQ(http::resolve(base, "z#f")->text(), "http://a.test/x/z");
  EXPECT_EQ(http::resolve(base, "?r=http://b")->text(), "http://a.test/x/y?r=http://b");
  EXPECT_EQ(http::resolve(base, "//b.test:81")->text(), "http://b.test:81/");
  EXPECT_FALSE(http::resolve(base, "mailto:x"));
  EXPECT_FALSE(http::parse_url("http://user@a.test/"));
}

TEST(Urls, PathsThatServersReadDifferentlyAreAmbiguous) {
  for (const char* path : {"/a/../b", "/a/.", "/a/%2e%2E/b", "/a/..%2Fb", "//a", "/a\\b", "/a;x.css", "/a%00",
                           "/a%3F.css", "/a%252e", "/a%zz", "/a%"}) {
    EXPECT_TRUE(http::is_ambiguous_path(path)) << path;
  }
  for (const char* path : {"/", "/a/", "/.well-known/x", "/a/...", "/caf%C3%A9", "/100%25", "/a%20b"}) {
    EXPECT_FALSE(http::is_ambiguous_path(path)) << path;
  }
}

TEST(Ranges, OnePartIsServedAndAnythingElseIsTheWhole) {
  const auto select = [](const char* field) {
    const http::Range range = http::select_range(field, 10);
    return range.kind == http::Range::Kind::part    ? concat(range.offset, '+', range.size)
           : range.kind == http::Range::Kind::whole ? "whole"
                                                    : "unsatisfiable";
  };
  EXPECT_EQ(select("bytes=2-4"), "2+3");
  EXPECT_EQ(select("bytes=7-"), "7+3");
  EXPECT_EQ(select("bytes=-20"), "0+10");
  EXPECT_EQ(select("bytes=5-99999999999999999999999, 20-"), "5+5");
  EXPECT_EQ(select("bytes=10-"), "unsatisfiable");
  EXPECT_EQ(select("bytes=-0"), "unsatisfiable");
  for (const char* field : {"bytes=4-2", "bytes=0-1,4-5", "items=0-1", "bytes=", "bytes=-"})
    EXPECT_EQ(select(field), "whole");
}

TEST(Conditions, ATagOutranksADate) {
  const auto page = answer_of(200, {R"(ETag: "a,b\")", "Last-Modified: Thu, 01 Jan 2026 00:00:00 GMT"});
  const std::string since = "If-Modified-Since: Thu, 01 Jan 2026 00:00:00 GMT";
  EXPECT_TRUE(http::is_not_modified(fields_of({R"(If-None-Match: "x", W/"a,b\", "y")"}), page, new_year));
  EXPECT_TRUE(http::is_not_modified(fields_of({since}), page, new_year));
  EXPECT_FALSE(http::is_not_modified(fields_of({"If-None-Match: \"x\"", since}), page, new_year));
  EXPECT_FALSE(http::is_not_modified(fields_of({"If-None-Match: *"}), answer_of(404, {}), new_year));
}

TEST(Negotiation, AZeroWeightRefusesAnEncoding) {
  const auto accepts_gzip = [](const std::string& value) {
    return http::encoding_weights(fields_of({"Accept-Encoding: " + value})).gzip > 0;
  };
  EXPECT_TRUE(accepts_gzip("br, GZIP;q=0.1"));
  EXPECT_TRUE(accepts_gzip("*"));
  EXPECT_FALSE(accepts_gzip("*, gzip; q=0.000"));
  EXPECT_FALSE(accepts_gzip("br"));
}

TEST(Chunks, ABodyDecodesTheSameWhereverItIsCut) {
  const std::string wire = "3;x=\"y\"\r\nabc\r\n0A \r\n0123456789\r\n0\r\nSum: 1\r\n\r\nNEXT";
  for (size_t size = 1; size <= wire.size(); ++size) {
    http::BodyDecoder decoder({http::Framing::Kind::chunked, {}}, 64, 64);
    std::string body;
    size_t used = 0;
    while (!decoder.done()) {
      std::string piece = wire.substr(used, size);
      const auto step = decoder.decode(piece);
      ASSERT_EQ(step.error, http::BodyDecoder::Error::none);
      body += piece.substr(0, step.decoded);
      used += step.consumed;
    }
    EXPECT_EQ(body, "abc0123456789");
    EXPECT_EQ(wire.substr(used), "NEXT");
  }
}

TEST(Chunks, LooseSyntaxIsRefused) {
  for (std::string wire : {"3\nabc", "3\r\nabcd", "0x3\r\n", "+3\r\n", " 3\r\n", "3 4\r\n", "3;a\nb\r\n",
                           "FFFFFFFFFFFFFFFFF\r\n", "0\r\n folded\r\n", "0\r\nGET / HTTP/1.1\r\n"}) {
    http::BodyDecoder decoder({http::Framing::Kind::chunked, {}}, 64, 64);
    EXPECT_EQ(decoder.decode(wire).error, http::BodyDecoder::Error::malformed) << wire;
  }
}

TEST(NameFilter, ItRulesOutNoSpellingOfAListedName) {
  const std::vector<std::string> names{"X-Api-Key", "x_api_key", "X-AUTH-", "X_Auth_User", "a",
                                       "Ab",        "abc",       "-a_",     "_A-",         "TE"};
  for (const char* listed : {"X-Api-Key", "X-Auth-*", "*", "a*", "ab*", "abc*", "_a-", "te"}) {
    const http::NameList list(policy::Names{listed});
    for (const std::string& name : names)
      EXPECT_EQ(policy::lists_header(list, name), policy::lists_header(list.names, name))
          << listed << ' ' << name;
  }
}

TEST(Urls, ATargetKeepsItsExactBytesThroughParsingAndResolving) {
  const http::Url base{"http", "[::1]:81", "/a/b?q"};
  for (const std::string target :
       {"/x|y/[1]/%7e%zz%?a[]=%2f&b={c}+^", "/caf\xc3\xa9", "/a//b?", "/a?u=http://b//c"}) {
    EXPECT_EQ(http::parse_url("HTTP://[::1]:81" + target + "#f").value().text(), "http://[::1]:81" + target);
    for (const std::string start : {"", "//[::1]:81", "http://[::1]:81"})
      EXPECT_EQ(http::resolve(base, start + target).value().text(), "http://[::1]:81" + target);
  }
  for (const auto& [reference, target] : std::map<std::string, std::string>{{"", "/a/b?q"},
                                                                            {"?r", "/a/b?r"},
                                                                            {"c", "/a/c"},
                                                                            {"./c", "/a/c"},
                                                                            {"../c", "/c"},
                                                                            {"../../c", "/c"},
                                                                            {"?//[", "/a/b?//["},
                                                                            {"c?d://e|", "/a/c?d://e|"}})
    EXPECT_EQ(http::resolve(base, reference).value().target, target);
  EXPECT_EQ(http::parameters_of("/?//[").at(0).first, "//[");
  for (const char* text :
       {"ftp://a/", "http:/a", "http://", "http://u@a/", "http://a:99999/", "http://a/b c"})
    EXPECT_FALSE(http::parse_url(text)) << text;
}

}  // namespace herdless::test
