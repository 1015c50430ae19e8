#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "net/address.hpp"
#include "policy/lifetime/time.hpp"

namespace herdless::config {

// `30` (seconds), `30s`, `1.5m`, `1h30m`, `2 days`.
std::optional<Duration> parse_duration(std::string_view text);
// `4096`, `256MB` (powers of 1000), `256 MiB` and `256m` (powers of 1024).
std::optional<uint64_t> parse_size(std::string_view text);
// `10%`, or a fraction with a point such as `0.1`. A bare `10` could be either, and is refused.
std::optional<double> parse_share(std::string_view text);
std::optional<double> parse_number(std::string_view text);
// `127.0.0.1:8080`, `[::1]:8080`, `localhost:8080`, `8080` (loopback) or `:8080` (every IPv4 address).
std::optional<net::Address> parse_listen_address(std::string_view text);

std::string format_duration(Duration duration);
std::string format_size(uint64_t bytes);
std::string format_number(double number);

}  // namespace herdless::config
