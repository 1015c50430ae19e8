#include "http/head.hpp"

namespace herdless::http {

ResponseHead ResponseHead::with_status(int status) {
  ResponseHead head;
  head.status = status;
  head.reason = reason_phrase(status);
  return head;
}

std::string ResponseHead::wire() const {
  std::string out;
  out.reserve(std::string_view("HTTP/1.1 200 \r\n").size() + reason.size() + fields.wire().size());
  append(out, "HTTP/1.1 ", status, ' ', reason, "\r\n", fields.wire());
  return out;
}

ResponseHead ResponseHead::from_wire(std::string_view wire) {
  std::string_view line = before(take_until(wire, '\n'), '\r');
  take_until(line, ' ');
  ResponseHead head;
  head.status = static_cast<int>(parse_decimal(take_until(line, ' ')).value_or(0));
  head.reason = line;
  head.fields = Fields::from_wire(wire);
  return head;
}

std::string_view reason_phrase(int status) {
  switch (status) {
    case 100: return "Continue";
    case 101: return "Switching Protocols";
    case 200: return "OK";
    case 201: return "Created";
    case 202: return "Accepted";
    case 203: return "Non-Authoritative Information";
    case 204: return "No Content";
    case 206: return "Partial Content";
    case 300: return "Multiple Choices";
    case 301: return "Moved Permanently";
    case 302: return "Found";
    case 303: return "See Other";
    case 304: return "Not Modified";
    case 307: return "Temporary Redirect";
    case 308: return "Permanent Redirect";
    case 400: return "Bad Request";
    case 401: return "Unauthorized";
    case 403: return "Forbidden";
    case 404: return "Not Found";
    case 405: return "Method Not Allowed";
    case 408: return "Request Timeout";
    case 410: return "Gone";
    case 412: return "Precondition Failed";
    case 413: return "Content Too Large";
    case 414: return "URI Too Long";
    case 415: return "Unsupported Media Type";
    case 416: return "Range Not Satisfiable";
    case 417: return "Expectation Failed";
    case 429: return "Too Many Requests";
    case 431: return "Request Header Fields Too Large";
    case 500: return "Internal Server Error";
    case 501: return "Not Implemented";
    case 502: return "Bad Gateway";
    case 503: return "Service Unavailable";
    case 504: return "Gateway Timeout";
    case 505: return "HTTP Version Not Supported";
    case 508: return "Loop Detected";
    default: return "";
  }
}

std::string_view media_type(const Fields& fields) {
  return trim(before(fields.value("Content-Type"), ';'));
}

bool is_endless_stream(const ResponseHead& head) {
  const std::string_view type = media_type(head.fields);
  return head.status == 101 || iequals(type, "text/event-stream") ||
         iequals(type, "multipart/x-mixed-replace");
}

}  // namespace herdless::http
