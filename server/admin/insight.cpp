#include "admin/endpoints.hpp"

#include "advice/advice.hpp"
#include "net/mailbox.hpp"

namespace herdless::admin {
namespace {

// An empty line is sent this often, so that we notice when a listener has gone.
constexpr Duration longest_silence = 5s;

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

}  // namespace

Task<Response> give_advice(Backend& backend, const Json& arguments) {
  advice::Options options;
  options.may_use_preset = arguments.value("preset", "") != "off";
  const std::string accepted = arguments.value("accept", "");
  for (std::string_view rest = accepted; !rest.empty();)
    options.accepted.emplace(http::take_until(rest, ','));
  net::Mailbox<advice::Advice> advised(backend.admin_worker().loop);
  advice::Surveyor& surveyor = backend.surveyor();
  surveyor.inspect([&surveyor, options, send = advised.sender()](const auto& survey, const auto& running) {
    advice::Advice given = advice::advise(survey, running, options);
    surveyor.report_restrictions(given.findings);
    send(std::move(given));
  });
  const advice::Advice advice = co_await advised.receive();
  co_return Response::of(describe_advice(advice, backend.running()));
}

Task<Response> give_history(Backend& backend, const Json& arguments) {
  const uint64_t since = http::parse_decimal(arguments.value("since", "")).value_or(0);
  co_return Response::of(backend.history().since(static_cast<int64_t>(std::min<uint64_t>(since, INT64_MAX))));
}

Task<Response> follow_requests(Backend& backend, const Json& arguments) {
  proxy::Worker& worker = backend.admin_worker();
  if (worker.tracer->listener_count() >= observe::Tracer::most_listeners)
    co_return Response::error(503, "16 traces are running already");
  const std::string pattern = http::escape_as_a_browser_would(arguments.value("url", "*"));
  co_return Response{200, "", "text/plain; charset=utf-8", std::make_shared<TraceBody>(worker, pattern)};
}

}  // namespace herdless::admin
