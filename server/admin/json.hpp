#pragma once

#include <nlohmann/json.hpp>

namespace herdless::admin {

using Json = nlohmann::json;

// URLs and cookie names come from clients, and need not be UTF-8.
inline std::string dump(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace herdless::admin
