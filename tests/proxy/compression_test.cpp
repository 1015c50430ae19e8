#include <brotli/decode.h>
#include <zlib.h>
#include <future>

#include "support/proxy_test.hpp"

namespace herdless::test {

class Compressing : public ProxyTest {
 protected:
  static std::string text_of(size_t size) {
    Random random(size);
    std::string text;
    while (text.size() < size) append(text, "<li>item ", random.bits() % 100'000, "</li>\n");
    return text.substr(0, size);
  }

  void serve(Lines headers, const std::string& type = "text/html; charset=utf-8") {
    headers.push_back("Content-Type: " + type);
    origin.handle([headers, body = page](Render& render) {
      const bool unchanged = render.request.header("If-None-Match") == "\"v1\"";
      render.reply(unchanged ? 304 : 200, headers, unchanged ? "" : body);
    });
  }

  void store_with_forms(const std::string& target = "/") {
    const int64_t before = figure("compressions_total");
    get(target, {"Accept-Encoding: gzip"});
    await_figure("compressions_total", before + 1);
  }

  std::string coding_for(const std::string& accepted) const {
    const Message answer = get("/", {"Accept-Encoding: " + accepted});
    EXPECT_TRUE(decoded(answer) == page) << accepted;
    return answer.header("Content-Encoding");
  }

  std::string decoded(Message answer) const {
    std::string out(page.size() + 1, '\0');
    size_t size = out.size();
    auto* from = reinterpret_cast<uint8_t*>(answer.body.data());
    auto* into = reinterpret_cast<uint8_t*>(out.data());
    if (answer.header("Content-Encoding") == "br") {
      EXPECT_EQ(BrotliDecoderDecompress(answer.body.size(), from, &size, into),
                BROTLI_DECODER_RESULT_SUCCESS);
    } else if (answer.header("Content-Encoding") == "gzip") {
      z_stream stream{};
      stream.next_in = from, stream.avail_in = answer.body.size();
      stream.next_out = into, stream.avail_out = size;
      inflateInit2(&stream, MAX_WBITS + 16);
      EXPECT_EQ(inflate(&stream, Z_FINISH), Z_STREAM_END);
      size = stream.total_out;
      inflateEnd(&stream);
    } else {
      return answer.body;
    }
    return out.substr(0, size);
  }

  // The rest of the page waits for the body's gate.
  void serve_in_two_parts(size_t first, bool is_whole = true) {
    origin.handle([this, first, is_whole](Render& render) {
      render.wire.send(
          "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nETag: \"v1\"\r\nTransfer-Encoding: chunked\r\n\r\n" +
          chunk(page.substr(0, first)));
      origin.body_gate.pass();
      is_whole ? void(render.wire.send(chunk(page.substr(first)) + chunk(""))) : render.wire.close();
    });
  }

  ~Compressing() override {
    origin.gate.open();
    origin.body_gate.open();
    origin.forget();
  }

  std::string page = text_of(20'000);
};

TEST_F(Compressing, OneRenderServesEveryEncodingAndEachClientGetsOneThatItAccepts) {
  serve({"Vary: Accept-Language"});
  start();
  EXPECT_EQ(get().header("Vary"), "Accept-Language, Accept-Encoding");
  store_with_forms();
  const std::map<std::string, std::string> codings{{"gzip, deflate, br, zstd", "br"},
                                                   {"GZip", "gzip"},
                                                   {"*", "br"},
                                                   {"br;q=0.5, gzip", "gzip"},
                                                   {"br;q=0, *", "gzip"},
                                                   {"gzip ; q=0.000", ""},
                                                   {"gzip;q=0.5, identity", ""},
                                                   {"deflate", ""},
                                                   {"x-gzip", "gzip"},
                                                   {"", ""}};
  for (const auto& [accepted, coding] : codings) EXPECT_EQ(coding_for(accepted), coding) << accepted;
  EXPECT_EQ(get("/", {"Accept-Encoding: br"}).header("Vary"), "Accept-Language, Accept-Encoding");
  EXPECT_EQ(get("/", {"Accept-Encoding: br", "Cache-Control: no-transform"}).body, page);
  EXPECT_EQ(origin.renders(), 1U);
  EXPECT_EQ(figure("compressions_total"), 1);
}

TEST_F(Compressing, BodiesOfAnySizeComeBackWhole) {
  start();
  for (const size_t size : {256, 32'768, 65'536, 65'537, 131'072, 1'500'000}) {
    page = text_of(size);
    serve({});
    admin_post("/purge", R"({"all": true})");
    store_with_forms();
    for (const char* coding : {"br", "gzip"}) EXPECT_EQ(coding_for(coding), coding) << size;
  }
  admin_post("/purge", R"({"all": true})");
  await_figure("memory_bytes", 0);
}

TEST_F(Compressing, EachFormHasItsOwnTagAndAnyOfThemEarnsA304) {
  serve({"ETag: \"v1\"", "Content-MD5: abc"});
  start();
  const auto revalidate = [&](const std::string& tag) {
    const Message answer = get("/", {"Accept-Encoding: gzip, br", "If-None-Match: " + tag});
    return concat(answer.status(), ' ', answer.header("ETag"));
  };
  EXPECT_EQ(revalidate("\"v1-herdless-br\""), "304 \"v1-herdless-br\"") << "before there is a form";
  await_figure("compressions_total", 1);
  for (const std::string tag : {"\"v1\"", "\"v1-herdless-br\"", "\"v1-herdless-gzip\""})
    EXPECT_EQ(revalidate(tag), "304 " + tag);
  EXPECT_EQ(revalidate("\"v0-herdless-br\""), "200 \"v1-herdless-br\"");
  EXPECT_FALSE(get("/", {"Accept-Encoding: br"}).has("Content-MD5"));

  ask("/", {"If-Match: \"v1-herdless-br\""}, "DELETE").response();
  EXPECT_EQ(origin.last_request().header("If-Match"), "\"v1\"");
  ask("/", {"If-None-Match: \"v1-herdless-br\""}, "DELETE").response();
  EXPECT_EQ(origin.last_request().header("If-None-Match"), "\"v1\"");
}

TEST_F(Compressing, ARangeIsOfTheFormThatTheClientHasBegun) {
  const std::string modified = "Thu, 01 Jan 2015 00:00:00 GMT";
  serve({"ETag: \"v1\"", "Last-Modified: " + modified});
  start();
  store_with_forms();
  const Message whole = get("/", {"Accept-Encoding: gzip"});
  const auto resume = [&](const std::string& condition) {
    return get("/", {"Accept-Encoding: gzip, br", "Range: bytes=100-", condition});
  };
  const Message rest = resume("If-Range: " + whole.header("ETag"));
  EXPECT_EQ(rest.header("Content-Range"),
            concat("bytes 100-", whole.body.size() - 1, '/', whole.body.size()));
  EXPECT_TRUE(rest.body == whole.body.substr(100));
  EXPECT_TRUE(resume("If-Range: \"v1\"").body == page.substr(100));
  EXPECT_TRUE(resume("Accept: */*").body == page.substr(100));
  EXPECT_EQ(resume("If-Range: " + modified).status(), 200);
  EXPECT_EQ(ask("/", {"Accept-Encoding: gzip"}, "HEAD").read_head().header("Content-Length"),
            concat(whole.body.size()));
}

TEST_F(Compressing, A304KeepsTheFormsAndARefreshMakesNewOnes) {
  serve({"ETag: \"v1\""});
  start();
  store_with_forms();
  advance(61s);
  serve({"ETag: \"v1\"", "X-Note: new"});
  const Message revalidated = get("/", {"Accept-Encoding: gzip"});
  EXPECT_EQ(revalidated.outcome(), "REVALIDATED");
  EXPECT_EQ(revalidated.header("Content-Encoding"), "gzip");
  EXPECT_EQ(coding_for("br"), "br");
  EXPECT_EQ(get("/", {"Accept-Encoding: br"}).header("X-Note"), "new");
  EXPECT_EQ(figure("compressions_total"), 1);

  advance(61s);
  page = text_of(9000);
  origin.handle([body = page](Render& render) { render.reply(200, {"Content-Type: text/html"}, body); });
  get();
  await_figure("compressions_total", 2);
  EXPECT_EQ(coding_for("br"), "br");
}

TEST_F(Compressing, WhatMustNotOrNeedNotBeCompressedIsLeftAsItIs) {
  start("ttl: 60s", "routes: [{path: /off, compress: false}]");
  const auto expect_untouched = [&](const std::string& target, Lines headers = {}) {
    headers.emplace_back("Accept-Encoding: gzip, br");
    for (int i = 0; i < 2; ++i) EXPECT_FALSE(get(target, headers).has("Vary")) << target;
  };
  serve({"Cache-Control: no-transform"});
  expect_untouched("/no-transform");
  serve({}, "image/png");
  expect_untouched("/image");
  serve({"Cache-Control: private"});
  expect_untouched("/private");
  serve({});
  expect_untouched("/personal", {"Cookie: session=alice"});
  expect_untouched("/off");
  // The queue is in order, so anything that was wrongly put there would be counted before this.
  store_with_forms();
  EXPECT_EQ(figure("compressions_total"), 1);
}

TEST_F(Compressing, TextThatDoesNotShrinkIsTriedOnce) {
  Random random(1);
  for (char& c : page) c = static_cast<char>(random.bits());
  serve({});
  start();
  store_with_forms();
  for (int i = 0; i < 3; ++i) EXPECT_EQ(coding_for("br, gzip"), "");
  EXPECT_EQ(figure("compressions_total"), 1);
}

TEST_F(Compressing, APageFromTheSnapshotHasItsFormsAtOnce) {
  serve({});
  const std::string snapshot = "cache: {snapshot: " + dir.path("cache.db") + '}';
  start("ttl: 60s", snapshot);
  store_with_forms();
  service.reset();
  start("ttl: 60s", snapshot);
  EXPECT_EQ(coding_for("br"), "br");
  EXPECT_EQ(origin.renders(), 1U);
}

TEST_F(Compressing, APublicFileThatAMemberFetchedIsCompressedForEveryone) {
  serve({"Cache-Control: public"}, "text/javascript");
  start();
  for (int i = 0; i < 2; ++i) get("/", {"Cookie: theme=dark", "Accept-Encoding: gzip"});
  await_figure("compressions_total", 1);
  EXPECT_EQ(coding_for("gzip"), "gzip");
}

TEST_F(Compressing, AnyTypeThatAnOriginMightCompressIsCompressed) {
  start();
  for (const char* type : {"application/octet-stream", "application/x-protobuf",
                           "application/vnd.apple.mpegurl", "model/gltf-binary", "image/tiff", ""}) {
    serve({}, type);
    admin_post("/purge", R"({"all": true})");
    store_with_forms();
    EXPECT_EQ(coding_for("gzip"), "gzip") << type;
  }
}

TEST_F(Compressing, WhatOnlyTheOriginMayCompressIsFetchedInEachEncoding) {
  origin.handle([](Render& render) {
    const bool gzip = render.request.header("Accept-Encoding") == "gzip";
    render.reply(
        200,
        {"Cache-Control: no-transform", "Vary: Accept-Encoding", gzip ? "Content-Encoding: gzip" : "X: y"},
        gzip ? "small" : "plain and large");
  });
  start();
  for (int i = 0; i < 2; ++i) {
    EXPECT_EQ(get("/", {"Accept-Encoding: gzip, deflate"}).body, "small");
    EXPECT_EQ(get().body, "plain and large");
  }
  EXPECT_EQ(origin.renders(), 2U);
}

TEST_F(Compressing, AHerdOnAColdPageGetsItCompressedAsItComes) {
  page = text_of(300'000);
  serve_in_two_parts(100'000);
  start("ttl: 60s", "workers: 2");
  origin.gate.close();
  origin.body_gate.close();
  std::vector<Wire> herd = park(20, "/", {"Accept-Encoding: gzip, br"});
  std::vector<Wire> plain = park(2);
  origin.gate.open();
  std::vector<Message> answers;
  answers.reserve(herd.size() + 1);
  for (Wire& client : herd) answers.push_back(client.read_head());
  answers.push_back(herd.emplace_back(ask("/", {"Accept-Encoding: gzip"})).read_head());
  origin.body_gate.open();
  for (size_t i = 0; i < herd.size(); ++i) {
    herd[i].read_body(answers[i], true);
    EXPECT_EQ(answers[i].header("Content-Encoding"), "gzip");
    EXPECT_EQ(answers[i].header("Vary"), "Accept-Encoding");
    EXPECT_TRUE(answers[i].body == answers[0].body);
  }
  EXPECT_TRUE(decoded(answers[0]) == page);
  EXPECT_LT(answers[0].body.size(), page.size() / 3);
  for (const Message& answer : responses(plain)) EXPECT_TRUE(answer.body == page);

  await_figure("compressions_total", 1);
  const std::string tag = answers[0].header("ETag");
  EXPECT_EQ(get("/", {"Accept-Encoding: gzip, br", "If-None-Match: " + tag}).status(), 304);
  EXPECT_EQ(get("/", {"Accept-Encoding: gzip", "Range: bytes=10-", "If-Range: " + tag}).status(), 200)
      << "no stored form has those bytes";
  EXPECT_EQ(origin.renders(), 1U);
  ask("/", {"If-Match: " + tag, "Content-Length: 0"}, "PUT").response();
  EXPECT_EQ(origin.last_request().header("If-Match"), "\"v1\"");
}

TEST_F(Compressing, AHerdSeesTheStartOfAPageBeforeItsEndAndIsToldOfABreak) {
  serve_in_two_parts(5000, false);
  start();
  origin.gate.close();
  origin.body_gate.close();
  std::vector<Wire> herd = park(3, "/", {"Accept-Encoding: gzip"});
  origin.gate.open();
  EXPECT_EQ(herd[0].read_head().header("Content-Encoding"), "gzip");
  EXPECT_EQ(herd[0].read(500).size(), 500U);
  Message broken = herd[1].read_head();
  origin.body_gate.open();
  herd[1].read_body(broken, true);
  EXPECT_FALSE(broken.complete);
}

TEST_F(Compressing, AHerdOnAPageTooLargeToStoreGetsItWholeAndLeavesNothingBehind) {
  page = text_of(3'000'000);
  serve_in_two_parts(10'000);
  start("ttl: 60s", "workers: 2\ncache: {max_object: 100KiB}");
  origin.gate.close();
  std::vector<Wire> herd = park(4, "/", {"Accept-Encoding: gzip"});
  origin.gate.open();
  std::vector<std::future<Message>> answers;
  answers.reserve(herd.size());
  for (Wire& client : herd)
    answers.push_back(std::async(std::launch::async, [&] { return client.response(); }));
  for (auto& coming : answers) {
    const Message answer = coming.get();
    EXPECT_EQ(answer.header("Content-Encoding"), "gzip");
    EXPECT_TRUE(decoded(answer) == page);
  }
  EXPECT_EQ(origin.renders(), 1U);
  admin_post("/purge", R"({"all": true})");
  await_figure("memory_bytes", 0);
}

TEST_F(Compressing, ASmallPageDoesNotWaitBehindLargeOnes) {
  start("ttl: 60s", "cache: {max_memory: 1GiB}");
  page = text_of(6'000'000);
  serve({});
  for (const char* target : {"/a", "/b", "/c"}) get(target);
  page = text_of(20'000);
  serve({});
  get();
  for (const char* target : {"/a", "/b", "/c"}) ask(target, {"Accept-Encoding: br"}, "HEAD").read_head();
  ASSERT_TRUE(eventually([&] { return coding_for("br") == "br"; }));
  EXPECT_LT(figure("compressions_total"), 4);
}

TEST_F(Compressing, ADownloadThatIsKnownToBeLargeKeepsItsLength) {
  page = text_of(200'000);
  serve({"Content-Disposition: attachment"});
  start("ttl: 60s", "cache: {max_object: 100KiB}");
  origin.gate.close();
  std::vector<Wire> herd = park(2, "/", {"Accept-Encoding: gzip"});
  origin.gate.open();
  for (const Message& answer : responses(herd)) EXPECT_EQ(answer.header("Content-Length"), "200000");
}

}  // namespace herdless::test
