#include "net/http1/plain_head.hpp"

#include <gtest/gtest.h>

#include "config/config.hpp"
#include "net/http1/head_parser.hpp"

namespace herdless::test {
namespace {

std::string described(const http::RequestHead& head) {
  return concat(head.method, '|', head.target, '|', head.version);
}

std::string described(const http::ResponseHead& head) {
  return concat(head.status, '|', head.reason, '|', head.version);
}

template <typename Head>
std::string described_with_fields(const Head& head) {
  std::string text = concat(described(head), head.fields.wire());
  for (const http::Field field : head.fields) append(text, '[', field.name, '|', field.value, ']');
  return text;
}

// Gives the number of mutants that the shortcut took.
template <typename Head>
size_t compare_on_mutants(const std::string& sample) {
  const std::vector<std::string> pieces{"\r",
                                        "\n",
                                        "\r\n",
                                        " ",
                                        "\t",
                                        ":",
                                        ": ",
                                        ",",
                                        "_",
                                        "+",
                                        "0",
                                        "\"",
                                        "Content-Length: 5\r\n",
                                        "content-length: 6\r\n",
                                        "Transfer-Encoding: chunked\r\n",
                                        "Connection: a b\r\n"};
  Random random(1);
  size_t taken = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string text = sample;
    for (int edits = round % 3; edits > 0; --edits) {
      const std::string piece = random.bits() % 2 == 0 ? pieces[random.bits() % pieces.size()]
                                                       : concat(static_cast<char>(random.bits()));
      const size_t at = random.bits() % text.size();
      text.replace(random.bits() % 4 == 0 ? text.rfind('\n', at) + 1 : at, random.bits() % 2, piece);
    }
    Head quick;
    const size_t size = net::take_plain_head(text, config::defaults().limits, quick);
    if (size == 0) continue;
    ++taken;
    Head full;
    EXPECT_EQ(net::parse_head(text.substr(0, size), config::defaults().limits, full), net::Fault::none)
        << text;
    EXPECT_EQ(described_with_fields(quick), described_with_fields(full));
  }
  return taken;
}

}  // namespace

TEST(PlainHead, WhateverTheShortcutTakesTheFullParserReadsTheSame) {
  EXPECT_GT(compare_on_mutants<http::RequestHead>(
                "GET /a/b?c=d HTTP/1.1\r\nHost: site.test\r\nUser-Agent: Mozilla/5.0 (X11; Linux) \"b\"\r\n"
                "A-Name-That-Is-Longer-Than-A-Block: 1\r\nConnection: keep-alive\r\n\r\n"),
            7000U);
  EXPECT_GT(compare_on_mutants<http::RequestHead>(
                "POST /form HTTP/1.1\r\nHost: site.test\r\nContent-Length: 12\r\n\r\n"),
            6000U);
  EXPECT_GT(compare_on_mutants<http::ResponseHead>("HTTP/1.1 200 OK\r\nContent-Length: 12\r\nCache-Control: "
                                                   "public, max-age=60\r\nConnection: close\r\n\r\n"),
            7000U);
}

TEST(PlainHead, AHeadThatIsNotWholeOrPastALimitIsLeftToTheFullParser) {
  const std::string text = "GET /page HTTP/1.1\r\nHost: a\r\nB: c\r\n\r\n";
  http::RequestHead head;
  for (size_t size = 0; size < text.size(); ++size)
    EXPECT_EQ(net::take_plain_head(text.substr(0, size), config::defaults().limits, head), 0U);
  EXPECT_EQ(net::take_plain_head(text + "GET", config::defaults().limits, head), text.size());
  for (size_t net::Limits::*const limit :
       {&net::Limits::max_target, &net::Limits::max_fields, &net::Limits::max_request_head}) {
    net::Limits limits = config::defaults().limits;
    limits.*limit = 1;
    EXPECT_EQ(net::take_plain_head(text, limits, head), 0U);
  }
}

}  // namespace herdless::test
