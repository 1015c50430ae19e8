#pragma once

#include "config/settings/types.hpp"
#include "policy/routing/route.hpp"

// The types that only the settings of a route have: lists of names and patterns, and rules for headers.
namespace herdless::config {

// These read one name of a parameter, header or cookie, or one pattern. They refuse the syntax of other
// tools, such as regular expressions, because it would silently match something else here.
std::string read_name(const Value& value);
std::string read_key_header(const Value& value);
std::string read_path(const Value& value);
std::string read_host(const Value& value);

policy::Names read_list(const Value& list, ReadItem read_item);
// Returns `names`, followed by those of `more` that it lacks.
policy::Names union_of(policy::Names names, const policy::Names& more);
std::string bracketed(const policy::Names& list);
std::string in_canonical_order(policy::Names list);

// A list of the names of parameters, headers or cookies. The field converts to and from policy::Names, and
// may be optional.
template <typename Field>
Type names(Field& field, ReadItem read_item = read_name) {
  const auto add = [&field, read_item](const Value& value) {
    field = union_of(std::optional(field).value_or(policy::Names()), read_list(value, read_item));
  };
  return {.read = [&field, read_item](const Value& value) { field = read_list(value, read_item); },
          .add = add,
          .show = shown(field, bracketed),
          .canonical = [show = shown(field, in_canonical_order)] { return show().value_or("-"); },
          .is_list = true};
}
// A key that adds to the list of another, which is read before it.
Type more_of(const Type& list);
// One pattern or several.
Type patterns(policy::Names& field, ReadItem read_item);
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
