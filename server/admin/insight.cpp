#include "admin/endpoints.hpp"

#include "advice/advice.hpp"
#include "net/mailbox.hpp"
#include "policy/request/key.hpp"
#include "proxy/warm/refresh.hpp"

namespace herdless::admin {
namespace {

// An empty line is sent this often, so that we notice when a listener has gone.
constexpr Duration longest_silence = 5s;
constexpr size_t most_candidates = 40;

Json describe_advice(const advice::Advice& advice, const config::Config& running) {
  static constexpr auto levels = std::to_array<std::string_view>({"warning", "change", "unsure", "note"});
  Json findings = Json::array();
  for (const advice::Finding& each : advice.findings) {
    findings.push_back({{"id", each.id()},
                        {"level", levels.at(static_cast<size_t>(each.level))},
                        {"kind", each.kind},
                        {"name", each.name},
                        {"text", each.text},
                        {"samples", each.samples},
                        {"risk", each.risk},
                        {"accepted", each.is_accepted}});
  }
  return {{"config", advice.config},
          {"running", running.text},
          {"file", running.file},
          {"hit_ratio", advice.prediction.hit_ratio},
          {"render_seconds", advice.prediction.render_seconds},
          {"render_seconds_saved", advice.prediction.render_seconds_saved},
          {"requests", std::llround(advice.requests)},
          {"renders", advice.renders},
          {"seconds", to_seconds(advice.period)},
          {"findings", std::move(findings)}};
}

class TraceBody final : public net::BodySource {
 public:
  TraceBody(proxy::Worker& worker, std::string pattern)
      : changed_(worker.loop), listener_(*worker.tracer, std::move(pattern), changed_.notifier()) {}

  void seek(uint64_t) override {}
  Piece take() override { return {http::Bytes::of(listener_.take())}; }
  Task<Piece> read() override {
    const net::Wake wake = co_await changed_.wait(net::now() + longest_silence);
    if (wake == net::Wake::cancelled) co_return Piece{{}, true};
    const std::string_view text = listener_.take();
    co_return Piece{http::Bytes::of(text.empty() && wake == net::Wake::timeout ? "\n" : text)};
  }

 private:
  net::Event changed_;
  observe::Tracer::Listener listener_;
};

// The URL as it was typed comes first.
std::vector<http::Url> candidates_for(std::string_view text, const std::set<std::string>& sites) {
  const bool has_scheme =
      text.find("://") < text.find_first_of("/?") + 1 && text.find("://") != std::string_view::npos;
  const std::string whole =
      has_scheme ? std::string(text) : concat("http://", text.starts_with('/') ? "any" : "", text);
  const std::optional<http::Url> typed = http::parse_url(http::escape_as_a_browser_would(whole));
  if (!typed) throw BadRequest("`url` must be a URL, or a path");
  const std::string path(http::path_of(typed->target));
  const std::string other_path = path.ends_with('/') ? path.substr(0, path.size() - 1) : path + '/';

  std::vector<http::Url> urls;
  if (has_scheme) urls.push_back(*typed);
  for (const std::string& target : {typed->target, other_path + typed->target.substr(path.size())}) {
    for (const std::string& site : sites) {
      const std::optional<http::Url> url = http::parse_url(site + target);
      if (!url || !target.starts_with('/') || urls.size() == most_candidates ||
          (has_scheme && url->text() == typed->text()))
        continue;
      if (text.starts_with('/') || policy::is_same_site(url->authority, typed->authority))
        urls.push_back(*url);
    }
  }
  return urls;
}

}  // namespace

Task<Response> give_advice(Backend& backend, const Json& arguments) {
  advice::Options options;
  options.may_use_preset = arguments.value("preset", "") != "off";
  const std::string accepted = arguments.value("accept", "");
  for (std::string_view rest = accepted; !rest.empty();)
    options.accepted.emplace(http::take_until(rest, ','));
  net::Mailbox<advice::Advice> advised(backend.admin_worker().loop);
  backend.surveyor().inspect([options, send = advised.sender()](const auto& survey, const auto& running) {
    send(advice::advise(survey, running, options));
  });
  const advice::Advice advice = co_await advised.receive();
  co_return Response::of(describe_advice(advice, backend.running()));
}

Task<Response> give_history(Backend& backend, const Json& arguments) {
  const uint64_t since = http::parse_decimal(arguments.value("since", "")).value_or(0);
  co_return Response::of(backend.history().since(static_cast<int64_t>(std::min<uint64_t>(since, INT64_MAX))));
}

Task<Response> find_page(Backend& backend, const Json& arguments) {
  proxy::Worker& worker = backend.admin_worker();
  net::Mailbox<std::set<std::string>> listed(worker.loop);
  backend.surveyor().inspect([send = listed.sender()](auto& survey, auto&) { send(survey.sites()); });
  const std::set<std::string> sites = co_await listed.receive();
  const std::vector<http::Url> urls = candidates_for(http::trim(arguments.value("url", "")), sites);
  Json found = Json::array();
  for (const http::Url& url : urls) {
    co_await proxy::load_from_tiers(worker, url);
    std::string site;
    policy::append_site(site, url.scheme, url.authority);
    const bool is_stored = !worker.storage.store.entries_of(policy::key_of(url, worker.site->routes)).empty();
    found.push_back(Json{{"url", url.text()}, {"stored", is_stored}, {"site_in_use", sites.contains(site)}});
  }
  const Json result{{"candidates", std::move(found)}};
  co_return Response::of(result);
}

Task<Response> follow_requests(Backend& backend, const Json& arguments) {
  proxy::Worker& worker = backend.admin_worker();
  if (worker.tracer->listener_count() >= observe::Tracer::most_listeners)
    co_return Response::error(503, "16 traces are running already");
  const std::string pattern = http::escape_as_a_browser_would(arguments.value("url", "*"));
  co_return Response{200, "", "text/plain; charset=utf-8", std::make_shared<TraceBody>(worker, pattern)};
}

}  // namespace herdless::admin
