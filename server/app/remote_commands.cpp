#include "app/remote_commands.hpp"

#include <unistd.h>

#include <fstream>
#include <future>
#include <iostream>

#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <cmath>
#include "app/admin_client.hpp"
#include "http/text/text.hpp"
#include "http/url/url.hpp"
#include "observe/log.hpp"

namespace herdless::app {
namespace {

using admin::Json;

std::string as_a_parameter(std::string_view text) {
  return boost::urls::encode(text, boost::urls::unreserved_chars);
}

void require_url(std::string_view text, std::string_view where) {
  if (http::parse_url(http::escape_as_a_browser_would(text))) return;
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

// On a terminal the bar is redrawn in place. Anywhere else it prints a line for each tenth.
class ProgressBar {
 public:
  explicit ProgressBar(size_t total) : total_(total) {}

  void advance(const std::string& note) {
    constexpr size_t width = 30;
    ++done_;
    if (live_) std::cerr << "\r\x1b[K";
    if (!note.empty()) std::cerr << note << '\n';
    if (!live_ && done_ * 10 / total_ == (done_ - 1) * 10 / total_) return;
    const size_t filled = done_ * width / total_;
    std::cerr << '[' << std::string(filled, '#') << std::string(width - filled, '.') << "] " << done_ << '/'
              << total_ << (live_ && done_ < total_ ? "" : "\n");
  }

 private:
  size_t total_;
  size_t done_ = 0;
  bool live_ = isatty(STDERR_FILENO) != 0;
};

struct Warming {
  std::vector<std::string> urls;
  std::atomic<size_t> next{0};
  std::mutex mutex{};  // guards all below
  ProgressBar bar{urls.size()};
  size_t stored = 0;
  size_t failed = 0;

  void count(const std::string& url, const Json& reply) {
    const std::lock_guard lock(mutex);
    const int status = reply.value("status", 0);
    const bool has_failed = reply.contains("error") || reply.contains("warning") || status >= 400;
    const bool is_stored = !has_failed && reply.value("stored", false);
    stored += is_stored ? 1 : 0;
    failed += has_failed ? 1 : 0;
    const std::string why =
        reply.value("error", reply.value("warning", concat(has_failed ? concat(status) : "not cacheable", ' ',
                                                           reply.value("reason", ""))));
    bar.advance(is_stored ? "" : concat(url, ": ", why));
  }
};

void warm_some(const AdminTarget& target, Warming& warming) {
  AdminClient client(target);
  for (size_t i = warming.next++; i < warming.urls.size(); i = warming.next++)
    warming.count(warming.urls[i], client.call("/refresh", {{"url", warming.urls[i]}}));
}

}  // namespace

void purge_command(const AdminTarget& target, const std::string& scope, const std::string& text, bool soft) {
  if (scope == "url" || scope == "prefix") require_url(text, concat("--", scope, ": "));
  const Json reply =
      AdminClient(target).call("/purge", {{scope, scope == "all" ? Json(true) : Json(text)}, {"soft", soft}});
  if (reply.contains("purged")) {
    std::cout << (soft ? "softly purged " : "purged ") << reply["purged"]
              << (reply["purged"] == 1 ? " entry\n" : " entries\n");
  }
  if (reply.contains("error")) throw std::runtime_error(reply.value("error", ""));
  // A deploy script must not go on while some visitors may still get the old page.
  if (reply.contains("warning")) throw std::runtime_error(reply.value("warning", ""));
}

void warm_command(const AdminTarget& target, const WarmSources& sources, size_t at_once) {
  std::vector<std::string> urls =
      sources.file.empty() ? std::vector<std::string>() : urls_in_file(sources.file);
  for (const std::string& url : sources.urls) {
    require_url(url, "");
    urls.push_back(url);
  }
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
    threads.push_back(std::async(std::launch::async, warm_some, std::cref(target), std::ref(warming)));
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
