#include "app/remote_commands.hpp"

#include <unistd.h>

#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>
#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <cmath>
#include <fstream>
#include <future>
#include <iostream>

#include "admin/json.hpp"
#include "admin/typed_url.hpp"
#include "http/text/text.hpp"
#include "http/url/url.hpp"
#include "observe/log.hpp"
#include "policy/lifetime/time.hpp"

namespace herdless::app {
namespace {

using admin::Json;
namespace beast = boost::beast;
using Text = beast::http::string_body;

constexpr Duration time_to_connect = 2s;
constexpr Duration time_to_answer = 1h;  // a refresh waits its turn in the origin's queue
constexpr uint64_t largest_reply = uint64_t{1} << 30U;

// One connection to a running herdless. Its calls block.
class AdminClient {
 public:
  explicit AdminClient(const AdminTarget& target) : target_(target) {}

  // Sends a GET, or a POST if there is a body. Returns the reply's object, which has `error` if the request
  // was refused, and throws if there is no reply. With `take`, each piece of an endless 200 goes to that
  // function.
  Json call(const std::string& target, const Json& body = nullptr,
            const std::function<void(std::string_view)>& take = nullptr) {
    // Only Beast's asynchronous operations have a timeout.
    const auto await = [this](Duration timeout, const auto& start) {
      stream_.expires_after(timeout);
      start([](const beast::error_code& error, auto...) {
        if (error) throw beast::system_error(error);
      });
      context_.restart();
      context_.run();
    };
    beast::http::request<Text> request(body.is_null() ? beast::http::verb::get : beast::http::verb::post,
                                       target, 11, body.is_null() ? "" : admin::dump(body));
    request.set("Host", target_.address.text());
    request.set("Content-Type", "application/json");
    if (!target_.token.empty()) request.set("Authorization", "Bearer " + target_.token);
    request.prepare_payload();

    const std::string where = "the admin API at " + target_.address.text();
    beast::http::response_parser<Text> answer;
    answer.body_limit(take ? UINT64_MAX : largest_reply);
    answer.eager(!take);  // an eager parser would hold a chunk back until the next
    try {
      if (!stream_.socket().is_open()) {
        net::Address::Ip ip = target_.address.ip();
        if (ip.is_unspecified()) ip = boost::asio::ip::make_address(ip.is_v6() ? "::1" : "127.0.0.1");
        buffer_.clear();
        await(time_to_connect, [&](auto done) { stream_.async_connect({ip, target_.address.port()}, done); });
      }
      beast::http::write(stream_, request);
      while (!answer.is_done()) {
        await(time_to_answer,
              [&](auto done) { beast::http::async_read_some(stream_, buffer_, answer, done); });
        if (take && answer.is_header_done() && answer.get().result_int() == 200)
          take(std::exchange(answer.get().body(), {}));
      }
      if (take && answer.get().result_int() == 200) return {{"error", "herdless has stopped"}};
    } catch (const beast::system_error& error) {
      throw std::runtime_error(
          concat(where, ": ", error.code().message(), "; is herdless running? See --admin"));
    }
    if (!answer.keep_alive()) stream_.close();

    const unsigned status = answer.get().result_int();
    if (status == 401)
      throw std::runtime_error(where + " needs its token: give --config, or set HERDLESS_TOKEN");
    Json reply = Json::parse(answer.get().body(), nullptr, false);
    if (!reply.is_object())
      throw std::runtime_error(concat(where, " answered ", status, " and no JSON; is that the right port?"));
    return reply;
  }

 private:
  const AdminTarget& target_;
  boost::asio::io_context context_{1};
  beast::tcp_stream stream_{context_};
  beast::flat_buffer buffer_;
};

std::string as_a_parameter(std::string_view text) {
  return boost::urls::encode(text, boost::urls::unreserved_chars);
}

void require_url(std::string_view text, std::string_view where) {
  if (admin::parse_typed_url(text)) return;
  std::string shown = http::escape_as_a_browser_would(text.substr(0, 80));
  throw std::invalid_argument(
      concat(where, "expected a full URL such as http://example.com/page, found `", shown, '`'));
}

std::vector<std::string> urls_in_file(const std::string& path) {
  std::ifstream file(path == "-" ? "/dev/stdin" : path);
  if (!file) throw std::invalid_argument(concat(path, ": ", std::generic_category().message(errno)));
  std::vector<std::string> urls;
  std::string line;
  for (size_t number = 1; std::getline(file, line); ++number) {
    if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    if (line.ends_with('\r')) line.pop_back();
    const std::string_view text = http::trim(line);
    if (text.empty() || text.starts_with('#')) continue;
    require_url(text, concat(path, ':', number, ": "));
    urls.emplace_back(text);
  }
  return urls;
}

// The progress of `herdless warm`, which its threads share.
struct Warming {
  std::vector<std::string> urls;
  std::atomic<size_t> next{0};
  std::mutex mutex{};  // guards all below
  size_t done = 0;
  size_t stored = 0;
  size_t failed = 0;

  void run(const AdminTarget& target) {
    AdminClient client(target);
    for (size_t i = next++; i < urls.size(); i = next++)
      count(urls[i], client.call("/refresh", {{"url", urls[i]}}));
  }

  void count(const std::string& url, const Json& reply) {
    const std::lock_guard lock(mutex);
    const int status = reply.value("status", 0);
    const bool has_failed = reply.contains("error") || reply.contains("warning") || status >= 400;
    const bool is_stored = !has_failed && reply.value("stored", false);
    stored += is_stored ? 1 : 0;
    failed += has_failed ? 1 : 0;
    std::string outcome =
        concat(has_failed ? concat(status) : "not cacheable", ' ', reply.value("reason", ""));
    if (reply.contains("explanation")) {
      outcome += ". ";
      observe::append_escaped(outcome, reply.value("explanation", ""));
    }
    const std::string why = reply.value("error", reply.value("warning", outcome));
    advance_bar(is_stored ? "" : concat(url, ": ", why, '\n'));
  }

  // On a terminal the bar is redrawn in place. Anywhere else it prints a line for each tenth.
  void advance_bar(const std::string& note) {
    constexpr size_t width = 30;
    const bool is_terminal = isatty(STDERR_FILENO) != 0;
    const size_t total = urls.size(), filled = ++done * width / total;
    std::cerr << (is_terminal ? "\r\x1b[K" : "") << note;
    if (!is_terminal && done * 10 / total == (done - 1) * 10 / total) return;
    std::cerr << '[' << std::string(filled, '#') << std::string(width - filled, '.') << "] " << done << '/'
              << total << (is_terminal && done < total ? "" : "\n");
  }
};

void print_other_copies(const Json& others) {
  const Json urls = others.value("urls", Json::array());
  if (urls.empty()) return;
  // Strangers chose these URLs, so a terminal must not take their bytes for commands.
  const auto printable = [](const std::string& url) { return http::escape_as_a_browser_would(url); };
  std::cerr << "These copies of the same path were not purged:\n";
  for (const Json& url : urls) std::cerr << "  " << printable(url.get<std::string>()) << '\n';
  if (others.value("may_be_more", false)) std::cerr << "There may be more.\n";
  const std::string page = printable(others.value("without_query", ""));
  std::cerr << "To purge them all, purge once with --url '" << page << "' and once with --prefix '" << page
            << "?'.\n";
}

}  // namespace

void purge_command(const AdminTarget& target, const std::string& scope, const std::string& text, bool soft) {
  if (scope == "url" || scope == "prefix") require_url(text, concat("--", scope, ": "));
  AdminClient client(target);
  Json order{{scope, scope == "all" ? Json(true) : Json(text)}, {"soft", soft}};
  if (scope == "url") order["list_other_copies"] = true;
  Json reply = client.call("/purge", order);
  // The running process may be an older release than this command.
  if (reply.value("error", "").starts_with("unknown member") && order.erase("list_other_copies") > 0)
    reply = client.call("/purge", order);
  if (reply.contains("purged")) {
    std::cout << (soft ? "softly purged " : "purged ") << reply["purged"]
              << (reply["purged"] == 1 ? " entry\n" : " entries\n");
  }
  if (reply.contains("other_copies")) print_other_copies(reply["other_copies"]);
  if (reply.contains("error")) throw std::runtime_error(reply.value("error", ""));
  // A deploy script must not go on while some visitors may still get the old page.
  if (reply.contains("warning")) throw std::runtime_error(reply.value("warning", ""));
}

void warm_command(const AdminTarget& target, const WarmSources& sources, size_t at_once) {
  if (sources.urls.empty() && sources.sitemap.empty() && sources.file.empty())
    throw std::invalid_argument("give URLs, --sitemap or --file");
  auto urls = sources.file.empty() ? std::vector<std::string>() : urls_in_file(sources.file);
  for (const std::string& url : sources.urls) require_url(urls.emplace_back(url), "");
  std::string sitemap_error;
  if (!sources.sitemap.empty()) require_url(sources.sitemap, "--sitemap: ");
  // The server lists a long sitemap in parts.
  for (Json request{{"url", sources.sitemap}}; !sources.sitemap.empty();) {
    const Json listed = AdminClient(target).call("/sitemap", request);
    for (const Json& url : listed.value("urls", Json::array())) urls.push_back(url);
    if (listed.value("left_out", 0) > 0)
      std::cerr << "left out " << listed["left_out"] << " URLs of other sites\n";
    if (sitemap_error.empty()) sitemap_error = listed.value("error", "");
    if (!listed.contains("next")) break;
    request["skip"] = listed["next"];
  }

  Warming warming{std::move(urls)};
  std::vector<std::future<void>> threads;
  while (threads.size() < at_once)
    threads.push_back(std::async(std::launch::async, [&] { warming.run(target); }));
  for (std::future<void>& thread : threads) thread.get();
  std::cout << warming.stored << " stored, " << warming.urls.size() - warming.stored - warming.failed
            << " not cacheable, " << warming.failed << " failed\n";
  if (!sitemap_error.empty()) throw std::runtime_error("sitemap " + sitemap_error);
  if (warming.failed > 0) throw std::runtime_error("not every page could be fetched");
  if (warming.stored == 0) throw std::runtime_error("no page was stored");
}

void advise_command(const AdminTarget& target, const AdviceOptions& options) {
  std::string accepted;
  for (const std::string& id : options.accepted) append(accepted, id, ',');
  const Json advice = AdminClient(target).call(
      concat("/advice?accept=", as_a_parameter(accepted), options.has_no_preset ? "&preset=off" : ""));
  if (advice.contains("error")) throw std::runtime_error(advice.value("error", ""));
  for (const std::string& id : options.accepted) {
    if (std::ranges::none_of(advice["findings"],
                             [&](const Json& each) { return each["id"] == id && each["accepted"] == true; }))
      throw std::invalid_argument(concat("--accept: there is no `", id, "` to accept"));
  }
  std::cout << advice.value("config", "");
  for (const Json& finding : advice["findings"]) {
    if (finding["level"] == "change" || finding["accepted"] == true) continue;
    std::string text;
    observe::append_escaped(text, finding.value("text", ""));
    std::cerr << finding.value("level", "") << ": " << text << '\n';
    if (!finding.value("risk", "").empty())
      std::cerr << "  --accept '" << finding.value("id", "") << "' makes the change. "
                << finding.value("risk", "") << '\n';
  }
  std::cerr << "From " << advice["requests"] << " requests in " << std::lround(advice.value("seconds", 0.0))
            << " s and " << advice["renders"]
            << " sampled renders: " << std::lround(100 * advice.value("hit_ratio", 0.0))
            << "% would be hits, which saves " << std::lround(advice.value("render_seconds_saved", 0.0))
            << " of " << std::lround(advice.value("render_seconds", 0.0)) << " render-seconds.\n";
  if (advice.value("hit_ratio", 0.0) < 0.005) {
    std::cerr << "This file would give no hits yet. The findings above say what to change.\n";
    return;
  }
  std::cerr << (advice.value("file", "").empty()
                    ? "Save it, and start herdless with --config and that file.\n"
                    : "Save it as a new file, move that over the running one, and reload.\n");
}

void trace_command(const AdminTarget& target, const std::string& pattern) {
  bool is_between_requests = true;
  const auto print = [&](std::string_view text) {
    // An empty line by itself is only a keep-alive.
    if (text.empty() || (is_between_requests && text == "\n")) return;
    is_between_requests = text.ends_with("\n\n");
    std::cout << text << std::flush;
  };
  const Json end = AdminClient(target).call("/trace?url=" + as_a_parameter(pattern), nullptr, print);
  throw std::runtime_error(end.value("error", ""));
}

}  // namespace herdless::app
