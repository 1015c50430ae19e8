#include "net/http1/head_parser.hpp"

#include <boost/beast/http/basic_parser.hpp>
#include <boost/version.hpp>

namespace herdless::net {
namespace {

namespace beast = boost::beast;
using beast::error_code;
using Text = beast::string_view;

constexpr size_t max_field_size = 65535;

// Beast checks the grammar of the head. Framing is judged and decoded in http/, more strictly.
template <bool IsRequest, typename Head>
class HeadParser final : public beast::http::basic_parser<IsRequest> {
 public:
  HeadParser(const Limits& limits, Head& head) : limits_(limits), head_(head) {
    this->skip(true);
    this->header_limit(UINT32_MAX);
    head_.fields.clear();
  }

  Fault parse(std::string_view text) {
    error_code error;
    const size_t used = this->put(boost::asio::const_buffer(text.data(), text.size()), error);
    if (fault_ != Fault::none) return fault_;
    if (error == beast::http::error::bad_content_length ||
        error == beast::http::error::multiple_content_length ||
        error == beast::http::error::bad_transfer_encoding) {
      return Fault::ambiguous_framing;
    }
    return error || used != text.size() || !this->is_header_done() ? Fault::malformed : Fault::none;
  }

 private:
  void refuse(Fault fault, error_code& error) {
    fault_ = fault;
    error = beast::http::error::bad_value;
  }

  void on_request_impl(beast::http::verb, Text method, Text target, int version, error_code& error) override {
    if constexpr (IsRequest) {
      if (target.size() > limits_.max_target) return refuse(Fault::target_too_long, error);
      head_.method.assign(method.data(), method.size());
      head_.target.assign(target.data(), target.size());
      head_.version = version;
    }
  }

  void on_response_impl(int status, Text reason, int version, error_code& error) override {
    if constexpr (!IsRequest) {
      if (status < 100) return refuse(Fault::malformed, error);
      head_.status = status;
      head_.reason.assign(reason.data(), reason.size());
      head_.version = version;
    }
  }

  void on_field_impl(beast::http::field, Text name, Text value, error_code& error) override {
    if (head_.fields.size() >= limits_.max_fields) return refuse(Fault::too_many_fields, error);
    if (name.size() + value.size() > max_field_size) return refuse(Fault::head_too_large, error);
    head_.fields.add({name.data(), name.size()}, http::trim({value.data(), value.size()}));
  }

  void on_header_impl(error_code&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, error_code&) override {}
  size_t on_body_impl(Text, error_code&) override { return 0; }
  void on_chunk_header_impl(uint64_t, Text, error_code&) override {}
  size_t on_chunk_body_impl(uint64_t, Text, error_code&) override { return 0; }
  void on_finish_impl(error_code&) override {}
#if BOOST_VERSION >= 109000
  void on_trailer_field_impl(beast::http::field, Text, Text, error_code&) override {}
#endif

  const Limits& limits_;
  Head& head_;
  Fault fault_ = Fault::none;
};

bool names_another_version(std::string_view text) {
  const std::string_view line = http::before(text, '\r');
  const std::string_view version = line.substr(line.rfind(' ') + 1);
  return version.size() == 8 && version.starts_with("HTTP/") && http::is_digit(version[5]) &&
         version[5] != '1';
}

}  // namespace

Fault parse_head(std::string_view text, const Limits& limits, http::RequestHead& head) {
  // RFC 9112 section 5.2: a request may not fold its lines.
  if (text.find("\n ") != std::string_view::npos || text.find("\n\t") != std::string_view::npos)
    return Fault::malformed;
  const Fault fault = HeadParser<true, http::RequestHead>(limits, head).parse(text);
  return fault == Fault::malformed && names_another_version(text) ? Fault::bad_version : fault;
}

Fault parse_head(std::string_view text, const Limits& limits, http::ResponseHead& head) {
  // Some servers leave out the space before an empty reason phrase.
  constexpr size_t code_end = std::string_view("HTTP/1.1 200").size();
  std::string repaired;
  if (text.find('\r') == code_end)
    text = repaired = concat(text.substr(0, code_end), ' ', text.substr(code_end));
  return HeadParser<false, http::ResponseHead>(limits, head).parse(text);
}

}  // namespace herdless::net
