#include "support/http2_translator.hpp"

#include <algorithm>

#include "http/text/text.hpp"

namespace herdless::test {
namespace {

Message head_in(std::string_view text) {
  Message head;
  for (text = text.substr(0, text.find("\r\n\r\n")); !text.empty();) {
    const std::string_view line = http::before(http::take_until(text, '\n'), '\r');
    (head.start_line.empty() ? head.start_line : head.lines.emplace_back()) = line;
  }
  return head;
}

}  // namespace

bool Http2Translator::can_say(std::string_view text) {
  const Message head = head_in(text);
  const auto is_field = [](const std::string& line) {
    return line.find(": ") != std::string::npos && http::is_token(http::before(line, ':'));
  };
  return text.find("\r\n\r\n") != std::string_view::npos && head.start_line.ends_with(" HTTP/1.1") &&
         head.target().starts_with('/') && std::ranges::all_of(head.lines, is_field) && head.has("Host") &&
         !head.has("Connection") && !head.has("Upgrade");
}

bool Http2Translator::send(std::string_view text) {
  unsent_ += text;
  while (!unsent_.empty() && (uploading_ != 0 ? send_body() : send_head())) {
  }
  return client_.wait_until([&] {
    return !client_.is_closed && std::ranges::all_of(client_.streams, [](const auto& each) {
      return each.second.unsent.empty() || each.second.closed_with;
    });
  });
}

bool Http2Translator::send_head() {
  const size_t end = unsent_.find("\r\n\r\n");
  if (end == std::string::npos) return false;
  const Message head = head_in(unsent_);
  unsent_.erase(0, end + 4);
  Http2Client::Fields fields{{":method", std::string(http::before(head.start_line, ' '))},
                             {":scheme", "http"},
                             {":authority", head.header("Host")},
                             {":path", head.target()}};
  for (std::string_view line : head.lines) {
    const std::string name = http::lowercase(http::take_until(line, ':'));
    if (name != "host" && name != "transfer-encoding") fields.emplace_back(name, http::trim(line));
  }
  upload_left_ = head.has("Transfer-Encoding")
                     ? std::nullopt
                     : std::optional(http::parse_decimal(head.header("Content-Length")).value_or(0));
  const bool has_body = upload_left_ != 0U;
  const int32_t id = client_.open(fields, has_body);
  uploading_ = has_body ? id : 0;
  return true;
}

bool Http2Translator::send_body() {
  size_t start = 0;
  size_t size = std::min(upload_left_.value_or(0), unsent_.size());
  if (!upload_left_) {
    start = unsent_.find('\n') + 1;
    size = std::strtoul(unsent_.c_str(), nullptr, 16);
    if (start == 0 || unsent_.size() < start + size + 2) return false;
  }
  const bool last = upload_left_ ? (*upload_left_ -= size) == 0 : size == 0;
  client_.send_data(uploading_, std::string_view(unsent_).substr(start, size), last);
  unsent_.erase(0, upload_left_ ? size : start + size + 2);
  if (last) uploading_ = 0;
  return true;
}

bool Http2Translator::receive(std::string& text, std::chrono::milliseconds patience) {
  const size_t before = text.size();
  const auto has_news = [&] {
    translate(text);
    has_ended_ |= client_.is_closed;
    return text.size() > before || has_ended_;
  };
  has_timed_out_ = !client_.wait_until(has_news, patience);
  return text.size() > before;
}

void Http2Translator::translate(std::string& text) {
  if (has_ended_ || !client_.streams.contains(reading_)) return;
  Http2Client::Stream& stream = client_.streams[reading_];
  for (; !stream.heads.empty(); stream.heads.pop_front()) {
    const Message& head = stream.heads.front();
    is_chunked_ =
        head.status() >= 200 && head.status() != 204 && head.status() != 304 && !head.has("Content-Length");
    append(text, head.start_line, "\r\n", is_chunked_ ? "Transfer-Encoding: chunked\r\n" : "");
    for (const std::string& line : head.lines) append(text, line, "\r\n");
    text += "\r\n";
  }
  if (const std::string body = client_.take_body(reading_); !body.empty())
    text += is_chunked_ ? chunk(body) : body;
  if (stream.has_ended) {
    if (is_chunked_) text += chunk("");
    reading_ += 2;
  } else {
    has_ended_ = stream.closed_with.has_value();
  }
}

}  // namespace herdless::test
