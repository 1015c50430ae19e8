#pragma once

#include "config/config.hpp"
#include "config/yaml/yaml_value.hpp"

// The values of the table that have a form of their own.
namespace herdless::config {

net::Address read_address(const Value& value);
net::Network read_network(const Value& value);
std::vector<origin::Endpoint> read_replicas(const Value& value);
fleet::Server read_redis_url(const Value& value);
http::Url read_public_url(const Value& value);
std::string read_key_prefix(const Value& value);
std::string read_token(const Value& value);
// Empty for `off`.
std::string read_folder_name(const Value& value);
std::string read_snapshot_path(const Value& value);
std::string read_log_target(const Value& value);
// Gives the path, once the file has proved usable.
std::string read_ca_file(const Value& value);
std::string read_host_name(const Value& value);
// Nothing if the certificate does not exist, and may come later.
net::CertificatePtr load_certificate(const Value& item, const net::Identity& files, bool may_be_awaited);

}  // namespace herdless::config
