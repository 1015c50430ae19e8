// Turns a file, and the preset beneath it, into a list of routes.
#include "config/checks/warnings.hpp"
#include "config/describe/digest.hpp"
#include "config/presets/presets.hpp"
#include "config/settings/route_types.hpp"
#include "config/settings/table.hpp"

namespace herdless::config {
namespace {

// A file that names one more login cookie must not lose those of the preset.
void add_to_lists(const Type& section, const Value& more) {
  for (const Setting& setting : *section.keys) {
    const std::optional<Value> written = more.member(setting.name);
    if (written && setting.type.keys) add_to_lists(setting.type, *written);
    if (written && setting.type.add) setting.type.add(*written);
  }
}

// An origin has one queue, however many routes lead to it.
void require_same_limits(const Value& route, const origin::Settings& own, const origin::Settings& other) {
  if (own.replicas == other.replicas &&
      (own.max_concurrency != other.max_concurrency || own.max_queue != other.max_queue)) {
    route.fail(concat("origin ", own.replicas.front().url,
                      " has another max_concurrency or max_queue elsewhere; to limit this route alone, write "
                      "its own `max_concurrency`, outside `origin`"));
  }
}

// A preset relies on the built-in lists too, so a file cannot replace those either.
void add_built_in_lists(policy::Route& route, const policy::Route& preset) {
  route.ignored_parameters = union_of(route.ignored_parameters, preset.ignored_parameters);
  route.ignored_cookies = union_of(route.ignored_cookies, preset.ignored_cookies);
  route.written_credential_headers =
      union_of(route.written_credential_headers, preset.written_credential_headers);
}

std::string name_for(const policy::Match& match) {
  constexpr std::array schemes{"", "http://", "https://"};
  return concat(
      schemes.at(static_cast<size_t>(match.scheme)), match.hosts.front() == "*" ? "" : match.hosts.front(),
      policy::spelled_paths(match.paths).front(), match.hosts.size() + match.paths.size() > 2 ? ",..." : "");
}

}  // namespace

void Table::read_preset() {
  preset_source_ = {concat("preset ", draft_.preset), presets().at(draft_.preset), {}};
  const Value whole(preset_source_, parse_yaml(preset_source_), "", 1);
  const Type defaults = scalar([this](const Value& v) { route_settings.read(preset_defaults_.emplace(v)); });
  const Keys keys{{"purge", purge_keys_},
                  {"defaults", defaults},
                  {"routes", scalar([this](const Value& v) { preset_routes_ = v.items(); })},
                  {"added_since_0_2", names(preset_additions_)}};
  section(keys).read(whole);
  inherited_route_ = route;
}

void Table::finish_defaults(const Value& written) {
  if (preset_defaults_) {
    add_to_lists(route_settings, *preset_defaults_);
    add_built_in_lists(route, inherited_route_);
  }
  warn_of_settings(written, route, inherited_route_, draft_);
  if (preset_defaults_) warn_of_overrides(written, route, inherited_route_, draft_);
}

void Table::read_route(const Value& written) {
  if (!written.member("path") && !written.member("host") && !written.member("scheme")) {
    route_keys_.read(written);  // a misspelt key is the likelier mistake
    written.fail("needs a `path`, a `host` or a `scheme`; settings for everything go under `defaults`");
  }
  // Where one of the preset's routes matches too, this route's settings are applied on top of it.
  for (const Value& beneath : preset_routes_) {
    route_keys_.read(beneath);
    const policy::Route of_preset = route;
    route.match = {.preset_paths = of_preset.match.paths};
    route.name = inherited_route_.name;
    route.item = routes_read_;
    route_keys_.read(written);
    if (policy::may_overlap(route.match.paths, route.match.preset_paths)) {
      warn_of_overrides(written, route, of_preset, draft_);
      add_route();
    }
    route = inherited_route_, origin_ = inherited_origin_;
  }
  route.item = routes_read_++;
  route_keys_.read(written);
  warn_of_settings(written, route, inherited_route_, draft_);
  if (!draft_.preset.empty()) warn_of_overrides(written, route, inherited_route_, draft_);
  warn_of_match(written, route.match, draft_);
  require_same_limits(written, origin_, inherited_origin_);
  for (const origin::Settings& other : draft_.origins) require_same_limits(written, origin_, other);
  add_route();
}

void Table::add_route() {
  if (route.name.empty()) route.name = name_for(route.match);
  route.rules = digest_of(route_settings, preset_additions_);
  draft_.routes.add(std::exchange(route, inherited_route_));
  draft_.origins.push_back(std::exchange(origin_, inherited_origin_));
}

void Table::begin_routes() {
  route.name.clear();
  inherited_route_ = route, inherited_origin_ = origin_;
}

Config Table::read(const Source& source, const YAML::Node& document) {
  const Value whole(source, document, "", 1);
  inherited_route_ = route;
  root.read(whole);
  if (origin_.replicas.empty())
    whole.fail("`origin` is missing; add a line such as `origin: http://127.0.0.1:3000`");
  draft_.file = source.file;
  draft_.text = source.text.empty() ? YAML::Dump(document) : std::string(source.text);
  begin_routes();
  for (const Value& of_preset : preset_routes_) {
    route_keys_.read(of_preset);
    add_route();
  }
  return finish();
}

Config Table::finish() {
  route.name = policy::Route().name;
  add_route();
  return std::move(draft_);
}

}  // namespace herdless::config
