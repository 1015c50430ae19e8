#include <poll.h>
#include <zlib.h>

#include "support/http2_client.hpp"
#include "support/proxy_test.hpp"

namespace herdless::test {

class Fragments : public ProxyTest {
 protected:
  struct Page {
    std::string body;
    Lines headers = {"Cache-Control: public, max-age=60"};
    int status = 200;
  };

  // `{cookie}` stands for the request's cookies. Paths that begin with /slow wait at `body_gate`.
  Fragments() {
    origin.handle([this](Render& render) {
      const std::string path(http::before(render.request.target(), '?'));
      if (path.starts_with("/slow")) origin.body_gate.pass();
      Page page = site.contains(path) ? site.at(path) : Page{"missing", {}, 404};
      if (const size_t at = page.body.find("{cookie}"); at != std::string::npos)
        page.body.replace(at, 8, render.request.header("Cookie"));
      if (page.body.find("esi") != std::string::npos) page.headers.push_back(asks_for_esi);
      render.reply(page.status, page.headers, render.request.start_line.starts_with("HEAD") ? "" : page.body);
    });
  }
  ~Fragments() override {
    origin.body_gate.open();
    service.reset();
    origin.forget();
  }

  static std::string include(const std::string& src, const std::string& more = "") {
    return concat("<esi:include src=\"", src, "\" ", more, "/>");
  }

  size_t renders_of(const std::string& target) const {
    size_t count = 0;
    for (size_t number = 1; number <= origin.renders(); ++number)
      count += origin.request(number).target() == target ? 1 : 0;
    return count;
  }

  static std::string gunzipped(Message answer) {
    EXPECT_EQ(answer.header("Content-Encoding"), "gzip");
    std::string out(size_t{4} << 20U, '\0');
    z_stream stream{};
    stream.next_in = reinterpret_cast<Bytef*>(answer.body.data()), stream.avail_in = answer.body.size();
    stream.next_out = reinterpret_cast<Bytef*>(out.data()), stream.avail_out = out.size();
    inflateInit2(&stream, MAX_WBITS + 16);
    EXPECT_EQ(inflate(&stream, Z_FINISH), Z_STREAM_END);
    EXPECT_EQ(stream.avail_in, 0U);
    out.resize(stream.total_out);
    inflateEnd(&stream);
    return out;
  }

  static std::string gzipped(std::string text) {
    std::string out(text.size() + 1024, '\0');
    z_stream stream{};
    stream.next_in = reinterpret_cast<Bytef*>(text.data()), stream.avail_in = text.size();
    stream.next_out = reinterpret_cast<Bytef*>(out.data()), stream.avail_out = out.size();
    deflateInit2(&stream, 6, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
    deflate(&stream, Z_FINISH);
    out.resize(stream.total_out);
    deflateEnd(&stream);
    return out;
  }

  // Once every part is stored, so that the head does not depend on how fast the origin is.
  Message get_warm(const std::string& target = "/", const Lines& headers = {}) const {
    get(target, headers);
    return get(target, headers);
  }

  // A page that is past the budget goes at the pace of its readers, so none of them may wait for its turn.
  static std::vector<Message> read_side_by_side(std::vector<Wire>& clients) {
    std::vector<Message> answers(clients.size());
    std::vector<std::thread> readers;
    readers.reserve(clients.size());
    for (size_t i = 0; i < clients.size(); ++i)
      readers.emplace_back([&, i] { answers[i] = clients[i].response(); });
    for (std::thread& reader : readers) reader.join();
    return answers;
  }

  // Its streams take one window of bytes, and more only when the test reads them.
  struct SlowClient : Wire, Http2Client {
    explicit SlowClient(const net::Address& address) : Wire(address), Http2Client(descriptor()) {}

    std::vector<int32_t> await_heads(size_t count, const Fields& fields) {
      std::vector<int32_t> ids;
      while (ids.size() < count) ids.push_back(open(fields));
      for (const int32_t id : ids) EXPECT_TRUE(wait_until([&] { return !streams[id].heads.empty(); }));
      return ids;
    }
  };

  const std::string asks_for_esi = R"(Surrogate-Control: content="ESI/1.0")";
  const std::string with_http2 = "listen: {address: '127.0.0.1:0', http2: true}\n";
  const Lines personal{"Cache-Control: private"};
  const Lines takes_gzip{"Accept-Encoding: br, gzip"};
  std::map<std::string, Page> site{{"/a", {"A"}}, {"/b", {"B"}}, {"/me", {"hello {cookie}", personal}}};
};

TEST_F(Fragments, APageAndEachFragmentHaveTheirOwnLifetimeAndPurge) {
  site["/"] = {concat('[', include("/a"), '|', include("short"), ']'),
               {"Cache-Control: public, max-age=600", "ETag: \"v\"", "Content-Type: text/html"}};
  site["/short"] = {"S", {"Cache-Control: public, max-age=10, s-maxage=20", "Vary: Accept-Language"}};
  start("esi: true");
  EXPECT_EQ(get().body, "[A|S]");
  EXPECT_THAT(origin.request(1).header("Surrogate-Capability"), HasSubstr("ESI/1.0"));
  advance(4s);
  const Message page = get("/", {"If-None-Match: \"v\"", "Range: bytes=1-2"});
  EXPECT_EQ(page.status(), 200);
  EXPECT_EQ(page.outcome(), "HIT");
  EXPECT_EQ(page.header("Content-Length"), "5");
  EXPECT_EQ(page.header("Content-Type"), "text/html");
  EXPECT_EQ(page.header("Cache-Control"), "public, max-age=10, s-maxage=20");
  EXPECT_THAT(page.header("Vary"), HasSubstr("Accept-Language"));
  EXPECT_FALSE(page.has("ETag") || page.has("Surrogate-Control"));

  advance(30s);
  admin_post("/purge", R"({"url": "http://site.test/a"})");
  EXPECT_EQ(get().body, "[A|S]");
  EXPECT_THAT((std::vector{renders_of("/"), renders_of("/a"), renders_of("/short")}), ElementsAre(1, 2, 2));
}

TEST_F(Fragments, MarkupIsLeftAloneUnlessTheRouteAndTheOriginAskOrTheRouteInsists) {
  origin.handle([this](Render& render) {
    const std::string target = render.request.target();
    Lines headers{target.ends_with(".json") ? "Content-Type: application/json" : "Content-Type: text/html"};
    if (target.ends_with("asks")) headers.push_back(asks_for_esi);
    render.reply(200, headers, target == "/a" ? "A" : include("/a"));
  });
  start("ttl: 60s", "routes: [{path: /on/*, esi: true}, {path: /always/*, esi: always}]");
  for (const char* target : {"/off/asks", "/on/quiet", "/always/data.json"})
    EXPECT_EQ(get(target).body, include("/a")) << target;
  EXPECT_FALSE(origin.request(1).has("Surrogate-Capability"));
  for (const char* target : {"/on/asks", "/always/quiet"}) EXPECT_EQ(get(target).body, "A") << target;
}

TEST_F(Fragments, APersonalCornerIsEachVisitorsOwnAndMakesTheWholePrivateAndPlain) {
  site["/"] = {patterned(2000) + include("/me")};
  site["/me"].headers.emplace_back("Set-Cookie: id=renewed");
  start("esi: true, browser_ttl: 1h");
  for (const std::string name : {"id=ann", "id=bob", "id=ann"}) {
    const Message page = get("/", {"Cookie: " + name, takes_gzip[0]});
    EXPECT_EQ(page.body, concat(patterned(2000), "hello ", name));
    EXPECT_EQ(page.header("Cache-Control"), "private, no-store");
    EXPECT_FALSE(page.has("Set-Cookie"));
  }
  EXPECT_EQ(get().body, patterned(2000) + "hello ");
  EXPECT_LE(renders_of("/"), 2U);
}

TEST_F(Fragments, APartThatIsOnlyForStrangersKeepsTheWholeFromBeingPublic) {
  site["/"] = {include("/corner")};
  site["/corner"] = {"hello {cookie}", {"Cache-Control: max-age=30"}};
  start("esi: true");
  EXPECT_EQ(get_warm().header("Cache-Control"), "max-age=30");
  EXPECT_EQ(get("/", {"Cookie: id=ann"}).body, "hello id=ann");
  EXPECT_EQ(get().body, "hello ");
}

TEST_F(Fragments, AHerdRendersEachPartOnceAndColdOnesSideBySide) {
  std::string expected = "head";
  site["/"] = {"head"};
  for (const std::string name : {"1", "2", "3", "4", "5"}) {
    site["/slow" + name] = {name};
    site["/"].body += include("/slow" + name);
    expected += name;
  }
  start("esi: true");
  origin.gate.close();
  origin.body_gate.close();
  auto herd = park(100);
  origin.gate.open();
  ASSERT_TRUE(eventually([&] { return origin.body_gate.waiting() == 5; }));
  // What is there goes out meanwhile, under a head that assumes the worst.
  Wire early = ask("/");
  EXPECT_EQ(early.read_head().header("Cache-Control"), "private, no-store");
  EXPECT_EQ(early.read(chunk("head").size()), chunk("head"));
  early.reset();
  origin.body_gate.open();
  EXPECT_THAT(bodies(responses(herd)), ElementsAre(Pair(expected, 100)));
  EXPECT_EQ(origin.renders(), 6U);
}

TEST_F(Fragments, APageThatIsPassedOnStillGetsItsFragmentsFromTheCache) {
  site["/"] = {concat("{cookie}", include("/a")), {"Set-Cookie: id=new", "Content-Type: text/html"}};
  start("esi: true", "origin: {url: ORIGIN, max_concurrency: 1}");
  for (const char* method : {"GET", "POST", "GET"}) {
    const Message page = ask("/", {"Cookie: id=ann", "Content-Length: 0"}, method).response();
    EXPECT_EQ(page.body, "id=annA") << method;
    EXPECT_EQ(page.header("Set-Cookie"), "id=new");
    EXPECT_EQ(page.header("Cache-Control"), "private, no-store");
  }
  EXPECT_EQ(renders_of("/a"), 1U);
  const Message head = ask("/", {}, "HEAD").read_head();
  EXPECT_EQ(head.status(), 200);
  EXPECT_FALSE(head.has("Content-Length") || head.has("Surrogate-Control"));
}

TEST_F(Fragments, AFailedIncludeTriesAltThenOnerrorAndElseFailsThePage) {
  site["/broken"] = {"stack trace", {}, 500};
  site["/moved"] = {"", {"Location: /a"}, 302};
  site["/alt"] = {include("/broken", "alt='/b'") + include("/moved", "alt='/a'")};
  site["/gap"] = {concat('[', include("/nowhere", R"(alt="/broken" onerror="continue")"), ']')};
  site["/nested"] = {include("/fails", "onerror='continue'")};
  site["/fails"] = {concat('(', include("/nowhere"), ')')};
  start("esi: true");
  EXPECT_EQ(get("/alt").body, "BA");
  EXPECT_EQ(get("/gap").body, "[]");
  EXPECT_THAT(get("/gap").header("Cache-Control"), Not(HasSubstr("max-age=60")));
  EXPECT_EQ(get("/nested").body, "()");
  const Message failed = get("/fails");
  EXPECT_TRUE(failed.status() == 502 || !failed.complete);
  EXPECT_THAT(log(), HasSubstr("cannot include /nowhere: its status is 404"));
}

TEST_F(Fragments, AFailureAfterTheHeadBreaksTheResponseOff) {
  site["/"] = {"head" + include("/slow-and-missing")};
  start("esi: true");
  origin.body_gate.close();
  Wire client = ask("/");
  Message page = client.read_head();
  origin.body_gate.open();
  client.read_body(page, false);
  EXPECT_FALSE(page.complete);
}

TEST_F(Fragments, AStaleFragmentStandsInWhileItsOriginFails) {
  site["/"] = {include("/a"), {"Cache-Control: max-age=600"}};
  start("esi: true");
  get();
  origin.handle([](Render& render) { render.reply(500, {}, "down"); });
  advance(90s);
  EXPECT_EQ(get().body, "A");
}

TEST_F(Fragments, IncludesStayOnTheSiteAndKeepTheirQueryByteForByte) {
  const std::string signed_query = "?z=%2f+%7E&utm_source=a&_hash=x%3D";
  site["/dir/page"] = {include("../a" + signed_query) + include("http://SITE.test/b?a=1&amp;b=2") +
                       include("/b?line=\r\nX-Added: 1")};
  for (const char* elsewhere : {"http://other.test/a", "//other.test/a", "http://site.test:81/a",
                                "http://site.test@other.test/a", "file:///a", ""})
    site["/dir/page"].body += include(elsewhere, "onerror='continue'");
  start("esi: true, query: {keep: [page], sort: true}", "trusted_proxies: [127.0.0.1]");
  EXPECT_EQ(get("/dir/page", {"X-Forwarded-Proto: https", "X-Original-URL: /dir/page"}).body, "ABB");
  EXPECT_EQ(renders_of("/a" + signed_query), 1U);
  EXPECT_EQ(renders_of("/b?a=1&b=2"), 1U);
  ASSERT_EQ(origin.renders(), 4U);
  for (const size_t number : {2, 3, 4}) {
    EXPECT_EQ(origin.request(number).header("X-Forwarded-Proto"), "https");
    EXPECT_EQ(origin.request(number).header("Host"), "site.test");
    EXPECT_FALSE(origin.request(number).has("X-Added") || origin.request(number).has("X-Original-URL"));
  }
}

TEST_F(Fragments, DepthCountAndBytesHaveLimits) {
  const std::string optional = "onerror='continue'";
  site["/self"] = {"x" + include("/self", optional)};
  site["/many"] = {};
  for (int i = 0; i < 30; ++i) site["/many"].body += include("/a", optional);
  site["/big"] = {patterned(40'000)};
  site["/twice"] = {include("/big", optional) + include("/big", optional)};
  site["/huge"] = {patterned(70'000) + include("/a")};
  start("esi: true", "limits: {max_esi_depth: 3, max_esi_includes: 10, max_esi_bytes: 64KiB}");
  EXPECT_EQ(get("/self").body, "xxxx");
  EXPECT_EQ(get("/many").body, std::string(10, 'A'));
  get("/big");
  EXPECT_EQ(get("/twice").body.size(), 40'000U);
  for (int i = 0; i < 2; ++i) EXPECT_EQ(get("/huge").status(), 502);
  for (const char* limit : {"max_esi_depth", "max_esi_includes", "max_esi_bytes"})
    EXPECT_THAT(log(), HasSubstr(limit));
}

TEST_F(Fragments, SharedPartsOfAnySizeAreJoinedIntoOneGzipBody) {
  std::string expected;
  site["/"] = {};
  for (const size_t size : {0, 1, 500, 32'768, 32'769, 70'000, 0, 900'000}) {
    const std::string name = concat("/", size), between(size / 3, 'x');
    site[name] = {patterned(size)};
    append(site["/"].body, between, include(name));
    append(expected, between, patterned(size));
  }
  start("esi: true");
  EXPECT_TRUE(get().body == expected);
  // Large parts go out as they are until the compressor has them.
  ASSERT_TRUE(eventually([&] {
    const Message page = get("/", takes_gzip);
    EXPECT_TRUE(gunzipped(page) == expected);
    EXPECT_THAT(page.header("Vary"), HasSubstr("Accept-Encoding"));
    return page.body.size() < expected.size() * 3 / 4;
  }));
}

TEST_F(Fragments, APartThatTurnsOutPersonalAfterTheHeadIsNotCompressed) {
  const std::string secret(300, 's');
  site["/"] = {include("/slow")};
  site["/slow"] = {secret, personal};
  start("esi: true");
  origin.body_gate.close();
  Wire client = ask("/", takes_gzip);
  Message page = client.read_head();
  origin.body_gate.open();
  client.read_body(page, false);
  EXPECT_EQ(gunzipped(page), secret);
  EXPECT_THAT(page.body, HasSubstr(secret));
}

TEST_F(Fragments, PartsThatTheOriginCompressedAreRead) {
  const Lines packed{"Content-Encoding: gzip", asks_for_esi};
  site["/"] = {gzipped("<" + include("/packed")), packed};
  site["/packed"] = {gzipped("P"), packed};
  site["/damaged"] = {"no gzip", packed};
  start("esi: true, ttl: 60s");
  for (const char* cookie : {"Cookie: _ga=1", "Cookie: id=1"}) EXPECT_EQ(get("/", {cookie}).body, "<P");
  EXPECT_EQ(get("/damaged").status(), 502);
}

TEST_F(Fragments, APageThatIsTooLargeToStoreIsAssembledAllTheSame) {
  site["/"] = {patterned(300'000) + include("/big")};
  site["/big"] = {patterned(200'000)};
  start("esi: true", "cache: {max_object: 64KiB}");
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(get().body == patterned(300'000) + patterned(200'000));
}

TEST_F(Fragments, AHerdOnAPageThatIsNotStoredAndSlowReadersOfPersonalPartsEvictNothing) {
  site["/"] = {patterned(1'500'000) + include("/a")};
  site["/corner"] = {patterned(30'000), personal};
  site["/corners"] = {};
  for (int i = 0; i < 8; ++i) site["/corners"].body += include("/corner");
  site["/corners"].body += include("/slow");
  site["/slow"] = {"S"};
  start("esi: true", "cache: {max_memory: 8MiB, max_object: 1MiB}");
  get("/b");
  origin.gate.close();
  auto herd = park(30);
  origin.gate.open();
  for (const Message& page : read_side_by_side(herd)) EXPECT_EQ(page.body.size(), 1'500'001U);

  origin.body_gate.close();
  std::vector<Wire> holders;
  while (holders.size() < 60) holders.push_back(ask("/corners"));
  // A page that finds no room asks for its other corners only as its client reads.
  ASSERT_TRUE(eventually([&] { return renders_of("/corner") >= 60; }));
  EXPECT_EQ(get("/b").outcome(), "HIT");
  EXPECT_EQ(figure("evictions_total"), 0);
  origin.body_gate.open();
  for (const Message& page : responses(holders)) EXPECT_EQ(page.body.size(), 240'001U);
}

TEST_F(Fragments, PrivatePagesPastTheBudgetGoAtTheirClientsPaceAndKeepNobodyWaiting) {
  const std::string text = patterned(600'000);
  const std::string page = concat(include("/slow"), text, "<!--esi ", include("/a"), "-->", text);
  site["/plain"] = {page, personal};
  site["/packed"] = {gzipped(page), {personal[0], "Content-Encoding: gzip", asks_for_esi}};
  site["/slow"] = {"S"};
  site["/member"] = {text + include("/me"), personal};
  start("esi: true", with_http2 + "cache: {max_memory: 8MiB}\norigin: {url: ORIGIN, max_concurrency: 64}");
  get("/b");
  origin.body_gate.close();
  SlowClient slow(service->addresses().front());
  auto ids = slow.await_heads(4, Http2Client::request("/packed", {{"cookie", "id=1"}}));
  for (const int32_t id : slow.await_heads(12, Http2Client::request("/plain", {{"cookie", "id=1"}})))
    ids.push_back(id);
  EXPECT_LT(figure("memory_bytes"), 6 << 20);
  EXPECT_TRUE(get("/member", {"Cookie: id=2"}).body == text + "hello id=2");
  EXPECT_EQ(get("/b").outcome(), "HIT");
  origin.body_gate.open();
  for (const int32_t id : ids)
    EXPECT_TRUE(slow.Http2Client::response(id).body == concat('S', text, " A", text));
}

TEST_F(Fragments, AGzippedPrivatePageDoesNotWaitForRoomThatSlowReadersHold) {
  site["/"] = {gzipped(include("/a")), {personal[0], "Content-Encoding: gzip", asks_for_esi}};
  start("esi: true");
  cache::Transit& transit = service->admin_worker().storage.store.memory().transit();
  cache::Reservation slow_readers(transit, "127.0.0.1", cache::Purpose::response);
  slow_readers.resize(transit.limit() / 2);
  EXPECT_EQ(get("/", {"Cookie: id=1"}).body, "A");
}

TEST_F(Fragments, APageAndItsFragmentsThatAreEachPastTheBudgetDoNotWaitForEachOther) {
  const std::string text = patterned(300'000);
  const std::string comment = concat("<!-- ", std::string(300'000, 'c'), include("/b"), " -->");
  site["/"] = {concat(comment, include("/part"), text, include("/part")), personal};
  site["/part"] = {concat(text, comment, include("/a")), personal};
  start("esi: true", "cache: {max_memory: 1MiB}\norigin: {url: ORIGIN, max_concurrency: 1}");
  std::vector<Wire> visitors;
  while (visitors.size() < 3) visitors.push_back(ask("/", {"Cookie: id=1"}));
  const std::string part = concat(text, comment, 'A');
  for (const Message& page : read_side_by_side(visitors))
    EXPECT_TRUE(page.body == concat(comment, part, text, part));
}

TEST_F(Fragments, AFragmentThatIsCutShortAfterItsFirstSectionBreaksThePageOff) {
  origin.handle([this](Render& render) {
    if (render.request.target() == "/")
      return render.reply(200, {asks_for_esi}, include("/cut", "onerror='continue'"));
    const std::string whole = response_text(200, personal, patterned(600'000));
    render.wire.send(whole.substr(0, whole.size() - 2));
    render.wire.finish_writing();
  });
  start("esi: true", "cache: {max_memory: 1MiB}");
  EXPECT_FALSE(get("/", {"Cookie: id=1"}).complete);
}

TEST_F(Fragments, APageIsAssembledOnlyAsFarAsItsClientReads) {
  site["/"] = {};
  site["/part"] = {patterned(4000)};
  for (int i = 0; i < 1000; ++i) site["/"].body += include("/part");
  start("esi: true", with_http2 + "cache: {max_memory: 1MiB}");
  get("/part");
  SlowClient slow(service->addresses().front());
  const int32_t id = slow.await_heads(1, Http2Client::request("/"))[0];
  EXPECT_EQ(get("/part").outcome(), "HIT");
  // Its last includes have not been asked for yet, so they get the new text.
  origin.serve_pages({"Cache-Control: max-age=60"});
  admin_post("/purge", R"({"url": "http://site.test/part"})");
  EXPECT_TRUE(slow.Http2Client::response(id).body.ends_with("render 3"));
}

TEST_F(Fragments, ARangeOfAPrivatePageGivesTheWholePageAndOtherFilesKeepTheirRanges) {
  origin.handle([this](Render& render) {
    if (render.request.target() == "/a") return render.reply(200, {}, "A");
    const bool is_page = render.request.target() == "/";
    const std::string text = is_page ? "page " + include("/a") : "a film of some length";
    Lines headers{personal[0], is_page ? asks_for_esi : "Content-Type: video/mp4", "Accept-Ranges: bytes"};
    if (!render.request.has("Range")) return render.reply(200, headers, text);
    if (render.request.header("Range") != "bytes=2-5") return render.reply(416, headers, "");
    headers.push_back(concat("Content-Range: bytes 2-5/", text.size()));
    render.reply(206, headers, text.substr(2, 4));
  });
  start("esi: true");
  for (const char* range : {"Range: bytes=2-5", "Range: bytes=900-"}) {
    const Message page = get("/", {"Cookie: id=1", range});
    EXPECT_EQ(concat(page.status(), ' ', page.body), "200 page A");
  }
  EXPECT_EQ(renders_of("/"), 2U);
  // The origin is sent the range once the file is known to have no ESI.
  for (const bool is_known : {false, true}) {
    const Message film = get("/film", {"Cookie: id=1", "Range: bytes=2-5"});
    EXPECT_EQ(concat(film.status(), ' ', film.body), "206 film");
    EXPECT_EQ(origin.last_request().has("Range"), is_known);
  }
  EXPECT_EQ(renders_of("/film"), 2U);
  get("/other-film", {"Cookie: id=1", "Range: bytes=900000000-"});
  EXPECT_TRUE(origin.last_request().has("Range"));
}

TEST_F(Fragments, APrivateAnswerIsNotCutToARangeThatItsOriginDoesNotOffer) {
  site["/export"] = {"made anew each time", personal};
  start("esi: true");
  const Message answer = get("/export", {"Cookie: id=1", "Range: bytes=5-"});
  EXPECT_EQ(concat(answer.status(), ' ', answer.body), "200 made anew each time");
}

TEST_F(Fragments, TheOriginIsSentARangeOfItemsAndTheValidatorsOfALongPoll) {
  site["/rows"] = site["/poll"] = {"[]", personal};
  start("esi: true", "routes: [{path: /poll, long_poll: true}]");
  get("/rows", {"Cookie: id=1", "Range: items=25-27"});
  EXPECT_EQ(origin.last_request().header("Range"), "items=25-27");
  get("/poll", {"Cookie: id=1", "If-None-Match: 7"});
  EXPECT_EQ(origin.last_request().header("If-None-Match"), "7");
}

TEST_F(Fragments, TheValidatorsOfAPrivateTemplateGiveNo304AndThoseOfOtherFilesDo) {
  const std::string date = "Sun, 06 Nov 1994 08:49:37 GMT";
  origin.handle([this, date](Render& render) {
    const Message& request = render.request;
    if (request.target() == "/me") return render.page(personal);
    Lines headers{personal[0], "ETag: \"v\"", "Last-Modified: " + date};
    if (request.has("If-None-Match") || request.has("If-Modified-Since"))
      return render.reply(304, headers, "");
    if (request.target() == "/") headers.push_back(asks_for_esi);
    render.reply(200, headers, request.start_line.starts_with("HEAD") ? "" : include("/me"));
  });
  start("esi: true");
  const Lines by_tag{"Cookie: id=1", "If-None-Match: \"v\""};
  const Lines by_date{"Cookie: id=1", "If-Modified-Since: " + date};
  for (const Lines& headers : {by_tag, by_tag, by_date, by_date}) {
    const Message page = get("/", headers);
    EXPECT_EQ(concat(page.status(), ' ', page.body), concat("200 render ", origin.renders()));
  }
  EXPECT_EQ(ask("/", by_tag, "HEAD").read_head().status(), 200);
  for (const bool is_known : {false, true}) {
    EXPECT_EQ(ask("/file", by_tag).read_head().status(), 304);
    EXPECT_EQ(origin.last_request().has("If-None-Match"), is_known);
    EXPECT_EQ(ask("/file", by_date).read_head().status(), is_known ? 304 : 200);
  }
}

TEST_F(Fragments, TheWaitForRoomForALongCommentEnds) {
  site["/"] = {concat("<!--esi ", std::string(100'000, 'c'), "-->"), {personal[0], "Set-Cookie: id=2"}};
  start("esi: true", "routes: [{path: /, wait_timeout: 300ms}]");
  cache::Transit& transit = service->admin_worker().storage.store.memory().transit();
  cache::Reservation overdraft(transit, "other", cache::Purpose::response);
  ASSERT_TRUE(overdraft.try_resize(2 * transit.limit(), cache::Need::whole));
  cache::Reservation slow_readers(transit, "other", cache::Purpose::assembly);
  slow_readers.resize(transit.limit());
  const Message page = get("/", {"Cookie: id=1"});
  EXPECT_EQ(concat(page.status(), ' ', page.header("Set-Cookie")), "503 id=2");
}

TEST_F(Fragments, PagesThatFillTheQueueGoOnWithFewerFragmentsAtOnce) {
  site["/"] = {};
  for (int i = 0; i < 20; ++i) site["/"].body += include("/slow");
  site["/slow"] = {"x", personal};
  start("esi: true",
        "origin: {url: ORIGIN, max_concurrency: 2, max_queue: 30}\ntrusted_proxies: [127.0.0.1]");
  get();
  origin.body_gate.close();
  std::vector<Wire> visitors;
  for (int i = 0; i < 10; ++i) {
    visitors.push_back(ask("/", {concat("X-Forwarded-For: 192.0.2.", i), "Cookie: id=1"}));
    pollfd head{visitors.back().descriptor(), POLLIN, 0};
    poll(&head, 1, 20'000);
  }
  origin.body_gate.open();
  EXPECT_THAT(bodies(responses(visitors)), ElementsAre(Pair(std::string(20, 'x'), 10)));
}

TEST_F(Fragments, AFragmentIsPurgedAndRefreshedByItsWholeUrl) {
  const std::string target = "/a?id=7&b=1";
  const std::string json = concat(R"({"url": "http://site.test)", target, "\"}");
  site["/"] = {include(target)};
  start("esi: true, query: {keep: [page]}", "purge: {allow: [127.0.0.1]}");
  const std::vector<std::function<void()>> ways{
      [&] { admin_post("/purge", json); }, [&] { admin_post("/refresh", json); },
      [&] { ask(target, {}, "PURGE").response(); }, [&] { ask(target, {}, "DELETE").response(); }};
  get();
  for (const auto& way : ways) {
    site["/a"].body += "A";
    way();
    EXPECT_EQ(get().body, site["/a"].body);
  }
}

TEST_F(Fragments, AStaleCopyStandsInForAPartThatIsCutShort) {
  site["/"] = {include("/a")};
  start("esi: true");
  get();
  origin.handle([this](Render& render) {
    const std::string whole = response_text(200, {asks_for_esi, "Cache-Control: max-age=60"}, "whole");
    render.wire.send(whole.substr(0, whole.size() - 2));
    render.wire.finish_writing();
  });
  advance(90s);
  EXPECT_EQ(get().body, "A");
}

TEST_F(Fragments, ARangeFromTheOriginNeverShowsTheMarkup) {
  const std::string text = include("/a");
  site["/some"] = {text, {concat("Content-Range: bytes 0-", text.size() - 1, "/999")}, 206};
  start("esi: true");
  // This origin sends a range even when it is asked for none.
  EXPECT_EQ(get("/some", {"Cookie: id=1", "Range: bytes=0-25"}).status(), 502);
  EXPECT_EQ(get("/some", {"Cookie: id=1", "Range: bytes=-25"}).status(), 502);
}

TEST_F(Fragments, TheAnswerToAWriteArrivesWithGapsRatherThanAsAnError) {
  site["/login"] = {"welcome" + include("/nowhere"), {"Set-Cookie: id=1"}};
  site["/link"] = {include("//other.test/"), {"Set-Cookie: id=2"}};
  start("esi: true");
  EXPECT_EQ(ask("/login", {}, "POST").response().body, "welcome");
  const Message failed = get("/link");
  EXPECT_EQ(concat(failed.status(), ' ', failed.header("Set-Cookie")), "502 id=2");
}

TEST_F(Fragments, AFragmentsBrowserTtlBoundsThePages) {
  site["/"] = {include("/a")};
  start("esi: true", "routes: [{path: /a, browser_ttl: 0s}]");
  EXPECT_EQ(get_warm().header("Cache-Control"), "public, max-age=0");
}

TEST_F(Fragments, AnEndlessFragmentFailsAtOnce) {
  origin.handle([this](Render& render) {
    if (render.request.target() == "/") return render.reply(200, {asks_for_esi}, include("/events"));
    render.wire.send("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n");
    render.wire.is_closed();
  });
  start("esi: true");
  get();
  EXPECT_THAT(log(), HasSubstr("endless"));
}

TEST_F(Fragments, AShutdownWhileFragmentsAreAwaitedEnds) {
  site["/"] = {include("/slow1") + include("/slow2")};
  start("esi: true", "limits: {drain_timeout: 50ms}");
  origin.body_gate.close();
  Wire client = ask("/", {"Cookie: id=1"});
  Message page = client.read_head();
  service.reset();
  client.read_body(page, false);
  EXPECT_FALSE(page.complete);
}

TEST_F(Fragments, APageFromTheSnapshotIsAssembledAndItsMemoryIsGivenBack) {
  site["/"] = {patterned(5000) + include("/a")};
  const std::string snapshot = concat("cache: {snapshot: ", dir.path("cache.db"), "}");
  start("esi: true", snapshot);
  get();
  start("esi: true", snapshot);
  ASSERT_TRUE(eventually([&] { return figure("entries") == 2; }));
  const int64_t before = figure("memory_bytes");
  EXPECT_EQ(gunzipped(get("/", takes_gzip)), patterned(5000) + "A");
  EXPECT_EQ(origin.renders(), 2U);
  EXPECT_GT(figure("memory_bytes"), before + 5000);
  admin_post("/purge", R"({"all": true})");
  EXPECT_TRUE(eventually([&] { return figure("memory_bytes") < before - 5000; }));
}

}  // namespace herdless::test
