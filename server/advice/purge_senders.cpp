#include "advice/purge_senders.hpp"

#include "advice/draft.hpp"
#include "policy/request/addresses.hpp"
#include "proxy/purge/dialects.hpp"

namespace herdless::advice {
namespace {

constexpr size_t most_purge_senders = 32;
constexpr size_t most_browser_addresses = 256;
constexpr size_t longest_hop_list = 200;

bool is_private_address(std::string_view text) {
  return net::Address::parse(text, 0) && policy::placeholder_for(text) != policy::internet_placeholder;
}

bool is_public_site(std::string_view authority) {
  const std::string_view host = policy::bare_address(authority);
  return host.find_first_of(".:") != std::string_view::npos && !host.ends_with(".localhost") &&
         !is_private_address(host);
}

std::vector<std::string_view> hops_in(std::string_view list) {
  std::vector<std::string_view> hops;
  while (!list.empty()) hops.push_back(policy::bare_address(http::trim(http::take_until(list, ','))));
  return hops;
}

bool is_within(const std::vector<net::Network>& networks, std::string_view text) {
  const std::optional<net::Address> address = net::Address::parse(text, 0);
  return std::ranges::any_of(networks,
                             [&](const net::Network& each) { return address && each.contains(*address); });
}

// Returns the address that purge.allow is checked against: the nearest hop that is not a trusted proxy.
std::string purge_sender_in(std::string_view list, const config::Config& config) {
  std::vector<std::string_view> hops = hops_in(list);
  while (hops.size() > 1 && is_within(config.trusted_proxies, hops.back())) hops.pop_back();
  return std::string(hops.back());
}

void allow_purges(Draft& draft, std::vector<Finding> findings) {
  // `purge: [a, b]` is short for `purge: {allow: [a, b]}`.
  const YAML::Node section = draft.editor().at({"purge"});
  YamlEditor::Path path{"purge"};
  if (!section.IsDefined() || section.IsMap() || section.IsNull()) path.emplace_back("allow");
  policy::Names addresses;
  // A list in the file replaces the preset's.
  for (const char* const loopback : {"127.0.0.1", "::1"}) {
    if (!draft.editor().at(path).IsDefined() && is_within(draft.config().purge.allow, loopback))
      addresses.emplace_back(loopback);
  }
  for (const Finding& finding : findings) addresses.push_back(finding.name);
  draft.change(std::move(findings), [&](YamlEditor& file, const std::string& comment) {
    file.add_to_list(path, addresses, comment);
  });
}

}  // namespace

void PurgeSenders::add(const http::RequestHead& request, size_t weight) {
  const bool is_purge = proxy::is_purge_method(request.method);
  const std::string_view list = request.fields.value("X-Forwarded-For");
  if (list.empty() || list.size() > longest_hop_list) return;
  if (!is_purge) {
    if (with_browsers_.size() < most_browser_addresses &&
        request.fields.value("User-Agent").starts_with("Mozilla/") && is_private_address(list) &&
        is_public_site(request.fields.value("Host")))
      with_browsers_.emplace(list);
    return;
  }
  // A sender with a token needs no place in purge.allow.
  if (request.fields.has("X-Purge-Token") || !std::ranges::all_of(hops_in(list), is_private_address)) return;
  if (counts_.size() < most_purge_senders || counts_.contains(std::string(list)))
    counts_[std::string(list)] += weight;
}

void advise_on_purges(Draft& draft) {
  const PurgeSenders& senders = draft.survey.purge_senders();
  std::map<std::string, size_t> counts;
  for (const auto& [hops, count] : senders.counts()) counts[purge_sender_in(hops, draft.config())] += count;

  std::vector<Finding> findings;
  for (const auto& [address, count] : counts) {
    if (is_within(draft.config().purge.allow, address)) continue;
    Finding finding{Finding::Level::change, "purge", address,
                    concat(counted(count, "purge request"), " came from ", address, '.'), count};
    if (senders.relays_browsers(address)) {
      append(finding.text, " So do browsers, so that may be a proxy, which belongs in trusted_proxies.");
      finding.risk = "If that proxy adds no X-Forwarded-For, anyone can purge pages through it.";
    } else if (draft.editor().at({"purge"}).IsDefined()) {
      append(finding.text, " The file's `purge` section does not allow that address.");
      finding.risk = "If that is not your app, it can empty the cache.";
    }
    if (!finding.risk.empty()) {
      finding.level = Finding::Level::unsure;
      if (!draft.offer(finding)) continue;
    }
    append(finding.text, " herdless will carry out its purges.");
    findings.push_back(std::move(finding));
  }
  allow_purges(draft, std::move(findings));
}

}  // namespace herdless::advice
