#include "observe/access_log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "observe/log.hpp"

namespace herdless::observe {
namespace {

constexpr size_t most_waiting_access_bytes = size_t{2} << 20U;

void append_thousandths(std::string& out, int64_t value) {
  append(out, value / 100 % 10, value / 10 % 10, value % 10);
}

void append_milliseconds(std::string& out, Duration duration) {
  const int64_t micros = std::max<int64_t>(duration / 1us, 0);
  append(out, micros / 1000, '.');
  append_thousandths(out, micros);
}

void append_member(std::string& out, std::string_view name, std::string_view text) {
  append(out, ",\"", name, "\":\"");
  append_escaped(out, text);
  out.push_back('"');
}

void append_json(std::string& out, const AccessRecord& record, std::string_view stamp, int64_t millis) {
  append(out, R"({"time":")", stamp, '.');
  append_thousandths(out, millis);
  out.append("Z\"");
  append_member(out, "id", record.request.fields.value("X-Request-Id"));
  append_member(out, "client", record.client);
  append_member(out, "method", record.request.method);
  append_member(out, "host", record.request.fields.value("Host"));
  append_member(out, "target", record.request.target);
  append(out, ",\"status\":", record.status, ",\"bytes\":", record.bytes);
  append_member(out, "route", record.route);
  append_member(out, "outcome", name_of(record.report.outcome));
  const policy::Cause& cause = record.report.cause;
  if (cause) append_member(out, "reason", name_of(cause.reason));
  if (!cause.culprit.empty()) append_member(out, "culprit", cause.culprit);
  out.append(",\"waited_ms\":");
  append_milliseconds(out, record.waited);
  out.append(",\"duration_ms\":");
  append_milliseconds(out, record.duration);
  out.append("}\n");
}

void append_quoted(std::string& out, std::string_view text) {
  out.append(" \"");
  append_escaped(out, text.empty() ? "-" : text);
  out.push_back('"');
}

void append_combined(std::string& out, const AccessRecord& record, std::string_view stamp) {
  const http::RequestHead& request = record.request;
  append(out, record.client, " - - [", stamp, "] \"");
  append_escaped(out, request.method);
  out.push_back(' ');
  append_escaped(out, request.target);
  append(out, " HTTP/", request.version_text(), "\" ", record.status, ' ', record.bytes);
  append_quoted(out, request.fields.value("Referer"));
  append_quoted(out, request.fields.value("User-Agent"));
  const policy::Cause& cause = record.report.cause;
  append(out, ' ', name_of(record.report.outcome), ' ', cause ? name_of(cause.reason) : "-");
  append_quoted(out, cause.culprit);
  out.push_back(' ');
  append_milliseconds(out, record.waited);
  append_quoted(out, request.fields.value("X-Request-Id"));
  out.push_back('\n');
}

}  // namespace

AccessLog::AccessLog(size_t workers) : stamps_(workers) {
  writer_ = LogWriter::start(most_waiting_access_bytes, workers, [](int error) {
    log_warning("log.access", "cannot write the access log: " + std::generic_category().message(error));
  });
}

void AccessLog::reopen(const LogSettings& settings) {
  const std::string& name = settings.access;
  const int opened = name == "off"      ? -1
                     : name == "stdout" ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                        : open(name.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0640);
  if (opened < 0 && name != "off")
    throw std::system_error(errno, std::generic_category(), "log.access: cannot open " + name);
  writer_->set_file(opened);
  json_ = settings.format == LogSettings::Format::json;
  enabled_ = opened >= 0;
}

void AccessLog::write(size_t worker, const AccessRecord& record) {
  Stamp& stamp = stamps_[worker];
  const bool json = json_.load(std::memory_order_relaxed);
  const int64_t millis = std::chrono::system_clock::now().time_since_epoch() / 1ms;
  if (stamp.second != millis / 1000 || stamp.is_json != json) {
    stamp.is_json = json;
    stamp.second = millis / 1000;
    std::tm parts{};
    stamp.text.resize(32);
    stamp.text.resize(std::strftime(stamp.text.data(), stamp.text.size(),
                                    json ? "%FT%T" : "%d/%b/%Y:%T +0000", gmtime_r(&stamp.second, &parts)));
  }
  writer_->add_from(worker, [&](std::string& out) {
    json ? append_json(out, record, stamp.text, millis) : append_combined(out, record, stamp.text);
  });
}

}  // namespace herdless::observe
