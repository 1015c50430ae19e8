#pragma once

#include "config/settings/setting.hpp"
#include "policy/routing/route.hpp"

// The types of the route settings that have a syntax of their own.
namespace herdless::config {

// One pattern or several.
Type patterns(policy::Names& field, std::string (*read_item)(const Value&));
// Each list that is read adds to the route's inherited list.
Type credential_headers(policy::Route& route);
Type headers_to_bypass(policy::Route& route);
Type redirect_target(std::optional<policy::Redirect>& field);
Type error_page_file(std::shared_ptr<const policy::ErrorPage>& field);
Type esi_switch(policy::Esi& field);

enum class Side { request, response };
// Read before `set`, so that a route can remove a header that `defaults` sets.
Type headers_to_remove(policy::HeaderRules& rules, Side side);
// The headers are added to the inherited ones.
Type headers_to_set(policy::HeaderRules& rules, Side side);

}  // namespace herdless::config
