#pragma once

#include "http/message/head.hpp"
#include "proxy/purge/orders.hpp"

namespace herdless::proxy {

bool is_purge_method(std::string_view method);

// Reads a purge in the dialect of any app in docs/purging.md. If it is not understood, this returns why,
// and the orders must then be dropped.
std::string read_purge(const http::RequestHead& request, bool had_absolute_target, Orders& orders);

}  // namespace herdless::proxy
