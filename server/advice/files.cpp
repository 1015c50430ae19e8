// The advice on scripts, style sheets, fonts and images.

#include "advice/route_writer.hpp"
#include "config/settings/units.hpp"
#include "http/message/cookies.hpp"
#include "policy/request/request.hpp"

namespace herdless::advice {
namespace {

using policy::Reason;

constexpr size_t enough_for_members = 10;  // comparisons, over all files
constexpr Duration ttl_of_files = 10min;

constexpr auto code_extensions = std::to_array<std::string_view>({".css", ".js", ".mjs"});
constexpr auto media_extensions =
    std::to_array<std::string_view>({".avif", ".eot", ".gif", ".ico", ".jpeg", ".jpg", ".otf", ".png", ".svg",
                                     ".ttf", ".webp", ".woff", ".woff2"});
// Build tools put these beside scripts. Elsewhere such a name may belong to an API.
constexpr auto companion_extensions = std::to_array<std::string_view>({".json", ".map", ".wasm"});

std::string_view extension_of(const PageEvidence& page) {
  const std::string_view path = path_of(page);
  const size_t dot = path.find_last_of("./");
  return dot != std::string_view::npos && path[dot] == '.' ? path.substr(dot) : "";
}

bool has_name_of_a_file(const PageEvidence& page) {
  return http::is_one_of(extension_of(page), code_extensions) ||
         http::is_one_of(extension_of(page), media_extensions);
}

// What the renders of one file show, byte for byte.
struct FileRenders {
  FileRenders(const PageSamples& file, const StrangerSessions& sessions) {
    using Values = std::vector<std::pair<std::string, uint32_t>>;
    std::map<Values, std::pair<const Render*, Values>> latest;  // with its cookies, by the parameters
    for (const Render& render : file.renders) {
      may_be_personal |=
          render.answer.status != 200 || render.control().is_private || render.control().no_store;
      for (const http::Field field : render.answer.fields)
        may_be_personal |=
            http::is_set_cookie(field) && !policy::is_third_party_cookie(http::set_cookie_name(field));
      is_open_to_strangers |= render.is_public() || sessions.is_from_a_stranger(render.traits);
      Values parameters, cookies;
      for (const Trait& trait : render.traits) {
        const Feature& feature = trait.feature;
        if (feature.kind == Feature::Kind::parameter) parameters.emplace_back(feature.name, trait.value);
        if (feature.kind == Feature::Kind::cookie && !policy::is_third_party_cookie(feature.name))
          cookies.emplace_back(feature.name, trait.value);
      }
      auto& [before, cookies_before] = latest[parameters];
      if (before != nullptr) {
        for_each_difference(before->changes, render.changes,
                            [&](const Change&, const Change&) { may_be_personal = true; });
        comparisons += cookies != cookies_before ? 1 : 0;
      }
      before = &render, cookies_before = std::move(cookies);
    }
  }

  bool may_be_personal = false;
  // A file that all members get alike may still need a login, and a shared fetch would have none.
  bool is_open_to_strangers = false;
  size_t comparisons = 0;  // between requests with different cookies
};

class FileAdvisor {
 public:
  FileAdvisor(RouteWriter& writer, const RouteScope& scope)
      : writer_(writer), scope_(scope), has_preset_(!writer.draft.config().preset.empty()) {}

  void advise(const Pages& pages) {
    Pages for_everyone, without_lifetime;
    size_t comparisons = 0;
    double kept_out = 0;
    for (const PageEvidence* page : pages) {
      if (!is_asset(*page) || !writer_.why_personal(*page).empty()) continue;
      // A preset's own routes know better.
      const policy::Route& route = writer_.route_of(*page);
      if (!route.match.preset_paths.empty() || (!route.item && &route != &writer_.draft.defaults())) continue;
      const policy::Verdict verdict = verdict_under(writer_.draft.config().routes, *page->samples);
      const bool lacks_lifetime = verdict.refusal.reason == Reason::no_lifetime;
      if (!lacks_lifetime && (verdict.refusal || verdict.lifetime.fresh <= 0s)) continue;
      const FileRenders renders(*page->samples, writer_.draft.survey.sessions());
      if (renders.may_be_personal || !renders.is_open_to_strangers) continue;
      if (lacks_lifetime && page->verdict == PageEvidence::Verdict::shareable)
        without_lifetime.push_back(page);
      if (renders.comparisons == 0) continue;
      for_everyone.push_back(page);
      comparisons += renders.comparisons;
      kept_out += requests_kept_out_by_cookies(*page->samples, route);
    }
    if (for_everyone.empty() && without_lifetime.empty()) return;
    lifetime_ = lifetime_for(*(for_everyone.empty() ? without_lifetime : for_everyone).front());
    // If the file's own route says how to treat cookies, that stands.
    const YAML::Node written = writer_.written_route(scope_);
    if (comparisons >= enough_for_members && kept_out > 0 && !(written.IsMap() && written["cookies"]))
      share_with_everyone(for_everyone, comparisons, kept_out);
    if (!without_lifetime.empty()) share_with_strangers(without_lifetime);
  }

 private:
  static double requests_kept_out_by_cookies(const PageSamples& file, const policy::Route& route) {
    const bool is_for_members = file.renders.back().is_public() &&
                                !file.last_answer().fields.has_token("Vary", "Cookie") &&
                                !policy::lists_header(route.key_headers, "Cookie");
    const auto keeps_out = [&](const Trait& each) {
      return each.feature.kind == Feature::Kind::cookie &&
             policy::role_of_cookie(each.feature.name, route) == policy::CookieRole::credential &&
             (!is_for_members || policy::matches_any(route.bypass_cookies, each.feature.name));
    };
    const auto count = std::ranges::count_if(
        file.some_requests, [&](const Traits& traits) { return std::ranges::any_of(traits, keeps_out); });
    return count == 0
               ? 0
               : file.requests * static_cast<double>(count) / static_cast<double>(file.some_requests.size());
  }

  bool may_be_personal(const PageEvidence& page) const {
    const int status = page.samples->last_answer().status;
    return status != 404 && (FileRenders(*page.samples, writer_.draft.survey.sessions()).may_be_personal ||
                             page.verdict == PageEvidence::Verdict::personal);
  }

  // A script such as css.php is named exactly, since its neighbours are programs too.
  policy::Names patterns_of(const Pages& files, size_t enough_at_top) const {
    Pages with_file_names = files;
    std::erase_if(with_file_names, [](const PageEvidence* page) { return !has_name_of_a_file(*page); });
    const std::set<std::string> folders =
        writer_.folders_of(scope_, with_file_names, "", SIZE_MAX,
                           [&](const std::string& folder) { return holds_only_assets(folder); });
    std::map<std::string_view, Pages> by_extension;
    Pages rest;
    for (const PageEvidence* page : files) {
      const bool is_scattered = has_name_of_a_file(*page) && folder_among(folders, *page).empty();
      (is_scattered ? by_extension[extension_of(*page)] : rest).push_back(page);
    }
    policy::Names patterns = patterns_for(rest, folders);
    for (const auto& each : by_extension) {
      const std::string_view extension = each.first;
      const auto is_safe = [&](const std::string& folder) {
        return std::ranges::none_of(writer_.pages_under(folder), [&](const PageEvidence* page) {
          return extension_of(*page) == extension && may_be_personal(*page);
        });
      };
      const std::set<std::string> own =
          writer_.folders_of(scope_, each.second, extension, enough_at_top, is_safe);
      std::ranges::move(patterns_for(each.second, own, extension), std::back_inserter(patterns));
    }
    patterns.resize(std::min(patterns.size(), RouteWriter::most_paths));
    return patterns;
  }

  // Images alone do not show that, since /users/7/photo.png may lie beside /users/7/settings.
  bool holds_only_assets(const std::string& folder) const {
    bool has_code = false;
    for (const PageEvidence* page : writer_.pages_under(folder)) {
      if (page->samples->last_answer().status == 404) continue;
      const std::string_view extension = extension_of(*page);
      if (may_be_personal(*page) ||
          !(has_name_of_a_file(*page) || http::is_one_of(extension, companion_extensions)))
        return false;
      has_code |= http::is_one_of(extension, code_extensions);
    }
    return has_code;
  }

  RouteSettings lifetime_for(const PageEvidence& file) const {
    const policy::Route& route = writer_.route_of(file);
    RouteSettings settings;
    if (route.ttl) return settings;
    settings = {{"ttl", config::format_duration(ttl_of_files)}, {"ttl_mode", "fallback"}};
    // A preset's cap is meant for pages that get edited.
    if (route.max_ttl && *route.max_ttl < ttl_of_files && !scope_.item &&
        !writer_.draft.editor().at({"defaults", "max_ttl"}).IsDefined())
      settings["max_ttl"] = config::format_duration(ttl_of_files);
    return settings;
  }

  void share_with_everyone(const Pages& files, size_t comparisons, double requests) {
    Finding finding{Finding::Level::change, "pages", first_of(files),
                    concat("No cookie changed ", named(files), " in ", counted(comparisons, "comparison"),
                           ", so members share these files too. The app gets no cookies for them."),
                    comparisons};
    if (!writer_.is_worth_adding(finding, requests)) return;
    RouteSettings settings = lifetime_;
    settings["cookies"] = "{session: [], key: [], bypass: []}";
    // Across the whole site, a pattern would also match attachments that only members may read.
    written_ = patterns_of(files, SIZE_MAX);
    writer_.add_route(scope_, written_, settings, finding);
  }

  void share_with_strangers(Pages files) {
    policy::Names patterns = patterns_of(files, has_preset_ ? SIZE_MAX : RouteWriter::enough_neighbours);
    std::erase_if(patterns, [&](const std::string& each) { return policy::matches_any(written_, each); });
    std::erase_if(files, [&](const PageEvidence* file) {
      return !policy::matches_any(patterns, as_a_pattern(path_of(*file)));
    });
    if (files.empty()) return;
    Finding finding{
        Finding::Level::change, "pages", first_of(files),
        concat("Strangers got the same file in ", counted(renders_of(files), "render"), " of ", named(files),
               ". Where the app gives no lifetime, it is ", config::format_duration(ttl_of_files), '.'),
        renders_of(files)};
    if (writer_.is_worth_adding(finding, writer_.requests_without_credentials(files)))
      writer_.add_route(scope_, patterns, lifetime_, finding);
  }

  RouteWriter& writer_;
  const RouteScope& scope_;
  bool has_preset_;
  RouteSettings lifetime_;
  policy::Names written_;  // the paths of the route for everyone
};

}  // namespace

bool is_asset(const PageEvidence& page) {
  return is_file(*page.samples) ||
         (has_name_of_a_file(page) && http::media_type(page.samples->last_answer().fields) != "text/html");
}

void advise_on_files(RouteWriter& writer, const RouteScope& scope, const Pages& pages) {
  FileAdvisor(writer, scope).advise(pages);
}

}  // namespace herdless::advice
