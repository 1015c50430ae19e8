#include "http/markup/esi.hpp"

#include <gtest/gtest.h>

#include "http/text/text.hpp"

namespace herdless::test {
namespace {

// Each include as `{src alt ?}`, in its place.
std::string outline_of(std::string_view page) {
  http::EsiDocument document = http::parse_esi(page, 100);
  for (auto include = document.includes.rbegin(); include != document.includes.rend(); ++include) {
    document.text.insert(include->at, concat('{', include->src, include->alt.empty() ? "" : " ", include->alt,
                                             include->may_fail ? " ?}" : "}"));
  }
  return document.text;
}

}  // namespace

TEST(EsiParser, APageThatIsCutWhereItIsSettledReadsAsTheWholeDoes) {
  const std::string page =
      R"(a < b<esi:include src="/x?a=>" alt=/y/><![CDATA[<esi:include src="/no"/>]]><esi:remove><b></esi:remove>)"
      R"(<!-- <esi:include src="/no"/> --><!--esi <p><esi:include src='/z'/></p> --><esi:bad <i>end of the page)";
  for (size_t size = 0; size <= page.size(); ++size) {
    const size_t cut = http::settled_esi_size(page.substr(0, size));
    EXPECT_EQ(outline_of(page.substr(0, cut)) + outline_of(page.substr(cut)), outline_of(page)) << size;
  }
  EXPECT_EQ(http::settled_esi_size(page), page.size());
}

TEST(EsiParser, ReadsEachConstruct) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"(a<esi:include src="/x"/>b)", "a{/x}b"},
      {"<esi:include\n onerror = 'continue' alt='/y' src='/x?a=>'></esi:include>", "{/x?a=> /y ?}"},
      {R"(<esi:include src="/x?a=1&amp;b=2&copy=3&amp;lt;" />)", "{/x?a=1&b=2&copy=3&lt;}"},
      {R"(<esi:include src="/x" onerror="abort" other="1"/>)", "{/x}"},
      {R"(a<esi:comment text="a > b"/>b)", "ab"},
      {R"(a<esi:remove><esi:include src="/x"/><b></esi:remove>b<esi:remove/>c)", "abc"},
      {R"(a<!--esi <p><esi:include src="/x"/></p> -->b<!--esi-->c)", "a <p>{/x}</p> bc"},
      {"<esi:include src=/x/><esi:include src=/y?a=1 />", "{/x}{/y?a=1}"},
      {R"(<esi:vars>a</esi:vars><esi:includes src="/x"/>)", "a"},
      {"a<!--esi\nb-->", "a\nb"}};
  for (const auto& [page, outline] : cases) EXPECT_EQ(outline_of(page), outline);
}

TEST(EsiParser, WhatIsQuotedOrMalformedStaysText) {
  for (const char* page :
       {R"(<!-- <esi:include src="/x"/> -->)", R"(<![CDATA[<esi:include src="/x"/>]]>)", "<!--esidence -->",
        R"(<esi:include src="/x)", "<esi:remove>never closed", "<!--esi never closed", "<", "a < b", ""})
    EXPECT_EQ(outline_of(page), page);
  EXPECT_EQ(outline_of(R"(<esi:include <esi:include src="/x"/>)"), "<esi:include {/x}");
}

// Quadratic work would not end within the suite's time limit.
TEST(EsiParser, MegabytesOfUnclosedMarkupAreReadInOnePass) {
  for (const std::string opening : {"<!--", "<!--esi ", "<![CDATA[", "<esi:remove>", "<esi:include a='b' "}) {
    std::string page;
    while (page.size() < 8'000'000) page += opening;
    EXPECT_EQ(http::parse_esi(page, 10).text.size(), page.size()) << opening;
  }
}

TEST(EsiParser, ItStopsAfterTheIncludeThatPassesTheLimit) {
  std::string page;
  for (int i = 0; i < 50; ++i) page += R"(<esi:include src="/x"/>)";
  EXPECT_EQ(http::parse_esi(page, 50).includes.size(), 50U);
  EXPECT_EQ(http::parse_esi(page, 10).includes.size(), 11U);
}

}  // namespace herdless::test
