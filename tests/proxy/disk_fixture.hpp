#pragma once

#include <filesystem>

#include "support/proxy_test.hpp"
#include "support/samples.hpp"

namespace herdless::test {

// A proxy with little memory, and a disk or a snapshot.
class DiskTest : public ProxyTest {
 protected:
  DiskTest() {
    surroundings.wall_clock = [this] { return new_year + std::chrono::seconds(wall_seconds.load()); };
    surroundings.clock = [this, clock = surroundings.clock] {
      std::array<char, 16> thread{};
      pthread_getname_np(pthread_self(), thread.data(), thread.size());
      if (std::string_view(thread.data()) == "herdless-disk") writer.pass();
      return clock();
    };
  }
  ~DiskTest() override {
    writer.open();
    service.reset();
  }

  std::string cache_with_disk(const std::string& max_size = "64MiB") const {
    return concat("cache: {max_memory: 1MiB, max_object: 200KiB, disk: {path: ", dir.path("disk"),
                  ", max_size: ", max_size, "}}\n");
  }
  void start_with_disk(const std::string& route = "ttl: 1h", const std::string& max_size = "64MiB",
                       const std::string& more = "") {
    start(route, cache_with_disk(max_size) + more);
  }
  // With room in memory for only a few pages of up to 2 MiB.
  std::string cache_of_mib(int max_memory) const {
    return concat("cache: {max_memory: ", max_memory, "MiB, max_object: 2MiB, disk: ", dir.path("disk"),
                  "}\n");
  }
  void restart_with_mib(int max_memory, const std::string& route = "ttl: 1h") {
    start(route, cache_of_mib(max_memory));
    await_figure("disk_up", 1);
  }
  // As after kill -9: the files are as they were, with no last save.
  void crash() {
    namespace fs = std::filesystem;
    writer.close();
    for (tier::Tier* tier : service->admin_worker().storage.tiers) tier->follow_purges(true);
    ASSERT_TRUE(eventually([&] { return writer.waiting() > 0; }));
    fs::copy(dir.path("disk"), dir.path("crashed"));
    writer.open();
    service.reset();
    fs::remove_all(dir.path("disk"));
    fs::rename(dir.path("crashed"), dir.path("disk"));
  }
  // Waits until all that has been stored is in the index.
  void settle() const { purge(R"({"tag": "none"})"), purge(R"({"tag": "none"})"); }
  // With an empty memory.
  void restart(const std::string& route = "ttl: 1h", const std::string& max_size = "64MiB") {
    start_with_disk(route, max_size);
    await_figure("disk_up", 1);
  }
  Message purge(const std::string& json) const {
    Message answer = admin_post("/purge", json);
    EXPECT_EQ(answer.status(), 200) << answer.body;
    return answer;
  }

  static std::string tier_of(const Message& answer) {
    const std::string status = answer.header("Cache-Status");
    const size_t at = status.find("tier=");
    return concat(answer.outcome(), at == std::string::npos ? "" : " " + status.substr(at + 5));
  }
  // Each page's body begins with its target.
  static std::string body_of(const std::string& target, size_t size) { return target + patterned(size); }
  void serve_bodies(size_t size, const Lines& headers = {}) {
    origin.handle(
        [=](Render& render) { render.reply(200, headers, body_of(render.request.target(), size)); });
  }
  // Gives how many were rendered. The disk keeps up.
  size_t visit(const std::string& prefix, size_t count, size_t size) const {
    const size_t before = origin.renders();
    Wire client = connect();
    for (size_t i = 0; i < count; ++i) {
      client.send(request_text(concat(prefix, i)));
      EXPECT_TRUE(client.response().body == body_of(concat(prefix, i), size)) << prefix << i;
      cache::Memory& memory = service->admin_worker().storage.store.memory();
      EXPECT_TRUE(eventually(
          [&] { return memory.transit().used(cache::Purpose::tier_write) <= memory.limit() / 32; }));
    }
    return origin.renders() - before;
  }
  std::vector<std::string> segments() const {
    std::vector<std::string> paths;
    for (const auto& file : std::filesystem::directory_iterator(dir.path("disk"))) {
      if (file.path().filename().string().starts_with("segment-")) paths.push_back(file.path());
    }
    return paths;
  }
  size_t folder_bytes() const {
    size_t sum = 0;
    std::error_code gone;
    for (const auto& file : std::filesystem::directory_iterator(dir.path("disk"))) {
      const auto size = file.file_size(gone);
      sum += gone ? 0 : size;
    }
    return sum;
  }

  std::atomic<int64_t> wall_seconds{0};
  Gate writer;  // closing it stalls the disk's writer
};

}  // namespace herdless::test
