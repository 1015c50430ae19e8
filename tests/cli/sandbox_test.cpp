#include <gmock/gmock.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <filesystem>

#include "admin/json.hpp"
#include "http/text/text.hpp"
#include "support/process.hpp"
#include "support/test_origin.hpp"

namespace herdless::test {

// The binary on a system that lacks one call, as gVisor and some containers do.
class Sandboxed : public testing::Test {
 protected:
  void start_without(uint32_t call) {
    // The filter goes to the children of the thread that sets it, and ends with that thread.
    std::thread([&] {
      std::array<sock_filter, 4> steps{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
                                        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
                                        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
      const sock_fprog filter{steps.size(), steps.data()};
      ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
      ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
      proxy.emplace(Lines{HERDLESS_BINARY, "--origin", origin.url(), "--ttl", "1h", "--listen", "127.0.0.1:0",
                          "--admin", "127.0.0.1:0"});
    }).join();
  }

  Wire ask(const std::string& target, const std::string& listener = "listening on http://") const {
    Wire client(proxy->announced(listener));
    client.send(request_text(target, {"Host: localhost"}));
    return client;
  }

  TestOrigin origin;
  std::optional<Process> proxy;
};

TEST_F(Sandboxed, AFileThatCannotGiveMemoryBackTakesNoBodies) {
  origin.handle([](Render& render) { render.reply(200, {}, patterned(1'000'000)); });
  start_without(SYS_fallocate);
  for (const char* outcome : {"MISS", "HIT"}) EXPECT_EQ(ask("/").response().outcome(), outcome);
  for (const auto& descriptor : std::filesystem::directory_iterator(concat("/proc/", proxy->pid(), "/fd"))) {
    std::error_code closed;
    EXPECT_THAT(read_symlink(descriptor, closed).string(),
                testing::Not(testing::HasSubstr("herdless-bodies")));
  }
}

TEST_F(Sandboxed, WithNoMemfdAFillOfUnknownLengthIsChargedAboutWhatItHas) {
  origin.handle([&](Render& render) {
    render.wire.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + chunk(patterned(100'000)));
    origin.body_gate.pass();
  });
  origin.body_gate.close();
  start_without(SYS_memfd_create);
  std::vector<Wire> readers;
  while (readers.size() < 16) readers.emplace_back(ask(concat('/', readers.size()))).read(100'000);
  EXPECT_LT(admin::Json::parse(ask("/stats", "admin: http://").response().body)["memory_bytes"],
            16 * 200'000);
}

}  // namespace herdless::test
