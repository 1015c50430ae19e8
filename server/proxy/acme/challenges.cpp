#include "proxy/acme/challenges.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "net/mailbox.hpp"
#include "observe/log.hpp"
#include "proxy/client/reply.hpp"

namespace herdless::proxy {
namespace {

// A name made of these characters cannot lead out of the folder.
bool is_challenge_token(std::string_view name) {
  const auto is_base64url = [](char c) {
    return http::is_alpha(c) || http::is_digit(c) || c == '-' || c == '_';
  };
  return !name.empty() && name.size() <= 255 && std::ranges::all_of(name, is_base64url);
}

// Returns an empty text if there is no such challenge.
std::string read_challenge(const std::string& path) {
  // A symbolic link is not followed, since it could lead out of the folder.
  const int file = open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) {
    if (errno == EACCES) observe::log_warning("acme_challenges", concat("herdless may not read ", path));
    return {};
  }
  std::array<char, 4096> text;
  const ssize_t size = read(file, text.data(), text.size());
  close(file);
  return size > 0 && static_cast<size_t>(size) < text.size() ? std::string(text.data(), size) : "";
}

}  // namespace

Challenges::Challenges(std::string web_root) : web_root_(std::move(web_root)) {
  // certbot refuses a web root that does not exist.
  std::error_code ignored;
  std::filesystem::create_directories(web_root_, ignored);
}

Task<> Challenges::serve(WorkerContext& context, net::Exchange& client) {
  Visit visit(context, client);
  visit.report.outcome = policy::Outcome::local;
  visit.report.cause = policy::Reason::acme;
  const std::string_view token = http::path_of(visit.request.head->target).substr(path.size());
  std::string answer;
  if (is_challenge_token(token)) {
    net::Mailbox<std::string> read(visit.worker.loop);
    reader_.add(
        [file = concat(web_root_, path, token), deliver = read.sender()] { deliver(read_challenge(file)); });
    answer = co_await read.receive(net::now() + 10s);
  }
  if (answer.empty()) {
    co_await send_error(visit, 404, "no such challenge");
    co_return;
  }
  Task<net::Fault> sending = send_text(visit, http::ResponseHead::with_status(200), "text/plain", answer);
  co_await sending;
}

}  // namespace herdless::proxy
