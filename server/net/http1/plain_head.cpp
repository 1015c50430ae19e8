#include "net/http1/plain_head.hpp"

#include <bit>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace herdless::net {
namespace {

constexpr size_t longest_plain_head = 16384;

// The compiler turns these into the processor's vector instructions.
using Block = unsigned char __attribute__((vector_size(16)));

// Past the end of the text, the block has zeros.
[[gnu::noinline]] Block last_block(std::string_view text, size_t at) {
  Block block{};
  if (at < text.size()) std::memcpy(&block, &text[at], text.size() - at);
  return block;
}

// Returns the index of the first marked byte, or the block's size.
template <typename Marks>
[[gnu::always_inline]] inline size_t first_of(Marks marks) {
#ifdef __SSE2__
  return static_cast<size_t>(std::countr_zero(
      static_cast<unsigned>(_mm_movemask_epi8(std::bit_cast<__m128i>(marks))) | 1U << sizeof(Block)));
#else
  size_t place = 0;
  while (place < sizeof(Block) && marks[place] == 0) ++place;
  return place;
#endif
}

// Finds the first byte from `at` on that `stops` marks. `stops` must mark a zero byte.
template <typename Stops>
[[gnu::always_inline]] inline size_t scan(std::string_view text, size_t at, const Stops& stops) {
  for (Block block; at + sizeof(Block) <= text.size(); at += sizeof(Block)) {
    std::memcpy(&block, &text[at], sizeof(Block));
    if (const size_t place = first_of(stops(block)); place < sizeof(Block)) return at + place;
  }
  return at + first_of(stops(last_block(text, at)));
}

constexpr auto ends_target = [](Block bytes) { return (bytes <= ' ') | (bytes >= 0x7f); };
constexpr auto ends_value = [](Block bytes) { return (bytes < ' ') | (bytes == 0x7f); };
constexpr auto ends_name = [](Block bytes) {
  return ((bytes | 0x20) - 'a' >= 26) & (bytes - '0' >= 10) & (bytes != '-');
};

bool has_at(std::string_view text, size_t at, std::string_view wanted) {
  return at + wanted.size() <= text.size() && std::memcmp(&text[at], wanted.data(), wanted.size()) == 0;
}

constexpr auto special =
    http::name_list({"Connection", "Proxy-Connection", "Content-Length", "Transfer-Encoding"});

// Beast has rules of its own for these, and agrees with these values.
[[gnu::noinline]] bool needs_full_parser(http::Field field, int& framings) {
  if (!http::is_one_of(field.name, special)) return false;
  if (field.name == "Connection") return field.value != "keep-alive" && field.value != "close";
  if (++framings > 1) return true;
  if (field.name == "Content-Length") return field.value.size() > 18 || !http::parse_decimal(field.value);
  return field.name != "Transfer-Encoding" || field.value != "chunked";
}

// Returns the end of the head, or 0.
size_t take_plain_fields(std::string_view text, size_t line, const Limits& limits, http::Fields& fields) {
  int framings = 0;
  fields.adopt_lines(text.substr(line), [&](http::Signature& signature) -> std::optional<http::Field> {
    const size_t colon = scan(text, line, ends_name);
    if (colon == line || !has_at(text, colon, ": ")) return std::nullopt;
    const size_t end = scan(text, colon + 2, ends_value);
    if (!has_at(text, end, "\r\n") || text[colon + 2] == ' ' || text[end - 1] == ' ') return std::nullopt;
    const http::Field field{{&text[line], colon - line}, {&text[colon + 2], end - colon - 2}};
    signature = http::signature_of(field.name);
    if (special.filter.has(signature) && needs_full_parser(field, framings)) return std::nullopt;
    line = end + 2;
    return field;
  });
  if (has_at(text, line, "\r\n") && fields.size() <= limits.max_fields) return line + 2;
  fields.clear();
  return 0;
}

}  // namespace

size_t take_plain_head(std::string_view input, const Limits& limits, http::RequestHead& head) {
  const std::string_view text = input.substr(0, std::min(limits.max_request_head, longest_plain_head));
  const std::string_view method = has_at(text, 0, "GET /") ? "GET" : has_at(text, 0, "POST /") ? "POST" : "";
  if (method.empty()) return 0;
  const size_t target = method.size() + 1;
  const size_t target_end = scan(text, target, ends_target);
  if (!has_at(text, target_end, " HTTP/1.1\r\n") || target_end - target > limits.max_target) return 0;
  const size_t size =
      take_plain_fields(text, target_end + std::string_view(" HTTP/1.1\r\n").size(), limits, head.fields);
  if (size == 0) return 0;
  head.method = method;
  head.target = text.substr(target, target_end - target);
  head.version = 11;
  return size;
}

size_t take_plain_head(std::string_view input, const Limits& limits, http::ResponseHead& head) {
  const std::string_view text = input.substr(0, std::min(limits.max_response_head, longest_plain_head));
  constexpr size_t code = std::string_view("HTTP/1.1 ").size();
  constexpr size_t reason = code + 4;
  if (!has_at(text, 0, "HTTP/1.1 ") || !has_at(text, reason - 1, " ")) return 0;
  const uint64_t status = http::parse_decimal(text.substr(code, 3)).value_or(0);
  const size_t reason_end = scan(text, reason, ends_value);
  if (status < 100 || !has_at(text, reason_end, "\r\n")) return 0;
  const size_t size = take_plain_fields(text, reason_end + 2, limits, head.fields);
  if (size == 0) return 0;
  head.status = static_cast<int>(status);
  head.reason = text.substr(reason, reason_end - reason);
  head.version = 11;
  return size;
}

}  // namespace herdless::net
