#pragma once

#include "admin/endpoints.hpp"

// Searches for stored pages whose exact URL the operator has not given, on every node of a fleet.
namespace herdless::admin {

// Takes a URL as a person typed it, and lists the URLs that it may mean.
Task<Response> find_page(Backend& backend, const Json& arguments);

// Lists the stored URLs that differ from this one only in their query, and which a purge of it leaves.
Task<Json> find_other_copies(Backend& backend, const http::Url& url);

// Does this node's part of either search. `verb` is `find` or `copies`.
Task<Json> search_for_other_node(Backend& backend, std::string_view verb, std::string_view text);

}  // namespace herdless::admin
