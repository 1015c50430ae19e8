#include "support/proxy_test.hpp"

#include <sys/resource.h>

#include <csignal>

#include "observe/log.hpp"

namespace herdless::test {

ProxyTest::ProxyTest() {
  std::signal(SIGPIPE, SIG_IGN);
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  setrlimit(RLIMIT_NOFILE, &descriptors);
  surroundings.clock = [this] { return Time(1000h + Duration(elapsed_.load())); };
  observe::redirect_log([this](std::string_view line) {
    const std::lock_guard lock(log_mutex_);
    log_ += line;
  });
}

ProxyTest::~ProxyTest() {
  service.reset();
  EXPECT_THAT(log(), Not(HasSubstr("internal error")));
  observe::redirect_log(nullptr);
}

std::string ProxyTest::config_text(const std::string& route, const std::string& more) const {
  std::string text = concat("\ndefaults: {<<: {jitter: 0, beta: 0}, ", route, "}\n", more, '\n');
  for (const std::string_view line :
       {"origin: ORIGIN",
        uses_http2 ? "listen: {address: '127.0.0.1:0', http2: true}" : "listen: 127.0.0.1:0", "workers: 2",
        "admin: {listen: '127.0.0.1:0'}", "log: {access: off}"}) {
    if (text.find(concat('\n', http::before(line, ' '))) == std::string::npos) append(text, line, '\n');
  }
  for (size_t at = text.find("ORIGIN"); at != std::string::npos; at = text.find("ORIGIN"))
    text.replace(at, 6, origin.url());
  return text;
}

void ProxyTest::start(const std::string& route, const std::string& more) {
  uses_http2 &= ('\n' + more).find("\nlisten") == std::string::npos;
  service.reset();
  service = std::make_unique<app::Service>(
      config::load_config(dir.write("test.yaml", config_text(route, more))), surroundings);
}

Message ProxyTest::reload(const std::string& route, const std::string& more) const {
  dir.write("test.yaml", config_text(route, more));
  return admin_post("/reload", "");
}

Wire ProxyTest::connect() const {
  Wire client(service->addresses().front());
  if (uses_http2) client.prefer_http2();
  return client;
}

Wire ProxyTest::ask(const std::string& target, const Lines& headers, const std::string& method) const {
  Wire client = connect();
  client.send(request_text(target, headers, method));
  return client;
}

Message ProxyTest::raw(const std::string& bytes) const {
  Wire client = connect();
  client.send(bytes);
  return client.response();
}

Message ProxyTest::admin(const std::string& bytes) const {
  Wire client(service->admin_address().value());
  client.send(bytes);
  return client.response();
}

Message ProxyTest::admin_get(const std::string& path, Lines headers) const {
  headers.emplace_back("Host: localhost");
  return admin(request_text(path, headers));
}

Message ProxyTest::admin_post(const std::string& path, const std::string& json) const {
  const Lines headers{"Host: localhost", "Content-Type: application/json",
                      concat("Content-Length: ", json.size())};
  return admin(request_text(path, headers, "POST") + json);
}

std::vector<Wire> ProxyTest::park(size_t count, const std::string& target, const Lines& headers) {
  const int64_t before = figure("waiters");
  std::vector<Wire> clients;
  clients.reserve(count);
  while (clients.size() < count) clients.push_back(ask(target, headers));
  await_figure("waiters", before + static_cast<int64_t>(count));
  return clients;
}

std::vector<Message> ProxyTest::responses(std::vector<Wire>& clients) {
  std::vector<Message> all;
  all.reserve(clients.size());
  for (Wire& client : clients) all.push_back(client.response());
  return all;
}

Tally ProxyTest::outcomes(const std::vector<Message>& answers) {
  Tally tally;
  for (const Message& answer : answers) ++tally[concat(answer.status(), ' ', answer.outcome())];
  return tally;
}

Tally ProxyTest::bodies(const std::vector<Message>& answers) {
  Tally tally;
  for (const Message& answer : answers) ++tally[answer.complete ? answer.body : "incomplete"];
  return tally;
}

int64_t ProxyTest::figure(std::string_view name) const {
  for (const admin::Figure& each : service->figures().process) {
    if (each.name == name) return each.value;
  }
  throw std::invalid_argument("no such figure");
}

void ProxyTest::await_figure(std::string_view name, int64_t value) const {
  if (!eventually([&] { return figure(name) == value; })) {
    throw std::runtime_error(concat(name, " is ", figure(name), ", not ", value));
  }
}

void ProxyTest::await_held(size_t renders) const {
  if (!eventually([&] { return origin.gate.waiting() == renders; })) {
    throw std::runtime_error(concat(origin.gate.waiting(), " renders are at the gate, not ", renders));
  }
}

std::string ProxyTest::log() const {
  const std::lock_guard lock(log_mutex_);
  return log_;
}

}  // namespace herdless::test
