#include "net/plain_head.hpp"

#include <bit>
#include <cstring>

namespace herdless::net {
namespace {

constexpr size_t longest_plain_head = 16384;

// The compiler turns these into the processor's vector instructions.
using Block = unsigned char __attribute__((vector_size(16)));

// The first byte from `at` on that `stops` marks. A zero, which must stop it, stands for the end.
template <typename Stops>
size_t scan(std::string_view text, size_t at, const Stops& stops) {
  for (;; at += sizeof(Block)) {
    Block block{};
    if (at + sizeof(Block) <= text.size()) {
      std::memcpy(&block, &text[at], sizeof(Block));
    } else if (at < text.size()) {
      std::memcpy(&block, &text[at], text.size() - at);
    }
    const auto [low, high] = std::bit_cast<std::array<uint64_t, 2>>(stops(block));
    if ((low | high) != 0) return at + static_cast<size_t>(low != 0 ? std::countr_zero(low) : 64 + std::countr_zero(high)) / 8;
  }
}

constexpr auto ends_target = [](Block bytes) { return (bytes <= ' ') | (bytes >= 0x7f); };
constexpr auto ends_value = [](Block bytes) { return (bytes < ' ') | (bytes == 0x7f); };
constexpr auto ends_name = [](Block bytes) {
  return ((bytes | 0x20) - 'a' >= 26) & (bytes - '0' >= 10) & (bytes != '-');
};

template <size_t Size>
bool has_at(std::string_view text, size_t at, const char (&wanted)[Size]) {
  return at + Size - 1 <= text.size() && std::memcmp(&text[at], wanted, Size - 1) == 0;
}

// Beast has rules of its own for these.
bool needs_full_parser(const http::Fields& fields) {
  if (fields.has("Content-Length") || fields.has("Transfer-Encoding") || fields.has("Proxy-Connection")) return true;
  const auto connection = fields.first("Connection");
  return connection && (fields.count("Connection") > 1 || (*connection != "keep-alive" && *connection != "close"));
}

}  // namespace

size_t take_plain_head(std::string_view input, const Limits& limits, http::RequestHead& head) {
  const std::string_view text = input.substr(0, std::min(limits.max_request_head, longest_plain_head));
  if (std::endian::native != std::endian::little || !has_at(text, 0, "GET /")) return 0;
  constexpr size_t target = std::string_view("GET ").size();
  const size_t target_end = scan(text, target, ends_target);
  if (!has_at(text, target_end, " HTTP/1.1\r\n") || target_end - target > limits.max_target) return 0;

  const size_t first_line = target_end + std::string_view(" HTTP/1.1\r\n").size();
  size_t line = first_line;
  head.fields.adopt_lines(text.substr(first_line), [&]() -> std::optional<http::Field> {
    const size_t colon = scan(text, line, ends_name);
    if (colon == line || !has_at(text, colon, ": ")) return std::nullopt;
    const size_t end = scan(text, colon + 2, ends_value);
    if (!has_at(text, end, "\r\n") || text[colon + 2] == ' ' || text[end - 1] == ' ') return std::nullopt;
    const http::Field field{{&text[line], colon - line}, {&text[colon + 2], end - colon - 2}};
    line = end + 2;
    return field;
  });
  if (!has_at(text, line, "\r\n") || head.fields.size() > limits.max_fields || needs_full_parser(head.fields)) {
    head.fields.clear();
    return 0;
  }
  head.method = "GET";
  head.target = text.substr(target, target_end - target);
  head.version = 11;
  return line + 2;
}

}  // namespace herdless::net
